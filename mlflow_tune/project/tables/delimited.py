"""Reads CSV and other delimited text into a grid."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import TEXT, Cells, Places, matches
from mlflow_tune.project.tables.grid import Grid, Row, evened, gather
from mlflow_tune.project.tables.header import find_header, head_of, usual_width
from mlflow_tune.project.tables.lines import long_fields, records
from mlflow_tune.project.tables.notes import Notes

# On a tie the first wins: commas also occur inside names and numbers.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[,;]*(?=[\r\n])', re.IGNORECASE)
_JSON = re.compile(rb'[\[\s]*\{\s*"')
_ONE_NAME = re.compile(rb"\s*[^\r\n%b]+[\r\n]" % _SEPARATORS.encode())
_NO_SEPARATOR = "\x1f"
_LINE_END = re.compile(rb"\r\n?|\n")


def read(text: bytes, notes: Notes, *, one_column: bool = False) -> Grid:
    if _JSON.match(text):
        raise InputError("JSON is not read. Save the table as CSV or Parquet.")
    with long_fields():
        if hint := _EXCEL_HINT.match(text):
            separator, text = hint[1].decode(), text[hint.end() :]
        elif one_column and _ONE_NAME.match(text):
            separator = _NO_SEPARATOR
        else:
            separator = _find_separator(text)
        head = head_of(records(text, separator))
        header = find_header(head, "line", notes)
        names, needed = _names(header, head[head.index(header) + 1 :])
        body = _regular_body(text, separator, header, len(names))
        if body is None:
            rows = dropwhile(
                lambda row: row.first_line <= header.last_line, records(text, separator)
            )
            body = gather(evened(rows, len(names), needed), len(names), "line")
    return Grid(names, *body, separator)


def _find_separator(text: bytes) -> str:
    """Return the separator that splits most of the first rows alike."""
    agreement = {separator: _agreement(text, separator) for separator in _SEPARATORS}
    best = max(agreement, key=agreement.__getitem__)
    if agreement[best] <= 0.5 and _agreement(text, " ") > max(0.5, 2 * agreement[best]):
        return " "
    return best if agreement[best] else ","


def _agreement(text: bytes, separator: str) -> float:
    head = head_of(_until_error(records(text, separator)))
    return usual_width(head)[1] / len(head) if head else 0


def _until_error(rows: Iterator[Row]) -> Iterator[Row]:
    with suppress(InputError):
        yield from rows


def _names(header: Row, below: list[Row]) -> tuple[list[str], int]:
    """Return a name for each field of the rows, and how many fields a row needs."""
    names = list(header.cells)
    while names and not names[-1]:
        names.pop()
    width, _ = usual_width(below)
    if width == len(header.cells) + 1 and _start_with_row_names(below, width):
        names.insert(0, "")
    if all(not any(row.cells[len(names) :]) for row in below):
        return names + [""] * (width - len(names)), len(names)
    names += [""] * (len(header.cells) - len(names))
    return names, len(names)


def _start_with_row_names(rows: list[Row], width: int) -> bool:
    """Return whether the rows start with R's row numbers, for which the header has no field."""
    rows = [row for row in rows if len(row.cells) == width]
    numbered = [row.cells[0] for row in rows] == [str(n + 1) for n in range(len(rows))]
    return numbered and any(row.cells[-1] for row in rows)


def _regular_body(
    text: bytes, separator: str, header: Row, width: int
) -> tuple[list[Cells], Places] | None:
    """Read the rows with Arrow, which is several times as fast, or return None if it cannot.

    Each row must have `width` fields.
    """
    start = _after_line(text, header.last_line)
    padded_quotes = (f'{before} "'.encode() for before in (separator, "\n", "\r"))
    if separator == " " or any(text.find(each, start - 1) >= 0 for each in padded_quotes):
        return None  # Arrow takes a quote after a space for part of the cell.
    body = pa.py_buffer(text).slice(start)
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    heights = np.ones(len(table), dtype=np.int64)
    if len(table) != text.count(b"\n", start) + (not text.endswith(b"\n")):
        if not _is_well_quoted(body, separator):
            return None
        heights += sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
    return table.columns, Places("line", header.last_line + 1 + heights.cumsum() - heights)


def _is_well_quoted(body: pa.Buffer, separator: str) -> bool:
    """Return whether every quote is closed. Arrow lets an open one swallow the rows after it."""
    ends = rf"\x{ord(separator):02x}\r\n"
    field = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    offsets = pa.py_buffer(np.array([0, body.size], dtype=np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return bool(matches(whole, f"{field}(?:[{ends}]{field})*")[0])


def _after_line(text: bytes, line: int) -> int:
    for number, end in enumerate(_LINE_END.finditer(text), start=1):
        if number == line:
            return end.end()
    return len(text)
