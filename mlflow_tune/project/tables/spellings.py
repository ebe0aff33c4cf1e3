"""Gives each value of a table one form, whatever its format, and records how for the model."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from pandas.api import types

from mlflow_tune.packaging.loader import READINGS, is_code, spelling_key
from mlflow_tune.project.tables.column_names import matching
from mlflow_tune.project.tables.notes import Notes
from mlflow_tune.project.tables.table import ReadOptions

_FEW_CATEGORIES = 50  # more are categories only if they repeat, and else are names or prose


def with_one_form(
    frame: pd.DataFrame,
    options: ReadOptions,
    notes: Notes,
    number_spellings: Mapping[str, Any],
    *,
    are_declared: bool = False,
) -> pd.DataFrame:
    """Blank the user's missing marks, join spellings of a category, and record that in `attrs`.

    With `are_declared`, the file has listed its categories, so none of them is a misspelling.
    """
    as_written = {name for typed in options.text for name in matching(typed, list(frame))}
    marks: dict[str, Any] = {
        "marks": list(options.missing),
        "gaps": _numbers_among(options.missing),
    }
    columns, readings = dict(frame.items()), dict[str, dict[str, Any]]()
    for name, column in columns.items():
        if name in as_written:
            readings[name] = {"as_written": True}
            continue
        column = _without(column, marks) if options.missing else column
        has_words = not are_declared and _has_categories(column)
        columns[name] = _in_one_spelling(column, notes) if has_words else column
        readings[name] = {**marks, "has_words": has_words}
        if name in number_spellings:
            readings[name]["spelling"] = number_spellings[name]
    changed = pd.DataFrame(columns, copy=False)
    changed.attrs = {**frame.attrs, READINGS: json.dumps(readings)}
    return changed


def _numbers_among(texts: Iterable[str]) -> list[float]:
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(float(text.replace("−", "-").replace(",", ".")))
    return numbers


def _without(column: pd.Series, marks: Mapping[str, list[Any]]) -> pd.Series:
    if column.dtype.kind not in "iufO":
        return column
    missing = column.isin(marks["marks"] if column.dtype.kind == "O" else marks["gaps"])
    if not missing.any():
        return column
    column = column.mask(missing)
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _has_categories(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    values = column.cat.categories if column.dtype == "category" else column
    is_text = types.infer_dtype(values) == "string"
    return bool(is_text and column.nunique() <= max(_FEW_CATEGORIES, len(column) / 2))


def _in_one_spelling(column: pd.Series, notes: Notes) -> pd.Series:
    """Give each category its commonest spelling; on a tie, the first in the alphabet."""
    counts = column.value_counts()
    usual: dict[str, str] = {}
    spelt = {
        text: usual.setdefault(spelling_key(text), text)
        for text, _ in sorted(counts.items(), key=lambda each: (-each[1], each[0]))
    }
    if could_be_one(usual.values()):
        notes.add("Kept apart short values that differ only in letter case", str(column.name))
    if len(usual) == len(spelt):
        return column
    notes.add("Joined spellings that differ in letter case, spacing or a period", str(column.name))
    joined = column.map(spelt).astype(column.dtype)
    return joined.cat.remove_unused_categories() if column.dtype == "category" else joined


def could_be_one(values: Iterable[str]) -> bool:
    """Return whether some values differ only in case and may be codes or words, as `M` and `m`."""
    unsure = (spelling_key(text).casefold() for text in values if not is_code(text))
    return max(Counter(unsure).values(), default=0) > 1
