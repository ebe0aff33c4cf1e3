"""Finds whether a user's metric should be high or low, by trying it on made-up predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from mlflow_tune.engine.global_rng import leaving_no_trace
from mlflow_tune.errors import InputError
from mlflow_tune.project.presets import Task

_MOST_ROWS = 5000


def higher_is_better(name: str, scorer: Any, y: pd.Series, task: Task) -> bool:
    """Return whether a metric scores perfect predictions above poor ones, or raise if unclear.

    `scorer` must return the metric as it is, without a change of sign.
    """
    rows = np.random.RandomState(0).permutation(len(y))[:_MOST_ROWS]
    if task == "classification":
        rows = np.union1d(rows, np.flatnonzero(~y.duplicated()))
    y, kind = y.iloc[rows], _Classes if task == "classification" else _Numbers
    truth, scores, raised = y.to_numpy(), [], ""
    for predicted in (truth, *kind.poor(truth)):
        try:
            with leaving_no_trace():
                scores.append(float(scorer(kind(predicted, truth), y.to_frame(), y)))
        except Exception as error:  # noqa: BLE001 - the function is the user's
            scores.append(np.nan)
            raised = raised or f"{type(error).__name__}: {error}"
    leads = scores[0] - np.array(scores[1:])
    is_higher, is_lower = (leads > 0).any(), (leads < 0).any()
    if is_higher != is_lower:
        return bool(is_higher)
    if raised and np.isnan(scores).all():
        raise InputError(f"{name} cannot score {y.name!r}, as it raised {raised}. Correct it.")
    problem = "poor ones scored both higher and lower" if is_higher else "none scored differently"
    raise InputError(
        f"Trying {name} on perfect and on poor predictions did not show whether higher is better: "
        f"{problem}. Say which, with make_scorer(function, greater_is_better=…), and name that."
    )


class _Answering(BaseEstimator):
    def __init__(self, predicted: Any, truth: Any) -> None:
        self.predicted, self.truth = predicted, truth

    def predict(self, X: Any) -> Any:
        return self.predicted.copy()


class _Numbers(RegressorMixin, _Answering):
    @staticmethod
    def poor(truth: Any) -> Iterator[Any]:
        yield np.random.RandomState(0).permutation(truth)
        yield np.full(len(truth), truth.mean())
        # Too high and too low, so that a metric with a sign settles nothing.
        yield from (truth + step * np.abs(truth) for step in (-0.5, 0.5))


class _Classes(ClassifierMixin, _Answering):
    @staticmethod
    def poor(truth: Any) -> Iterator[Any]:
        classes, codes = np.unique(truth, return_inverse=True)
        yield np.random.RandomState(0).permutation(truth)
        yield classes[(codes + 1) % len(classes)]
        yield from (np.full_like(truth, label) for label in classes[[0, -1]])

    @property
    def classes_(self) -> Any:
        return np.unique(self.truth)

    def predict_proba(self, X: Any) -> Any:
        """Return probabilities that are not quite certain, since a logarithm may follow."""
        return 0.99 * (self.predicted[:, None] == self.classes_) + 0.01 / len(self.classes_)
