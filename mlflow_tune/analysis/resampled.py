"""Intervals from a score's values on bootstrap resamples of the rows."""

import math
from collections.abc import Sequence

import numpy as np

from mlflow_tune.records import Estimate

_FEWEST_USABLE_SHARE = 0.5


def percentile_interval(value: float, resampled: Sequence[float]) -> Estimate:
    """NaN ends where the resamples all agree, or mostly fail: that shows no certainty."""
    scores = np.array(resampled, dtype=float)
    usable = scores[np.isfinite(scores)]
    if not math.isfinite(value) or len(usable) <= _FEWEST_USABLE_SHARE * len(scores):
        return Estimate(value, math.nan, math.nan)
    low, high = np.quantile(usable, [0.025, 0.975])
    if math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-15):
        return Estimate(value, math.nan, math.nan)
    return Estimate(value, min(float(low), value), max(float(high), value))
