"""Takes a candidate apart into steps, and decides which of them may be shared."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing

from mlflow_tune.engine.compat import sklearn_private as private
from mlflow_tune.engine.sharing.recipe import Recipe, Step, configured
from mlflow_tune.engine.sharing.rules import limits_of
from mlflow_tune.engine.sharing.trust import PIPELINES, Trust, class_name, trust
from mlflow_tune.engine.work import SearchInputs


class RecipeBook:
    """Makes the recipes of a search's candidates, and builds each distinct step only once."""

    def __init__(self, inputs: SearchInputs, most_trust: Trust) -> None:
        self._most_trust = most_trust
        self._estimator = inputs.estimator
        self._fit_params = inputs.arguments["fit_params"]
        self._is_routed = inputs.config["enable_metadata_routing"]
        self._steps: dict[str, Step] = {}
        self._templates: dict[int, Trust] = {}
        self._valid_pipelines: set[tuple[int, ...]] = set()

    def recipe(self, params: Mapping[str, Any]) -> Recipe | None:
        """Return the recipe of a candidate, or None if it must take the ordinary path."""
        try:
            steps, pipeline = self._take_apart("", self._estimator, params)
            return self._divide(steps, pipeline)
        except Exception:  # noqa: BLE001 - the ordinary path raises it again, as scikit-learn does
            return None

    def _take_apart(
        self, name: str, estimator: Any, params: Mapping[str, Any]
    ) -> tuple[list[Step], type | None]:
        """Return the steps that do something, and the class of pipeline that they came from."""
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
            level = min(trust(estimator), self._most_trust) if known else Trust.UNKNOWN
            self._steps[key] = Step(name, estimator, params, key, level)
        return self._steps[key]

    def _trust_template(self, template: Any) -> Trust:
        if id(template) not in self._templates:
            self._templates[id(template)] = trust(template)
        return self._templates[id(template)]

    def _divide(self, steps: list[Step], pipeline: type | None) -> Recipe | None:
        """Divide the steps into prefix and tail, or return None if nothing can be shared.

        The prefix ends before the first step that is unknown or is given fit parameters.
        """
        given = self._fit_params_by_step(steps, pipeline)
        can_lead = [step.trust is not Trust.UNKNOWN and not given.get(step.name) for step in steps]
        cut = [*can_lead[:-1], False].index(False)
        recipe = Recipe(tuple(steps[:cut]), tuple(steps[cut:]), pipeline)
        names = {step.name for step in recipe.tail}
        if not (cut or recipe.tail_is_known) or _is_pairwise(steps[0].estimator):
            return None
        if len(names) < len(recipe.tail) or not given.keys() <= names:
            return None  # an inner pipeline repeats a name, or a skipped step is given something
        if len(recipe.tail) > 1 or not recipe.tail_is_known:
            return recipe
        recipe = replace(recipe, pipeline=None, keywords=given.get(steps[-1].name, {}))
        is_repeatable = all(step.trust is Trust.REPEATABLE for step in steps)
        return _with_family(recipe) if is_repeatable else recipe

    def _fit_params_by_step(
        self, steps: list[Step], pipeline: type | None
    ) -> dict[str, dict[str, str]]:
        """Map each step that gets fit parameters to its keywords, and those to their names."""
        names = {name: name for name in self._fit_params}
        if not names or pipeline is None:
            return {"": names} if names else {}
        if not self._is_routed:
            heads = {name.partition("__")[0] for name in names}
            return {head: _addressed_to(head, names) for head in heads}
        if any(step.trust is Trust.UNKNOWN for step in steps):
            raise LookupError("An unknown step may ask for any parameter.")
        with config_context(enable_metadata_routing=True):
            joined = pipeline([(step.name, step.estimator) for step in steps])
            routed = process_routing(joined, "fit", **names)
        given = {step.name: dict(ChainMap(*routed[step.name].values())) for step in steps}
        return {name: keywords for name, keywords in given.items() if keywords}


def _with_family(recipe: Recipe) -> Recipe:
    model = recipe.tail[-1]
    # Other fit parameters, such as an evaluation set, may change what a limit means.
    limits = limits_of(model.estimator) if recipe.keywords.keys() <= {"sample_weight"} else ()
    free = sorted(limit.parameter for limit in limits)
    fixed = {key: value for key, value in model.params.items() if key not in free}
    model_key = model.key.removesuffix(_fingerprint(model.params)) + _fingerprint(fixed)
    return replace(recipe, family=f"{recipe.stage_keys()[-1]}/{model_key} {free}", limits=limits)


def _is_plain_pipeline(estimator: Any, params: Mapping[str, Any]) -> bool:
    if class_name(estimator) not in PIPELINES or private.has_callbacks(estimator):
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
    """Return whether the estimator takes a precomputed kernel or distances.

    Their columns are cut with their rows, which only the ordinary path does.
    """
    return bool(get_tags(estimator).input_tags.pairwise)


def _addressed_to(name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    start = f"{name}__"
    return {key.removeprefix(start): params[key] for key in params if key.startswith(start)}


def _fingerprint(value: Any) -> str:
    """Return text that is equal only for interchangeable values.

    1, 1.0 and True differ, and objects go by identity.
    """
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.generic):
        return f"{type(value).__name__}:{value!r}"
    if type(value) in (tuple, list):
        return f"{type(value).__name__}({','.join(map(_fingerprint, value))})"
    if type(value) is dict:
        return _fingerprint(list(value.items()))
    return f"object:{id(value)}"
