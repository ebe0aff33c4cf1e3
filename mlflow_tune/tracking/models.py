"""Reads logged models back from the store, and keeps the hashes of the rows that each has seen."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import mlflow.artifacts
import numpy as np
from mlflow.exceptions import MlflowException

from mlflow_tune.errors import TuneError
from mlflow_tune.packaging.folder import (
    StoredModel,
    read_classes,
    read_interface,
    read_model,
    read_model_id,
)
from mlflow_tune.records import Interface
from mlflow_tune.seen.seen_rows import SeenRows
from mlflow_tune.seen.twins import SeenTable
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import get_artifact
from mlflow_tune.tracking.registry import name_in_run
from mlflow_tune.tracking.store import Store

T = TypeVar("T")


def fetch_model(store: Store, model_uri: str) -> StoredModel:
    """Download and load a model. Loading runs the code in the model."""
    return _read(store, model_uri, "", read_model)


def fetch_interface(store: Store, model_uri: str) -> Interface:
    """Download the description of how a model is called. No code is run."""
    return _read(store, model_uri, "MLmodel", read_interface)


def fetch_classes(store: Store, model_uri: str) -> list[str]:
    return _read(store, model_uri, "MLmodel", read_classes)


def fetch_model_id(store: Store, model_uri: str) -> str | None:
    return _read(store, model_uri, "MLmodel", read_model_id)


def write_seen_rows(run: OpenRun, model_name: str, seen: SeenRows) -> None:
    """Attach a model's row hashes to its run, so that they do not travel with the model."""
    run.attach(names.SEEN_ROWS_FILE.format(model_name), seen.to_bytes())


def fetch_seen_rows(store: Store, model_uri: str) -> SeenRows | None:
    """Download a model's row hashes. Return None if other tools logged it, or its run is gone."""
    with suppress(MlflowException):
        if logged := _logged_model(store, model_uri):
            name = names.SEEN_ROWS_FILE.format(name_in_run(logged))
            if content := get_artifact(store, logged.source_run_id, name):
                return SeenRows.from_bytes(content)
    with suppress(TuneError):
        return SeenRows(SeenTable(_read(store, model_uri, names.SEEN_ROWS_IN_MODEL, np.load)))
    return None


def _read(store: Store, model_uri: str, file: str, read: Callable[[Path], T]) -> T:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            location = f"{_location(store, model_uri).rstrip('/')}/{file}".rstrip("/")
            path = mlflow.artifacts.download_artifacts(
                location, dst_path=scratch, tracking_uri=store.uri, registry_uri=store.uri
            )
            return read(Path(path))
        except Exception as error:  # noqa: BLE001 - unpickling can raise anything
            reason = f"{type(error).__name__}: {store.reason(error)}"
            raise TuneError(f"The model {model_uri} could not be loaded ({reason}).") from None


def _logged_model(store: Store, model_uri: str) -> Any:
    name, _, version = model_uri.removeprefix("models:/").partition("/")
    if version:
        name = store.client.get_model_version(name, version).tags.get(names.MODEL_ID)
    return store.client.get_logged_model(name) if name else None


def _location(store: Store, model_uri: str) -> str:
    """Return where a model's files lie, by asking this store's own client.

    MLflow would resolve parts of the URI in the global store.
    """
    name, _, version = model_uri.removeprefix("models:/").partition("/")
    if not model_uri.startswith("models:/") or "@" in name:
        return model_uri
    if version:
        return _location(store, store.client.get_model_version_download_uri(name, version))
    return str(store.client.get_logged_model(name).artifact_location)
