"""Decides which estimators are known well enough for their work to be shared.

A known estimator gives the same result for the same input and leaves that input alone. That holds
for the classes of a few libraries. It is not assumed of a subclass or of a user's function.
"""

import functools
import inspect
from collections.abc import Iterable, Mapping
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np

from mlflow_tune.engine.compat.sklearn_private import has_callbacks

PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline")

_LIBRARIES = {"sklearn", "skrub", "imblearn", "xgboost", "lightgbm"}
_NONE_IS_A_FIXED_SEED = {"xgboost", "lightgbm"}
_EXCEPT_MODULES = (".tests.", "sklearn.utils.", "sklearn.frozen.", "skrub._data_ops.")
_DATA = (str, bytes, bool, int, float, slice, range, np.generic, np.dtype, np.ufunc)


class Trust(IntEnum):
    """How well a value is known. The levels are ordered: a whole gets its parts' lowest."""

    UNKNOWN = 0
    MAY_DRAW = 1  # known, but it may use NumPy's global generator
    REPEATABLE = 2


def library_of(thing: Any) -> str | None:
    """Return the known library that defines a class or function, or else None."""
    module = getattr(thing, "__module__", None) or ""
    library = module.partition(".")[0]
    excepted = any(part in module for part in _EXCEPT_MODULES)
    return library if library in _LIBRARIES and not excepted else None


def class_name(estimator: Any) -> str:
    """Return a name such as "sklearn.Ridge", by which rules know a class without importing it."""
    return f"{library_of(type(estimator))}.{type(estimator).__name__}"


def trust(value: Any) -> Trust:
    """Return how far an estimator or a parameter value is trusted, with all that it holds."""
    if value is None or isinstance(value, _DATA):
        return Trust.REPEATABLE
    if isinstance(value, np.ndarray):
        return _least(value.flat) if value.dtype.hasobject else Trust.REPEATABLE
    if type(value) in (list, tuple, set, frozenset):
        return _least(value)
    if type(value) is dict:
        return _trust_settings(value)
    if isinstance(value, type | functools.partial) or inspect.isfunction(value):
        return _trust_code(value)
    return _trust_object(value)


def _least(values: Iterable[Any]) -> Trust:
    return min(map(trust, values), default=Trust.REPEATABLE)


def _trust_object(value: Any) -> Trust:
    if type(value).__module__.startswith("pandas") and hasattr(value, "to_numpy"):
        return trust(value.to_numpy())  # such as a selection of columns
    library = library_of(type(value))
    if library is None or has_callbacks(value):
        return Trust.UNKNOWN
    has_params = hasattr(value, "get_params")
    settings = dict(value.get_params(deep=False) if has_params else getattr(value, "__dict__", {}))
    if library in _NONE_IS_A_FIXED_SEED and settings.get("random_state") is None:
        settings.pop("random_state", None)
    return _trust_settings(settings)


def _trust_settings(settings: Mapping[Any, Any]) -> Trust:
    if any(_has_side_effect(str(name), value) for name, value in settings.items()):
        return Trust.UNKNOWN
    unseeded = "random_state" in settings and settings["random_state"] is None
    return min(_least(settings.values()), Trust.MAY_DRAW if unseeded else Trust.REPEATABLE)


def _has_side_effect(name: str, value: Any) -> bool:
    """Return whether a setting makes an estimator write into its input, print or cache on disk."""
    if name.startswith("copy"):
        return value is not True
    if name == "verbose":
        return isinstance(value, Real) and float(value) > 0
    return name == "memory" and value is not None


def _trust_code(value: Any) -> Trust:
    if isinstance(value, type):
        is_dtype = value.__module__ in ("builtins", "numpy")
        return Trust.REPEATABLE if is_dtype else Trust.UNKNOWN
    function, keywords = getattr(value, "func", value), getattr(value, "keywords", {})
    has_positional = isinstance(value, functools.partial) and value.args
    if library_of(function) is None or has_positional:
        return Trust.UNKNOWN
    takes_seed = "random_state" in inspect.signature(function).parameters
    return _trust_settings(({"random_state": None} if takes_seed else {}) | keywords)
