"""Finds the model that a user means, with all that the store knows about its origin."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mlflow.exceptions import MlflowException

from mlflow_tune.credentials import without_credentials
from mlflow_tune.errors import InputError, StoreError, TuneError, unknown
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.records import SearchRecord, Training
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.lookup import one_search
from mlflow_tune.seen.seen_rows import SeenRows
from mlflow_tune.tracking import models, names
from mlflow_tune.tracking.delivery.tokens import is_token
from mlflow_tune.tracking.queries import aliases, find_version, known_aliases
from mlflow_tune.tracking.scope import connect
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.trainings import read_record, read_training

_REGISTERED = re.compile(r"(?:models:/)?(?!m-[0-9a-f]{32}$)([^/:@]+)(?:@([^/]+)|/(\d+|latest))?")


@dataclass(frozen=True)
class Subject:
    """Holds a loaded model. What other tools logged has no record, training or seen rows."""

    store: Store
    name: str  # for people: "version 3 of churn"
    uri: str
    model: StoredModel
    model_id: str | None = None
    record: SearchRecord | None = None
    training: Training | None = None
    seen: SeenRows | None = None

    @classmethod
    def of_search(cls, search: FinishedSearch) -> "Subject":
        holder, model_id = search.winning_model
        name, uri = f"the model of {search.name}", f"models:/{model_id}"
        model, seen = holder.as_stored(), holder.seen_rows()
        return cls(search.store, name, uri, model, model_id, search.record, seen=seen)


def find_subject(reference: Any, tracking_uri: str | None) -> Subject:
    """Load a search's model, or the one that a name or a URI means. That runs the code in it."""
    if not isinstance(reference, str):
        return _of_search(one_search(reference, tracking_uri))
    store, text = connect(tracking_uri), reference.strip()
    if not (parts := _REGISTERED.fullmatch(text)):
        return _at_uri(store, text)
    name, alias, number = parts.groups()
    if name == text and aliases(store, name) is None:
        with suppress(InputError):  # it names no run either
            return _of_search(one_search(text, tracking_uri))
    return _of_version(store, name, _number(store, name, alias, number))


def _number(store: Store, name: str, alias: str | None, number: str | None) -> int:
    known = known_aliases(store, name)
    if number == "latest":
        newest = store.client.get_registered_model(name).latest_versions
        return max((int(each.version) for each in newest), default=1)
    if number:
        return int(number)
    if (
        found := known.get(alias)
        if alias
        else known.get(names.CHAMPION, known.get(names.CHALLENGER))
    ):
        return found
    if alias and known and alias not in (names.CHAMPION, names.CHALLENGER):
        raise unknown("alias", alias, known)
    raise InputError(
        f"No version of {name!r} is the {alias or 'champion or the challenger'}. "
        f"Name one by its number, as in {name}/1."
    )


def _of_version(store: Store, name: str, number: int) -> Subject:
    version, uri = find_version(store, name, number, "the number"), f"models:/{name}/{number}"
    return Subject(
        store,
        f"version {number} of {name}",
        uri,
        models.fetch_model(store, uri),
        version.tags.get(names.MODEL_ID) or version.model_id,
        read_record(store, version.tags.get(names.SEARCH_RUN_ID)),
        read_training(version.tags),
        models.fetch_seen_rows(store, uri),
    )


def _of_search(search: FinishedSearch) -> Subject:
    subject = Subject.of_search(search)
    with suppress(StoreError, MlflowException):  # all else is in memory
        if not is_token(subject.model_id):
            logged = search.store.client.get_logged_model(subject.model_id)
            return replace(subject, training=_training_of(search.store, logged))
    return subject


def _at_uri(store: Store, uri: str) -> Subject:
    try:
        model_id = models.fetch_model_id(store, uri)
    except TuneError as error:
        raise InputError(f"{error} Give NAME, NAME@ALIAS, NAME/VERSION or a model's URI.") from None
    shown = without_credentials(uri)
    subject = Subject(store, shown, shown, models.fetch_model(store, uri))
    with suppress(MlflowException):  # a copy of a model from another store
        if logged := model_id and store.client.get_logged_model(model_id):
            record, uri = read_record(store, logged.source_run_id), f"models:/{model_id}"
            training = _training_of(store, logged)
            subject = replace(subject, model_id=model_id, record=record, training=training)
    return replace(subject, seen=models.fetch_seen_rows(store, uri))


def _training_of(store: Store, logged_model: Any) -> Training | None:
    for version in json.loads(logged_model.tags.get(names.MODEL_VERSIONS, "[]")):
        with suppress(InputError):  # it has been deleted
            tags = find_version(store, version["name"], version["version"], "").tags
            if training := read_training(tags):
                return training
    return None
