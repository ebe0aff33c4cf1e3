"""Some rows of the table: the features, the target, and what splitting and weighting need."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Rows:
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None = None
    times: pd.Series | None = None
    weights: pd.Series | None = None
    keys: pd.Series | None = None
    originals: pd.Series | None = None  # equal for the copies of one row; None without any copies

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Any) -> "Rows":
        """Return the rows at `positions`, which may also be a slice or a mask."""
        parts = (getattr(self, field.name) for field in fields(self))
        return Rows(*(None if part is None else part.iloc[positions] for part in parts))

    @property
    def units(self) -> pd.Series | None:
        """What a resample draws as a whole: groups, or else a row with its copies."""
        return self.originals if self.groups is None else self.groups

    @property
    def fit_params(self) -> dict[str, Any]:
        return {} if self.weights is None else {"sample_weight": self.weights.to_numpy(float)}
