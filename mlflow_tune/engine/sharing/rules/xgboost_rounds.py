"""XGBoost with fewer rounds predicts as the first rounds of a longer run do."""

from typing import Any

from mlflow_tune.engine.sharing.rules import Derived, Rule, predicting_with


def is_exact(model: Any) -> bool:
    """Return whether the model boosts plain trees, with nothing set that may affect rounds.

    Dropout reweights earlier trees, and a linear booster has no rounds to leave out.
    """
    extra = getattr(model, "kwargs", {})
    return (
        model.booster in (None, "gbtree")
        and not model.early_stopping_rounds
        and not model.callbacks
        and extra.keys() <= {"use_label_encoder", "seed", "nthread", "eta", "alpha", "lambda"}
    )


def derive(fitted: Any, rounds: int) -> Derived:
    return Derived(
        predicting_with(fitted, iteration_range=(0, rounds)), rounds / fitted.n_estimators
    )


_CLASSES = ["xgboost.XGBClassifier", "xgboost.XGBRegressor"]
RULE = Rule(dict.fromkeys(_CLASSES, "n_estimators"), is_exact, derive, is_size=True)
