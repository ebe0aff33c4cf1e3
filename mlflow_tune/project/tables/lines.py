"""Python's CSV reader, with line numbers and a check for quotes that swallow rows."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.grid import Row

MAX_CELL_LENGTH = 2**24


@contextmanager
def long_fields() -> Iterator[None]:
    """Raise the CSV reader's global limit on a field, which is too low for whole documents."""
    before = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def records(text: bytes, separator: str, **dialect: Any) -> Iterator[Row]:
    """Yield the rows of delimited text, each with the lines of the file that it spans."""
    dialect |= {"delimiter": separator, "skipinitialspace": True}
    held: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""):
            held.append(line)
            yield line

    reader = csv.reader(lines(), **dialect)
    first_line = 1
    try:
        for cells in reader:
            if len(held) > 1:
                # Within a line, a stray quote is harmless. Across lines, it must be well formed.
                next(csv.reader(held, strict=True, **dialect))
            held.clear()
            yield Row(first_line, reader.line_num, cells)
            first_line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"Line {first_line} opens a quote that is not closed, or holds a cell of more than "
            f"{MAX_CELL_LENGTH:,} characters. Correct that line."
        ) from None
