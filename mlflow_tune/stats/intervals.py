"""Computes 95% intervals: of a difference over shared folds, and of a resampled score."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from mlflow_tune.records import Estimate, Scoring, SearchRecord

FoldSizes: TypeAlias = Sequence[tuple[int, int]]

_EXPLAINED_SHARES = ("r2", "explained_variance", "d2_")
_LEAST_ROWS = 1.5  # halfway between a lead of one row per fold, which is never clear, and of two


def corrected_difference(
    a: ArrayLike,
    b: ArrayLike,
    fold_sizes: FoldSizes,
    *,
    scoring: Scoring | None = None,
    comparisons: int = 1,
) -> Estimate:
    """Return the mean of `a - b` over the folds, with its 95% interval.

    A single split gives no interval. The intervals of `comparisons` such calls hold together
    (Bonferroni). A few folds can agree by chance, so no interval is narrower than what a single
    test row can change.
    """
    first, second = np.asarray(a, dtype=np.float64), np.asarray(b, dtype=np.float64)
    differences = first - second
    mean, folds = float(differences.mean()), len(differences)
    if folds < 2:
        return Estimate(mean, math.nan, math.nan)
    critical = float(stdtrit(folds - 1, 1 - 0.025 / comparisons))
    one_row = _row_weight(first, second, scoring) * np.mean([1 / test for _, test in fold_sizes])
    margin = max(
        critical * corrected_error(differences, fold_sizes),
        _LEAST_ROWS * float(one_row),
        4 * math.ulp(mean),
    )
    return Estimate(mean, mean - margin, mean + margin)


def corrected_error(differences: NDArray[np.float64], fold_sizes: FoldSizes) -> float:
    """Return the standard error of a mean over folds whose training rows overlap.

    Nadeau and Bengio (2003), "Inference for the generalization error".
    """
    train, test = np.sum(fold_sizes, axis=0)
    return math.sqrt((1 / len(differences) + test / train) * differences.var(ddof=1))


def _row_weight(a: NDArray[np.float64], b: NDArray[np.float64], scoring: Scoring | None) -> float:
    """Return how far a typical row moves a score, times the number of rows."""
    means = np.array([a.mean(), b.mean()])
    if scoring and scoring.name.startswith(_EXPLAINED_SHARES):
        return float(np.abs(1 - means).max())
    is_share = means.min() >= 0 and 0 < means.max() <= 1  # as accuracy is
    return 1.0 if is_share else float(np.abs(means).max())


_FEWEST_USABLE_SHARE = 0.5


def percentile_interval(value: float, resampled: Sequence[float]) -> Estimate:
    """Return `value` with the 95% interval of its resampled scores.

    The ends are NaN where the resamples all agree, or half or more fail: that shows no certainty.
    """
    scores = np.array(resampled, dtype=float)
    usable = scores[np.isfinite(scores)]
    if not math.isfinite(value) or len(usable) <= _FEWEST_USABLE_SHARE * len(scores):
        return Estimate(value, math.nan, math.nan)
    low, high = np.quantile(usable, [0.025, 0.975])
    if math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-15):
        return Estimate(value, math.nan, math.nan)
    return Estimate(value, min(float(low), value), max(float(high), value))


def distinct_results(records: Iterable[SearchRecord]) -> int:
    """Count the candidates of these searches that differ in their fold scores.

    That is how many chances the best of them had of looking good by luck.
    """
    return len({each.scores(it.metric).tobytes() for it in records for each in it.candidates})
