"""The options for reading a data file, and the table that reading gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pandas import DataFrame

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    """Holds the answers to what a data file can leave open.

    Most files need none. Where one is needed, the error from `read_table` names it.

    Parameters
    ----------
    encoding : str, optional
        The encoding of a text file, such as "cp1252". The default is UTF-8.
    decimal : {".", ","}, optional
        The decimal mark, for columns in which it could also separate thousands.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, for dates that can be read in several ways.
    sheet : str, optional
        The sheet of a workbook. The default is the visible sheet that is by far the largest.
    text : tuple of str, default=()
        Columns to keep as written. Names that are not in the file are ignored. Parquet and ARFF
        columns keep the types that the file declares.
    missing : tuple of str, default=()
        Further values that mean a missing cell, such as "-200".
    usual : tuple of str, default=()
        A decimal mark and a date order to fall back on where the file shows none, such as those of
        the file that a model was trained on.
    one_column : bool, default=False
        Whether the table may have just one column.
    """

    encoding: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    text: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()
    one_column: bool = False


@dataclass(frozen=True)
class Table:
    """Holds the data that `read_table` found in a file, with notes on how it was read.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows, with a type for each column. Its `attrs` record how the columns were read, so
        that a model trained on it can read new rows in the same way.
    notes : tuple of str, default=()
        A sentence for each thing that was done to the file's content, such as skipping a title.
    target : str, optional
        The column to predict, where the format names one, as ARFF and KEEL do.
    """

    frame: DataFrame
    notes: tuple[str, ...] = ()
    target: str | None = None
