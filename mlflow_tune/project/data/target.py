"""Checks the target column, and finds its task and which of its labels is the positive one."""

import shlex

import numpy as np
import pandas as pd
from pandas.api import types

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.project.data.column_kinds import is_whole
from mlflow_tune.project.presets import Task
from mlflow_tune.project.tables.spellings import could_be_one

Label = str | int | float | bool

_MOST_NUMBERED_CLASSES = 10
_MARK_SHARE = 0.02
_YES = ("1", "true", "yes", "y", "positive", "pos")


def possible_tasks(y: pd.Series) -> list[Task]:
    """Return the tasks that suit a target, likelier first. Only whole numbers leave a choice."""
    if types.is_bool_dtype(y) or not types.is_numeric_dtype(y):
        return ["classification"]
    if not is_whole(y):
        return ["regression"]
    distinct = y.nunique()
    if distinct <= 2 or distinct <= min(_MOST_NUMBERED_CLASSES, len(y) / 5):
        return ["classification", "regression"]
    return ["regression", "classification"]


def as_target(y: pd.Series, task: Task) -> pd.Series:
    """Return `y` in a plain dtype, which every estimator and scorer takes. It may have no gaps."""
    if types.is_datetime64_any_dtype(y) or types.is_timedelta64_dtype(y):
        raise InputError(f"The target {y.name!r} holds times. Predict a number or a class instead.")
    y = y.astype(object).infer_objects() if not isinstance(y.dtype, np.dtype) else y.infer_objects()
    if y.nunique() < 2:
        raise InputError(f"The target {y.name!r} has only one value, so there is nothing to learn.")
    return _as_labels(y) if task == "classification" else _as_numbers(y)


def check_labels(y: pd.Series) -> None:
    """Refuse classes that may be one class spelt two ways."""
    if could_be_one(label for label in y.unique() if isinstance(label, str)):
        raise InputError(
            f"Some values of the target {y.name!r} differ only in letter case. Are they different "
            f"classes? If so, pass --text {shlex.quote(str(y.name))}. If not, spell them alike."
        )


def check_for_missing_mark(y: pd.Series) -> None:
    """Refuse a target of which much is one number far outside the rest, such as -200 or 9999."""
    counts = y.value_counts().sort_index()
    if not types.is_numeric_dtype(y) or len(counts) < 3:
        return
    for end in counts.index[[0, -1]]:
        if counts[end] >= max(_MARK_SHARE * len(y), 3) and _is_far_from(end, y[y != end]):
            raise InputError(
                f"{counts[end] / len(y):.0%} of the target {y.name!r} is {end:g}, far outside its "
                f"other values. Does that mean missing? If so, pass --missing {end:g}. If it is a "
                f"real value, pass --keep {shlex.quote(str(y.name))}."
            )


def _is_far_from(value: float, rest: pd.Series) -> bool:
    low, high = rest.min(), rest.max()
    gap, is_measure = max(low - value, value - high), rest.nunique() > _MOST_NUMBERED_CLASSES
    if not is_measure:
        return bool(gap > 10 * (high - low))
    return bool(gap > high - low or value < 0 <= low)


def _as_labels(y: pd.Series) -> pd.Series:
    if types.is_float_dtype(y):
        if not is_whole(y):
            raise InputError(
                f"The target {y.name!r} holds decimals, which are not classes. Use a regressor "
                "and its scorers, or read the column as text with --text."
            )
        return y.astype("int64")
    return y if types.is_numeric_dtype(y) else y.astype(str).astype(object)


def _as_numbers(y: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(y, errors="coerce").astype(float)
    if unusable := int((~np.isfinite(numbers)).sum()):
        raise InputError(
            f"Regression needs numbers, but {unusable:,} cells of the target {y.name!r} are text "
            "or infinite. Correct them, or use a classifier and its scorers."
        )
    return y if types.is_numeric_dtype(y) and not types.is_bool_dtype(y) else numbers


def positive_label(y: pd.Series, chosen: str | bool | None) -> Label | None:
    """Return the positive one of two classes, or None if there are not two.

    It is the one chosen, or else the one that reads as yes, or else the rarer.
    """
    counts = y.value_counts().sort_index(ascending=False).sort_values(kind="stable")
    labels: list[Label] = counts.index.tolist()
    if len(labels) != 2:
        if chosen is not None:
            raise InputError(
                f"positive picks one of two classes, but {y.name!r} has {len(labels)}. Remove it."
            )
        return None
    by_text = {str(label).casefold(): label for label in labels} | {str(it): it for it in labels}
    if chosen is None:
        return next((by_text[word] for word in _YES if word in by_text), labels[0])
    for spelling in (str(chosen), str(chosen).casefold()):
        if spelling in by_text:
            return by_text[spelling]
    raise unknown("positive label", chosen, labels)
