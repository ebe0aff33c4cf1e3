"""A fitted model's score on rows that it never saw, and how much that score depends on the rows."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # public, despite its name

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.compat.sklearn_private import is_default_scorer, scorer_parts

_RESAMPLES = 200
_MOST_ROWS = 20_000  # in one resample: a larger holdout's spread is scaled from these
_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")

Positions = NDArray[np.intp]


def score_resampled(
    model: Any, scorer: Any, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None
) -> tuple[float, tuple[float, ...]]:
    """Return the model's score, and its score on each bootstrap resample of the rows or groups.

    The resamples depend on the number of rows and the groups alone. So two models' scores on the
    same rows are paired, even when they were computed months apart.
    """
    value = _score(scorer, model, X, y, sample_weight)
    score_rows = scoring_of_rows(model, scorer, X, y, sample_weight)
    # What a resample warns of or draws says nothing about the holdout itself.
    with global_rng.leaving_no_trace(), config_context(skip_parameter_validation=True):
        resampled = [
            value + (score_rows(rows) - value) * math.sqrt(share)
            for rows, share in resamples(count_rows(X), groups)
        ]
    return value, tuple(resampled)


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def through_steps(model: Any, X: Any) -> tuple[Any, Any]:
    """Return a pipeline's last step and its input, for several of its methods to share."""
    if type(model) is not Pipeline:
        return model, X
    for _, step in model.steps[:-1]:
        X = X if step in (None, "passthrough") else step.transform(X)
    return model[-1], X


def remembering(model: Any, X: Any) -> Any:
    """Return a stand-in for the model that predicts `X` only once, however often it is asked."""
    stand_in = _Remembered(model, X, lambda response: response)
    stand_in.select(np.arange(count_rows(X)), X)
    return stand_in


def scoring_of_rows(
    model: Any, scorer: Any, X: Any, y: Any, weights: Any
) -> Callable[[Positions], float]:
    """Return a function that scores some of the rows, or gives NaN. The model predicts once."""
    scorer = by_metric(scorer, model)
    is_metric = scorer_parts(scorer) is not None  # it reads only the labels and the predictions
    remembered = _Remembered(model, X, _as_array if is_metric else lambda response: response)
    y = _as_array(y) if is_metric else y

    def score_rows(rows: Positions) -> float:
        sample = remembered.select(rows, rows if is_metric else take_rows(X, rows))
        try:
            return _score(scorer, remembered, sample, take_rows(y, rows), take_rows(weights, rows))
        except Exception:  # noqa: BLE001 - such as a resample that lacks a class
            return math.nan

    return score_rows


def _as_array(labels: Any) -> Any:
    """Return labels as an array, with text at a fixed width, which metrics sort far quicker."""
    if not isinstance(labels, pd.Series | np.ndarray):
        return labels
    array = np.asarray(labels)
    return array.astype(str) if pd.api.types.infer_dtype(array) == "string" else array


def _score(scorer: Any, model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    return float(scorer(model, X, **weights) if y is None else scorer(model, X, y, **weights))


def take_rows(values: Any, rows: Positions | slice) -> Any:
    if values is None:
        return None
    return _safe_indexing(values.tocsr() if hasattr(values, "tocsr") else values, rows)


def by_metric(scorer: Any, model: Any) -> Any:
    """Replace an estimator's own `score` with the metric behind it, where that is known.

    The method itself would predict again for each resample.
    """
    while isinstance(model, Pipeline):
        model = model[-1]
    names = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}
    name = names.get(getattr(model.__class__, "score", None))
    return get_scorer(name) if name and is_default_scorer(scorer) else scorer


def resamples(count: int, groups: Any) -> Iterator[tuple[Positions, float]]:
    """Yield the rows of each resample, and its size as a share of a full-size one."""
    unit = np.arange(count) if groups is None else _group_numbers(groups)
    by_unit, sizes = np.argsort(unit, kind="stable"), np.bincount(unit)
    starts = np.cumsum(sizes) - sizes
    drawn = min(len(sizes), max(100, len(sizes) * _MOST_ROWS // count))
    generator = np.random.RandomState(0)  # whose stream NumPy never changes
    for _ in range(_RESAMPLES):
        units = generator.randint(len(sizes), size=drawn)
        lengths = sizes[units]
        offsets = np.repeat(starts[units] - (np.cumsum(lengths) - lengths), lengths)
        yield by_unit[offsets + np.arange(lengths.sum())], drawn / len(sizes)


def _group_numbers(groups: Any) -> Positions:
    numbers: Positions = pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
    return numbers


class _Remembered:
    """Stands in for a model: it predicts all rows once, and answers for each resample from that."""

    def __init__(self, model: Any, X: Any, convert: Callable[[Any], Any]) -> None:
        self._model = model
        at_last_step = functools.cache(functools.partial(through_steps, model, X))

        def respond(name: str) -> Any:
            predictor, features = at_last_step()
            return convert(getattr(predictor, name)(features))

        self._respond = functools.cache(respond)

    def select(self, rows: Positions, sample: Any) -> Any:
        self._rows, self._sample = rows, sample
        return sample

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._model.__class__  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> Any:
        return self._model[key]

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return self._remembering(name, attribute) if name in _RESPONSES else attribute

    def _remembering(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def respond(X: Any, **options: Any) -> Any:
            if X is not self._sample or options:
                return method(X, **options)
            response = self._respond(name)
            if isinstance(response, list) and np.ndim(response[0]):  # one array per output
                return [each[self._rows] for each in response]
            return take_rows(response, self._rows)

        respond.__name__ = name  # scikit-learn goes by it
        return respond
