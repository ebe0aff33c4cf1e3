"""Registered versions as promotion sees them, and the few changes that it makes to them."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlflow_tune.errors import InputError
from mlflow_tune.promotion.decision import Version
from mlflow_tune.stats.intervals import distinct_results
from mlflow_tune.tracking import names
from mlflow_tune.tracking.queries import aliases, find_version, known_aliases
from mlflow_tune.tracking.registry import add_line
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.trainings import read_record, read_training

_ABANDONED_SECONDS = 60.0


def find_champion(store: Store, name: str) -> Version | None:
    number = (aliases(store, name) or {}).get(names.CHAMPION)
    return None if number is None else _read(store, name, number)


def find_challenger(store: Store, name: str, number: int | None) -> Version:
    """Return the version `number` or, without one, the version with the alias `challenger`."""
    known = known_aliases(store, name)
    if number is None and names.CHALLENGER not in known:
        raise InputError(f"No version of {name!r} is the challenger. Name one with --version N.")
    return _read(store, name, known[names.CHALLENGER] if number is None else number)


def _read(store: Store, name: str, number: int) -> Version:
    tags = find_version(store, name, number, "--version").tags
    record, training = read_record(store, tags.get(names.SEARCH_RUN_ID)), read_training(tags)
    chosen_from = tags.get(names.CHOSEN_FROM) or distinct_results([record] if record else [])
    return Version(name, number, record, training, max(1, int(chosen_from)))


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


def make_champion(store: Store, version: Version, instead_of: Version | None, run_id: str) -> bool:
    """Move `champion` to `version`, and return whether it moved.

    Nothing is changed if `instead_of` is no longer the champion.
    """
    with taking_turns(store, version.name, run_id):
        if (aliases(store, version.name) or {}).get(names.CHAMPION) != (
            instead_of and instead_of.number
        ):
            return False
        store.client.set_registered_model_alias(version.name, names.CHAMPION, str(version.number))
        store.client.set_model_version_tag(
            version.name, str(version.number), names.PROMOTED_BY, run_id
        )
    return True


@contextmanager
def taking_turns(store: Store, name: str, run_id: str) -> Iterator[None]:
    """Let one attempt at a time into this block, since the registry has no compare-and-set.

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
