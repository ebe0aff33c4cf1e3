"""Where the searches looked, and where they did not."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.plateau import find_plateau
from mlflow_tune.records import Dimension, Value
from mlflow_tune.values import distinct, is_number, short_names

_EDGE_PERCENT = 5  # of a distribution, at each end
_LOG_RATIO = 50


@dataclass(frozen=True)
class CoverageAxis:
    """Describes a parameter as all the searches together tried it."""

    name: str
    short_name: str
    values: Sequence[Value]  # distinct, in order
    numeric: bool
    log: bool


def axes(entries: Sequence[Entry]) -> list[CoverageAxis]:
    """Return the parameters that took several values, numeric ones first."""
    tried: dict[str, list[Value]] = {}
    for entry in entries:
        for candidate in entry.tried:
            for name, value in candidate.params.items():
                tried.setdefault(name, []).append(value)
    found = []
    for name, short_name in short_names(tried).items():
        values = distinct(tried[name])
        numeric = all(map(is_number, values))
        if len(values) > 1:
            log = numeric and _suits_log(entries, name, values)
            found.append(CoverageAxis(name, short_name, values, numeric, log))
    return sorted(found, key=lambda axis: not axis.numeric)


def _suits_log(entries: Sequence[Entry], name: str, values: Sequence[float]) -> bool:
    if values[0] <= 0:
        return False
    drawn = [each for entry in entries for each in _dimensions(entry, name) if each.distribution]
    return any(each.log for each in drawn) if drawn else values[-1] >= _LOG_RATIO * values[0]


def _dimensions(entry: Entry, name: str) -> list[Dimension]:
    return [space[name] for space in entry.record.setup.space if name in space]


def edges(entry: Entry) -> Iterator[tuple[str, str, bool]]:
    """Yield each parameter that is best at an end that could move, with "lower" or "upper".

    An end says nothing if a value inside the range scores the same, or the other end as well. The
    last item tells whether the whole plateau lies at that end, so that it is more than luck.
    """
    if entry.winner is None:
        return
    level = [candidate for _, candidate in find_plateau([entry], entry)]
    for name in entry.varied:
        if name.endswith("random_state") or name not in entry.winner.params:
            continue
        dimensions = _dimensions(entry, name)
        ends = {_end(each.params.get(name), dimensions) for each in entry.tied}
        level_ends = {_end(each.params.get(name), dimensions) for each in level}
        if len(ends) == 1 and not level_ends >= {"lower", "upper"} and (end := ends.pop()):
            yield name, end, level_ends == {end}


def _end(value: Value, dimensions: Sequence[Dimension]) -> str | None:
    listed = distinct(item for each in dimensions for item in each.values)
    numbers = [item for item in listed if is_number(item)]
    drawn = [each.quantiles for each in dimensions if each.quantiles]
    if not is_number(value) or (len(numbers) < 3 and not drawn):  # of two values, both are ends
        return None
    span = [*numbers, *(end for each in drawn for end in (each[0], each[-1]))]
    near_low = min([*numbers, *(each[_EDGE_PERCENT] for each in drawn)])
    near_high = max([*numbers, *(each[-1 - _EDGE_PERCENT] for each in drawn)])
    if value <= near_low and min(span) > dimensions[0].legal_low:
        return "lower"
    # None stands for "no limit", which lies beyond every number.
    if value >= near_high and max(span) < dimensions[0].legal_high and None not in listed:
        return "upper"
    return None


def space_size(entry: Entry) -> float:
    """Count the different candidates in the space: infinitely many if a range is continuous."""
    return sum(map(_subspace_size, entry.record.setup.space)) or math.inf


def _subspace_size(space: Mapping[str, Dimension]) -> float:
    def size(each: Dimension) -> float:
        if each.integer and each.quantiles and each.distribution != "list":
            return each.quantiles[-1] - each.quantiles[0] + 1
        return float(len(each.values)) or math.inf

    return math.prod(map(size, space.values()))
