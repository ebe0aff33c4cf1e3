"""Distributions that search spaces need and SciPy lacks."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from mlflow_tune.errors import InputError

_LARGEST = 2**53 - 1  # beyond it, floats skip whole numbers


def int_loguniform(low: int, high: int) -> Any:
    """Whole numbers from `low` to `high`, both included, with each decade equally likely.

    Returns a frozen SciPy distribution: the floor of `loguniform(low, high + 1)`.
    """
    if not (_is_whole(low) and _is_whole(high) and 1 <= low <= high <= _LARGEST):
        raise InputError(
            f"int_loguniform needs whole numbers with 1 <= low <= high < 2**53, "
            f"not low={low!r} and high={high!r}."
        )
    return _IntLogUniform(name="int_loguniform", shapes="low, high")(int(low), int(high))


def between(kind: str, low: Any, high: Any) -> Any:
    """A distribution by its two ends, both included, whatever SciPy's arguments mean."""
    if kind == "uniform":
        return stats.uniform(low, high - low)
    if kind == "randint":
        return stats.randint(low, high + 1)
    return int_loguniform(low, high) if kind == "int_loguniform" else stats.loguniform(low, high)


def _is_whole(number: object) -> bool:
    return isinstance(number, Real) and not isinstance(number, bool) and number % 1 == 0


class _IntLogUniform(stats.rv_discrete):
    def _argcheck(self, low: Any, high: Any) -> Any:
        return (low >= 1) & (high >= low)

    def _get_support(self, low: Any, high: Any) -> tuple[Any, Any]:
        return low, high

    def _pmf(self, k: Any, low: Any, high: Any) -> Any:
        return np.log1p(1 / k) / _span(low, high)

    def _cdf(self, x: Any, low: Any, high: Any) -> Any:
        return _span(low, np.floor(x)) / _span(low, high)

    def _ppf(self, q: Any, low: Any, high: Any) -> Any:
        above = np.clip(low + np.floor(low * np.expm1(q * _span(low, high))), low, high)
        # Where q falls on a step of the cdf, the answer is the number below.
        below = np.maximum(above - 1, low)
        return np.where(self._cdf(below, low, high) >= q, below, above)


def _span(low: Any, high: Any) -> Any:
    """log((high + 1) / low), precise also where the two are close."""
    return np.log1p((high + 1 - low) / low)
