"""What a model that ignores its input would score: the least that a winner has to beat."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing  # documented, despite its name

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.compat.sklearn_private import scorer_parts, scorers_by_key
from mlflow_tune.engine.work import Terms
from mlflow_tune.search.scorer_identity import spelt_out

Scores = tuple[float, tuple[float, ...]]  # a total, and its parts or resamples
_QUANTILES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.75, 0.9, 0.95, 0.99)


def baseline_scores(search: Any, terms: Terms, metric: str) -> tuple[float, ...]:
    """Score the best constant on each fold. The result is empty if no constant can be scored."""
    scorer = spelt_out(scorers_by_key(terms.scorer).get(metric, terms.scorer), search)

    def on_folds(constant: Any) -> tuple[float, tuple[float, ...]]:
        results = (_score(constant, terms, fold, scorer) for fold in terms.folds)
        scores = tuple(float(each[metric] if isinstance(each, dict) else each) for each in results)
        return sum(scores), scores

    best = best_constant(search.estimator, terms.y, scorer, on_folds)
    return best[1] if best else ()


def best_constant(
    estimator: Any, y: Any, scorer: Any, score: Callable[[Any], Scores]
) -> Scores | None:
    """Give each unfitted constant model to `score`, and return the best finite result."""
    tried = []
    with global_rng.leaving_no_trace():
        for constant in constants(estimator, y, scorer):
            with suppress(Exception):  # the user's scorer may need more than a constant can give
                tried.append(score(constant))
    return max((each for each in tried if np.isfinite(each[0])), default=None, key=itemgetter(0))


def constants(estimator: Any, y: Any, scorer: Any) -> Iterator[Any]:
    """Yield models that ignore their input. Which does best depends on the metric."""
    if y is not None and is_regressor(estimator):
        yield from (DummyRegressor(strategy=each) for each in ("mean", "median"))
        if level := _better_quantile(y, scorer):
            yield DummyRegressor(strategy="quantile", quantile=level)
    elif y is not None and is_classifier(estimator):
        yield DummyClassifier(strategy="prior")
        with suppress(TypeError):  # labels that cannot be sorted
            classes, counts = np.unique(np.asarray(y), return_counts=True)
            if len(classes) == 2 and np.ndim(y) == 1:  # F1 and recall favour the rare class
                yield DummyClassifier(strategy="constant", constant=classes[[counts.argmin()]])


def _better_quantile(y: Any, scorer: Any) -> float | None:
    """Return the quantile that beats mean and median by a lopsided metric, such as MAPE."""
    with suppress(Exception):  # any scorer that is not a metric of one target
        metric, sign, options, _ = scorer_parts(scorer)  # type: ignore[misc]
        values = np.asarray(y, dtype=float)[:: 1 + len(y) // 2000]
        tried = values.mean(), np.median(values), *np.quantile(values, _QUANTILES)
        scores = [sign * metric(values, np.full_like(values, it), **options) for it in tried]
        best = int(np.nanargmax(scores))
        if not np.isclose(scores[best], np.nanmax(scores[:2]), rtol=1e-6):
            return _QUANTILES[best - 2]
    return None


def _score(model: Any, terms: Terms, fold: tuple[Any, Any], scorer: Any) -> Any:
    X, y, (train, test) = terms.X, terms.y, fold
    y_train, y_test = _safe_indexing(y, train), _safe_indexing(y, test)
    weights = terms.score_params.get("sample_weight")  # the best constant is the best for these
    on_train = None if weights is None else np.asarray(weights)[train]
    fitted = clone(model).fit(_blank_rows(y_train), y_train, on_train)
    X_test = _blank_rows(y_test) if scorer_parts(scorer) else _safe_indexing(X, test)
    on_test = {
        name: _safe_indexing(value, test) if np.shape(value)[:1] == (len(y),) else value
        for name, value in terms.score_params.items()
    }
    return scorer(fitted, X_test, y_test, **on_test)


def _blank_rows(y: Any) -> Any:
    """Return rows of zeros: a constant never reads its input, so real rows need not be copied."""
    return np.zeros((len(y), 1))
