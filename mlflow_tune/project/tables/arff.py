"""Reads Weka's ARFF files and KEEL's dialect of them, with the types that they declare."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import Column, Mask, among, matches, present, trimmed, without
from mlflow_tune.project.tables.column_names import find_name
from mlflow_tune.project.tables.dates import to_dates
from mlflow_tune.project.tables.files import check_cells
from mlflow_tune.project.tables.grid import Row, gather, ragged
from mlflow_tune.project.tables.lines import long_fields, records
from mlflow_tune.project.tables.notes import Notes
from mlflow_tune.project.tables.table import ReadOptions, Table

_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)
_DATA = re.compile(rb"(?<=[\r\n])[ \t]*@data\b[^\r\n]*", re.IGNORECASE)
_COMMENT = re.compile(rb"(?<=[\r\n])[ \t]*%[^\r\n]*")
_ATTRIBUTE = re.compile(r"""(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(\{.*\}|[A-Za-z]+)""")
_DECLARATION = re.compile(r"\s*@(\w+)\s*(.*)")
_SPARSE_ROW = re.compile(rb"\s*\{")
_SPARSE_CELL = re.compile(r"""(\d+)\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^,}]*)""")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity|nan)"
_NUMERIC = ("numeric", "real", "integer")
_MISSING = ("", "?", "<null>")


@dataclass
class _Header:
    kinds: dict[str, str] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def is_arff(text: bytes) -> bool:
    return _START.match(text) is not None


def read(text: bytes, options: ReadOptions, notes: Notes) -> Table:
    data = _DATA.search(text)
    if data is None:
        raise InputError("It starts like an ARFF file, but has no @data line.")
    header_lines = text[: data.end()].splitlines()
    with long_fields():
        header = _read_header(header_lines)
        # The header gives way to as many empty lines, so that line numbers stay the file's.
        body = b"\n" * (len(header_lines) - 1) + _COMMENT.sub(b"", text[data.end() :])
        rows = _sparse_rows(body, header) if _SPARSE_ROW.match(body) else _rows(body, header)
        cells, places = gather(rows, len(header.kinds), "line")
    if not len(places.numbers):
        raise InputError("There are no rows below @data.")
    columns = [
        Column(name, trimmed(each), places) for name, each in zip(header.kinds, cells, strict=True)
    ]
    frame = pd.DataFrame({column.name: _values(column, header, options) for column in columns})
    return _with_roles(frame, header, notes)


def _read_header(lines: list[bytes]) -> _Header:
    header = _Header()
    for number, line in enumerate(lines, start=1):
        if declaration := _DECLARATION.match(line.decode()):
            keyword, rest = declaration[1].lower(), declaration[2]
            if keyword == "attribute":
                _declare(header, rest, number)
            elif keyword in ("input", "inputs"):
                header.inputs += _split(rest)
            elif keyword in ("output", "outputs"):
                header.outputs += _split(rest)
    if len(header.kinds) < 2:
        raise InputError("It declares fewer than two attributes: a target and a feature.")
    return header


def _declare(header: _Header, declaration: str, line: int) -> None:
    attribute = _ATTRIBUTE.match(declaration)
    kind = attribute[4].lower() if attribute else ""
    if not attribute or not kind.startswith((*_NUMERIC, "string", "date", "{")):
        raise InputError(
            f"Line {line} must declare a name and a type: numeric, real, integer, string, date "
            "or a list of values in braces."
        )
    name = _unescaped(attribute[1] or attribute[2] or attribute[3] or "")
    if name in header.kinds:
        raise InputError(f"Line {line} declares {name!r} again. Rename one of the two.")
    header.kinds[name] = kind
    if kind.startswith("{"):
        levels = dict.fromkeys(_split(attribute[4][1:-1]))
        header.levels[name] = [level for level in levels if level not in _MISSING]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _split(values: str) -> list[str]:
    text = values.encode()
    return [cell.strip() for row in records(text, ",", **_quoting(text)) for cell in row.cells]


def _quoting(text: bytes) -> dict[str, Any]:
    """Return the CSV reader's quoting options, going by the first quote that opens a cell.

    Weka quotes with apostrophes, and R with quotation marks.
    """
    opening = re.search(rb"""(?:^|[\r\n,])[ \t]?(['"])""", text)
    return {"quotechar": opening[1].decode() if opening else "'", "escapechar": "\\"}


def _rows(body: bytes, header: _Header) -> Iterator[Row]:
    separator = "," if b"," in body else "\t" if b"\t" in body else " "
    width = len(header.kinds)
    for row in records(body, separator, **_quoting(body)):
        if len(row.cells) >= width and not "".join(row.cells[width:]).strip():
            yield row._replace(cells=row.cells[:width])
        elif not row.is_blank():
            raise ragged(row, width)


def _sparse_rows(body: bytes, header: _Header) -> Iterator[Row]:
    """Yield sparse rows in full. A cell left out is zero, or a nominal attribute's first value."""
    zeros = [next(iter(header.levels.get(name, ["0"])), "") for name in header.kinds]
    lines = body.splitlines()
    check_cells(sum(map(bool, lines)) * len(zeros))
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        given = {int(index): value.strip() for index, value in _SPARSE_CELL.findall(line.decode())}
        if not _SPARSE_ROW.match(line) or max(given, default=0) >= len(zeros):
            raise InputError(f"Line {number} is not a sparse row of the declared attributes.")
        cells = list(zeros)
        for index, value in given.items():
            cells[index] = _unescaped(value.strip("'\""))
        yield Row(number, number, cells)


def _values(column: Column, header: _Header, options: ReadOptions) -> pd.Series:
    cells = without(column.cells, (*_MISSING, *options.missing))
    kind = header.kinds[column.name]
    if (levels := header.levels.get(column.name)) is not None:
        _check(column, present(cells) & ~among(cells, levels), "one of its declared values")
        return cells.to_pandas().astype(pd.CategoricalDtype(levels))
    if kind in _NUMERIC:
        _check(column, present(cells) & ~matches(cells, _NUMBER), "a number")
        whole = kind == "integer" and matches(cells, r"-?\d{1,18}").all()
        return pc.cast(cells, pa.int64() if whole else pa.float64()).to_pandas()
    values = cells.to_pandas().rename(column.name)
    return to_dates(values, options.date_order) if kind == "date" else values


def _check(column: Column, wrong: Mask, expected: str) -> None:
    if wrong.any():
        raise InputError(
            f"Attribute {column.name!r} is not {expected} in {column.places.first(wrong)}. "
            "Correct the value, or write ? if it is missing."
        )


def _with_roles(frame: pd.DataFrame, header: _Header, notes: Notes) -> Table:
    """Return the table with its target, and without columns that are neither input nor output.

    KEEL names its inputs and outputs. For Weka, the last attribute is the target.
    """
    inputs, outputs = (
        [find_name("attribute", name, header.kinds) for name in names]
        for names in (header.inputs, header.outputs)
    )
    target = (outputs or [name for name in header.kinds if name not in inputs] or [*header.kinds])[
        -1
    ]
    used = {*(inputs or header.kinds), *outputs, target}
    unused = [name for name in header.kinds if name not in used]
    notes.add("Left out, as neither inputs nor outputs", *unused)
    return Table(
        frame.drop(columns=unused), notes.sentences(), target if len(outputs) < 2 else None
    )
