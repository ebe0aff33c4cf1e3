"""Reads the parameter space of a search object, without expanding the space."""

import math
from collections.abc import Mapping, Sequence, Sized
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

SubSpace = Mapping[str, Any]


def settings_of(search: Any) -> dict[str, Any]:
    """Return the arguments of a search, also any **kwargs that `get_params` misses."""
    return {
        name: value
        for name, value in vars(search).items()
        if not name.startswith("_") and not name.endswith("_")
    }


def declared_space(search: Any) -> Any:
    return getattr(search, "param_grid", getattr(search, "param_distributions", None))


def sub_spaces(search: Any) -> list[SubSpace]:
    """Return the search's space as a list of mappings from parameter name to dimension.

    The list is empty where a third-party search keeps its space in a form of its own.
    """
    space = declared_space(search)
    parts = space if isinstance(space, list | tuple) else [space]
    return [
        part
        for part in parts
        if isinstance(part, Mapping) and all(isinstance(name, str) for name in part)
    ]


def is_listed(dimension: object) -> bool:
    """Return whether a dimension lists its values, as opposed to being a distribution."""
    if isinstance(dimension, np.ndarray):
        return dimension.ndim > 0
    return isinstance(dimension, Sized) and not hasattr(dimension, "rvs")


def has_quantiles(dimension: object) -> bool:
    """Return whether a dimension is a distribution of single numbers with a `ppf`."""
    return (
        hasattr(dimension, "ppf")
        and hasattr(dimension, "support")
        and np.ndim(dimension.support()[0]) == 0
    )


def is_discrete(distribution: object) -> bool:
    return isinstance(getattr(distribution, "dist", distribution), stats.rv_discrete)


def ordered_numbers(values: Any) -> Any:
    """Return listed values in rising order, or None if they are not all numbers."""
    if isinstance(values, range):
        return values if values.step > 0 else values[::-1]
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuf":
        return np.sort(values)
    are_numbers = all(isinstance(each, Real) and not isinstance(each, bool) for each in values)
    return sorted(values) if are_numbers else None


def object_choices(dimension: object) -> Sequence[Any]:
    """Return the listed values of a dimension that could hold estimators, or else nothing.

    A range holds none, and may be too long to walk.
    """
    if isinstance(dimension, np.ndarray):
        return list(dimension.ravel()) if dimension.dtype == object else ()
    return dimension if isinstance(dimension, list | tuple) else ()


def first_round_size(search: Any, draws: str | None) -> int | None:
    """Count the candidates that a search starts with. `draws` names the argument that caps them."""
    points = sum(
        math.prod(len(each) if is_listed(each) else math.inf for each in space.values())
        for space in sub_spaces(search)
    )
    limit = points if draws is None else getattr(search, draws)
    return int(min(points, int(limit))) if isinstance(limit, int | np.integer) else None
