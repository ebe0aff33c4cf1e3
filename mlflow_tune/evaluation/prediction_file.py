"""Writes predictions as CSV or Parquet, whole or not at all."""

import csv
import io
import os
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from mlflow_tune.errors import InputError
from mlflow_tune.report.escape import spreadsheet

_PARQUET = (".parquet", ".pq")


def check_destination(path: Path, source: Path) -> None:
    """Refuse a file that could not be written, or that would replace the data."""
    if path.suffix.lower() not in (".csv", *_PARQUET):
        raise InputError(f"Predictions are written as .csv or .parquet. Rename {path}.")
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} holds the data. Write the predictions to another file.")
    if source.is_dir() and path.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{path} would become part of the data. Write it to another folder.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write into the folder of {path}. Choose another.")


def write_file(table: pd.DataFrame, path: Path) -> None:
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        with (draft := Path(scratch, path.name)).open("wb") as file:
            if path.suffix.lower() in _PARQUET:
                pyarrow.parquet.write_table(
                    pa.table({name: _arrow(it) for name, it in table.items()}), file
                )
            else:
                write_csv(table, file)
        draft.replace(path)


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(spreadsheet, table.columns))
    file.write(header.getvalue().encode())
    columns = [_for_spreadsheet(column) for _, column in table.items()]
    texts = (each for each in columns if pa.types.is_large_string(each.type))
    # Arrow quotes all text or none.
    needs_quotes = any(pc.any(pc.match_substring_regex(it, '[,"\r\n]')).as_py() for it in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names=[*table.columns]), file, options)


def _arrow(column: pd.Series) -> Any:
    try:
        return pa.array(column)
    except pa.ArrowException:  # cells of several types
        return pa.array(column.astype("string"))


def _for_spreadsheet(column: pd.Series) -> Any:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    texts = column.astype("string")
    signed = texts[texts.str.contains(r"^ *[-=+@\t\r]", na=False)]
    formulas = signed[~signed.str.fullmatch(r"[-+]|-\d+(\.\d+)?")]
    return pa.array(texts.mask(texts.index.isin(formulas.index), formulas.map(spreadsheet))).cast(
        pa.large_string()
    )
