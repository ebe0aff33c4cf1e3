"""The rows that a report is about: all that is known of them, and where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.project.data.splits import gap_length
from mlflow_tune.search.resampling import Positions, take_rows

_BY_ROW = ("X", "y", "columns", "weights", "units", "times", "last_known")


@dataclass(frozen=True)
class LabelledRows:
    X: Any  # as the estimator takes them
    y: pd.Series  # in the model's own labels
    columns: pd.DataFrame  # in which weak segments are looked for
    source: str  # "held-out rows", "rows of march.csv"
    named: Sequence[Any] = ()  # the columns whose every segment is wanted
    weights: Any = None
    units: Any = None  # what a resample draws as a whole
    times: pd.Series | None = None
    last_known: pd.Series | None = None
    trained_y: pd.Series | None = None  # from which a constant prediction is taken, if at hand
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Positions) -> "LabelledRows":
        parts = {name: take_rows(getattr(self, name), positions) for name in _BY_ROW}
        return replace(self, **parts)

    @property
    def independent(self) -> int:
        """Count the rows or, if there are groups, the groups."""
        return len(self) if self.units is None else len(pd.unique(np.asarray(self.units)))


def last_known_values(y: pd.Series, times: pd.Series, gap: Any, are_classes: bool) -> pd.Series:
    """Return for each row the target at the latest time before its own, by more than the gap.

    Several rows at that time give their mean, or their commonest class. The first rows get none.
    """
    if are_classes:
        pairs = pd.DataFrame({"time": times, "y": y}).value_counts().index.to_frame(index=False)
        by_time = pairs.drop_duplicates("time").set_index("time")["y"].sort_index()
    else:
        by_time = y.groupby(times).mean()
    length = gap_length(times, gap)
    before = by_time.index.searchsorted(times - length if length else times) - 1
    return by_time.iloc[before].set_axis(y.index).where(before >= 0)
