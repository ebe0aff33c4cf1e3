"""Rows of a file, gathered into columns of text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlflow_tune.errors import InputError
from mlflow_tune.packaging.loader import PADDING
from mlflow_tune.project.tables.cells import TEXT, Cells, Places, is_figure

FOOTER_ROWS = 20
_CELLS_PER_BATCH = 50_000


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    def is_blank(self) -> bool:
        return not "".join(self.cells).strip(PADDING)


@dataclass(frozen=True)
class Grid:
    """A header and the cells below it, before any tidying."""

    names: list[str]
    columns: list[Cells]
    places: Places
    separator: str | None = None
    stored_numbers: frozenset[int] = frozenset()  # positions, see Column.stored_numbers


def gather(rows: Iterable[Row], width: int, unit: str) -> tuple[list[Cells], Places]:
    """Gather rows of `width` cells into columns, in batches so that few strings live at once."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    remaining = iter(rows)
    while True:
        batch: list[str] = []
        for row in islice(remaining, max(100, _CELLS_PER_BATCH // width)):
            lines.append(row.first_line)
            batch += row.cells
        if not batch:
            break
        for position, column in enumerate(chunks):
            column.append(pa.array(batch[position::width], TEXT))
    columns = [pa.chunked_array(column, TEXT) for column in chunks]
    return columns, Places(unit, np.array(lines, dtype=np.int64))


def evened(rows: Iterable[Row], width: int, needed: int) -> Iterator[Row]:
    """Yield the rows with `width` cells each, of which the first `needed` must be in the file.

    Cells cannot be matched to columns in a row that is too long or too short, so that is an
    error. Only lone remarks below the table, such as its source, may be short.
    """
    remarks: list[Row] = []
    for row in rows:
        count = len(row.cells)
        if count == width and not remarks:
            yield row
        elif not row.is_blank():
            if count == 1 and not is_figure(row.cells[0]) and len(remarks) < FOOTER_ROWS:
                remarks.append(row)
            elif remarks or count < needed or "".join(row.cells[width:]).strip(PADDING):
                raise ragged(remarks[0] if remarks else row, needed)
            yield row._replace(cells=(row.cells + [""] * width)[:width])


def ragged(row: Row, width: int) -> InputError:
    """Return the error for a row that has too many or too few fields."""
    count = len(row.cells)
    fix = "Quote cells that hold the separator" if count > width else "Complete or remove it"
    return InputError(
        f"Line {row.first_line} has {count} field{'s' * (count != 1)}, "
        f"but the table has {width} columns. {fix}."
    )
