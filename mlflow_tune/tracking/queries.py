"""Finds runs, files, experiments and versions in a store, reading every page of an answer."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.tokens import is_token, key_of
from mlflow_tune.tracking.failures import is_missing
from mlflow_tune.tracking.mlflow_private import context_tags
from mlflow_tune.tracking.store import Store

# Candidates lack this tag, and stores index a tag's name, so they are not even looked at.
NO_CANDIDATES = f"tags.`{names.SCHEMA}` != ''"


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
    store: Store,
    experiment_ids: Sequence[str],
    where: str,
    *,
    deleted_too: bool = False,
    page_size: int = 1000,
) -> Iterator[Run]:
    """Yield every matching run, newest first. `where` must hold no text of a user's."""
    view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
    return every_page(
        partial(store.client.search_runs, list(experiment_ids), where, view, page_size)
    )


def like(text: str) -> str:
    """Return a LIKE pattern that `text` matches, and in which no sign of a user's is left."""
    return re.sub(r"[^A-Za-z0-9 .-]", "_", text)


def all_experiments(store: Store) -> list[Experiment]:
    return list(every_page(store.client.search_experiments))


def find_run(store: Store, reference: str) -> Run:
    """Return the run that an id, an id prefix, a name or "last" means, unless it is deleted."""
    is_id = re.fullmatch(r"[0-9a-f]{32}", reference)
    run = get_run(store, reference) if is_id else None
    run = run or _meant(store, reference)
    if run.info.lifecycle_stage == "deleted":
        raise InputError(
            f"Run {run.info.run_id} has been deleted. Bring it back with: "
            f"mlflow runs restore --run-id {run.info.run_id}"
        )
    return run


def _meant(store: Store, reference: str) -> Run:
    """Return the newest run with this name, or else the one whose id or token starts like it."""
    everywhere = [experiment.experiment_id for experiment in all_experiments(store)]

    def ours(where: str, deleted_too: bool = False) -> Iterator[Run]:
        where = f"{NO_CANDIDATES} and {where}"
        return search_runs(store, everywhere, where, deleted_too=deleted_too, page_size=5)

    if reference == "last":
        return _last_attempt(ours)
    for deleted_too in (False, True):
        alike = ours(f"attributes.run_name LIKE '%{like(reference)}'", deleted_too)
        if run := next((each for each in alike if _is_called(each, reference)), None):
            return run
        if where := _as_id(reference):
            matches = list(islice(ours(where, deleted_too), 5))
            if len(matches) > 1:
                ids = ", ".join(each.info.run_id[:12] for each in matches)
                raise InputError(f"{reference!r} fits several runs. Give more of one's id: {ids}.")
            if matches:
                return matches[0]
    raise InputError(
        f"No run in {store.public_uri} has the id or name {reference!r}. "
        "Copy the id from the MLflow UI, and check the tracking URI."
    )


def _is_called(run: Run, name: str) -> bool:
    return name in (run.info.run_name, names.undated(run.info.run_name))


def _as_id(reference: str) -> str | None:
    if is_token(reference):
        return f"tags.`{names.KEY}` = '{key_of(reference)}'"
    is_prefix = re.fullmatch(r"[0-9a-f]{4,32}", reference.lower())
    return f"attributes.run_id LIKE '{reference.lower()}%'" if is_prefix else None


def _last_attempt(ours: Callable[[str], Iterator[Run]]) -> Run:
    """Return the caller's newest finished attempt or, if there is none, anyone's."""
    finished = "attributes.status = 'FINISHED'"
    user = like(context_tags().get(names.USER, ""))
    for where in (f"{finished} and tags.`{names.USER}` LIKE '{user}'", finished):
        for run in ours(where):
            tags = run.data.tags
            # The searches of a `run` are not listed in their experiment: their outer run is.
            if names.SEED in tags or (tags.get(names.ROLE) == "search" and names.SUMMARY in tags):
                return run
    raise InputError("There is no finished attempt that `last` could mean. Check the tracking URI.")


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


def every_page(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
