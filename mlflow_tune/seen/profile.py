"""How the columns of a model's training rows were distributed, in a form that holds no row."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from mlflow_tune.seen import fingerprints
from mlflow_tune.seen.ranges import MOST_VALUES, cut_points, range_numbers

MOST_COLUMNS = 500
_MOST_ROWS = 5000
_RANGES = 10
_RAREST_SHARE = 0.02  # rarer values are counted together
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class ColumnProfile:
    """Counts a column's rows by range or by common value. The last count is of missing cells."""

    position: int
    cuts: list[float] | None  # for numbers
    values: list[int]  # for others: the hashes of the common values, which the rarer ones follow
    counts: list[int]

    def bins_of(self, column: pd.Series) -> NDArray[np.intp]:
        if self.cuts is not None:
            return range_numbers(column.to_numpy(float, na_value=np.nan), np.array(self.cuts))
        known = pd.Index(self.values, dtype=np.uint64).get_indexer(fingerprints.of_cells(column))
        rest = len(self.values)
        return np.where(column.isna(), rest + 1, np.where(known < 0, rest, known))

    def counted_in(self, column: pd.Series) -> NDArray[np.intp]:
        bins = len(self.values if self.cuts is None else self.cuts) + 2
        return np.bincount(self.bins_of(column), minlength=bins)


def sampled_table(X: Any, most_rows: int) -> pd.DataFrame | None:
    """Return a seeded sample of the rows as a table, or None if `X` is sparse or too wide."""
    table = fingerprints.as_table(X)
    if sparse.issparse(table) or table.ndim != 2 or table.shape[1] > MOST_COLUMNS:
        return None
    table = pd.DataFrame(table, copy=False)
    if len(table) <= most_rows:
        return table
    return table.iloc[np.sort(np.random.default_rng(0).choice(len(table), most_rows, False))]


def profile_of(X: Any) -> tuple[ColumnProfile, ...]:
    table = sampled_table(X, _MOST_ROWS)
    return () if table is None else tuple(_profiles(table))


def _profiles(table: pd.DataFrame) -> Iterator[ColumnProfile]:
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind in "mM":
            continue  # new rows are later by nature
        cuts, values = None, []
        if column.dtype.kind in "iuf" and column.nunique() > MOST_VALUES:
            cuts = cut_points(column.to_numpy(float, na_value=np.nan), _RANGES).tolist()
        else:
            hashes, counts = np.unique(fingerprints.of_cells(column.dropna()), return_counts=True)
            values = hashes[counts >= max(_FEWEST_ROWS, _RAREST_SHARE * len(column))].tolist()
        counted = ColumnProfile(position, cuts, values, []).counted_in(column)
        yield ColumnProfile(position, cuts, values, counted.tolist())


def profile_text(profile: tuple[ColumnProfile, ...]) -> str:
    return json.dumps([vars(each) for each in profile])


def profile_from(text: str) -> tuple[ColumnProfile, ...]:
    return tuple(ColumnProfile(**each) for each in json.loads(text))
