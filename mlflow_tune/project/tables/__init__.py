"""Reads data files, as people save them, into DataFrames. Light to import until it does."""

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


def read_table(path: Path | str, options: ReadOptions | None = None) -> Table:
    """Read the table in a data file or a Parquet folder.

    Parameters
    ----------
    path : str or pathlib.Path
        A file of delimited text such as CSV, an Excel workbook, an ARFF or KEEL file, a Parquet
        file, or a folder of Parquet files. Text may be packed with gzip, bzip2, xz or zip.
    options : ReadOptions, optional
        Answers to what the file leaves open, such as its decimal mark.

    Returns
    -------
    Table
        The DataFrame, notes on what was done to the content, and the target if the file names one.

    Raises
    ------
    InputError
        If the file is missing, unreadable, malformed or too large, or can be read in several ways
        and `options` does not say which. The message starts with the path.
    """
    from mlflow_tune.project.tables.formats import read_any

    try:
        return read_any(Path(path), options or ReadOptions())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: It cannot be read ({error.strerror or error}).") from None


def as_dates(column: Series, order: DateOrder | None = None) -> Series:
    """Return a column in a form that sorts by time: as dates, or as the numbers that it holds."""
    from mlflow_tune.project.tables.dates import to_dates

    return to_dates(column, order)
