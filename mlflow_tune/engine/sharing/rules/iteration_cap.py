"""A solver that converged before its `max_iter` does the same under any cap that it stays below.

Some solvers act differently in their last iteration, or count from zero, hence the margin.
"""

from typing import Any

import numpy as np

from mlflow_tune.engine.sharing.rules import Derived, Rule

_MARGIN = 2
_SOLVERS = [
    "ElasticNet",
    "Lasso",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "SGDClassifier",
    "SGDRegressor",
]


def is_exact(model: Any) -> bool:
    """Return whether the solver is any but `newton-cholesky`.

    That one may hand what is left of its iterations to another solver.
    """
    return getattr(model, "solver", None) != "newton-cholesky"


def derive(fitted: Any, cap: int) -> Derived | None:
    unbound = np.max(fitted.n_iter_) + _MARGIN <= min(cap, fitted.max_iter)
    return Derived(fitted) if unbound else None


RULE = Rule({f"sklearn.{name}": "max_iter" for name in _SOLVERS}, is_exact, derive, is_size=False)
