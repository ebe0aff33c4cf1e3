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

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Any) -> "Rows":
        """By position, or by a mask."""
        parts = (getattr(self, field.name) for field in fields(self))
        return Rows(*(None if part is None else part.iloc[positions] for part in parts))

    @property
    def fit_params(self) -> dict[str, Any]:
        return {} if self.weights is None else {"sample_weight": self.weights.to_numpy(float)}
