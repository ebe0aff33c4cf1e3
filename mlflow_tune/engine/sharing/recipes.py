"""Takes a candidate apart into steps, and decides which of them may be shared."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from mlflow_tune.engine import sklearn_private as private
from mlflow_tune.engine.sharing.recipe import Recipe, Step, configured
from mlflow_tune.engine.sharing.rules import limits_of
from mlflow_tune.engine.sharing.trust import Trust, class_name, trust
from mlflow_tune.engine.work import Job

_PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline")


class RecipeBook:
    def __init__(self, job: Job) -> None:
        self._estimator = job.estimator
        self._fit_params = job.arguments["fit_params"]
        self._steps: dict[str, Step] = {}
        self._templates: dict[int, Trust] = {}
        self._valid_pipelines: set[tuple[int, ...]] = set()

    def recipe(self, params: Mapping[str, Any]) -> Recipe | None:
        """None if the candidate takes the ordinary path."""
        try:
            steps, pipeline = self._take_apart("", self._estimator, params)
            return self._divide(steps, pipeline)
        except Exception:  # noqa: BLE001 - the ordinary path raises it again, as scikit-learn does
            return None

    def _take_apart(
        self, name: str, estimator: Any, params: Mapping[str, Any]
    ) -> tuple[list[Step], type | None]:
        """The steps that do something, and the class of pipeline that they came from."""
        if not _is_plain_pipeline(estimator, params):
            return [self._step(name, estimator, params)], None
        parts = [(key, params.get(key, part)) for key, part in estimator.steps]
        if (identity := tuple(id(part) for _, part in parts)) not in self._valid_pipelines:
            private.validate_pipeline(type(estimator)(parts))
            self._valid_pipelines.add(identity)
        *leading, (last_name, last) = parts
        steps = []
        is_searched = False  # also where the choice was to skip the step before
        for key, part in leading:
            own = _addressed_to(key, params)
            is_searched |= bool(own) or key in params
            if own or not _is_skipped(part):
                steps.append(replace(self._step(key, part, own), is_searched=is_searched))
                is_searched = False
        if type(last) is type(estimator) and not self._fit_params:
            steps += self._take_apart(last_name, last, _addressed_to(last_name, params))[0]
        else:
            steps.append(self._step(last_name, last, _addressed_to(last_name, params)))
        return steps, type(estimator)

    def _step(self, name: str, template: Any, params: Mapping[str, Any]) -> Step:
        key = f"{name} {id(template)} {_fingerprint(params)}"
        if key not in self._steps:
            # Unknown code is first run by the worker, exactly as often as scikit-learn runs it.
            known = Trust.UNKNOWN not in (self._trust_template(template), trust(dict(params)))
            estimator = configured(template, params) if known else template
            level = trust(estimator) if known else Trust.UNKNOWN
            self._steps[key] = Step(name, estimator, params, key, level)
        return self._steps[key]

    def _trust_template(self, template: Any) -> Trust:
        if id(template) not in self._templates:
            self._templates[id(template)] = trust(template)
        return self._templates[id(template)]

    def _divide(self, steps: list[Step], pipeline: type | None) -> Recipe | None:
        prefix = tuple(itertools.takewhile(self._can_lead, steps[:-1]))
        recipe = Recipe(prefix, tuple(steps[len(prefix) :]), pipeline)
        if not (prefix or recipe.tail_is_known) or _is_pairwise(steps[0].estimator):
            return None
        if len({step.name for step in recipe.tail}) < len(recipe.tail):
            return None  # an inner pipeline repeats a name of the outer one
        model = recipe.tail[-1]
        alone = len(recipe.tail) == 1 and recipe.tail_is_known
        if pipeline and not (alone and self._reach_only(model)):
            return recipe
        recipe = replace(recipe, pipeline=None)
        if any(step.trust is not Trust.REPEATABLE for step in steps):
            return recipe
        # Other fit parameters, such as an evaluation set, may change what a limit means.
        weights_only = all(key.rpartition("__")[2] == "sample_weight" for key in self._fit_params)
        limits = limits_of(model.estimator) if weights_only else ()
        free = {limit.parameter for limit in limits}
        fixed = {key: value for key, value in model.params.items() if key not in free}
        model_key = model.key.removesuffix(_fingerprint(model.params)) + _fingerprint(fixed)
        family = f"{recipe.stage_keys()[-1]}/{model_key} {sorted(free)}"
        return replace(recipe, family=family, limits=limits)

    def _can_lead(self, step: Step) -> bool:
        return step.trust is not Trust.UNKNOWN and not _addressed_to(step.name, self._fit_params)

    def _reach_only(self, step: Step) -> bool:
        return len(_addressed_to(step.name, self._fit_params)) == len(self._fit_params)


def _is_plain_pipeline(estimator: Any, params: Mapping[str, Any]) -> bool:
    if class_name(estimator) not in _PIPELINES or private.has_callbacks(estimator):
        return False
    names = {name for name, _ in estimator.steps}
    return (
        (estimator.memory, estimator.verbose, estimator.transform_input) == (None, False, None)
        and all(key.partition("__")[0] in names for key in params)
        and not _is_skipped(params.get(*estimator.steps[-1]))
    )


def _is_skipped(part: Any) -> bool:
    return part is None or (isinstance(part, str) and part == "passthrough")


def _is_pairwise(estimator: Any) -> bool:
    """A precomputed kernel's columns are cut with its rows, which only the ordinary path does."""
    return bool(get_tags(estimator).input_tags.pairwise)


def _addressed_to(name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    start = f"{name}__"
    return {key.removeprefix(start): params[key] for key in params if key.startswith(start)}


def _fingerprint(value: Any) -> str:
    """Equal only for interchangeable values: 1, 1.0 and True all differ.

    Objects count by identity, which is safe because `cv_results_` keeps them all alive.
    """
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.generic):
        return f"{type(value).__name__}:{value!r}"
    if type(value) in (tuple, list):
        return f"{type(value).__name__}({','.join(map(_fingerprint, value))})"
    if type(value) is dict:
        return _fingerprint(list(value.items()))
    return f"object:{id(value)}"
