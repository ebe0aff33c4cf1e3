"""The files on the outer run from which a run can be repeated: its config and its data's origin."""

import json
from pathlib import Path
from typing import Any

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError
from mlflow_tune.project.config.loading import Overrides, parse_config
from mlflow_tune.project.config.printing import config_text
from mlflow_tune.project.config.schema import Config
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import find_run, get_artifact
from mlflow_tune.tracking.store import Store


def store_files(run: OpenRun, config: Config, sources: list[dict[str, Any]]) -> None:
    again = config.but(name=None, note=None, reuse=True)  # these were meant for this attempt alone
    run.attach(names.CONFIG_FILE, redact(config_text(again)))
    run.attach(names.DATA_FILE, json.dumps({"sources": sources}, indent=2, ensure_ascii=False))


def stored_config(uri: str, overrides: Overrides, tracking_uri: str | None) -> Config:
    """Load the config at `runs:/RUN/config.yaml`. Like any config, it can name code to run."""
    reference, _, name = uri.removeprefix("runs:/").partition("/")
    store = Store.open(tracking_uri)
    content = read_artifact(
        store, find_run(store, reference).info.run_id, name or names.CONFIG_FILE
    )
    return parse_config(content, uri, Path.cwd(), overrides)


def read_artifact(store: Store, run_id: str, name: str) -> bytes:
    content = get_artifact(store, run_id, name)
    if content is None:
        raise InputError(
            f"Cannot read {name} of run {run_id}. Check that it is the outer run of a "
            "`mlflow-tune run`, and that its artifacts can be reached from here."
        )
    return content
