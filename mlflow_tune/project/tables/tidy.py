"""Leaves out the rows and columns that are not data, and names the columns that remain."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import (
    MISSING,
    Cells,
    Column,
    Mask,
    Places,
    among,
    is_figure,
    mask,
    matches,
    trimmed,
)
from mlflow_tune.project.tables.grid import FOOTER_ROWS, Grid
from mlflow_tune.project.tables.notes import Notes

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|average|mean):?", re.I)
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?")


def tidy_columns(grid: Grid, notes: Notes, *, one_column: bool = False) -> list[Column]:
    cells = [trimmed(column) for column in grid.columns]
    keep = _data_rows(grid, cells, notes)
    if not keep.any():
        raise InputError("There are no rows below the column names.")
    if not keep.all():
        cells = [column.filter(keep) for column in cells]
    places = Places(grid.places.unit, grid.places.numbers[keep])
    columns = [
        Column(name, cells[position], places, grid.separator, position in grid.stored_numbers)
        for position, name in _named(grid.names, cells, notes)
    ]
    if len(columns) < 2 - one_column:
        raise InputError(
            "Only one column was found, and a model needs a target and a feature. "
            "Separate the columns by commas, semicolons, tabs, bars or spaces."
        )
    return columns


def _data_rows(grid: Grid, cells: list[Cells], notes: Notes) -> Mask:
    keep = ~_rows_equal_to([""] * len(cells), cells)
    repeats = keep & _rows_equal_to(grid.names, cells)
    notes.add("Skipped repeats of the column names", *map(grid.places.of, np.flatnonzero(repeats)))
    keep &= ~repeats
    top = np.flatnonzero(keep)[:2]
    if len(top) == 2 and _holds_units(cells, *top):
        notes.add("Skipped units or more names below the column names", grid.places.of(top[0]))
        keep[top[0]] = False
    footer = list(_footer(cells, keep))[::-1] if len(cells) > 1 else []
    notes.add("Skipped totals or remarks below the table", *map(grid.places.of, footer))
    keep[footer] = False
    return keep


def _rows_equal_to(values: list[str], cells: list[Cells]) -> Mask:
    rows = np.ones(len(cells[0]), dtype=bool)
    for value, column in zip(values, cells, strict=True):
        rows &= mask(pc.equal(column, value))
        if not rows.any():
            break
    return rows


def _holds_units(cells: list[Cells], row: int, next_row: int) -> bool:
    """Return whether a row has words above the next row's numbers, and no text column's value."""
    pairs = [(column[row].as_py(), is_figure(column[next_row].as_py())) for column in cells]
    if any(is_figure(cell) for cell, _ in pairs):
        return False
    words = sum(cell not in MISSING for cell, above_number in pairs if above_number)
    return words > 1 and not any(
        cell and not above_number and among(column, [cell]).sum() > 1
        for column, (cell, above_number) in zip(cells, pairs, strict=True)
    )


def _footer(cells: list[Cells], rows: Mask) -> Iterator[int]:
    """Yield, from the bottom up, the rows of totals or remarks, whose labels occur only there."""
    for row in np.flatnonzero(rows)[:0:-1][:FOOTER_ROWS]:
        filled = [(column, cell) for column in cells if (cell := column[row].as_py())]
        (column, label), *rest = filled
        is_total = _TOTAL.fullmatch(label) and all(is_figure(cell) for _, cell in rest)
        is_remark = not rest and not is_figure(label)
        if not (is_total or is_remark) or among(column, [label]).sum() > 1:
            return
        yield int(row)


def _named(names: list[str], cells: list[Cells], notes: Notes) -> Iterator[tuple[int, str]]:
    """Yield the positions to keep, each with the name that pandas.read_csv would give it."""
    taken = set(names)
    first_use: dict[str, int] = {}
    last_suffix: dict[str, int] = {}
    for position, (name, column) in enumerate(zip(names, cells, strict=True)):
        if not name and among(column, [""]).all():
            continue
        if not first_use and _UNNAMED.fullmatch(name) and _is_index(column):
            notes.add("Left out the unnamed index", f"column {position + 1}")
            continue
        if not name:
            name = f"Unnamed: {position}"
            notes.add("Named columns that had no name", name)
        if first_use.setdefault(name, position) == position:
            yield position, name
        elif column.equals(cells[first_use[name]]):
            # Under another name, a copy of the target would become a feature.
            notes.add("Left out an exact copy of", name)
        else:
            yield position, _numbered(name, taken, last_suffix, notes)


def _numbered(name: str, taken: set[str], last_suffix: dict[str, int], notes: Notes) -> str:
    suffix = last_suffix.get(name, 0) + 1
    while f"{name}.{suffix}" in taken:
        suffix += 1
    last_suffix[name] = suffix
    notes.add("Numbered repeated column names", f"{name}.{suffix}")
    return f"{name}.{suffix}"


def _is_index(column: Cells) -> bool:
    """Return whether a column holds row numbers or row labels.

    Dates and measurements are data, even without a name.
    """
    if matches(column, r"\d+").all():
        return True
    return not is_figure(column[0].as_py()) and len(pc.unique(column)) == len(column)
