"""Decides whether equal rows are copies of one observation, or recur by nature.

Two passengers may well share class, sex and age group, and a model will meet such twins in use.
Two wines do not share eleven measurements unless one row is a copy, and a model that is scored on
a copy of a training row is scored on what it has seen.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from mlflow_tune.seen import fingerprints
from mlflow_tune.seen.fingerprints import Hashes

Mask = NDArray[np.bool_]
Chances = NDArray[np.float32]

_RARE = 0.02  # a row that is expected to have fewer twins than this should have none
_UNCOMMON = 0.5
_COMMON = 2.0  # one with more has them anyway, even in a table with copies
_DEPENDENCE = 3  # how many times more twins than expected may come from related columns
_OWN_TWINS = 5  # so many may be copies, and are no evidence that their values are common
_FALSE_ALARMS = 0.001
_ODD = np.uint64(0x9E3779B97F4A7C15)  # joins two hashes into one
_DISAGREEMENT = 0.25  # of that between any two rows: above it, twins are observations of their own


def expected_twins(X: Any, rows: Hashes, y: Any = None) -> Chances:
    """Return how many equals each row would have by chance, going by the other rows' values."""
    table, twins = fingerprints.as_table(X), _alike(rows)
    own = np.minimum(twins, _OWN_TWINS)
    chances = _sparse_chances(table, own) if sparse.issparse(table) else _chances(table, own, twins)
    expected: Chances = (len(rows) * chances).astype(np.float32)
    rare = expected < _RARE
    unexplained = rare & (twins > 1)
    if unexplained.sum() > rare.sum() / 2 and _have_own_targets(rows, y, unexplained):
        expected[:] = np.inf  # as for one shop's rows on many days
    return expected


def _alike(hashes: Any) -> NDArray[np.intp]:
    """Count, for each hash, how many have its value, itself included."""
    codes, sizes = _codes(hashes)
    return sizes[codes]


def _chances(table: Any, own: NDArray[np.intp], twins: NDArray[np.intp]) -> Any:
    """Return, for each row, the chance that another row equals it.

    Each column contributes how common the cell is, or how common among the rows that match so far.
    """
    count = len(own)
    chances, so_far, matched = np.ones(count), np.zeros(count, np.uint64), count - twins
    for cells in fingerprints.of_columns(table):
        so_far = so_far * _ODD + cells
        still = _alike(so_far) - twins
        among_matched = np.where(matched >= _OWN_TWINS, still / matched.clip(1), 0)
        alike = _alike(cells)
        # Good and Turing: how often a value recurs that no other row has here.
        unseen = min(1, np.sum(alike == twins + 1) / (np.sum(alike == twins) + 1))
        chances *= np.maximum(np.maximum(alike - own, unseen) / count, among_matched)
        matched = still
        if chances.max() * count < 1e-6:
            break
    return chances


def _codes(hashes: Any) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    codes = pd.factorize(hashes)[0]
    return codes, np.bincount(codes)


def _sparse_chances(table: Any, own: NDArray[np.intp]) -> Any:
    count = table.shape[0]
    values, counts = _codes(fingerprints.of_stored_cells(table))
    rows = np.repeat(np.arange(count), np.diff(table.indptr))
    empty = np.log(1 - np.bincount(table.indices, minlength=table.shape[1]) / (count + 1))
    filled = np.log(np.maximum(counts[values] - own[rows], 1e-9) / count)
    return np.exp(empty.sum() + np.bincount(rows, filled - empty[table.indices], count))


def _have_own_targets(rows: Hashes, y: Any, unexplained: Mask) -> bool:
    """Return whether the `unexplained` twins disagree on the target, which copies would not."""
    if y is None or not unexplained.any():
        return False
    rows, targets = rows[unexplained], fingerprints.of_rows(y)[unexplained]
    among_twins = 1 - _pairs(rows * _ODD + targets) / _pairs(rows)
    among_all = 1 - _pairs(targets) / (len(rows) * (len(rows) - 1))
    return among_twins > _DISAGREEMENT * among_all


