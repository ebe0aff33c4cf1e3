"""Finds runs, files, experiments and versions in a store, reading every page of an answer."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.tokens import key_of
from mlflow_tune.tracking.failures import is_missing
from mlflow_tune.tracking.store import Store


def get_run(store: Store, run_id: str) -> Run | None:
    try:
        return store.client.get_run(run_id)
    except MlflowException as error:
        if is_missing(error):
            return None
        raise


def get_artifact(store: Store, run_id: str, name: str) -> bytes | None:
    """Download a file of a run. Return None if it is not there or cannot be reached."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return Path(store.client.download_artifacts(run_id, name, scratch)).read_bytes()
        except (MlflowException, OSError):
            return None


def search_runs(
    store: Store, experiment_ids: Sequence[str], where: str, *, deleted_too: bool = False
) -> Iterator[Run]:
    """Yield every matching run, newest first. `where` must hold no text of a user's."""
    view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
    return _pages(partial(store.client.search_runs, list(experiment_ids), where, view))


def all_experiments(store: Store) -> list[Experiment]:
    return list(_pages(store.client.search_experiments))


def find_run(store: Store, reference: str) -> Run:
    """Return the one run with this id, id prefix or name. Raise if it is missing or deleted."""
    is_id = re.fullmatch(r"[0-9a-f]{32}", reference)
    run = get_run(store, reference) if is_id else None
    run = run or _only_match(store, reference)
    if run.info.lifecycle_stage == "deleted":
        raise InputError(
            f"Run {run.info.run_id} has been deleted. Bring it back with: "
            f"mlflow runs restore --run-id {run.info.run_id}"
        )
    return run


def _only_match(store: Store, reference: str) -> Run:
    everywhere = [experiment.experiment_id for experiment in all_experiments(store)]
    ours = search_runs(store, everywhere, f"tags.`{names.ROLE}` != 'candidate'", deleted_too=True)
    matches = [run for run in ours if _answers_to(run, reference)]
    matches = [run for run in matches if run.info.lifecycle_stage != "deleted"] or matches
    if not matches:
        raise InputError(
            f"No run in {store.public_uri} has the id or name {reference!r}. "
            "Copy the id from the MLflow UI, and check the tracking URI."
        )
    if len(matches) > 1:
        newest = ", ".join(run.info.run_id[:8] for run in matches[:5])
        raise InputError(
            f"{reference!r} fits {len(matches)} runs. Give one's id (newest first: {newest})."
        )
    return matches[0]


def _answers_to(run: Run, reference: str) -> bool:
    is_prefix = len(reference) >= 4 and run.info.run_id.startswith(reference.lower())
    is_key = key_of(reference) == run.data.tags.get(names.KEY)
    name = run.info.run_name
    return bool(is_prefix or is_key or reference in (name, names.undated(name)))


def aliases(store: Store, name: str) -> dict[str, int] | None:
    """Return the version number of each alias, or None if no model has this name."""
    try:
        model = store.client.get_registered_model(name)
    except MlflowException as error:
        if is_missing(error):
            return None
        raise
    return {alias: int(number) for alias, number in model.aliases.items()}


def known_aliases(store: Store, name: str) -> dict[str, int]:
    """Return a registered model's aliases. Raise if no model has this name."""
    if (known := aliases(store, name)) is not None:
        return known
    if models := [each.name for each in store.client.search_registered_models(max_results=1000)]:
        raise unknown("registered model", name, models)
    raise InputError(f"{store.public_uri} has no registered models. Check the tracking URI.")


def find_version(store: Store, name: str, number: int, given_as: str) -> Any:
    """Return a model's version. `given_as` says where the user gave a number that is wrong."""
    try:
        return store.client.get_model_version(name, str(number))
    except MlflowException as error:
        if is_missing(error) or error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"{name!r} has no version {number}. Check {given_as}.") from None
        raise


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
