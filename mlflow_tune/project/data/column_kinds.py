"""Judges what a column is, such as a number or an identifier, by its name and its values."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api import types

_ID_WORDS = {"id", "pid", "uid", "uuid", "guid", "idx", "#"}
_ID_NAMES = {"index", "key", "rowid"}  # alone: a price index is no identifier
_NUMBER_WORDS = {"no", "nr", "number", "code"}  # as in an account number, or a count
_PEOPLE = re.compile(
    r"(patient|subject|participant|person|customer|client|user|member|account|household|mrn)"
    r"(no|nr|num|number|code|key|name)?"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_FEW_ROWS = 20  # below this, values are all different by chance


def numeric_columns(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in X.dtypes.items() if types.is_numeric_dtype(dtype)]


def is_whole(column: pd.Series) -> bool:
    if types.is_float_dtype(column):
        values = column.dropna().to_numpy(float)
        return bool((np.isfinite(values) & (values == np.round(values))).all())
    return bool(types.is_integer_dtype(column))


def retyped(column: pd.Series) -> pd.Series:
    """Return a column that was read as written as numbers, if all its cells are plain numbers."""
    if types.infer_dtype(column) == "string":
        with suppress(ValueError):
            return column.astype(float)
    return column


def is_identifier(column: pd.Series) -> bool:
    """Return whether a column merely names the rows, so that a model could only memorise it."""
    values = column.dropna()
    if len(values) < _FEW_ROWS or not _could_name_things(values):
        return False
    distinct = values.nunique() / len(values)
    if has_identifier_name(column):
        return bool(distinct > 0.5)
    if distinct == 1 and _NUMBER_WORDS & {*_words(column)[-1:]}:
        return True
    if types.is_numeric_dtype(values):
        # Row numbers. Years and other measures that happen to count up start elsewhere.
        return bool(distinct == 1 and values.min() in (0, 1) and values.max() <= len(column))
    is_prose = values.head(1000).astype(str).str.contains(" ").mean() > 0.5
    return bool(distinct > 0.95 and not is_prose)


def names_people(column: pd.Series) -> bool:
    """Return whether a column's name suggests an id, or a person such as a patient or client."""
    return has_identifier_name(column) or bool(_PEOPLE.fullmatch("".join(_words(column))))


def without_common_value(ids: pd.Series) -> pd.Series:
    """Blank out an id that over a fifth of all rows have: such an id, often 0, stands for none."""
    counts = ids.value_counts()
    is_common = len(counts) >= _FEW_ROWS and counts.iloc[0] > len(ids) / 5
    return ids.mask(ids == counts.index[0]) if is_common else ids


def could_be_repeating_id(column: pd.Series) -> bool:
    """Return whether a column could name things that have several rows, such as customers."""
    return _could_name_things(column) and bool(
        _FEW_ROWS <= column.nunique() <= 0.98 * column.count()
    )


def has_identifier_name(column: pd.Series) -> bool:
    words = _words(column)
    return bool(_ID_WORDS & {*words[-1:]}) or words[:1] == ["id"] or "".join(words) in _ID_NAMES


def _words(column: pd.Series) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(column.name))]


def _could_name_things(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return is_whole(column) or bool(types.is_string_dtype(column.dropna()))