def _pairs(hashes: Hashes) -> float:
    return float(np.sum(_alike(hashes) - 1))


def _beyond_chance(has_twin: Mask, expected: Chances, rows_per_event: int = 1) -> bool:
    """Return whether far more of the rare or uncommon rows have a twin than chance explains."""
    for rows in (expected < _RARE, expected < _UNCOMMON):
        found = int(has_twin[rows].sum()) // rows_per_event
        by_chance = -np.expm1(-_DEPENDENCE * expected[rows]).sum() / rows_per_event
        if found and special.pdtrc(found - 1, by_chance) < _FALSE_ALARMS:
            return True
    return False


def originals(X: Any, y: Any) -> NDArray[np.intp] | None:
    """Return the position of each row's first copy, or None if the table has no copies."""
    rows = fingerprints.of_rows(X)
    codes, sizes = _codes(rows * _ODD + fingerprints.of_rows(y))  # a copy has the same target too
    if sizes.max() == 1:
        return None
    expected = expected_twins(X, rows, y)
    if not _beyond_chance(sizes[codes] > 1, expected, rows_per_event=2):
        return None
    if _have_own_targets(rows, y, (expected < _RARE) & (_alike(rows) > 1)):
        return None
    first = np.unique(codes, return_index=True)[1]
    return np.where(expected < _COMMON, first[codes], np.arange(len(rows)))


@dataclass(frozen=True)
class SeenTable:
    """The rows of one table that reached a model's `fit`."""

    rows: Hashes  # sorted
    expected: Chances | None = None  # each one's twins by chance. The first release stored none.

    @classmethod
    def of(cls, X: Any, y: Any = None) -> "SeenTable":
        rows = fingerprints.of_rows(X)
        order = np.argsort(rows)
        return cls(rows[order], expected_twins(X, rows, y)[order])

    def among(self, X: Any, y: Any = None) -> Mask:
        """Return a mask of the rows of `X` that are these very rows, not their natural twins."""
        rows = fingerprints.of_rows(X)
        at = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        matches: Mask = self.rows[at] == rows
        if not matches.any() or np.array_equal(np.sort(rows), self.rows):
            return matches
        if self.expected is None:
            expected = expected_twins(X, rows, y) * (len(self.rows) / len(rows))
        else:  # for a row without a match, that of a training row which is as good as random
            expected = self.expected[at]
        if np.isfinite(expected).all() and self._are_too_many(matches):
            return matches
        # Rare matches show that rows were taken from this table, and commoner ones with them.
        return matches & (expected < (_COMMON if _beyond_chance(matches, expected) else _RARE))

    def overlap(self, X: Any) -> int:
        """Count the rows of `X` that match this table, or return 0 if twins explain them.

        Twins never explain an `X` that holds every one of these rows.
        """
        rows = fingerprints.of_rows(X)
        matches = np.isin(rows, self.rows)
        return int(matches.sum()) if self._are_too_many(matches) or self._lies_in(rows) else 0

    def lies_in(self, X: Any) -> bool:
        """Return whether `X` holds every one of these rows, at least as often as this table."""
        return self._lies_in(fingerprints.of_rows(X))

    def _lies_in(self, rows: Hashes) -> bool:
        distinct, counts = np.unique(self.rows, return_counts=True)
        found = np.unique(rows[np.isin(rows, distinct)], return_counts=True)[1]
        return len(found) == len(distinct) and bool((found >= counts).all())

    def _are_too_many(self, matches: Mask) -> bool:
        """Return whether more rows match than natural twins explain.

        A new row has a twin in this table about as often as one of its own rows does.
        """
        chance = max((_alike(self.rows) > 1).sum(), 1) / (len(self.rows) + 1)
        found = int(matches.sum())
        return found > 0 and special.bdtrc(found - 1, len(matches), chance) < _FALSE_ALARMS
