"""Finds columns that give a model its answers: echoes of the target, and repeating ids."""

import numpy as np
import pandas as pd

from mlflow_tune.project.data.column_kinds import (
    could_be_repeating_id,
    names_people,
    numeric_columns,
    without_common_value,
)

_FEWEST_ROWS = 30  # in fewer, a column may follow the target by chance
_SAMPLE_ROWS = 2000
_MOST_SUMMANDS = 200  # beyond this, looking would cost more than a fit
_FEW_VALUES = 20
_FEW_BLANKS = 0.1
_TELLING = 0.1  # the share of the target's variance that an id must explain to matter


def telltale_columns(X: pd.DataFrame, y: pd.Series, *, classes: bool) -> list[str]:
    """Return the columns from which the target follows exactly.

    Most are recorded after the target, or as part of it.
    """
    if len(y) < _FEWEST_ROWS:
        return []
    sample = slice(None, None, len(y) // _SAMPLE_ROWS + 1)
    for rows in (sample, slice(None)):  # the sample rules most out, and all rows confirm the rest
        some, target = X.iloc[rows], y.iloc[rows]
        found = {name for name, column in some.items() if _gives_away(column, target, classes)}
        found.update(() if classes else _summands(some, target))
        X = X[[name for name in X if name in found]]
    return list(X)


def _gives_away(column: pd.Series, y: pd.Series, classes: bool) -> bool:
    """Return whether the target follows from one column.

    Its blanks count as a value of their own or, if they are few, their rows are left out.
    """
    if _fixes(column, y, classes):
        return True
    filled = column.notna().to_numpy()
    is_enough = 1 - _FEW_BLANKS <= filled.mean() < 1 and y[filled].nunique() == y.nunique()
    return bool(is_enough) and _fixes(column[filled], y[filled], classes)


def _fixes(column: pd.Series, y: pd.Series, classes: bool) -> bool:
    values, labels = pd.factorize(column, use_na_sentinel=False)[0], pd.factorize(y)[0]
    if not _is_constant_within(values, labels):
        return False
    if values.max() < min(max(_FEW_VALUES, classes * (labels.max() + 1)), len(y) / 5):
        return True
    if (
        classes
        and labels.max() == 1
        and min(map(np.ptp, (values[labels == n] for n in (0, 1)))) == 0
    ):
        return True  # such as a date of leaving, which is empty for all who stayed
    if column.dtype.kind not in "iufM" or column.hasnans:
        return False
    in_order = y.iloc[np.argsort(column.to_numpy(), kind="stable")]
    if classes:  # each class lies in a range of its own
        return bool(np.count_nonzero(np.diff(pd.factorize(in_order)[0])) == labels.max())
    return bool(in_order.is_monotonic_increasing or in_order.is_monotonic_decreasing)


def _is_constant_within(values: np.ndarray, labels: np.ndarray) -> bool:
    label_of = np.empty(values.max() + 1, labels.dtype)
    label_of[values] = labels
    return bool((label_of[values] == labels).all())


def _summands(X: pd.DataFrame, y: pd.Series) -> list[str]:
    numbers = X[numeric_columns(X)].astype(float)
    numbers = numbers.loc[:, np.isfinite(numbers).mean() >= 1 - _FEW_BLANKS]
    complete = np.isfinite(numbers).all(axis=1)
    numbers, y = numbers[complete], y[complete]
    numbers = numbers.loc[:, numbers.nunique() > 1]
    if not 0 < numbers.shape[1] <= min(_MOST_SUMMANDS, len(y) / 2) or y.nunique() < 2:
        return []
    scaled, target = ((each - each.mean()) / each.std() for each in (numbers, y.astype(float)))
    weights = np.linalg.lstsq(scaled, target, rcond=None)[0]
    is_exact = np.abs(scaled @ weights - target).max() < 1e-6
    return list(numbers.columns[np.abs(weights) > 1e-4]) if is_exact else []


def repeating_id(X: pd.DataFrame, y: pd.Series, *, classes: bool, must_matter: bool) -> str | None:
    """Return the column that says which rows are of one customer or patient, or else None.

    It is named like an id, or else its rows always agree on the target. Of several, it is the one
    whose rows agree most.
    """
    ids = {name: without_common_value(X[name]) for name in X if could_be_repeating_id(X[name])}
    agreement = {
        name: _agreement(column, y, classes)
        for name, column in ids.items()
        if could_be_repeating_id(column)
    }
    least = _TELLING if must_matter else -np.inf
    found = [
        name
        for name, share in agreement.items()
        if (share > least if names_people(X[name]) else _is_unnamed_id(X[name], y, share, classes))
    ]
    return max(found, key=agreement.__getitem__, default=None)


def _is_unnamed_id(column: pd.Series, y: pd.Series, agreement: float, classes: bool) -> bool:
    is_repeated = column.nunique() <= column.count() / 2 and agreement > 1 - 1e-9
    return is_repeated and not _gives_away(column, y, classes)


def _agreement(ids: pd.Series, y: pd.Series, classes: bool) -> float:
    """Return the share of the target's variance between the ids, adjusted for their number."""
    target = pd.get_dummies(y.where(y.isin(y.value_counts().index[:_FEW_VALUES]))) if classes else y
    target = pd.DataFrame(target).astype(float)[ids.notna()]
    means = target.groupby(ids, observed=True).transform("mean")
    within = ((target - means) ** 2).sum(axis=None) / (len(target) - ids.nunique())
    return float(1 - within / max(target.var().sum(), 1e-300))
