"""Data files, as people save them, to DataFrames. Light to import until a file is read."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.column_names import find_column
from mlflow_tune.project.tables.table import DateOrder, DecimalMark, ReadOptions, Table

if TYPE_CHECKING:
    from pandas import Series

__all__ = [
    "DateOrder",
    "DecimalMark",
    "ReadOptions",
    "Table",
    "as_dates",
    "find_column",
    "read_table",
]


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """The table in a file or Parquet folder. InputError if it is unreadable or ambiguous."""
    from mlflow_tune.project.tables.formats import read_any

    try:
        return read_any(path, options or ReadOptions())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: It cannot be read ({error.strerror or error}).") from None


def as_dates(column: Series, order: DateOrder | None = None) -> Series:
    """A column that can be sorted by time: its dates, or its numbers as they are."""
    from mlflow_tune.project.tables.dates import to_dates

    return to_dates(column, order)
