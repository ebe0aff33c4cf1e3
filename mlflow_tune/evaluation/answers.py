"""A model's answers for some rows, beside the true values. Labels are numbers here, for speed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlflow_tune.search.resampling import count_rows, take_rows

Floats = NDArray[np.float64]

_TRIAL_ROWS = 200


@dataclass(frozen=True)
class Answers:
    """Holds true and predicted numbers or, for a classifier, positions in `classes`."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    weights: Floats
    classes: tuple[Any, ...] = ()  # the model's, and then any others that the rows have
    positive: int | None = None  # for a model of two classes
    leanings: Floats | None = None  # by row and class: probabilities, or decision values
    are_probabilities: bool = False
    unknown: int = 0  # how many of the classes the model does not know

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, weights: Any, positive: Any = None) -> "Answers":
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
        if not hasattr(model, "classes_"):
            numbers = np.asarray(y, dtype=float)
            return cls(numbers, numbers, weights).by(model, X)
        known = np.asarray(model.classes_).tolist()
        unknown = [label for label in pd.Series(y).unique().tolist() if label not in known]
        truth = _positions(y, classes := (*known, *unknown))
        at = None if positive is None else known.index(positive)
        return cls(truth, truth, weights, classes, at, unknown=len(unknown)).by(model, X)

    def by(self, model: Any, X: Any) -> "Answers":
        """Return a model's answers for the same rows, in the same classes."""
        predicted = np.ravel(model.predict(X))
        if not self.classes:
            return replace(self, predicted=predicted.astype(float))
        leanings = _leanings(model, X)
        if leanings is not None:  # a class that this model does not know gets 0
            own, leanings = leanings, np.zeros((len(self), len(self.classes) + 1), leanings.dtype)
            leanings[:, _positions(model.classes_, self.classes)] = own
            leanings = leanings[:, :-1]
        return replace(
            self,
            predicted=_positions(predicted, self.classes),
            leanings=leanings,
            are_probabilities=hasattr(model, "predict_proba"),
        )

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Any) -> "Answers":
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            weights=self.weights[rows],
            leanings=None if self.leanings is None else self.leanings[rows],
        )

    @property
    def probabilities(self) -> Floats | None:
        return self.leanings if self.are_probabilities else None

    @property
    def errors(self) -> Floats:
        """Each row's absolute error or, for a classifier, 1 where it is wrong."""
        wrong = self.truth != self.predicted if self.classes else self.truth - self.predicted
        return np.asarray(abs(wrong), dtype=float)

    def mean(self, values: NDArray[Any]) -> float:
        total = self.weights.sum()
        return float(values @ self.weights / total) if total else np.nan


def _positions(labels: Any, known: tuple[Any, ...]) -> NDArray[np.intp]:
    codes, distinct = pd.factorize(pd.Series(labels))
    at = {label: position for position, label in enumerate(known)}
    positions = np.array([at.get(label, len(known)) for label in distinct.tolist()])
    return np.asarray(positions[codes])


def _leanings(model: Any, X: Any) -> Floats | None:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    if len(model.classes_) == 2 and hasattr(model, "decision_function"):
        decisions = np.ravel(model.decision_function(X))
        return np.column_stack([-decisions, decisions])
    return None


def answers_row_by_row(model: Any, X: Any) -> bool:
    """Try whether the model's answer for a row is the same among other rows.

    Only then may rows be stacked or cut into batches. A step that takes a rolling mean is not so.
    """
    respond = getattr(model, "predict_proba", None) or model.predict
    rows = np.arange(min(count_rows(X), _TRIAL_ROWS))
    some = rows[::-3]
    together, apart = np.asarray(respond(take_rows(X, rows)))[some], respond(take_rows(X, some))
    if together.dtype.kind != "f":
        return np.array_equal(together, apart)
    return np.allclose(together, apart, rtol=1e-5, atol=1e-9, equal_nan=True)
