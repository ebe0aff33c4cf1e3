"""One parameter as a numbered axis, so that numbers, categories and None are handled alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from mlflow_tune.records import Dimension, Value
from mlflow_tune.values import distinct, is_number, value_key

Floats: TypeAlias = NDArray[np.float64]

ABSENT = -1.0  # the code of a parameter that a candidate does not have
MOST_NUMBERS = 21


@dataclass(frozen=True)
class Axis:
    """Numbers one parameter's levels, which are the values at which effects are measured.

    Numbers come first, in order, and then the other values. A value's code is its level's position.
    A number between two levels gets a fraction, and since the levels are quantiles of the sampling,
    a log scale needs no further care.
    """

    name: str
    numbers: tuple[Value, ...]
    categories: tuple[Value, ...]
    log: bool = False
    legal_low: float = -math.inf
    legal_high: float = math.inf

    @classmethod
    def of(cls, name: str, dimensions: Sequence[Dimension]) -> "Axis":
        """Build the axis from what each sub-space offers for the parameter."""
        values = distinct(value for each in dimensions for value in each.values)
        listed = sorted(filter(is_number, values))
        if len(set(listed)) < len(listed):  # 1 and 1.0, as for max_features: no common scale
            return cls(name, (), tuple(values))
        drawn = [value for each in dimensions for value in _quantile_levels(each)]
        numbers = _thinned(sorted({*listed, *drawn}))
        positive = bool(numbers) and numbers[0] > 0
        return cls(
            name,
            numbers,
            categories=tuple(value for value in values if not is_number(value)),
            log=positive and any(each.log for each in dimensions),
            legal_low=max(each.legal_low for each in dimensions),
            legal_high=min(each.legal_high for each in dimensions),
        )

    @property
    def levels(self) -> tuple[Value, ...]:
        return self.numbers + self.categories

    @property
    def ordered(self) -> bool:
        """Tell whether it has enough numbers to show a shape. Two are merely a choice."""
        return len(self.numbers) >= 3

    @property
    def integer(self) -> bool:
        return all(type(value) is int for value in self.numbers)

    def edge(self, direction: int) -> int:
        """Return the level of the lowest number for -1, and of the highest for 1."""
        return 0 if direction < 0 else len(self.numbers) - 1

    def beyond(self, direction: int) -> Value:
        """Return a new end for the range: half its width further out, within the legal limits."""
        low, high = self.numbers[0], self.numbers[-1]
        edge = self.numbers[self.edge(direction)]
        if self.log:
            end = edge * max(math.sqrt(high / low), 2) ** direction
        else:
            end = edge + direction * (high - low) / 2
        end = _rounded(end, abs(end - edge) / 5 if end <= 0 else min(end, abs(end - edge)) / 5)
        # Where the estimator states no limit, counts and what was always positive stay so.
        positive = low > 0 or (low == 0 and self.integer)
        lowest = 0 if positive and math.isinf(self.legal_low) else self.legal_low
        if type(edge) is int and (self.integer or direction > 0):
            return round(min(max(end, lowest, min(edge, 1)), self.legal_high))
        # The limit itself may be refused, as 0 is for a rate.
        limit = lowest if direction < 0 else self.legal_high
        return end if (limit - end) * direction > 0 else edge + 0.9 * (limit - edge)

    def can_move(self, direction: int) -> bool:
        return bool((self.beyond(direction) - self.numbers[self.edge(direction)]) * direction > 0)

    @cached_property
    def _category_codes(self) -> dict[object, int]:
        return {value_key(value): at for at, value in enumerate(self.categories, len(self.numbers))}

    def code(self, value: Value) -> float:
        """Return a value's position on the axis, or NaN for one that lies outside it."""
        if not (self.numbers and is_number(value)):
            return self._category_codes.get(value_key(value), math.nan)
        positions = range(len(self.numbers))
        return float(np.interp(value, self.numbers, positions, left=math.nan, right=math.nan))


def _quantile_levels(dimension: Dimension) -> list[Value]:
    points = sorted(set(dimension.quantiles[::5]))
    # Advice quotes these, so keep only the digits that tell a level from its neighbours.
    inner = [
        _rounded(point, min(point - before, after - point) * 0.7)
        for before, point, after in zip(points, points[1:], points[2:], strict=False)
    ]
    kind = round if dimension.integer else float
    return [kind(point) for point in (*points[:1], *inner, *points[-1:])]


def _rounded(value: float, precision: float) -> float:
    return round(value, -math.floor(math.log10(precision)))


def _thinned(numbers: Sequence[Value]) -> tuple[Value, ...]:
    kept = np.linspace(0, len(numbers) - 1, min(len(numbers), MOST_NUMBERS))
    return tuple(numbers[round(at)] for at in kept)
