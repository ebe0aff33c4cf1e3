"""Columns of cells as text, held and examined by Arrow."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlflow_tune.packaging.loader import MISSING_MARKS, PADDING, PLACEHOLDERS

Cells: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]

TEXT = pa.large_string()
MISSING = frozenset(MISSING_MARKS)
_SAMPLE_SIZE = 500
_FIGURE = re.compile(r"[-+−($€£]*[.,]?\d[-+\d.,:/'\s]*(?:[eE][-+]?\d+)?[%)$€£]?")


@dataclass(frozen=True)
class Places:
    """Where each row is in its file, for messages."""

    unit: str
    numbers: NDArray[np.int64]

    def of(self, row: int | np.integer[Any]) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def first(self, rows: Mask) -> str:
        others = int(rows.sum()) - 1
        return self.of(int(rows.argmax())) + (f" and {others:,} more" if others else "")


@dataclass(frozen=True)
class Column:
    """One named column of a file, still as text."""

    name: str
    cells: Cells
    places: Places
    separator: str | None = None  # of the file, which hints at its decimal mark
    stored_numbers: bool = False  # the file held real numbers, so their points are decimal points


def is_figure(cell: str) -> bool:
    """Return whether a cell looks like a number or a date, in any spelling."""
    return _FIGURE.fullmatch(cell) is not None


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, PADDING)


def mask(flags: Cells) -> Mask:
    return np.asarray(pc.fill_null(flags, False))


def among(cells: Cells, words: Iterable[str]) -> Mask:
    return mask(pc.is_in(cells, pa.array(list(words), TEXT)))


def without(cells: Cells, words: Iterable[str], *, any_case: bool = False) -> Cells:
    """Return the cells, with those that are among `words` missing."""
    rows = among(pc.ascii_lower(cells) if any_case else cells, words)
    return pc.if_else(rows, pa.scalar(None, TEXT), cells) if rows.any() else cells


def without_placeholders(cells: Cells) -> Cells:
    return without(cells, PLACEHOLDERS, any_case=True)


def matches(cells: Cells, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def present(cells: Cells) -> Mask:
    return mask(pc.is_valid(cells))


def sample(cells: Cells) -> Cells:
    """Return some filled cells from all over the column, to rule most readings out cheaply."""
    quota = max(1, _SAMPLE_SIZE // max(1, cells.num_chunks))
    parts = []
    for chunk in cells.chunks:
        rows = np.flatnonzero(present(chunk))
        if len(rows) > quota:
            rows = np.random.default_rng(0).choice(rows, quota, replace=False)
        parts.append(chunk.take(rows))
    return pa.chunked_array([pa.chunked_array(parts, TEXT).combine_chunks()])


def per_value(cells: Cells, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` to a Series of the distinct cells, and spread the result over the rows."""
    encoded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    converted = convert(encoded.dictionary.to_pandas())
    return converted.take(encoded.indices.to_numpy()).reset_index(drop=True)
