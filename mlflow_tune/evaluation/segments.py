"""For whom a model is weak, or worse than another. Nothing is named that could be chance."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr

from mlflow_tune.evaluation.answers import Answers, Floats
from mlflow_tune.evaluation.slicing import FEWEST_ROWS, Slicing, column_text, value_text
from mlflow_tune.search.resampling import Positions

FALSE_ALARMS = 0.05  # the chance of naming any segment where none is weak
_MARGIN = 1.2  # a weak segment's loss is clearly more than this many times the other rows'
_BLIND = 0.25  # of the recall elsewhere
_SAME_ROWS = 0.9
_MOST_NAMED = 10


@dataclass(frozen=True)
class Segment:
    slicing: Slicing
    at: int
    chance: float = 1.0  # of such a result without any weakness, before the correction
    is_blind: bool = False  # what is weak is only its recall

    @property
    def mask(self) -> NDArray[np.bool_]:
        inside: NDArray[np.bool_] = self.slicing.segments == self.at
        return inside

    @property
    def key(self) -> tuple[Any, Any]:
        return self.slicing.column, self.slicing.values[self.at]


def segment_text(column: Any, value: Any) -> str:
    return f"{column_text(column)} is {value_text(value)}"


@dataclass(frozen=True)
class _Means:
    """A mean in each segment, with what a t-test needs."""

    mean: Floats
    variance: Floats  # of the mean
    dilution: Floats  # one over the number of equal units that would weigh alike
    units: Floats


def _means(slicing: Slicing, values: Floats, weights: Floats, units: Any) -> tuple[_Means, _Means]:
    """Return the mean inside each segment, and outside it. A group's rows there count as one."""
    totals, at, count = values * weights, slicing.segments, len(slicing.values)
    if units is not None:
        cells, distinct = pd.factorize(units * count + at)
        totals, weights = (np.bincount(cells, it).astype(float) for it in (totals, weights))
        at = distinct % count
    terms = totals, weights, totals**2, totals * weights, weights**2, weights > 0
    inside = np.array([np.bincount(at, term, count) for term in terms])
    return _from_sums(*inside), _from_sums(*(inside.sum(axis=1, keepdims=True) - inside))


def _from_sums(
    total: Floats, weight: Floats, squares: Floats, products: Floats, own: Floats, units: Floats
) -> _Means:
    mean = total / weight
    scatter = (squares - 2 * mean * products + mean**2 * own).clip(0) * units / (units - 1)
    return _Means(mean, scatter / weight**2, own / weight**2, units)


def _chances(inside: _Means, outside: _Means, times: Any) -> Floats:
    """Test whether the mean inside is above `times` the mean outside, and return each p-value."""
    # A few rows may agree by chance, so they are taken to scatter at least as the others do.
    own = np.maximum(inside.variance, outside.variance * inside.dilution / outside.dilution)
    t = (inside.mean - times * outside.mean) / np.sqrt(own + times**2 * outside.variance)
    freedom = np.minimum(1 / inside.dilution, 1 / outside.dilution) - 1
    chances: Floats = np.nan_to_num(stdtr(freedom, -t), nan=1.0)
    return chances


def _large_enough(slicing: Slicing) -> Positions:
    rows = slicing.total()
    return np.flatnonzero((rows >= FEWEST_ROWS) & (rows.sum() - rows >= FEWEST_ROWS))


def _slicings(columns: pd.DataFrame) -> Iterator[tuple[Slicing, Positions]]:
    for _, column in columns.items():
        if len(tried := _large_enough(slicing := Slicing.by(column))):
            yield slicing, tried


Test = Callable[[Slicing, Any], Iterator[tuple[Floats, bool]]]


def _surviving(columns: pd.DataFrame, units: Any, test: Test) -> tuple[list[Segment], int]:
    """Return the segments that survive Bonferroni's correction, and how many were tried."""
    units = None if units is None else pd.factorize(np.asarray(units))[0]
    found, segments, tests = list[Segment](), 0, 0
    for slicing, tried in _slicings(columns):
        segments += len(tried)
        with np.errstate(all="ignore"):
            for chances, is_blind in test(slicing, units):
                tests += len(tried)
                likely = tried[chances[tried] < FALSE_ALARMS / tests]
                found += [Segment(slicing, at, chances[at], is_blind) for at in likely]
    found = [each for each in found if each.chance < FALSE_ALARMS / tests]
    return _distinct(sorted(found, key=lambda each: (each.is_blind, each.chance))), segments


def _distinct(segments: Sequence[Segment]) -> list[Segment]:
    """Keep the first few, less those that are nearly the same rows as an earlier one."""
    kept: list[tuple[Segment, NDArray[np.bool_]]] = []
    for segment in segments:
        mask = segment.mask
        if all((mask & other).sum() < _SAME_ROWS * (mask | other).sum() for _, other in kept):
            kept.append((segment, mask))
        if len(kept) == _MOST_NAMED:
            break
    return [segment for segment, _ in kept]


