"""Cuts a column of numbers into ranges that hold about equally many rows."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_VALUES = 12  # a column with no more different numbers than this is taken value by value


def cut_points(values: Floats, parts: int) -> Floats:
    """Return the upper ends of all ranges but the last. They are round, so none gives away a row.

    A value that many rows share is never cut in two, so there may be fewer than `parts` ranges.
    """
    finite = values[np.isfinite(values)]
    if not len(finite) or finite.min() == finite.max():
        return np.empty(0)
    ends = np.quantile(finite, np.linspace(0, 1, parts + 1), method="lower")
    digits = 1 - math.floor(math.log10(np.diff(np.unique(ends)).min()))
    step = 10.0**-digits
    cuts = np.minimum(np.ceil(ends[1:-1] / step - 1e-6), np.ceil(ends[-1] / step - 1e-6) - 1) * step
    return np.unique([round(float(cut), digits) + 0.0 for cut in cuts])


def range_numbers(values: Floats, cuts: Floats) -> NDArray[np.intp]:
    """Return the range of each value. Missing values get the number after the last range."""
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
