"""Finds the row that holds the column names, below any title, export details or group names."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, pairwise, takewhile

from mlflow_tune.errors import InputError
from mlflow_tune.packaging.loader import PADDING
from mlflow_tune.project.tables.cells import MISSING, is_figure
from mlflow_tune.project.tables.grid import Row
from mlflow_tune.project.tables.notes import Notes

MAX_COLUMNS = 200_000
_HEAD_ROWS = 200
_HEAD_CELLS = 500_000
_DATA_ROWS = 30
_YEAR = re.compile(r"\b(19|20)\d\d\b")


def head_of(rows: Iterable[Row]) -> list[Row]:
    """Return the first rows that hold anything, without padding."""
    head: list[Row] = []
    cells = 0
    for row in islice((row for row in rows if not row.is_blank()), _HEAD_ROWS):
        if len(row.cells) > MAX_COLUMNS:
            raise InputError(
                f"Line {row.first_line} has more than {MAX_COLUMNS:,} fields, the limit. "
                "Check its line ends, or export fewer columns."
            )
        head.append(row._replace(cells=[cell.strip(PADDING) for cell in row.cells]))
        cells += len(row.cells)
        if cells > _HEAD_CELLS and len(head) > _DATA_ROWS:
            break
    return head


def usual_width(head: list[Row]) -> tuple[int, int]:
    """Return the most common number of fields above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in reversed(head) if len(row.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def find_header(head: list[Row], unit: str, notes: Notes) -> Row:
    if not head:
        raise InputError("The file is empty.")
    width, _ = usual_width(head)
    most_filled = min(width, max(map(_filled, head[-_DATA_ROWS:])))
    rows = [row for row in head if _filled(row) > most_filled / 2]
    figures = _figure_columns(rows[1:][-_DATA_ROWS:])
    candidates = _rows_of_words(rows, figures) if figures else _rows_apart(rows)
    lines = {row.first_line for row in head}
    header = max(candidates, key=lambda row: _merit(row, width, lines), default=rows[0])
    if _has_figures(header, figures) and not _are_headings([header.cells[i] for i in figures]):
        raise InputError(
            f"{unit.capitalize()} {header.first_line} holds data, not column names. "
            "Add a header above it."
        )
    skipped = (f"{unit} {row.first_line}" for row in head[: head.index(header)])
    notes.add("Skipped above the column names", *skipped)
    return header


def _rows_of_words(rows: list[Row], figures: list[int]) -> list[Row]:
    """Return the rows above the data that have words where the data has figures.

    A label with its value is not yet the data.
    """
    above = takewhile(lambda row: _filled(row) <= 2 or not _has_figures(row, figures), rows)
    return [row for row in above if _has_words(row, figures) and not _has_figures(row, figures)]


def _rows_apart(rows: list[Row]) -> list[Row]:
    """Return the possible headers of a table of text.

    They are the first row, and those after it whose cells occur nowhere else.
    """
    uses = Counter(entry for row in rows for entry in enumerate(row.cells) if entry[1])
    apart = takewhile(lambda row: all(uses[entry] < 2 for entry in enumerate(row.cells)), rows[1:])
    following = list(apart)
    # Where no cell repeats at all, that says nothing.
    return rows[:1] + (following if len(following) < len(rows) / 2 else [])


def _filled(row: Row) -> int:
    """Count a row's filled cells. The first always counts, since an index has no name."""
    return 1 + sum(map(bool, row.cells[1:]))


def _merit(row: Row, width: int, filled_lines: set[int]) -> tuple[int, ...]:
    """Return a key by which the likeliest header is the greatest.

    Titles have the wrong width, group names repeat or leave gaps, and details stand apart.
    """
    next_lines = range(row.last_line + 1, row.last_line + 6)
    return (
        not any(row.cells[width:]),
        len({row.cells[0], *filter(None, row.cells[1:])}),
        not row.cells[0].startswith("#"),
        len(list(takewhile(filled_lines.__contains__, next_lines))),
    )


def _figure_columns(rows: list[Row]) -> list[int]:
    balance: Counter[int] = Counter()
    for row in rows:
        for position, cell in enumerate(row.cells):
            if cell not in MISSING:
                balance[position] += 1 if is_figure(cell) else -1
    return sorted(position for position, lead in balance.items() if lead > 0)


def _has_figures(row: Row, columns: list[int]) -> bool:
    cells = [row.cells[i] for i in columns if i < len(row.cells)]
    known = [cell for cell in cells if cell not in MISSING]
    return len(cells) == len(columns) and bool(known) and all(map(is_figure, known))


def _has_words(row: Row, columns: list[int]) -> bool:
    cells = [row.cells[i] for i in columns if 0 < i < len(row.cells)]
    words = sum(cell not in MISSING and not is_figure(cell) for cell in cells)
    return words > len(cells) / 2 or not cells


def _are_headings(cells: list[str]) -> bool:
    """Return whether figures are column names: positions, years, dates or wavelengths in order."""
    cells = list(filter(None, cells))
    keys = [[int(part) for part in re.findall(r"\d{1,18}", cell)] for cell in cells]
    in_order = all(a < b for a, b in pairwise(keys)) or all(a > b for a, b in pairwise(keys))
    by_chance = len(cells) < 8 and not all(map(_YEAR.search, cells))
    positions = cells == [str(position) for position in range(len(cells))]
    return len(cells) > 1 and (positions or (in_order and not by_chance))