def weak_segments(answers: Answers, columns: pd.DataFrame, units: Any) -> tuple[list[Segment], int]:
    """Return the segments in which the model is clearly weak, and how many were tried."""
    losses, errors, weights = _losses(answers), answers.errors, answers.weights

    def test(slicing: Slicing, units: Any) -> Iterator[tuple[Floats, bool]]:
        times = _MARGIN * (_how_much_more_mixed(slicing, answers) if answers.classes else 1)
        errs_more = slicing.total(errors * weights) > answers.mean(errors) * slicing.total(weights)
        yield (
            np.where(errs_more, _chances(*_means(slicing, losses, weights, units), times), 1),
            False,
        )
        # Along any number that the model follows, one end is never predicted to be positive.
        if answers.positive is not None and not slicing.is_by_range:
            of_positives = weights * (answers.truth == answers.positive)
            inside, outside = _means(slicing, errors, of_positives, units)
            is_blind = 1 - inside.mean < _BLIND * (1 - outside.mean)
            yield np.where(is_blind, _chances(inside, outside, 1), 1), True

    return _surviving(columns, units, test)


def _losses(answers: Answers) -> Floats:
    """Return each row's Brier score, which shows a weakness sooner than its error can."""
    if (probabilities := answers.probabilities) is None:
        return answers.errors
    of_truth = probabilities[np.arange(len(answers)), answers.truth]
    losses: Floats = (probabilities**2).sum(axis=1, dtype=float) - 2 * of_truth + 1
    return losses


def _how_much_more_mixed(slicing: Slicing, answers: Answers) -> Floats:
    """Return how many times a constant's loss in each segment is its loss in the other segments.

    Any model errs more where the classes are mixed more evenly, and that is no weakness of its own.
    """
    classes, weight = len(answers.classes), slicing.total(answers.weights)
    cells, distinct = pd.factorize(slicing.segments * classes + answers.truth)
    at, of_class = distinct // classes, np.bincount(cells, answers.weights)
    right = np.zeros(len(weight))
    if answers.are_probabilities:
        np.add.at(right, at, np.nan_to_num(of_class**2 / weight[at]))
    else:
        np.maximum.at(right, at, of_class)
    lost = weight - right
    ratio: Floats = lost / weight / ((lost.sum() - lost) / (weight.sum() - weight))
    return np.maximum(ratio, 1)


def worse_segments(
    challenger: Answers, rival: Answers, columns: pd.DataFrame, units: Any
) -> list[Segment]:
    """Return the segments in which the challenger clearly errs more than its rival."""
    excess = challenger.errors - rival.errors

    def test(slicing: Slicing, units: Any) -> Iterator[tuple[Floats, bool]]:
        yield _chances(*_means(slicing, excess, challenger.weights, units), 0), False

    return _surviving(columns, units, test)[0]


def segment_table(
    weak: Sequence[Segment],
    named: pd.DataFrame,
    answers: Answers,
    score_rows: Callable[[Positions], float],
    is_error: bool,
) -> pd.DataFrame:
    """Tabulate the weak segments and all those of the `named` columns, weakest first."""
    segments = {each.key: (each, 1 if each.is_blind else 0) for each in weak}
    for slicing in (Slicing.by(column) for _, column in named.items()):
        for at in np.flatnonzero(slicing.total() >= FEWEST_ROWS).tolist():
            segments.setdefault((each := Segment(slicing, at)).key, (each, 2))
    measures = {"error": (answers.errors, answers.weights)}
    if answers.positive is not None:
        of_positives = answers.weights * (answers.truth == answers.positive)
        measures["recall"] = 1 - answers.errors, of_positives
    rows = []
    for segment, rank in segments.values():
        inside = np.flatnonzero(segment.mask)
        figures = [it for each in measures.values() for it in _inside_and_outside(inside, *each)]
        score = score_rows(inside)
        order = rank, math.inf if math.isnan(score) else score
        found = ("error", "recall", "")[rank]
        rows.append(
            (order, [*segment.key, len(inside), -score if is_error else score, *figures, found])
        )
    figure_names = [f"{name}{end}" for name in measures for end in ("", "_elsewhere")]
    header = ["column", "value", "rows", "score", *figure_names, "weak_in"]
    table = pd.DataFrame(
        [row for _, row in sorted(rows, key=lambda it: it[0])], columns=header, dtype=object
    )
    return table.astype(
        {"rows": int, "weak_in": str} | dict.fromkeys(["score", *figure_names], float)
    )


def _inside_and_outside(inside: Positions, values: Floats, weights: Floats) -> tuple[float, float]:
    total, weight = values[inside] @ weights[inside], weights[inside].sum()
    with np.errstate(all="ignore"):
        return total / weight, (values @ weights - total) / (weights.sum() - weight)
