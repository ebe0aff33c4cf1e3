"""Rules that derive one candidate's fitted model from another's.

To add one, put a file here that defines `RULE`. A rule only sees models of known classes whose
seeds are all set, and the two candidates differ in nothing but the parameters that rules name.
"""

import copy
import math
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial, update_wrapper
from importlib import import_module
from numbers import Integral
from types import MethodType
from typing import Any, NamedTuple

from mlflow_tune.engine.sharing.trust import class_name


class Derived(NamedTuple):
    model: Any  # predicts exactly as the candidate's own fit would
    share_of_cost: float = 1.0  # that fit's time, over the time of the one it was derived from


@dataclass(frozen=True)
class Rule:
    """Says how models that differ in one size or cap are derived from each other."""

    parameters: Mapping[str, str]  # by class, such as {"sklearn.Lasso": "max_iter"}
    is_exact: Callable[[Any], bool]  # for this unfitted model
    derive: Callable[[Any, Any], Derived | None]  # from a fitted model, for another value
    is_size: bool  # any smaller value comes for free; otherwise it is a cap, which may bind


@dataclass(frozen=True)
class Limit:
    """One candidate's value for a rule's parameter."""

    rule: Rule
    parameter: str
    value: int | None

    @property
    def height(self) -> float:
        return math.inf if self.value is None else self.value


def limits_of(model: Any) -> tuple[Limit, ...]:
    """Return the limits of `model` for which a rule is exact: caps first, then sizes."""
    found = ((rule, rule.parameters.get(class_name(model))) for rule in _rules())
    limits = (Limit(rule, name, getattr(model, name)) for rule, name in found if name)
    return tuple(each for each in limits if _is_valid(each) and each.rule.is_exact(model))


def _is_valid(limit: Limit) -> bool:
    """Return whether a limit is a whole number from 1 up, or a `max_depth` of None.

    Any other value gets a fit of its own, and with it scikit-learn's error.
    """
    value: object = limit.value
    if value is None:
        return limit.parameter == "max_depth"
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


@cache
def _rules() -> list[Rule]:
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return sorted((module.RULE for module in modules), key=lambda rule: rule.is_size)


def shallow_copy(model: Any) -> Any:
    """Copy `model` as `copy.copy` does, but bind the methods in its attributes to the copy."""
    twin = copy.copy(model)
    for name, value in vars(model).items():
        if isinstance(value, MethodType) and value.__self__ is model:
            setattr(twin, name, MethodType(value.__func__, twin))
    return twin


def predicting_with(model: Any, **keywords: Any) -> Any:
    """Return a view of `model` that passes `keywords` to each of its ways to predict."""
    view = shallow_copy(model)
    for name in ("predict", "predict_proba", "decision_function"):
        if method := getattr(model, name, None):
            setattr(view, name, update_wrapper(partial(method, **keywords), method))
    return view
