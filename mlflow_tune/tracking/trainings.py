"""What a version from `run` stores about the rows that it learnt from, and reading that back."""

import io
from collections.abc import Mapping
from dataclasses import asdict, fields

import numpy as np

from mlflow_tune.records import SearchRecord, Training
from mlflow_tune.seen.fingerprints import Hashes
from mlflow_tune.tracking import codec, names, reader
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import get_artifact, get_run
from mlflow_tune.tracking.store import Store


def training_tags(training: Training) -> dict[str, str]:
    tags = {
        names.OUTER_RUN_ID: training.run_id,
        names.REFIT_ON: "all" if training.refit_on_all else "train",
    }
    if training.threshold is not None:
        tags[names.THRESHOLD] = str(training.threshold)
    return tags | codec.to_tags(names.TRAINING, asdict(training))


def read_training(tags: Mapping[str, str]) -> Training | None:
    stored = codec.from_tags(names.TRAINING, tags)
    known = {field.name for field in fields(Training)}
    return Training(**{key: stored[key] for key in known & stored.keys()}) if stored else None


def read_record(store: Store, run_id: str | None) -> SearchRecord | None:
    """Read the record of a model's search, even a deleted one that the store still keeps."""
    run = get_run(store, run_id) if run_id else None
    return reader.read_search(store, run).record if run and reader.is_search(run) else None


def write_trained_groups(run: OpenRun, groups: Hashes) -> None:
    content = io.BytesIO()
    np.save(content, np.unique(groups))
    run.attach(names.GROUPS_FILE, content.getvalue())


def read_trained_groups(store: Store, training: Training) -> Hashes | None:
    content = get_artifact(store, training.run_id, names.GROUPS_FILE)
    return np.load(io.BytesIO(content)) if content else None
