"""Columns from which the target follows exactly. Most are recorded after it, or as part of it."""

import numpy as np
import pandas as pd

from mlflow_tune.project.columns import numeric_columns
from mlflow_tune.project.rows import Rows

_MOST_ROWS = 2000
_MOST_COLUMNS = 200  # beyond this, looking would cost more than a fit


def telltale_columns(rows: Rows, *, classes: bool) -> list[str]:
    sample = rows.take(slice(None, None, len(rows) // _MOST_ROWS + 1))
    if sample.X.shape[1] > _MOST_COLUMNS:
        return []
    return _relabellings(sample.X, sample.y) if classes else _summands(sample.X, sample.y)


def _relabellings(X: pd.DataFrame, y: pd.Series) -> list[str]:
    # Codes are given in order of first appearance, so equal codes mean the same partition.
    labels = pd.factorize(y)[0]
    return [name for name, column in X.items() if (pd.factorize(column)[0] == labels).all()]


def _summands(X: pd.DataFrame, y: pd.Series) -> list[str]:
    numbers = X[numeric_columns(X)].astype(float)
    numbers = numbers.loc[:, np.isfinite(numbers).all() & (numbers.nunique() > 1)]
    if not 0 < 2 * numbers.shape[1] < len(y) or y.nunique() < 2:
        return []
    scaled, target = ((each - each.mean()) / each.std() for each in (numbers, y.astype(float)))
    weights = np.linalg.lstsq(scaled, target, rcond=None)[0]
    is_exact = np.abs(scaled @ weights - target).max() < 1e-6
    return list(numbers.columns[np.abs(weights) > 1e-4]) if is_exact else []
