"""What a model that ignores its input would score: the least that a winner has to beat."""

import pickle
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing  # documented, despite its name

from mlflow_tune.engine.scoring import spelt_out
from mlflow_tune.engine.sklearn_private import index_params, scorer_parts, scorers_by_key


def constant_model(estimator: Any) -> Any:
    """An unfitted model that predicts the commonest class or the mean; None for other tasks."""
    if is_classifier(estimator):
        return DummyClassifier(strategy="prior")
    return DummyRegressor() if is_regressor(estimator) else None


def baseline_scores(
    search: Any,
    X: Any,
    y: Any,
    folds: Sequence[tuple[Any, Any]],
    scorer: Any,
    score_params: Mapping[str, Any] | None,
    metric: str,
) -> tuple[float, ...]:
    """The fold scores of the constant that does best; () where no constant can be scored."""
    tried: list[tuple[float, ...]] = []
    # A scorer is the user's code, and may need more than a constant can give.
    with _leaving_no_trace(), suppress(Exception):
        scorers = scorers_by_key(scorer)
        chosen = spelt_out(scorers.get(metric, scorer), search)
        for model in constants(search.estimator, y):
            scores = [_score(model, X, y, fold, chosen, score_params or {}) for fold in folds]
            tried.append(tuple(float(s[metric] if isinstance(s, dict) else s) for s in scores))
    return max((each for each in tried if np.isfinite(each).all()), key=sum, default=())


def constants(estimator: Any, y: Any) -> Iterator[Any]:
    """Unfitted models that ignore their input. Which does best depends on the metric."""
    if y is None or (usual := constant_model(estimator)) is None:
        return
    yield usual
    if is_regressor(usual):
        yield DummyRegressor(strategy="median")  # the best constant for absolute errors
        return
    classes, counts = np.unique(np.asarray(y), return_counts=True)
    if len(classes) == 2 and np.ndim(y) == 1:  # F1 and recall favour the rare class
        yield DummyClassifier(strategy="constant", constant=classes[[counts.argmin()]])


def _score(
    model: Any, X: Any, y: Any, fold: tuple[Any, Any], scorer: Any, params: Mapping[str, Any]
) -> Any:
    train, test = fold
    y_train, y_test = _safe_indexing(y, train), _safe_indexing(y, test)
    fitted = clone(model).fit(_blank_rows(y_train), y_train)
    X_test = _blank_rows(y_test) if scorer_parts(scorer) else _safe_indexing(X, test)
    return scorer(fitted, X_test, y_test, **index_params(X, params, test))


def _blank_rows(y: Any) -> Any:
    """A constant never reads its input, so the real rows need not be copied."""
    return np.zeros((len(y), 1))


@contextmanager
def _leaving_no_trace() -> Iterator[None]:
    state = np.random.get_state()
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
    if pickle.dumps(np.random.get_state()) != pickle.dumps(state):
        np.random.set_state(state)
