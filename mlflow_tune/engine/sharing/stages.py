"""Fits the first steps of a pipeline once for each fold, and holds the data after them."""

import copy
import pickle
import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from mlflow_tune.engine import fit_warnings, global_rng
from mlflow_tune.engine.compat.sklearn_private import split_rows
from mlflow_tune.engine.sharing.contents import generators_in
from mlflow_tune.engine.sharing.recipe import Step
from mlflow_tune.engine.work import Fold, SearchInputs


@dataclass(frozen=True)
class Side:
    X: Any = None
    y: Any = None


@dataclass(frozen=True)
class Stage:
    """A fold's data after some steps of a pipeline, with the time that it took to make."""

    fit: Side
    # The training rows as they are scored: `transform` need not give what `fit_transform` gave,
    # and samplers act only in `fit`. Empty without `return_train_score`.
    train: Side
    test: Side
    fit_seconds: float  # what it costs to get here from the whole table
    score_seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    is_new_array: bool = False  # not a view of the input; only known where it was asked for

    def borrowed(self) -> "Stage":
        """Return the stage with copies of what one user might change: `y`, and a sparse `X`.

        Metrics may write into `y`, and estimators sort sparse input in place.
        """
        copies: dict[int, Any] = {}

        def own(data: Any) -> Any:
            if id(data) not in copies:
                copies[id(data)] = data.copy() if hasattr(data, "copy") else copy.copy(data)
            return copies[id(data)]

        fit, train, test = (
            Side(own(side.X) if sparse.issparse(side.X) else side.X, own(side.y))
            for side in (self.fit, self.train, self.test)
        )
        return replace(self, fit=fit, train=train, test=test)


def cut_fold(inputs: SearchInputs, fold: Fold, first: Step) -> Stage:
    """Return the first stage: the fold's rows, before any step."""
    started = time.perf_counter()
    fit = Side(*split_rows(first.estimator, inputs.X, inputs.y, fold.train))
    test = Side(*split_rows(first.estimator, inputs.X, inputs.y, fold.test, fold.train))
    train = fit if inputs.arguments["return_train_score"] else Side()
    return Stage(fit, train, test, time.perf_counter() - started)


def apply_step(step: Step, before: Stage, *, probe: bool) -> Stage | None:
    """Fit `step` on a stage and return the next stage, or None if that cannot be shared.

    It cannot if the step fails, or draws anew at each call: each candidate must see that.
    """
    bookmark = global_rng.Bookmark()
    try:
        with fit_warnings.recorded(echo=False) as warned:
            after: Stage | None = _transformed(step.fresh(), before.borrowed(), probe)
    except Exception:  # noqa: BLE001 - the ordinary path raises it again, as scikit-learn does
        after = None
    if bookmark.moved():
        bookmark.rewind()
        return None
    return after and replace(after, warnings=(*before.warnings, *warned))


def _transformed(step: Any, stage: Stage, probe: bool) -> Stage | None:
    X, y = stage.fit.X, stage.fit.y
    started = time.perf_counter()
    if hasattr(step, "fit_resample"):
        fit = Side(*step.fit_resample(X, y))
        return replace(
            stage, fit=fit, fit_seconds=stage.fit_seconds + time.perf_counter() - started
        )
    fit = Side(step.fit_transform(X, y), y)
    fitted = time.perf_counter()
    generators = generators_in(step)
    states = pickle.dumps(generators)
    test = Side(step.transform(stage.test.X), stage.test.y)
    scored = time.perf_counter()
    train = Side() if stage.train.X is None else Side(step.transform(stage.train.X), stage.train.y)
    if pickle.dumps(generators) != states:  # and each scorer would transform the rows again
        return None
    return Stage(
        fit,
        train,
        test,
        fit_seconds=stage.fit_seconds + fitted - started,
        score_seconds=stage.score_seconds + scored - fitted,
        is_new_array=probe and _are_separate_arrays(test.X, step.transform(stage.test.X)),
    )


def _are_separate_arrays(first: Any, second: Any) -> bool:
    if sparse.issparse(first) and first.format in ("csr", "csc"):
        first, second = first.data, second.data
    return type(first) is np.ndarray and not np.may_share_memory(first, second)


class Copier(BaseEstimator):
    """Stands in for the shared steps before an unknown one, which may write into its input."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.transform(X)

    def transform(self, X: Any) -> Any:
        if sparse.issparse(X) or X.flags.forc:
            return copy.deepcopy(X)
        # The order in which NumPy adds up depends on the strides, so the copy keeps them.
        span = sum((n - 1) * abs(stride) for n, stride in zip(X.shape, X.strides, strict=True))
        start = sum((1 - n) * min(stride, 0) for n, stride in zip(X.shape, X.strides, strict=True))
        memory = np.empty(span // X.itemsize + 1, X.dtype)[start // X.itemsize :]
        twin = np.lib.stride_tricks.as_strided(memory, X.shape, X.strides)
        twin[...] = X
        return twin
