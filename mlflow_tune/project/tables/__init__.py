"""Data files, as people save them, to DataFrames. Light to import until a file is read."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.project.tables.table import DateOrder, DecimalMark, ReadOptions, Table

if TYPE_CHECKING:
    from pandas import DataFrame, Series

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
    import pandas as pd

    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() or path.suffix == ".parquet":
        return Table(pd.read_parquet(path))
    if path.suffix == ".xlsx":
        return Table(pd.read_excel(path))
    text = path.read_text((options and options.encoding) or "utf-8-sig")
    cells = {
        "keep_default_na": False,
        "na_values": ["", "NA", "?", "<null>"],
        "skipinitialspace": True,
    }
    if not text.startswith("@"):
        separator = max(",;\t", key=text.partition("\n")[0].count)
        return Table(
            pd.read_csv(io.StringIO(text), sep=separator, float_precision="round_trip", **cells)
        )
    header, _, rows = text.partition("@data")
    kinds = dict(re.findall(r"@attribute '?([^\s'{]+)'?\s*(.)", header))
    nominal = {name: "category" for name, kind in kinds.items() if kind == "{"}
    rows = re.sub(r" +\n", "\n", rows)
    frame = pd.read_csv(io.StringIO(rows), names=list(kinds), dtype=nominal, **cells)
    return Table(frame, target=[list(kinds)[-1], *re.findall(r"@outputs? (\S+)", header)][-1])


def find_column(frame: DataFrame, typed: str) -> str:
    matches = [name for name in frame if name.casefold() == typed.strip().casefold()]
    if typed in frame:
        return typed
    if len(matches) != 1:
        raise unknown("column", typed, frame.columns)
    return str(matches[0])


def as_dates(column: Series) -> Series:
    import pandas as pd

    return column if pd.api.types.is_numeric_dtype(column) else pd.to_datetime(column)
