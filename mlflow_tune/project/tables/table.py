"""What reading a data file takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pandas import DataFrame

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file can leave open. A message names the one that a file needs."""

    encoding: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    text: tuple[str, ...] = ()  # columns to keep as written; names not in the file are ignored
    missing: tuple[str, ...] = ()  # further values that mean a missing cell, such as -200


@dataclass(frozen=True)
class Table:
    frame: DataFrame
    notes: tuple[str, ...] = ()  # what was done to the file's content, for the user
    target: str | None = None  # where the format has one, as ARFF and KEEL do
