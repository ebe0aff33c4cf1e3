"""Matches the names that users type to those of columns, sheets and attributes."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mlflow_tune.errors import InputError, unknown

if TYPE_CHECKING:
    from pandas import DataFrame


def find_column(frame: DataFrame, typed: str) -> str:
    return find_name("column", typed, frame.columns)


def find_name(kind: str, typed: str, names: Iterable[str]) -> str:
    names = list(names)
    matches = matching(typed, names)
    if not matches:
        raise unknown(kind, typed, names)
    if len(matches) > 1:
        choices = " or ".join(map(repr, matches))
        raise InputError(f"The {kind} {typed!r} could be {choices}: type one of them exactly.")
    return matches[0]


def matching(typed: str, names: list[str]) -> list[str]:
    """Return `typed` if it is a name, or else the names that differ only in case or spacing."""
    if typed in names:
        return [typed]
    return [name for name in names if _folded(name) == _folded(typed)]


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
