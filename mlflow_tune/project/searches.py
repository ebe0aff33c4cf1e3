"""Turns a config's `searches` into scikit-learn's: first spelt out in full, then built."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor

from mlflow_tune import strategies
from mlflow_tune.engine.compat.sklearn_private import scorer_parts
from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import (
    MAX_BUDGET,
    Config,
    ModelKeys,
    SearchKeys,
    Space,
)
from mlflow_tune.project.config_spaces import build_space, grid_over, grid_size
from mlflow_tune.project.estimators import build_model, full_name
from mlflow_tune.project.preprocessing import needs_preprocessing, with_preprocessing
from mlflow_tune.project.presets import PRESETS, Task
from mlflow_tune.project.user_code import is_estimator
from mlflow_tune.project.weights import request_weights
from mlflow_tune.search.checks import check_search


def searches_by_model(config: Config) -> dict[str, SearchKeys]:
    """Return the searches by name, repeating for each of several models those that have none."""
    if len(config.model) == 1:
        return dict(config.searches)
    searches = {}
    for model in config.model:
        for name, search in config.searches.items():
            if search.model is None:
                label = f"{_model_name(model)}-{name}"
                if label in searches:
                    raise InputError(
                        f"The model {_model_name(model)} is listed twice. To compare two forms "
                        "of it, give each a search with its own model."
                    )
                searches[label] = search.but(model=model, strategy=_strategy(name, search))
    return searches | {name: search for name, search in config.searches.items() if search.model}


def _model_name(model: ModelKeys) -> str:
    if model.steps:
        return _model_name([*model.steps.values()][-1])
    return str(model.preset or model.factory or model.class_).replace(":", ".").rpartition(".")[2]


def _strategy(name: str, search: SearchKeys) -> str:
    if search.strategy or name in strategies.NAMES:
        return search.strategy or name
    spaces = search.space or []
    has_range = any(isinstance(values, dict) for space in spaces for values in space.values())
    return "random" if search.n_iter or has_range else "grid"


def task_of_model(model: ModelKeys) -> Task | None:
    """Return the task that a model is for, or None if it has none or, as a preset, serves both.

    An unknown class is refused here.
    """
    last = model
    while last.steps:
        last = [*last.steps.values()][-1]
    return None if last.preset else _task_of(build_model(model, "classification"))


def _task_of(estimator: Any) -> Task | None:
    if not hasattr(estimator, "__sklearn_tags__"):
        return None
    if is_classifier(estimator):
        return "classification"
    return "regression" if is_regressor(estimator) else None


def decide_preprocessing(model: ModelKeys, task: Task, X: pd.DataFrame) -> ModelKeys:
    """Return `model` with `preprocess` switched on if it would fail without.

    Presets and factories are left as they are: by default a preset is preprocessed, and a factory
    is not.
    """
    if model.preprocess is not None or model.preset or model.factory:
        return model
    return model.but(preprocess=True) if needs_preprocessing(build_model(model, task), X) else model


def build_estimator(model: ModelKeys, task: Task, X: pd.DataFrame) -> Any:
    estimator = build_model(model, task)
    if not is_estimator(estimator):
        raise InputError("passthrough can be a step, but not the whole model.")
    if (own := _task_of(estimator)) not in (None, task):
        raise InputError(
            f"The model {_model_name(model)} is for {own}, but the task is {task}. "
            "Choose another model, or change --task."
        )
    preprocess = bool(model.preset) if model.preprocess is None else model.preprocess
    return with_preprocessing(estimator, X) if preprocess else estimator


def spelt_out(
    name: str, search: SearchKeys, model: ModelKeys, estimator: Any, config: Config
) -> SearchKeys:
    """Return a search with its strategy, its full parameter names and its draws filled in."""
    assert config.data.task
    strategy = _strategy(name, search)
    is_grid = _named(strategy).is_grid
    spaces, budget = search.space, config.budget
    if spaces is None:
        if not model.preset:
            raise InputError(
                f"The space is empty. Under searches, give {name} the parameters to try, as in "
                "space: {model__C: [0.1, 1, 10]}. Only presets bring their own."
            )
        ranges = PRESETS[model.preset][config.data.task].space
        grid = grid_over(ranges, min(search.n_iter or budget, MAX_BUDGET))
        spaces, budget = [grid if is_grid else ranges], grid_size(grid)
    elif is_grid and search.n_iter:
        raise InputError("A grid tries every point, so it takes no n_iter. Use strategy: random.")
    resource = search.resource
    if not (model.steps or model.factory):
        prefix = "model__" if "model" in getattr(estimator, "named_steps", ()) else ""
        spaces = [_with_full_names(space, estimator, prefix) for space in spaces]
        resource = resource and full_name(resource, estimator, prefix)
    n_iter = None if is_grid else search.n_iter or budget
    return search.but(strategy=strategy, space=spaces, n_iter=n_iter, resource=resource)


def _with_full_names(space: Space, estimator: Any, prefix: str) -> Space:
    return {full_name(name, estimator, prefix): values for name, values in space.items()}


def build_search(
    search: SearchKeys, estimator: Any, folds: Any, scorers: Mapping[str, Any], config: Config
) -> Any:
    assert search.space and config.data.task
    spaces = [build_space(space, estimator, config.data.task) for space in search.space]
    listed = (each for space in spaces for each in space.values() if isinstance(each, list))
    swapped_in = [each for values in listed for each in values if is_estimator(each)]
    for part in [estimator, *swapped_in] if config.data.weight else []:
        request_weights(part)
    first = next(iter(scorers))
    strategy = _named(str(search.strategy))
    _check_own_keys(search, strategy)
    built = strategy.load()(
        estimator,
        spaces if len(spaces) > 1 else spaces[0],
        scoring=dict(scorers) if len(scorers) > 1 else scorers[first],
        refit=first if len(scorers) > 1 else True,
        cv=folds,
        n_jobs=config.jobs,
        return_train_score=True,
        **strategy.arguments(search, estimator, config),
    )
    check_search(built)
    for space in spaces:
        _check_responses(estimator, space, scorers)
    return built


def _check_responses(estimator: Any, space: dict[str, Any], scorers: Mapping[str, Any]) -> None:
    """Refuse a model that lacks the method that a scorer calls, whichever value is tried first."""
    first = {name: values[0] for name, values in space.items() if isinstance(values, list)}
    candidates = [estimator, clone(estimator).set_params(**clone(first, safe=False))]
    for name, parts in ((name, scorer_parts(scorer)) for name, scorer in scorers.items()):
        methods: list[str] = np.atleast_1d(parts[3]).tolist() if parts else []
        if methods and not any(hasattr(it, method) for it in candidates for method in methods):
            raise InputError(
                f"The model cannot predict what {name} scores: it has no {' or '.join(methods)}. "
                "Choose another model or scorer."
            )


def _named(name: str) -> strategies.Strategy:
    strategy = strategies.named(name)
    assert strategy  # the config has checked the name
    return strategy


def _check_own_keys(search: SearchKeys, strategy: strategies.Strategy) -> None:
    for key in (key for key, value in search if value and key not in strategy.config_keys):
        if takers := [name for name in strategies.NAMES if key in _named(name).config_keys]:
            raise InputError(f"{key} is only for {' and '.join(takers)}.")
