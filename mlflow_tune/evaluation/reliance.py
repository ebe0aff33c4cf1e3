"""Which input columns a model relies on: scikit-learn's permutation importance, found sooner.

A pipeline takes far longer over a hundred small tables than over one large one. So the tables that
`permutation_importance` would predict one by one are stacked, where that gives the same answers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

from mlflow_tune.evaluation.answers import Floats, answers_row_by_row
from mlflow_tune.evaluation.labelled_rows import LabelledRows
from mlflow_tune.search.resampling import Positions, scoring_of_rows, take_rows
from mlflow_tune.seen.profile import MOST_COLUMNS

REPEATS = 5
_SEED = 0
_MOST_ROWS, _FEWEST_ROWS = 5000, 200
_MOST_PREDICTIONS = 300_000
_STACKED_CELLS = 4_000_000
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Reliance:
    table: pd.DataFrame  # by column, strongest first: `importance` and its `std` over the shuffles
    rows: int = 0
    why_not: str = ""

    @classmethod
    def unknown(cls, why: str) -> "Reliance":
        return cls(_table([], np.empty((0, REPEATS))), why_not=why)

    @property
    def clear(self) -> pd.Series:
        """The importances that stand out from their own spread."""
        table = self.table
        return table["importance"][table["importance"] > 2 * table["std"]]

    @property
    def dominant_share(self) -> float | None:
        """The share of the strongest column, if it carries nearly everything among several."""
        if len(self.table) < 2 or self.table.index[0] not in self.clear.index:
            return None
        share = float(self.clear.iloc[0] / self.table["importance"].clip(lower=0).sum())
        return share if share >= _NEARLY_ALL else None


def reliance_of(model: Any, scorer: Any, rows: LabelledRows) -> Reliance:
    is_table = isinstance(rows.X, pd.DataFrame | np.ndarray) and rows.X.ndim == 2
    if not is_table or (width := rows.X.shape[1]) > MOST_COLUMNS:
        return Reliance.unknown(f"the model does not take a table of up to {MOST_COLUMNS} columns")
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_PREDICTIONS // (width * REPEATS)))
    if len(rows) > size:
        rows = rows.take(np.sort(np.random.default_rng(_SEED).choice(len(rows), size, False)))
    find = _stacked if answers_row_by_row(model, rows.X) else _one_by_one
    drops = find(model, scorer, rows)
    if np.isnan(drops).all():
        return Reliance.unknown(f"a sample of {len(rows):,} rows gives no score")
    return Reliance(_table(list(getattr(rows.X, "columns", range(width))), drops), len(rows))


def _table(columns: list[Any], drops: Floats) -> pd.DataFrame:
    figures = {"importance": drops.mean(axis=1), "std": drops.std(axis=1)}
    table = pd.DataFrame(figures, pd.Index(columns, name="column"))
    return table.sort_values("importance", ascending=False, kind="stable")


def _shuffled(model: Any, X: Any, y: Any, **settings: Any) -> Floats:
    found = permutation_importance(model, X, y, n_repeats=REPEATS, random_state=_SEED, **settings)
    drops: Floats = found.importances
    return drops


def _one_by_one(model: Any, scorer: Any, rows: LabelledRows) -> Floats:
    return _shuffled(model, rows.X, rows.y, scoring=scorer, sample_weight=rows.weights)


def _orders(count: int) -> Positions:
    """Return the orders in which scikit-learn puts a column's cells, one after another."""
    orders = []

    def note_order(_: Any, shuffled: Any, __: Any) -> float:
        orders.append(shuffled[:, 0].copy())
        return 0.0

    _shuffled(DummyRegressor(), np.arange(count)[:, None], None, scoring=note_order)
    return np.concatenate(orders[1:])


def _stacked(model: Any, scorer: Any, rows: LabelledRows) -> Floats:
    (count, width), shuffled = rows.X.shape, _orders(len(rows))
    whole = scoring_of_rows(model, scorer, rows.X, rows.y, rows.weights)(np.arange(count))
    scores, step = list[float](), max(1, _STACKED_CELLS // (len(shuffled) * width))
    for columns in np.split(np.arange(width), range(step, width, step)):
        kept = np.tile(np.arange(count), REPEATS * len(columns))
        X = _stack(rows.X, kept, shuffled, columns)
        score = scoring_of_rows(
            model, scorer, X, *(take_rows(it, kept) for it in (rows.y, rows.weights))
        )
        scores += map(score, np.arange(len(kept)).reshape(-1, count))
    return np.asarray(whole - np.reshape(scores, (width, REPEATS)))


def _stack(X: Any, kept: Positions, shuffled: Positions, columns: Positions) -> Any:
    """Return the rows `kept`, where each of `columns` in turn has a stretch of `shuffled` cells."""
    stack = X.iloc[kept].reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[kept]
    for turn, column in enumerate(columns):
        cells = kept.copy()
        cells[turn * len(shuffled) : (turn + 1) * len(shuffled)] = shuffled
        if isinstance(X, pd.DataFrame):
            stack.isetitem(column, X.iloc[cells, column].set_axis(stack.index))
        else:
            stack[:, column] = X[cells, column]
    return stack
