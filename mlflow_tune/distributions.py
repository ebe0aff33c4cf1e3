"""Distributions for search spaces: log-uniform whole numbers, and ranges by their two ends."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from mlflow_tune.errors import InputError

_LARGEST = 2**53 - 1  # beyond it, floats skip whole numbers


def int_loguniform(low: int, high: int) -> Any:
    """Return a distribution of whole numbers in which each decade is equally likely.

    It suits counts that span orders of magnitude, such as a number of trees. A draw is the floor
    of a draw from `scipy.stats.loguniform(low, high + 1)`.

    Parameters
    ----------
    low : int
        The smallest value, which is at least 1.
    high : int
        The largest value, which is included.

    Returns
    -------
    frozen SciPy distribution
        It can stand in the space of a `RandomizedSearchCV` or a `TPESearchCV`.

    Raises
    ------
    InputError
        Unless both are whole numbers with `1 <= low <= high < 2**53`.

    Examples
    --------
    >>> from mlflow_tune import int_loguniform
    >>> trees = int_loguniform(10, 999)
    >>> trees.rvs(4, random_state=0).tolist()
    [125, 269, 160, 122]
    >>> print(f"{trees.cdf(99):.0%} of the draws are below 100")
    50% of the draws are below 100
    """
    if not (_is_whole(low) and _is_whole(high) and 1 <= low <= high <= _LARGEST):
        raise InputError(
            f"int_loguniform needs whole numbers with 1 <= low <= high < 2**53, "
            f"not low={low!r} and high={high!r}."
        )
    return _IntLogUniform(name="int_loguniform", shapes="low, high")(int(low), int(high))


def between(kind: str, low: Any, high: Any) -> Any:
    """Return a distribution from `low` to `high`, both included, unlike SciPy's arguments."""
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
    """Return log((high + 1) / low), precise also where the two are close."""
    return np.log1p((high + 1 - low) / low)
