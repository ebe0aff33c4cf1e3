"""Which columns are distributed otherwise than in the model's training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mlflow_tune.evaluation.answers import Floats
from mlflow_tune.evaluation.labelled_rows import LabelledRows
from mlflow_tune.evaluation.segments import FALSE_ALARMS
from mlflow_tune.evaluation.slicing import FEWEST_ROWS, MISSING, range_names, value_text
from mlflow_tune.seen.profile import ColumnProfile, sampled_table

LEAST_SHIFT = 0.1
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Shift:
    column: Any
    moved: float  # the share of the rows that would have to change their range or value
    grown: str  # the range or value that has gained most
    before: float  # its share of the training rows
    now: float


def shifts(profile: Sequence[ColumnProfile], rows: LabelledRows) -> list[Shift]:
    """Return the columns that have clearly moved, and by enough to matter, the furthest first."""
    table, found = sampled_table(rows.X, _MOST_ROWS), []
    for trained in profile if table is not None else ():
        assert table is not None
        column = table.iloc[:, trained.position]
        before, now = (
            it / it.sum() for it in (np.array(trained.counts), trained.counted_in(column))
        )
        moved = np.abs(now - before).sum() / 2
        sizes = sum(trained.counts), min(len(column), rows.independent)
        if moved >= LEAST_SHIFT and _chance(before, now, *sizes) < FALSE_ALARMS / len(profile):
            at = int((now - before).argmax())
            found.append(Shift(column.name, moved, _name(trained, column, at), before[at], now[at]))
    return sorted(found, key=lambda each: -each.moved)


def _chance(before: Floats, now: Floats, rows_before: int, rows_now: int) -> float:
    """Return the p-value of Pearson's test that two samples have the same shares."""
    pooled = (before * rows_before + now * rows_now) / (rows_before + rows_now)
    used, smaller = pooled > 0, 1 / (1 / rows_before + 1 / rows_now)
    # With Yates's correction, or one row with a value that training lacked could settle it.
    gaps = (np.abs(now - before) - 0.5 / smaller).clip(0)
    return float(chdtrc(used.sum() - 1, smaller * (gaps[used] ** 2 / pooled[used]).sum()))


def _name(trained: ColumnProfile, column: pd.Series, at: int) -> str:
    if at == len(trained.counts) - 1:
        return MISSING
    if trained.cuts is not None:
        return range_names(np.array(trained.cuts))[at]
    if at == len(trained.values):
        return "(values that were rare or absent)"
    cells = column[trained.bins_of(column) == at]
    return value_text(cells.iloc[0]) if len(cells) >= FEWEST_ROWS else "(one of its values)"
