"""Trees that stopped short of their `max_depth` are the same under any cap that they stay below.

A cap equal to the depth reached will not do: a node there may have drawn random numbers in a
failed attempt to split, which moves every later draw.
"""

from typing import Any

import numpy as np

from mlflow_tune.engine.sharing.quick_forest import FORESTS
from mlflow_tune.engine.sharing.rules import Derived, Rule

_OTHERS = [
    f"sklearn.{kind}{task}"
    for kind in ("DecisionTree", "ExtraTree", "GradientBoosting")
    for task in ("Classifier", "Regressor")
]


def is_exact(model: Any) -> bool:
    """Return whether the model leaves its trees unpruned: pruning hides the depth reached."""
    return not model.ccp_alpha


def derive(fitted: Any, cap: int | None) -> Derived | None:
    members = getattr(fitted, "estimators_", [fitted])
    trees = members.flat if isinstance(members, np.ndarray) else members
    reached = max(tree.tree_.max_depth for tree in trees)
    unbound = all(each is None or reached < each for each in (cap, fitted.max_depth))
    return Derived(fitted) if unbound else None


RULE = Rule(dict.fromkeys([*FORESTS, *_OTHERS], "max_depth"), is_exact, derive, is_size=False)
