"""Turns a config's `space` into scikit-learn's, and ranges into a grid of a given size."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlflow_tune.distributions import between
from mlflow_tune.project.config.schema import Space
from mlflow_tune.project.estimators import build_value
from mlflow_tune.project.presets import Task


def build_space(space: Space, estimator: Any, task: Task) -> dict[str, Any]:
    current = estimator.get_params()
    return {
        name: [build_value(value, task, like=current.get(name)) for value in values]
        if isinstance(values, list)
        else between(*_range(values))
        for name, values in space.items()
    }


def _range(written: dict[str, Any]) -> tuple[str, Any, Any]:
    ((kind, (low, high)),) = written.items()
    return kind, low, high


def grid_over(space: Space, budget: int) -> Space:
    """Return the most even grid with `budget` points, or with fewer if the values allow no more."""
    most = int(min(budget, math.prod(map(_capacity, space.values()))))
    grids = (
        {
            name: _levels(values, count)
            for (name, values), count in zip(space.items(), shape, strict=True)
        }
        for size in range(most, 0, -1)
        for shape in sorted(_shapes(size, len(space)), key=_unevenness)
        if all(
            count <= _capacity(values) for values, count in zip(space.values(), shape, strict=True)
        )
    )
    return next(grids)


def grid_size(space: Space) -> int:
    return math.prod(len(values) for values in space.values())


def _shapes(size: int, dimensions: int) -> Iterator[tuple[int, ...]]:
    if dimensions == 1:
        yield (size,)
        return
    small = [count for count in range(1, math.isqrt(size) + 1) if size % count == 0]
    for count in {*small, *(size // count for count in small)}:
        yield from ((count, *rest) for rest in _shapes(size // count, dimensions - 1))


def _unevenness(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (max(shape), *(-count for count in shape))


def _capacity(values: Any) -> float:
    if isinstance(values, list):
        return len(values)
    kind, low, high = _range(values)
    return high - low + 1 if "int" in kind else math.inf


def _levels(values: Any, count: int) -> list[Any]:
    if isinstance(values, list):
        return values[:count]
    kind, low, high = _range(values)
    spaced = np.geomspace if "log" in kind else np.linspace
    points = spaced(low, high, count) if count > 1 else spaced(low, high, 3)[1:2]
    if "int" not in kind:
        digits = 1 + len(str(count)) + (count > 5)  # few, yet enough to keep neighbours apart
        return [float(f"{point:.{digits}g}") for point in points]
    whole: list[int] = []
    for point in points:
        whole.append(max(round(point), whole[-1] + 1 if whole else low))
    return whole
