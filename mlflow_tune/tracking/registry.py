"""Uploads models and registers their versions. Each step is safe to repeat after a crash."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from mlflow.entities import LoggedModelOutput, Metric
from mlflow.exceptions import MlflowException

from mlflow_tune.errors import InputError
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.messages import (
    CreateVersion,
    LogModel,
    LogModelMetrics,
    NoteEvaluation,
    RunData,
    TagVersions,
)
from mlflow_tune.tracking.delivery.tokens import is_token

_REFUSED_IN_NAME = re.compile(r"[/:@\\\x00-\x1f]|^\.+")
_RESERVED_ALIAS = re.compile(r"latest|v\d+", re.IGNORECASE)
_NAME_LIMIT = 255


def model_name_from(text: str) -> str:
    """Return the name nearest to `text` that the registry takes."""
    return _REFUSED_IN_NAME.sub("-", text.strip())[:_NAME_LIMIT] or "model"


def check_names(name: object, alias: object = "challenger") -> None:
    if not isinstance(name, str) or name != model_name_from(name):
        raise InputError(
            f"The registry would refuse the name {name!r}: a name is text of 1 to {_NAME_LIMIT} "
            "characters, without / : @ \\, a leading dot or spaces at its ends. "
            f"Did you mean {model_name_from(str(name))}?"
        )
    if alias is not None and not _is_alias(alias):
        raise InputError(
            f"The registry would refuse the alias {alias!r}: use letters, digits, _ and -, and "
            "neither 'latest' nor a version such as 'v3'. The usual one is challenger."
        )


def _is_alias(alias: object) -> bool:
    is_word = isinstance(alias, str) and re.fullmatch(r"[\w-]{1,255}", alias)
    return bool(is_word) and not _RESERVED_ALIAS.fullmatch(str(alias))


def upload_model(client: Any, message: LogModel, folder: Path) -> str:
    run_id, details = message.run, message.details or RunData(tags={}, params={}, metrics=[])
    model = (message.again and _logged_model(client, message)) or client.create_logged_model(
        message.experiment_id,
        message.label.format(run=run_id[:6]) or message.name,
        source_run_id=run_id,
        tags=details["tags"] | {names.KEY: message.name},
        params=details["params"],
    )
    if model.status != "READY":
        _write_lineage(folder / "MLmodel", run_id, model.model_id)
        client.log_model_artifacts(model.model_id, str(folder))
        metrics = [Metric(*point, model_id=model.model_id) for point in details["metrics"]]
        client.log_batch(run_id, metrics=metrics, synchronous=True)
        client.finalize_logged_model(model.model_id, "READY")
    if not (message.again and _is_output(client, run_id, model.model_id)):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
    client.set_tag(run_id, names.MODEL_ID, model.model_id, synchronous=True)
    return str(model.model_id)


def log_model_metrics(client: Any, message: LogModelMetrics) -> None:
    """Log the metrics that the run lacks, since some stores refuse a model's metric twice."""
    model_id = None if is_token(message.model_id) else message.model_id
    links = {"model_id": model_id, "dataset_name": message.data, "dataset_digest": message.digest}
    stored = client.get_run(message.run).data.metrics
    metrics = [Metric(*it, **links) for it in message.metrics if stored.get(it[0]) != it[1]]
    client.log_batch(message.run, metrics=metrics, synchronous=True)


def name_in_run(logged_model: Any) -> str:
    """Return the name that tells a logged model from the others of its run."""
    return str(logged_model.tags.get(names.KEY, logged_model.name))


def _logged_model(client: Any, message: LogModel) -> Any:
    logged = client.search_logged_models(
        [message.experiment_id], f"source_run_id = '{message.run}'"
    )
    return next((each for each in logged if name_in_run(each) == message.name), None)


def _write_lineage(mlmodel: Path, run_id: str, model_id: str) -> None:
    """Add the ids that only the store could give, so that a loaded model knows its origin."""
    lineage = {"run_id": run_id, "model_id": model_id, "model_uuid": model_id}
    draft = mlmodel.parent.with_suffix(".MLmodel")  # a crash must not leave half a file
    draft.write_bytes(yaml.safe_dump(yaml.safe_load(mlmodel.read_bytes()) | lineage).encode())
    draft.replace(mlmodel)


def _is_output(client: Any, run_id: str, model_id: str) -> bool:
    outputs = client.get_run(run_id).outputs
    return bool(outputs) and any(each.model_id == model_id for each in outputs.model_outputs)


def create_version(client: Any, message: CreateVersion) -> str:
    """Register a logged model, set its alias, and return the version's number.

    The same model under the same name stays one version, however often it is registered.
    """
    name, run_id = message.name, message.run
    same_name = (each for each in _versions_of(client, message) if each.name == name)
    logged = client.get_logged_model(message.model_id)
    stored = next(same_name, None) or _new_version(client, message, logged.artifact_location)
    version = str(stored.version)
    _mark_as_registered(client, logged, {"name": name, "version": version})
    if "/<version>" in (stored.description or ""):  # it was written before its number was known
        numbered = stored.description.replace("/<version>", f"/{version}")
        client.update_model_version(name, version, numbered)
    if message.alias:
        client.set_registered_model_alias(name, message.alias, version)
    for linked in (run_id, message.tags[names.BEST_RUN_ID]):
        client.set_tag(linked, names.MODEL_VERSION, f"models:/{name}/{version}", synchronous=True)
    return version


def _mark_as_registered(client: Any, logged: Any, version: dict[str, str]) -> None:
    versions = json.loads(logged.tags.get(names.MODEL_VERSIONS, "[]"))
    if version not in versions:
        tags = {names.MODEL_VERSIONS: json.dumps([*versions, version])}
        client.set_logged_model_tags(logged.model_id, tags)


def _new_version(client: Any, message: CreateVersion, location: str) -> Any:
    try:
        client.create_registered_model(message.name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return client.create_model_version(
        message.name,
        # Not `models:/m-…`, which MLflow would look up under the global tracking URI.
        source=location,
        run_id=message.run,
        tags=message.tags | {names.MODEL_ID: message.model_id},
        description=message.description,
        model_id=message.model_id,
        # Only Databricks copies the files, and so has anything to wait for.
        await_creation_for=300 if client.tracking_uri.startswith("databricks") else 0,
    )


def tag_versions(client: Any, message: TagVersions) -> None:
    for version in _versions_of(client, message):
        for key, value in message.tags.items():
            client.set_model_version_tag(version.name, version.version, key, value)
        add_line(client, version, message.line)


def note_evaluation(client: Any, message: NoteEvaluation) -> None:
    label = message.line.partition(":")[0]
    for version in _versions_of(client, message):
        add_line(client, version, message.line, rf"\n\n{re.escape(label)}:.*")


def add_line(client: Any, version: Any, line: str, instead_of: str = "") -> None:
    """Add a line to the end of a version's description, unless it is there or there is no room."""
    before = re.sub(instead_of, "", version.description or "")
    if not before.endswith(line) and len(after := f"{before}\n\n{line}") <= names.DESCRIPTION_LIMIT:
        client.update_model_version(version.name, version.version, after)


def _versions_of(client: Any, message: CreateVersion | TagVersions | NoteEvaluation) -> list[Any]:
    versions = client.search_model_versions(f"run_id = '{message.run}'")
    return [each for each in versions if each.tags.get(names.MODEL_ID) == message.model_id]
