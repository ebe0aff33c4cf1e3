"""The space that a search samples, as rows of codes with a column for each parameter."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlflow_tune.importance.axes import ABSENT, Axis, Floats
from mlflow_tune.importance.observations import Observations, Settings
from mlflow_tune.records import Dimension, Setup, Value
from mlflow_tune.values import distinct, is_number, value_key

Branch = Mapping[str, Dimension]


@dataclass(frozen=True)
class Space:
    """Holds the sampled space as branches, and draws points from it as the search would.

    A branch is one sub-space, less the values that were never tried or always failed.
    """

    branches: tuple[Branch, ...]

    @classmethod
    def of(cls, setup: Setup, seen: Observations) -> "Space":
        narrowed = (_narrowed(branch, seen) for branch in setup.space)
        return cls(tuple(branch for branch in narrowed if branch) or _inferred(seen.settings))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        names = dict.fromkeys(name for branch in self.branches for name in branch)
        return tuple(
            Axis.of(name, [branch[name] for branch in self.branches if name in branch])
            for name in names
        )

    @cached_property
    def varied(self) -> list[int]:
        """List the columns of the parameters that have more than one value."""
        return [column for column, axis in enumerate(self.axes) if len(axis.levels) > 1]

    @cached_property
    def size(self) -> float:
        return sum(map(_size, self.branches))

    def chooses_branch(self, column: int) -> bool:
        """Tell whether a parameter's value picks the sub-space, as a kernel or a model does."""
        axis = self.axes[column]
        offers = [branch[axis.name].values for branch in self.branches if axis.name in branch]
        differ = len({frozenset(map(value_key, values)) for values in offers}) > 1
        return differ and (not axis.numbers or all(len(values) == 1 for values in offers))

    def encode(self, settings: Sequence[Settings]) -> Floats:
        rows = [
            [axis.code(each[axis.name]) if axis.name in each else ABSENT for axis in self.axes]
            for each in settings
        ]
        points = np.array(rows, dtype=np.float64).reshape(len(settings), len(self.axes))
        return np.where(np.isnan(points), ABSENT, points)

    def draw(self, chance: Floats, held: Mapping[int, int] | None = None) -> Floats:
        """Draw points as the search does, but with the columns `held` at one of their levels.

        `chance` holds numbers in [0, 1): a column for each axis, and a last one for the branch.
        Where no branch has the levels asked for, the points are NaN.
        """
        held = held or {}
        weights = self._weights * [self._offers(at, held) for at in range(len(self.branches))]
        points = np.full((len(chance), len(self.axes)), ABSENT)
        if not weights.any():
            return np.full(points.shape, np.nan)
        chosen = np.searchsorted(np.cumsum(weights) / weights.sum(), chance[:, -1], side="right")
        for at, options in enumerate(self._options):
            rows = chosen == at
            for column, codes in options.items():
                points[rows, column] = codes[(chance[rows, column] * len(codes)).astype(int)]
        points[:, list(held)] = list(held.values())
        return points

    def sources(self, column: int) -> list[int]:
        """List the columns of `chance` that decide a parameter's value."""
        return [column, -1] if self.chooses_branch(column) else [column]

    def _offers(self, branch: int, held: Mapping[int, int]) -> bool:
        options = self._options[branch]
        return all(
            column in options and (level in options[column] or not self.chooses_branch(column))
            for column, level in held.items()
        )

    @cached_property
    def _weights(self) -> Floats:
        """Return how likely each branch is to be drawn, relative to the others.

        scikit-learn samples lists as one grid. With any distribution, sub-spaces are equally
        likely.
        """
        finite = math.isfinite(self.size)
        return np.array([_size(branch) if finite else 1.0 for branch in self.branches])

    @cached_property
    def _options(self) -> list[dict[int, Floats]]:
        """Return equally likely codes for each branch and column."""
        return [
            {
                column: np.array([axis.code(value) for value in _offered(branch[axis.name])])
                for column, axis in enumerate(self.axes)
                if axis.name in branch
            }
            for branch in self.branches
        ]


def _size(branch: Branch) -> float:
    return math.prod(float(len(each.values)) or math.inf for each in branch.values())


def _offered(dimension: Dimension) -> Sequence[Value]:
    return dimension.values or dimension.quantiles


def _narrowed(branch: Branch, seen: Observations) -> Branch | None:
    """Narrow a sub-space to what its candidates tried, or return None if none of them worked."""
    narrowed = {
        name: _evidenced(dimension, _values(seen.settings, name), _values(seen.failed, name))
        for name, dimension in branch.items()
    }
    return narrowed if all(map(_offered, narrowed.values())) else None


def _values(settings: Sequence[Settings], name: str) -> list[Value]:
    return distinct(each[name] for each in settings if name in each)


def _evidenced(dimension: Dimension, worked: list[Value], failed: list[Value]) -> Dimension:
    """Return the part of a dimension that the candidates can speak for."""
    numbers = list(filter(is_number, worked))
    low, high = min(numbers, default=math.inf), max(numbers, default=-math.inf)
    # Where fits fail beyond the rest, there is a limit. Of a distribution, one draw may be a stray.
    failures, strays = list(filter(is_number, failed)), 0 if dimension.values else 2
    if numbers and sum(value < low for value in failures) > strays:
        dimension = replace(dimension, legal_low=low)
    if numbers and sum(value > high for value in failures) > strays:
        dimension = replace(dimension, legal_high=high)

    if dimension.values:
        good, bad = set(map(value_key, worked)), set(map(value_key, failed))
        values = [
            value
            for value in dimension.values
            if value_key(value) in good
            or (is_number(value) and low < value < high and value_key(value) not in bad)
        ]
        return replace(dimension, values=tuple(values))
    if not (dimension.quantiles and numbers):  # a sampler of the user's own, which we cannot read
        return replace(dimension, values=tuple(worked), quantiles=())
    bounded = np.nan_to_num(dimension.quantiles, neginf=low, posinf=high)
    first, last = max(bounded[0], dimension.legal_low), min(bounded[-1], dimension.legal_high)
    inside = np.clip(bounded, min(first, low), max(last, high))
    return replace(dimension, quantiles=tuple(inside.tolist()))


def _inferred(settings: Sequence[Settings]) -> tuple[Branch, ...]:
    """Build branches from what the candidates tried, for a search that declares no space."""
    by_names = defaultdict(list)
    for each in settings:
        by_names[tuple(sorted(each))].append(each)
    return tuple(
        {name: Dimension("", tuple(_values(alike, name))) for name in names}
        for names, alike in by_names.items()
    )
