"""The champion's settings as one more search, so that an unlucky search cannot lose them.

The search joins the config too, so that the stored config repeats a run that it has won.
"""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from typing import Any

from mlflow_tune.digests import digest
from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import SearchKeys, Space
from mlflow_tune.project.config_spaces import build_space
from mlflow_tune.project.estimators import names_code
from mlflow_tune.project.plan import Plan
from mlflow_tune.project.searches import build_search
from mlflow_tune.records import Opaque, SearchRecord, Value
from mlflow_tune.run.resumed_run import ResumedRun, as_stored
from mlflow_tune.search.search_setup import estimator_text
from mlflow_tune.values import last_step, plain

_NAME = "live-settings"
_STORED_NAME = re.compile(rf"({_NAME}|champion)(-\d+)?")  # format 1 has both


def with_settings_of(champion: SearchRecord, plan: Plan) -> Plan:
    """Return the plan with one more search, which tries only the champion's settings.

    It uses the first of the config's models that ends in the champion's class and takes those
    settings. Where there is none, the plan is unchanged.
    """
    if champion.best is None or not champion.best.params:
        return plan
    for name, search in plan.searches.items():
        if last_step(estimator_text(search.estimator)) == last_step(champion.setup.estimator):
            with suppress(InputError, LookupError):
                params = champion.best.params.items()
                space = {key: [_as_config(key, value, name, plan)] for key, value in params}
                return _added(space, name, plan, _NAME)
    return plan


def with_entrant_of(resumed: ResumedRun, plan: Plan) -> Plan:
    """Return the plan with the champion's search that the resumed run began with, if it had one."""
    for entrant, stored in resumed.stored_config.get("searches", {}).items():
        if entrant in plan.searches or not (stem := _STORED_NAME.fullmatch(entrant)):
            continue
        for name in plan.searches:
            with suppress(InputError, LookupError):
                space = _own_space(stored["space"], name, plan)
                entered = _added(space, name, plan, stem[1])
                if repr(as_stored(entered.config)["searches"][entrant]) == repr(stored):
                    return entered
    return plan


def _own_space(stored: Any, search_name: str, plan: Plan) -> Space:
    """Return a stored space of one point. Any code that it names must be in the user's config."""
    own = plan.config.searches[search_name].space or ()
    if not isinstance(stored, dict):
        raise LookupError(stored)
    for key, values in stored.items():
        if not isinstance(values, list) or len(values) != 1:
            raise LookupError(key)
        if names_code(values) and not any(values[0] in [*each.get(key, ())] for each in own):
            raise LookupError(key)
    return stored


def _as_config(key: str, value: Value, search_name: str, plan: Plan) -> Any:
    """Return a stored value as a config would write it.

    An estimator is stored only as a digest, so the config must still list it.
    """
    assert plan.config.data.task
    for space in plan.config.searches[search_name].space or ():
        if isinstance(space.get(key), list):
            built = build_space(space, plan.searches[search_name].estimator, plan.config.data.task)
            for written, choice in zip(space[key], built[key], strict=True):
                if digest(plain(choice)) == digest(value):
                    return written
    return _written(value)


def _written(value: Value) -> Any:
    if isinstance(value, Opaque):
        raise LookupError(value)
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items()}
    return [_written(item) for item in value] if isinstance(value, list | tuple) else value


def _added(space: Space, like: str, plan: Plan, stem: str) -> Plan:
    """Add a grid over `space`, with the model of the search that is named `like`."""
    config, estimator = plan.config, plan.searches[like].estimator
    spec = SearchKeys(strategy="grid", model=config.searches[like].model, space=[space])
    search = build_search(spec, estimator, plan.folds, plan.scoring.scorers, config)
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    name = next(each for each in names if config.searches.get(each, spec) == spec)
    config = config.but(searches=config.searches | {name: spec})
    return replace(plan, config=config, searches=plan.searches | {name: search})
