"""What a model that ignores its input would score: the least that a winner has to beat."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing  # documented, despite its name

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.scoring import spelt_out
from mlflow_tune.engine.sklearn_private import scorer_parts, scorers_by_key
from mlflow_tune.engine.work import Terms


def constant_model(estimator: Any) -> Any:
    """An unfitted model that predicts the commonest class or the mean; None for other tasks."""
    if is_classifier(estimator):
        return DummyClassifier(strategy="prior")
    return DummyRegressor() if is_regressor(estimator) else None


def baseline_scores(search: Any, terms: Terms, metric: str) -> tuple[float, ...]:
    """The fold scores of the constant that does best; () where no constant can be scored."""
    tried: list[tuple[float, ...]] = []
    # A scorer is the user's code, and may need more than a constant can give.
    with global_rng.leaving_no_trace(), suppress(Exception):
        scorers = scorers_by_key(terms.scorer)
        chosen = spelt_out(scorers.get(metric, terms.scorer), search)
        for model in constants(search.estimator, terms.y):
            scores = [_score(model, terms, fold, chosen) for fold in terms.folds]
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


def _score(model: Any, terms: Terms, fold: tuple[Any, Any], scorer: Any) -> Any:
    X, y, (train, test) = terms.X, terms.y, fold
    y_train, y_test = _safe_indexing(y, train), _safe_indexing(y, test)
    fitted = clone(model).fit(_blank_rows(y_train), y_train)
    X_test = _blank_rows(y_test) if scorer_parts(scorer) else _safe_indexing(X, test)
    on_test = {
        name: _safe_indexing(value, test) if np.shape(value)[:1] == (len(y),) else value
        for name, value in terms.score_params.items()
    }
    return scorer(fitted, X_test, y_test, **on_test)


def _blank_rows(y: Any) -> Any:
    """A constant never reads its input, so the real rows need not be copied."""
    return np.zeros((len(y), 1))
