"""Scores and durations as people read them."""

import math

from mlflow_tune.records import Scoring


def metric_label(scoring: Scoring) -> str:
    name = scoring.name.removeprefix("neg_")
    return f"{name} (lower is better)" if scoring.negated else name


def readable(score: float, scoring: Scoring) -> float:
    """An error as a positive number; any other score as it is."""
    return 0.0 - score if scoring.negated else score


def number(value: float) -> str:
    if not math.isfinite(value):
        return "–" if math.isnan(value) else str(value)
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 10 else f"{value:.4g}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
