"""Names a search's metric and digests it, alike however the same scorer was spelt."""

import inspect
from functools import cache
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import TunedThresholdClassifierCV

from mlflow_tune.digests import digest
from mlflow_tune.engine.compat.sklearn_private import (
    is_default_scorer,
    scorer_parts,
    scorers_by_key,
)
from mlflow_tune.records import Scoring
from mlflow_tune.search.code_digests import reached_code
from mlflow_tune.spaces import object_choices, sub_spaces
from mlflow_tune.values import label, plain

# What `score` measures, by the class that defines it.
_MEASURES = {
    "ClassifierMixin": "accuracy",
    "DummyClassifier": "accuracy",
    "KNeighborsClassifier": "accuracy",
    "MultiOutputClassifier": "accuracy",
    "RadiusNeighborsClassifier": "accuracy",
    "DummyRegressor": "r2",
    "RegressorMixin": "r2",
}
# These score by their own `scoring`, and else as the estimator inside them does.
_OWN_SCORING = ("BaseSearchCV", "TrackedSearch")
_DELEGATING = (*_OWN_SCORING, "RANSACRegressor", "RFE", "SelfTrainingClassifier")


def describe_scoring(search: Any, scorer: Any) -> tuple[Scoring, ...]:
    """Describe each of a search's metrics, starting with the one that selects the winner."""
    scorers = {key: spelt_out(each, search) for key, each in scorers_by_key(scorer).items()}
    by_function = callable(search.scoring) and list(scorers) == ["score"]
    names_metric = isinstance(search.refit, str) and (search.refit in scorers or by_function)
    metric = search.refit if names_metric else next(iter(scorers))
    all_digest = digest({key: _identity(each) for key, each in scorers.items()})
    if metric not in scorers and scorer_parts(scorer) is None:
        # One function returns several metrics, and their keys tell them apart.
        own, code = digest(_identity(scorer), metric), reached_code(_identity(scorer))
        return (Scoring(metric, metric, metric.startswith("neg_"), own, all_digest, code),)
    keys = sorted(scorers, key=lambda key: key != metric)
    return tuple(describe_scorer(scorers[key], key, all_digest) for key in keys)


def describe_scorer(scorer: Any, key: str, all_digest: str = "") -> Scoring:
    identity, name, parts = _identity(scorer), _name(scorer, key), scorer_parts(scorer)
    negated = parts[1] < 0 if parts else name.startswith("neg_")
    own = digest(identity)
    return Scoring(key, name, negated, own, all_digest or own, reached_code(identity))


def final_step(model: Any) -> Any:
    """Return the estimator at the end of a pipeline, however deeply that is nested."""
    while getattr(model, "steps", None):
        model = model.steps[-1][1]
    return model


def threshold_scorer(model: Any) -> Any:
    """Return the scorer that a model's decision threshold was tuned for, or None."""
    model = final_step(model)
    if not isinstance(model, TunedThresholdClassifierCV):
        return None
    return get_scorer(model.scoring)


def spelt_out(scorer: Any, search: Any) -> Any:
    """Replace an estimator's own `score` with what it measures. Return other scorers unchanged."""
    if not is_default_scorer(scorer):
        return scorer
    measures = _measures(search.estimator, "", search)
    names = {each for each in measures if isinstance(each, str)}
    if len(names) == 1 and all(isinstance(each, str) for each in measures):
        return get_scorer(names.pop())
    return _OwnScore(measures)


class _OwnScore:
    """Stands for a `score` method that is no named scorer, such as a likelihood."""

    def __init__(self, measures: list[Any]) -> None:
        self.measures = {digest(each) for each in measures}


def _measures(estimator: Any, prefix: str, search: Any) -> list[Any]:
    """List a scorer's name, or else the `score` method, for each possible final estimator."""
    method = getattr(estimator, "score", None)
    owner = getattr(method, "__qualname__", "").rpartition(".")[0]
    if owner in _OWN_SCORING and getattr(estimator, "scoring", None) is not None:
        return [estimator.scoring]
    if getattr(estimator, "steps", None) and owner in ("Pipeline", ""):
        name, inner = estimator.steps[-1]
    elif owner in _DELEGATING and getattr(estimator, "estimator", None) is not None:
        name, inner = "estimator", estimator.estimator
    else:
        unknown = (getattr(method, "__func__", None), getattr(estimator, "scoring", None))
        return [_MEASURES.get(owner, unknown)]
    path = prefix + name
    return [
        measure
        for space in sub_spaces(search) or [{}]
        for choice in object_choices(space.get(path)) or [inner]
        for measure in _measures(choice, f"{path}__", search)
    ]


def _identity(scorer: Any) -> Any:
    if (parts := scorer_parts(scorer)) is None:
        return scorer.measures if isinstance(scorer, _OwnScore) else scorer
    function, sign, kwargs, response = parts
    methods = [response] if isinstance(response, str) else list(response)
    return function, sign, _without_defaults(function, kwargs), methods


def _without_defaults(function: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    return {
        name: value
        for name, value in kwargs.items()
        if name not in defaults or digest(value) != digest(defaults[name])
    }


def _name(scorer: Any, key: str) -> str:
    if (parts := scorer_parts(scorer)) is None:
        name = getattr(scorer, "__name__", "score")
        return name if key == "score" and name.isidentifier() else key
    function, sign, options = _naming_parts(parts)
    if known := _known_names().get(digest(function, sign, options)):
        return known
    name = getattr(getattr(function, "func", function), "__name__", "")
    name = name.removesuffix("_score") if name.isidentifier() else key
    shown = ", ".join(f"{option}={label(plain(value))}" for option, value in options.items())
    prefix = "neg_" if sign < 0 and not name.startswith("neg_") else ""
    return f"{prefix}{name}({shown})" if shown else f"{prefix}{name}"


def _naming_parts(parts: Any) -> tuple[Any, int, dict[str, Any]]:
    """Return the parts of a scorer that make its name, less class labels, which are user data."""
    function, sign, kwargs, _ = parts
    options = _without_defaults(function, kwargs)
    return function, sign, {k: v for k, v in options.items() if k not in ("pos_label", "labels")}


@cache
def _known_names() -> dict[str, str]:
    return {
        digest(*_naming_parts(scorer_parts(get_scorer(name)))): name for name in get_scorer_names()
    }
