"""A smaller ensemble is the first members of a larger one.

Each member's seed is the next draw from the ensemble's generator, and no member depends on a later
one. Early stopping only cuts that same sequence short.
"""

from typing import Any

from mlflow_tune.engine.compat.sklearn_private import HISTOGRAM_TREES
from mlflow_tune.engine.sharing.quick_forest import FORESTS
from mlflow_tune.engine.sharing.rules import Derived, Rule, shallow_copy
from mlflow_tune.engine.sharing.trust import class_name

_PARAMETERS = dict.fromkeys(FORESTS, "n_estimators") | {
    f"sklearn.{kind}{task}": parameter
    for kind, parameter in [
        ("AdaBoost", "n_estimators"),
        ("Bagging", "n_estimators"),
        ("GradientBoosting", "n_estimators"),
        ("HistGradientBoosting", "max_iter"),
    ]
    for task in ("Classifier", "Regressor")
}
_ONE_PER_MEMBER = ("estimators_", HISTOGRAM_TREES, "estimator_weights_", "estimators_features_")


def is_exact(model: Any) -> bool:
    """Return whether the model has no out-of-bag score, which warns or fails at some sizes."""
    return not getattr(model, "oob_score", False)


def derive(fitted: Any, size: int) -> Derived:
    smaller = shallow_copy(fitted)
    setattr(smaller, _PARAMETERS[class_name(fitted)], size)
    lists = {name: vars(fitted)[name] for name in _ONE_PER_MEMBER if name in vars(fitted)}
    vars(smaller).update({name: members[:size] for name, members in lists.items()})
    return Derived(smaller, min(1.0, size / max(1, min(map(len, lists.values())))))


RULE = Rule(_PARAMETERS, is_exact, derive, is_size=True)
