"""The scorer that tune.yaml names: what a retention campaign earns with the model's list."""

import numpy as np

OFFER_COSTS = 40
CUSTOMER_KEPT_EARNS = 100


def profit(y_true, y_pred):
    """Per customer, when everyone who is predicted to churn gets an offer."""
    offered, leaving = np.asarray(y_pred) == "yes", np.asarray(y_true) == "yes"
    return np.mean(offered * (CUSTOMER_KEPT_EARNS * leaving - OFFER_COSTS))
