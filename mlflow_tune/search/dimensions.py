"""Turns a search's space into records that can be stored, drawn and analysed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlflow_tune.engine.compat.sklearn_private import legal_bounds
from mlflow_tune.records import Dimension, Value
from mlflow_tune.spaces import (
    SubSpace,
    has_quantiles,
    is_discrete,
    is_listed,
    object_choices,
    ordered_numbers,
    sub_spaces,
)
from mlflow_tune.values import label, plain

_LEVELS = np.linspace(0, 1, 101)
_MOST_VALUES = 1000  # a longer list of numbers is kept as its quantiles
_RENAMED = {"reciprocal": "loguniform"}
# XGBoost and LightGBM declare no limits.
_BOOSTER_SHARES = """subsample bagging_fraction feature_fraction
    colsample_bytree colsample_bylevel colsample_bynode"""
_BOOSTER_SIZES = "reg_alpha reg_lambda min_child_weight min_child_samples min_split_gain gamma"
_BOOSTER_BOUNDS = {
    **dict.fromkeys(_BOOSTER_SHARES.split(), (0.0, 1.0)),
    **dict.fromkeys(_BOOSTER_SIZES.split(), (0.0, math.inf)),
}


def describe_space(search: Any) -> tuple[Mapping[str, Dimension], ...]:
    """Describe each parameter of each sub-space, with the limits that the estimator sets."""
    return tuple(
        {name: _bounded(search.estimator, space, name) for name in space}
        for space in sub_spaces(search)
    )


def describe_dimension(dimension: Any) -> Dimension:
    if has_quantiles(dimension):
        return _distribution(dimension)
    if not is_listed(dimension):
        return Dimension(str(plain(dimension)), distribution=type(dimension).__name__)
    if len(dimension) > _MOST_VALUES and (ordered := ordered_numbers(dimension)) is not None:
        return _long_list(ordered)
    values = tuple(plain(value) for value in dimension)
    numbers = [value for value in values if type(value) in (int, float)]
    return Dimension(
        text=f"[{', '.join(map(_exact, values))}]",
        values=values,
        log=_spreads_by_ratio(numbers),
        integer=bool(numbers) and all(type(number) is int for number in numbers),
    )


def _bounded(estimator: Any, space: SubSpace, name: str) -> Dimension:
    path = name
    for step in sorted(space, key=len):  # the innermost estimator that the space swaps in
        if name.startswith(f"{step}__") and (choices := object_choices(space[step])):
            estimator, path = choices[0], name.removeprefix(f"{step}__")
    dimension = describe_dimension(space[name])
    if not hasattr(estimator, "get_params"):
        return dimension
    low, high = legal_bounds(estimator, path, 1 if dimension.integer else 0.5)
    if (low, high) == (-math.inf, math.inf):
        low, high = _BOOSTER_BOUNDS.get(path.rpartition("__")[2], (low, high))
    return replace(dimension, legal_low=float(low), legal_high=float(high))


def _exact(value: Value) -> str:
    return f"{value:.12g}" if isinstance(value, float) and value % 1 else str(value)


def _distribution(frozen: Any) -> Dimension:
    family = getattr(frozen, "dist", frozen)
    name = getattr(family, "name", None) or type(family).__name__
    name = _RENAMED.get(name, name)
    low, high = frozen.support()
    quantiles = (float(low), *map(float, frozen.ppf(_LEVELS[1:-1])), float(high))
    integer = is_discrete(frozen) and not any(q % 1 for q in quantiles[1:-1])
    if name in ("uniform", "loguniform", "randint", "int_loguniform"):
        # SciPy's arguments mislead: uniform takes a width, and randint leaves out its end.
        text = f"{name} from {_exact(plain(low))} to {_exact(plain(high))}"
    else:
        args = [label(plain(each)) for each in getattr(frozen, "args", ())]
        args += [f"{key}={label(plain(v))}" for key, v in getattr(frozen, "kwds", {}).items()]
        text = f"{name}({', '.join(args)})"
    log = ("log" in name and low > 0) or name == "lognorm"
    return Dimension(text, distribution=name, quantiles=quantiles, log=bool(log), integer=integer)


def _long_list(ordered: Sequence[Any]) -> Dimension:
    picked = [plain(ordered[percent * (len(ordered) - 1) // 100]) for percent in range(101)]
    return Dimension(
        text=f"{len(ordered):,} values from {_exact(picked[0])} to {_exact(picked[-1])}",
        distribution="list",
        quantiles=tuple(map(float, picked)),
        log=_spreads_by_ratio(picked),
        integer=isinstance(picked[0], int),
    )


def _spreads_by_ratio(numbers: Sequence[float]) -> bool:
    """Tell whether the numbers lie more evenly on a log axis than on a linear one."""
    points = np.unique(np.array([each for each in numbers if np.isfinite(float(each))], float))
    if len(points) < 2 or points[0] <= 0 or points[-1] < 10 * points[0]:
        return False
    return len(points) == 2 or _widest_gap(np.log(points)) < _widest_gap(points)


def _widest_gap(points: Any) -> float:
    return float(np.diff(points).max() / (points[-1] - points[0]))
