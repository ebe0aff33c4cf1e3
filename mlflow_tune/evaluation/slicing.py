"""Cuts rows into segments by one column: by its values, or by ranges of its numbers or dates."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened
from mlflow_tune.search.resampling import count_rows
from mlflow_tune.seen.ranges import MOST_VALUES, Floats, cut_points, range_numbers

FEWEST_ROWS = 30  # of a segment that is named
MISSING, RARE = "(missing)", "(a rare value)"
_RANGES = 5


@dataclass(frozen=True)
class Slicing:
    column: Any
    segments: NDArray[np.intp]  # for each row, a position in `values`
    values: list[Any]  # a range is text, such as "over 20 up to 35"
    is_by_range: bool = False

    @classmethod
    def by(cls, column: pd.Series) -> "Slicing":
        parts = max(2, min(_RANGES, len(column) // (FEWEST_ROWS + 5)))
        if column.dtype.kind in "iufM" and column.nunique() > MOST_VALUES:
            numbers, cuts, spell = (_days if column.dtype.kind == "M" else _numbers)(column, parts)
            values = [*range_names(cuts, spell), MISSING]
            return cls(column.name, range_numbers(numbers, cuts), values, is_by_range=True)
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:  # cells such as lists
            codes, distinct = pd.factorize(column.map(str))
        is_common = np.bincount(codes[codes >= 0], minlength=len(distinct)) >= FEWEST_ROWS
        values = [*distinct[is_common].tolist(), RARE, MISSING]
        places = np.append(np.where(is_common, is_common.cumsum() - 1, len(values) - 2), -1)
        return cls(column.name, places[codes] % len(values), values)

    def total(self, values: Any = None) -> Floats:
        """Add up a value of each row by segment or, without one, count the rows."""
        return np.bincount(self.segments, values, len(self.values)).astype(float, copy=False)


Cut = tuple[Floats, Floats, Callable[[float], str]]


def _numbers(column: pd.Series, parts: int) -> Cut:
    numbers = column.to_numpy(float, na_value=np.nan)
    cuts = cut_points(numbers, parts)
    return numbers, np.unique(np.floor(cuts)) if column.dtype.kind != "f" else cuts, number_text


def _days(column: pd.Series, parts: int) -> Cut:
    origin = pd.Timestamp(0)
    days = (column.dt.tz_localize(None) - origin).dt.days.to_numpy(float, na_value=np.nan)
    cuts = np.unique(np.floor(cut_points(days - np.nanmin(days), parts))) + np.nanmin(days)
    return days, cuts, lambda day: f"{origin + pd.Timedelta(days=day):%Y-%m-%d}"


def number_text(value: float) -> str:
    return f"{value:.12g}"


def range_names(cuts: Floats, spell: Callable[[float], str] = number_text) -> list[str]:
    ends = ["", *map(spell, cuts), ""]
    return [
        " ".join(filter(None, [low and f"over {low}", high and f"up to {high}"])) or "not missing"
        for low, high in pairwise(ends)
    ]


def value_text(value: Any) -> str:
    text = number_text(value) if isinstance(value, float) else str(value)
    return shortened(redact(text.removesuffix(" 00:00:00")), 60)


def column_text(name: Any) -> str:
    """Name a column. An array's have only positions."""
    return value_text(name) if isinstance(name, str) else f"column {name}"


def input_columns(X: Any) -> pd.DataFrame:
    """Return a model's input as columns by which to cut it. Text and sparse input has none."""
    is_table = isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2
    table = pd.DataFrame(X, copy=False) if is_table else pd.DataFrame(index=range(count_rows(X)))
    return table.reset_index(drop=True)
