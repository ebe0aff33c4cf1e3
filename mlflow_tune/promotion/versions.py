"""Registered versions as promotion sees them, and the few changes that it makes to them."""

import io
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.promotion.decision import Training, Version
from mlflow_tune.records import SearchRecord
from mlflow_tune.seen.fingerprints import Hashes
from mlflow_tune.stats.intervals import distinct_results
from mlflow_tune.tracking import codec, names, reader
from mlflow_tune.tracking.failures import is_missing
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import get_artifact, get_run
from mlflow_tune.tracking.registry import add_line
from mlflow_tune.tracking.store import Store

_ABANDONED_SECONDS = 60.0


def training_tags(training: Training) -> dict[str, str]:
    tags = {
        names.OUTER_RUN_ID: training.run_id,
        names.REFIT_ON: "all" if training.refit_on_all else "train",
    }
    if training.threshold is not None:
        tags[names.THRESHOLD] = str(training.threshold)
    return tags | codec.to_tags(names.TRAINING, asdict(training))


def aliases(store: Store, name: str) -> dict[str, int] | None:
    """Return the version number of each alias, or None if no model has this name."""
    try:
        model = store.client.get_registered_model(name)
    except MlflowException as error:
        if is_missing(error):
            return None
        raise
    return {alias: int(number) for alias, number in model.aliases.items()}


def find_champion(store: Store, name: str) -> Version | None:
    number = (aliases(store, name) or {}).get(names.CHAMPION)
    return None if number is None else _read(store, name, number)


def find_challenger(store: Store, name: str, number: int | None) -> Version:
    """Return the version `number` or, without one, the version with the alias `challenger`."""
    known = aliases(store, name)
    if known is None:
        models = [each.name for each in store.client.search_registered_models(max_results=1000)]
        if models:
            raise unknown("registered model", name, models)
        raise InputError(f"{store.public_uri} has no registered models. Check the tracking URI.")
    if number is None and names.CHALLENGER not in known:
        raise InputError(f"No version of {name!r} is the challenger. Name one with --version N.")
    return _read(store, name, known[names.CHALLENGER] if number is None else number)


def _read(store: Store, name: str, number: int) -> Version:
    try:
        tags = store.client.get_model_version(name, str(number)).tags
    except MlflowException as error:
        if is_missing(error) or error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"{name!r} has no version {number}. Check --version.") from None
        raise
    stored = codec.from_tags(names.TRAINING, tags)
    known = {field.name for field in fields(Training)}
    training = stored and Training(**{key: stored[key] for key in known & stored.keys()})
    record = _record(store, tags)
    chosen_from = tags.get(names.CHOSEN_FROM) or distinct_results([record] if record else [])
    return Version(name, number, record, training, max(1, int(chosen_from)))


def _record(store: Store, tags: Mapping[str, str]) -> SearchRecord | None:
    """Read the record of a version's search, even a deleted one that the store still keeps."""
    run_id = tags.get(names.SEARCH_RUN_ID)
    run = get_run(store, run_id) if run_id else None
    return reader.read_search(store, run).record if run else None


def held_out_uri(store: Store, version: Version) -> str:
    """Return the URI of the model that was scored on the holdout.

    With `refit_on: all`, that is the one logged before the registered one.
    """
    if not (version.record and version.training and version.training.refit_on_all):
        return version.uri
    record = version.record
    where = f"source_run_id = '{record.run_id}'"
    logged = store.client.search_logged_models([record.experiment_id], where)
    registered = store.client.get_model_version(version.name, str(version.number)).tags
    earlier = [each for each in logged if each.model_id != registered[names.MODEL_ID]]
    if not earlier:
        raise InputError(f"The model of {version} from before its refit has been deleted.")
    return f"models:/{max(earlier, key=lambda each: each.creation_timestamp).model_id}"


def write_trained_groups(run: OpenRun, groups: Hashes) -> None:
    content = io.BytesIO()
    np.save(content, np.unique(groups))
    run.attach(names.GROUPS_FILE, content.getvalue())


def read_trained_groups(store: Store, training: Training) -> Hashes | None:
    content = get_artifact(store, training.run_id, names.GROUPS_FILE)
    return np.load(io.BytesIO(content)) if content else None


def make_champion(store: Store, version: Version, instead_of: Version | None, run_id: str) -> bool:
    """Move `champion` to `version`, and return whether it moved.

    Nothing is changed if `instead_of` is no longer the champion.
    """
    with _alone(store, version.name, run_id):
        if (aliases(store, version.name) or {}).get(names.CHAMPION) != (
            instead_of and instead_of.number
        ):
            return False
        store.client.set_registered_model_alias(version.name, names.CHAMPION, str(version.number))
    store.client.set_model_version_tag(version.name, str(version.number), names.PROMOTED_BY, run_id)
    return True


@contextmanager
def _alone(store: Store, name: str, run_id: str) -> Iterator[None]:
    """Let one attempt at a time into this block, since aliases have no compare-and-set.

    Each sets a tag and then reads the tags. Of two at once, at least one sees the other, and waits.
    """
    own, first_seen = names.PROMOTING + run_id, dict[str, float]()
    while True:
        try:
            store.client.set_registered_model_tag(name, own, "true")
            tags = store.client.get_registered_model(name).tags
            rivals = [tag for tag in tags if tag.startswith(names.PROMOTING) and tag != own]
            if not rivals:
                yield
                return
        finally:
            store.client.delete_registered_model_tag(name, own)
        first_seen = {tag: first_seen.get(tag, time.monotonic()) for tag in rivals}
        for tag, since in first_seen.items():
            if time.monotonic() - since > _ABANDONED_SECONDS:  # its process was killed
                store.client.delete_registered_model_tag(name, tag)
        time.sleep(secrets.randbelow(300) / 1000)


def link_attempt(store: Store, version: Version, run_id: str, line: str) -> None:
    """Link a version to an attempt, by a tag and by a line in its description.

    The tag names the latest attempt. The description lists them all, for as long as they fit.
    """
    where: tuple[Any, ...] = (version.name, str(version.number))
    store.client.set_model_version_tag(*where, names.PROMOTION_RUN_ID, run_id)
    add_line(store.client, store.client.get_model_version(*where), line)


def note_judgement(store: Store, version: Version, text: str) -> None:
    storable = names.storable(text, names.DESCRIPTION_LIMIT)
    store.client.set_model_version_tag(version.name, str(version.number), names.JUDGED, storable)
