"""Plain replacements for this package's own objects, where a model holds or mentions one."""

import functools
import importlib
import operator
from types import FunctionType
from typing import Any

from sklearn.model_selection import RandomizedSearchCV

# By name, since these modules are above this one.
_TRACKED, _TPE = "mlflow_tune.search.tracked_search", "mlflow_tune.strategies.tpe"
_TRAINING_ONLY = {
    *("TrackedSearch", "TPESearchCV", "autolog", "compare", "Comparison", "analyze", "Analysis"),
    *("promote", "Promotion", "register", "score_holdout"),
}


def stand_in(value: Any) -> tuple[Any, ...] | None:
    """Return how to pickle `value` as something else, or None to leave it as it is."""
    if isinstance(value, type | FunctionType):
        is_ours = (value.__module__ or "").startswith("mlflow_tune.")
        if is_ours and value.__name__ in _TRAINING_ONLY:
            return functools.partial, (_call_installed, "mlflow_tune", value.__name__)
        return None
    home = _home_of(type(value))
    if home == _TRACKED:
        return _same_as(vars(value).get("search_", value.search))
    if home == _TPE:
        plain = object.__new__(RandomizedSearchCV)
        vars(plain).update(vars(value))
        return _same_as(plain)
    return None


def _same_as(replacement: Any) -> tuple[Any, ...]:
    return operator.getitem, ([replacement], 0)


def _home_of(kind: type) -> str | None:
    if not hasattr(kind, "fit"):
        return None
    return next(
        (base.__module__ for base in kind.__mro__ if base.__module__ in (_TRACKED, _TPE)), None
    )


def _call_installed(module: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Import this package's function or class only now, and call it.

    It serves a carried `fit` that starts a search: only fitting again needs this package.
    """
    return getattr(importlib.import_module(module), name)(*args, **kwargs)
