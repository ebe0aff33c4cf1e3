"""The team's own pipeline step. It travels inside each model that uses it."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class Engagement(TransformerMixin, BaseEstimator):
    """Replaces logins and seats by how busy each seat is, which is what predicts churn."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        engagement = np.log1p(X["logins"] / X["seats"])
        return X.drop(columns=["logins", "seats"]).assign(engagement=engagement)
