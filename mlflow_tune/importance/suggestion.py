"""The space for the next search: the last one, with the advice applied."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mlflow_tune.distributions import between
from mlflow_tune.errors import InputError
from mlflow_tune.importance.advice import Advice
from mlflow_tune.importance.axes import Axis
from mlflow_tune.importance.sampled_space import Branch, Space
from mlflow_tune.records import Dimension, Opaque, Value
from mlflow_tune.values import is_number, plain, value_key


@dataclass(frozen=True)
class Range:
    """Holds a range of numbers to draw from, with both ends included."""

    low: Value
    high: Value
    log: bool
    integer: bool

    @classmethod
    def over(cls, low: float, high: float, log: bool, integer: bool) -> "Range":
        """Build a range without the stray digits of arithmetic, as in 0.30000000000000004."""
        ends = [round(end) if integer else float(f"{end:.12g}") for end in (low, high)]
        return cls(ends[0], ends[1], log, integer)

    @property
    def kind(self) -> str:
        """Return the name of its distribution, as a config spells it."""
        if self.integer:
            return "int_loguniform" if self.log else "randint"
        return "loguniform" if self.log else "uniform"

    def distribution(self) -> Any:
        return between(self.kind, self.low, self.high)


Offer: TypeAlias = Range | list[Value]
Spaces: TypeAlias = dict[str, Any] | list[dict[str, Any]]


def suggest(space: Space, advice: Mapping[str, Advice]) -> list[dict[str, Offer]]:
    """Apply the advice to the space, giving a mapping for each sub-space still worth searching."""
    columns = {axis.name: column for column, axis in enumerate(space.axes)}
    choosers = [name for name in advice if space.chooses_branch(columns[name])]
    wanted = [
        branch
        for branch in space.branches
        if all(_among(branch[name], advice[name]) for name in choosers if name in branch)
    ]
    return [
        {name: _offer(space, branch, name, advice.get(name)) for name in branch}
        for branch in wanted or space.branches
    ]


def offer_of(advice: Advice) -> Offer:
    """Return the values or the range that the advice says to try next."""
    axis = advice.axis
    if advice.action == "fix":
        return [axis.levels[advice.levels[0]]]
    values = _kept(advice)
    numbers = [value for value in values if is_number(value)]
    if advice.direction:
        numbers = sorted([*numbers, axis.beyond(advice.direction)])
    others = [value for value in values if not is_number(value)]
    if not axis.ordered:
        return values
    if others or len(numbers) < 2 or _counts_and_shares(axis):
        return numbers + others
    return Range.over(numbers[0], numbers[-1], axis.log, axis.integer)


def to_sklearn(branches: Sequence[Mapping[str, Offer]], objects: Iterable[Any]) -> Spaces:
    """Return the space as scikit-learn's `param_distributions`.

    `objects` holds the values that a record can only name, such as estimators.
    """
    known = dict(pair for each in objects for pair in _named(each))
    spaces = [
        {
            name: offer.distribution() if isinstance(offer, Range) else _revived(offer, known)
            for name, offer in branch.items()
        }
        for branch in branches
    ]
    return spaces[0] if len(spaces) == 1 else spaces


def _named(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each object in `value` by its digest and, as a seed changes that, by how it prints."""
    if isinstance(stand_in := plain(value), Opaque):
        yield from ((stand_in.digest, value), (stand_in.text, value))
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named(item)


def _revived(value: Value, known: Mapping[str, Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_revived(item, known) for item in value)
    if isinstance(value, dict):
        return {key: _revived(item, known) for key, item in value.items()}
    if not isinstance(value, Opaque):
        return value
    if value.digest not in known and value.text not in known:
        raise InputError(
            f"The suggested space holds {value.text}, which a stored run can only name. Analyze "
            f"the fitted search itself, or call analysis.space_with({value.text}, …)."
        )
    return known.get(value.digest, known.get(value.text))


def _kept(advice: Advice) -> list[Value]:
    return [advice.axis.levels[level] for level in advice.levels]


def _counts_and_shares(axis: Axis) -> bool:
    """Tell whether 0.5 and 2 may be a share and a count, between which 1.5 would be refused."""
    above_one = [value for value in axis.numbers if value > 1]
    whole = bool(above_one) and all(type(value) is int for value in above_one)
    return whole and not axis.integer


def _among(dimension: Dimension, advice: Advice) -> list[Value]:
    kept = set(map(value_key, _kept(advice)))
    return [value for value in dimension.values if value_key(value) in kept]


def _offer(space: Space, branch: Branch, name: str, advice: Advice | None) -> Offer:
    dimension = branch[name]
    if advice is None:
        return _unchanged(dimension)
    if all(other[name] == dimension for other in space.branches if name in other):
        return offer_of(advice)
    # Sub-spaces list different values for a reason: one's may not work in another.
    if dimension.values:
        return _among(dimension, advice) or _unchanged(dimension)
    return offer_of(advice)


def _unchanged(dimension: Dimension) -> Offer:
    if dimension.values:
        return list(dimension.values)
    low, *_, high = dimension.quantiles
    whole = Range.over(low, high, dimension.log, dimension.integer)
    return whole if whole.low < whole.high else [whole.low]
