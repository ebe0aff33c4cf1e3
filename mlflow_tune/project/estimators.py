"""Builds an unfitted estimator from a config's `model`."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from sklearn.pipeline import Pipeline

from mlflow_tune.engine.compat.sklearn_private import validate_params, validate_pipeline
from mlflow_tune.errors import InputError, unknown
from mlflow_tune.project.config.schema import ModelKeys
from mlflow_tune.project.presets import PRESETS, Task
from mlflow_tune.project.user_code import estimator_class, imported, is_estimator


def build_model(model: ModelKeys, task: Task) -> Any:
    """Build the estimator that `model` describes. `task` matters only to a preset."""
    if model.preset:
        recipe = PRESETS[model.preset][task]
        estimator = _construct(recipe.estimator, recipe.params, task)
        return _with_params(estimator, model.params, task)
    if model.steps:
        steps = [(name, build_model(step, task)) for name, step in model.steps.items()]
        return _with_params(pipeline_of(steps), model.params, task)
    if model.factory:
        return _from_factory(model.factory, model.params)
    assert model.class_
    return (
        model.class_
        if model.class_ == "passthrough"
        else _construct(model.class_, model.params, task)
    )


def pipeline_of(steps: list[tuple[str, Any]]) -> Any:
    resamples = any(hasattr(step, "fit_resample") for _, step in steps)
    kind = (
        imported("imblearn.pipeline:Pipeline", "pipeline for samplers") if resamples else Pipeline
    )
    pipeline = kind(steps)
    try:
        validate_pipeline(pipeline)
    except (TypeError, ValueError) as error:
        raise InputError(f"Check the model's steps: {error}") from None
    return pipeline


def names_code(value: Any) -> bool:
    """Tell whether building this value would import and run code."""
    if isinstance(value, list):
        return any(map(names_code, value))
    return isinstance(value, dict) and bool(value.keys() & {"class", "factory", "steps"})


def build_value(value: Any, task: Task, *, like: object = None) -> Any:
    """Build a parameter's value: `{class: …}` as an estimator, a list as a tuple if `like` is."""
    if isinstance(value, dict) and names_code(value):
        try:
            return build_model(ModelKeys.model_validate(value), task)
        except ValidationError as error:
            raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if isinstance(value, list):
        items = [build_value(item, task) for item in value]
        return tuple(items) if isinstance(like, tuple) else items
    return value


def full_name(name: str, estimator: Any, prefix: str = "") -> str:
    """Expand a parameter's short name, such as `alpha`, to `model__regressor__alpha`.

    It is for models whose steps the config did not name itself.
    """
    params = estimator.get_params()
    tail = name.removeprefix(prefix)
    matches = [
        each for each in params if each.startswith(prefix) and f"__{each}".endswith(f"__{tail}")
    ]
    return name if name in params or not matches else str(min(matches, key=len))


def _construct(name: str, params: Mapping[str, Any], task: Task) -> Any:
    kind = estimator_class(name)
    accepted = inspect.signature(kind).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in accepted.values()):
        for key in params.keys() - accepted.keys():
            raise unknown(f"{kind.__name__} parameter", key, accepted)
    defaults = {key: each.default for key, each in accepted.items()}
    values = {
        key: build_value(value, task, like=defaults.get(key)) for key, value in params.items()
    }
    try:
        estimator = kind(**values)
        validate_params(estimator)
    except (TypeError, ValueError) as error:
        raise InputError(f"Check the params of {name}: {error}") from None
    return estimator


def _with_params(estimator: Any, params: Mapping[str, Any], task: Task) -> Any:
    for name, value in params.items():
        known = estimator.get_params()
        name = full_name(name, estimator)
        if name not in known:
            raise unknown("parameter", name, known)
        estimator.set_params(**{name: build_value(value, task, like=known[name])})
    return estimator


def _from_factory(reference: str, params: Mapping[str, Any]) -> Any:
    factory = imported(reference, "factory")
    try:
        estimator = factory(**params)
    except Exception as error:  # noqa: BLE001 - the function is the user's, and may raise anything
        raise InputError(
            f"The factory {reference} raised {type(error).__name__}: {error}"
        ) from None
    if isinstance(estimator, type) or not is_estimator(estimator):
        raise InputError(
            f"The factory {reference} must return an estimator, such as a Pipeline, "
            f"not {type(estimator).__name__}."
        )
    return estimator
