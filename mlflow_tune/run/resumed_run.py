"""The run that `--resume` continues. What it stored is compared as data, and never run."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mlflow.entities import Run

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError
from mlflow_tune.project.config.printing import config_text
from mlflow_tune.project.config.safe_yaml import parse_yaml
from mlflow_tune.project.config.schema import Config
from mlflow_tune.run.stored_files import read_artifact
from mlflow_tune.tracking import names, reader
from mlflow_tune.tracking.queries import find_run
from mlflow_tune.tracking.resume import find_run_to_resume
from mlflow_tune.tracking.store import Store

# None of these changes a candidate's score, and paths differ between machines.
_MAY_CHANGE = {
    "experiment",
    "register_as",
    "register",
    "jobs",
    "time_budget",
    "code",
    "segments",
    "reuse",
    "name",
    "note",
    "path",
    "each",
}
_MEANINGS = {
    "data": "the data",
    "holdout": "the holdout",
    "cv": "the folds",
    "scoring": "the scoring",
    "model": "the estimator",
    "space": "the space",
    "n_iter": "the space",
}


@dataclass(frozen=True)
class ResumedRun:
    """Holds the outer run that is being resumed, and the searches that it had begun."""

    store: Store
    run: Run
    searches: Mapping[str, Run]  # by name

    @property
    def id(self) -> str:
        return str(self.run.info.run_id)

    @cached_property
    def stored_config(self) -> Any:
        """Return the config that the run was started with, as plain data."""
        content = read_artifact(self.store, self.id, names.CONFIG_FILE)
        return parse_yaml(content, names.CONFIG_FILE)

    def seeded(self, config: Config) -> Config:
        """Return the config with this run's seed. Refuse one that names another."""
        seed = int(self.run.data.tags[names.SEED])
        if config.seed not in (None, seed):
            raise InputError(
                f"Cannot resume run {self.id} with the seed {config.seed}: its seed is {seed}. "
                "Leave the seed out, and it is taken from that run."
            )
        return config.but(seed=seed)

    def check_same(self, config: Config, sources: list[dict[str, Any]]) -> None:
        """Refuse a config or data that differ from those that the run was started with."""
        if not self.searches:
            return  # it was stopped before its first search, perhaps before its files arrived
        differences = _differences(self.stored_config, as_stored(config), ())
        changes = [_in_words(path) for path in differences]
        stored_sources = json.loads(read_artifact(self.store, self.id, names.DATA_FILE))["sources"]
        if [each["sha256"] for each in stored_sources] != [each["sha256"] for each in sources]:
            changes.insert(0, "the data (the content of its files)")
        if changes:
            raise InputError(
                f"Cannot resume run {self.id}: it differs in {', '.join(changes[:6])}. "
                "Use what it was started with, or start a new run without --resume."
            )


def as_stored(config: Config) -> Any:
    """Return the plain data that a run's stored copy of this config would be read as."""
    return parse_yaml(redact(config_text(config)).encode(), names.CONFIG_FILE)


def find_resumed_run(
    tracking_uri: str | None, reference: str | None, config: Config
) -> ResumedRun | None:
    """Return the outer run that `--resume` names, itself or through one of its searches."""
    if reference is None:
        return None
    store = Store.open(tracking_uri)
    run = find_run_to_resume(store, reference, experiment=config.experiment, matches=_is_outer)
    if reader.is_search(run) and (parent := run.data.tags.get(names.PARENT)):
        run = find_run(store, parent)
    if not _is_outer(run):
        raise InputError(
            f"Run {run.info.run_id} was not started by `mlflow-tune run`. Give the id that the "
            "stopped run printed, or resume a Python search with TrackedSearch(resume=...)."
        )
    searches = reader.searches_under(store, run.info.run_id)
    return ResumedRun(store, run, {search.info.run_name: search for search in searches})


def _is_outer(run: Run) -> bool:
    return names.SEED in run.data.tags


def _differences(stored: Any, now: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(stored, dict) and isinstance(now, dict):
        free = _MAY_CHANGE if path in ((), ("data",)) else ()
        for key in {**stored, **now}:
            if key not in free:
                yield from _differences(stored.get(key), now.get(key), (*path, str(key)))
    elif repr(stored) != repr(now):  # so that NaN equals itself
        yield path


def _in_words(path: tuple[str, ...]) -> str:
    kind = path[2] if path[0] == "searches" and len(path) > 2 else path[0]
    return f"{_MEANINGS[kind]} ({'.'.join(path)})" if kind in _MEANINGS else ".".join(path)
