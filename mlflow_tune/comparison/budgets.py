"""What a search would have found with a smaller budget."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from mlflow_tune import strategies
from mlflow_tune.comparison.entries import Entry

BAND = (0.1, 0.9)  # the shares of all orders between which the band lies
_POINTS = 60


@dataclass(frozen=True)
class BudgetPoint:
    """Holds the best score after some candidates, with scikit-learn's sign."""

    candidates: int
    fit_seconds: float
    best: float
    low: float
    high: float


def curve(entry: Entry) -> list[BudgetPoint]:
    """Return the best score by budget: at every count, or at a few dozen for a large search."""
    total = len(entry.tried)
    if not entry.scored:
        return []
    spread = np.geomspace(1, total, _POINTS).round() if total > _POINTS else range(1, total + 1)
    stages = (stage(entry, count) for count in sorted({int(count) for count in spread}))
    return [each for each in stages if each]


def stage(entry: Entry, count: int) -> BudgetPoint | None:
    """Return the best score after `count` candidates, or None where the record cannot say."""
    total = len(entry.tried)
    if not entry.scored:
        return None
    if drops_candidates(entry):
        best = max(entry.means.values())
        return BudgetPoint(total, entry.fit_seconds, best, best, best) if count == total else None
    if learns_as_it_goes(entry):
        first = entry.tried[:count]
        best = max(entry.means.get(each.index, -math.inf) for each in first)
        seconds = sum(each.fit_seconds for each in first)
        return BudgetPoint(count, seconds, best, best, best) if best > -math.inf else None
    scores = np.sort(list(entry.means.values()))
    return BudgetPoint(
        count, entry.fit_seconds * count / total, *expected_best(scores, total, count)
    )


def drops_candidates(entry: Entry) -> bool:
    """Tell whether a search halves or races, and so never learns what the dropped would score."""
    return entry.is_halving or any(each.dropped for each in entry.tried)


def learns_as_it_goes(entry: Entry) -> bool:
    """Tell whether later candidates follow from earlier scores, so that their order matters."""
    strategy = strategies.named(entry.record.setup.strategy)
    in_rounds = strategy and not (strategy.proposes_at_once or strategy.repeats_candidates)
    return bool(in_rounds) or any(each.round for each in entry.tried)


def expected_best(
    scores: NDArray[np.float64], total: int, count: int
) -> tuple[float, float, float]:
    """Return the mean and the band of the best of `count` drawn from `total`, over all draws.

    `scores` ascend. The other candidates failed: they use up a draw and never give the best.
    """
    ranks = np.arange(total - len(scores) + 1, total + 1)
    can_be_best = ranks >= count
    ranks, scores = ranks[can_be_best], scores[can_be_best]
    # The draws whose best has a given rank number C(rank - 1, count - 1).
    log_draws = gammaln(ranks) - gammaln(ranks - count + 1)
    chances = np.exp(log_draws - log_draws.max())
    chances /= chances.sum()
    low, high = scores[np.searchsorted(chances.cumsum(), BAND)]
    return float(chances @ scores), float(low), float(high)
