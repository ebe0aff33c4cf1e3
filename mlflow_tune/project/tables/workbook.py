"""Reads one sheet of an Excel workbook into a grid."""

import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.column_names import find_name
from mlflow_tune.project.tables.grid import Grid, Row, gather
from mlflow_tune.project.tables.header import find_header, head_of
from mlflow_tune.project.tables.notes import Notes, listed

# A sheet with this many times the cells of any other is the data; the rest describe it.
_DOMINANCE = 10


def read(content: bytes, sheet_name: str | None, notes: Notes) -> Grid:
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            if sheet_name is None:
                sheet = _data_sheet(book, notes)
            else:
                sheet = _load(book, find_name("sheet", sheet_name, book.sheet_names))
    except CalamineError as error:
        raise InputError(
            f"The workbook cannot be read ({error}). Save the table alone, as xlsx or CSV."
        ) from error
    stored_numbers: set[int] = set()
    header = find_header(head_of(_rows(sheet, stored_numbers)), "row", notes)
    rows = dropwhile(lambda row: row.first_line <= header.last_line, _rows(sheet, stored_numbers))
    columns, places = gather(rows, len(header.cells), "row")
    return Grid(header.cells, columns, places, stored_numbers=frozenset(stored_numbers))


def _data_sheet(book: CalamineWorkbook, notes: Notes) -> CalamineSheet:
    sheets = [
        _load(book, about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError("The workbook has no visible sheet. Name one with --sheet.")
    largest = max(sheets, key=_size)
    rivals = [sheet.name for sheet in sheets if _size(sheet) * _DOMINANCE > _size(largest)]
    if len(rivals) > 1:
        raise InputError(
            f"Several sheets hold a table: {listed(rivals)}. "
            "Name one with --sheet (data.sheet in a config)."
        )
    if sum(sheet.height > 0 for sheet in sheets) > 1:
        notes.add("Read the largest sheet (--sheet names another)", largest.name)
    return largest


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _size(sheet: CalamineSheet) -> int:
    return sheet.height * sheet.width if sheet.width > 1 else 0


def _rows(sheet: CalamineSheet, stored_numbers: set[int]) -> Iterator[Row]:
    """Yield a sheet's rows as text, and add the columns with decimals to `stored_numbers`.

    Numbers that are stored as text thus take the same path as those in a CSV file.
    """
    for number, values in enumerate(_unmerged(sheet), start=1):
        cells = []
        for position, value in enumerate(values):
            if isinstance(value, float):
                if value.is_integer() and abs(value) < 2**53:
                    value = int(value)
                else:
                    stored_numbers.add(position)
            cells.append(str(value))
        yield Row(number, number, cells)


def _unmerged(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """Yield a sheet's rows, repeating in each row the value of a cell that is merged down."""
    if sheet.start is None:
        return
    starting: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if 0 <= left - sheet.start[1] < sheet.width:
            starting[top][left - sheet.start[1]] = bottom
    merged: dict[int, tuple[int, Any]] = {}
    for index, values in enumerate(sheet.iter_rows()):
        for position, bottom in starting.get(index, {}).items():
            merged[position] = bottom, values[position]
        for position, (bottom, value) in merged.items():
            if index <= bottom:
                values[position] = value
        yield values
