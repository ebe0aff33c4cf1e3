"""Finds or creates the experiment that a run goes to."""

import os

from mlflow.exceptions import MlflowException

from mlflow_tune.errors import InputError
from mlflow_tune.records import SearchRecord
from mlflow_tune.tracking import mlflow_private
from mlflow_tune.tracking.store import Store

_DEFAULT_ID = "0"


def check_experiment_name(name: object) -> None:
    if name is not None and not (isinstance(name, str) and name.strip() and len(name) <= 500):
        raise InputError(f"An experiment's name is text of 1 to 500 characters, not {name!r}.")


def experiment_id_for(store: Store, name: str | None) -> str:
    """Return the id of the experiment `name`, which is created if need be.

    Without a name, it is the experiment that MLflow would use.
    """
    check_experiment_name(name)
    is_default = name is None and store.uri == Store().uri
    if is_default and (chosen := mlflow_private.active_experiment_id()):
        return chosen
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name:
        return _DEFAULT_ID
    experiment = store.client.get_experiment_by_name(name)
    if experiment is None:
        return _create(store, name)
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The experiment {name!r} has been deleted. Choose another name, or bring it back "
            f"with: mlflow experiments restore --experiment-id {experiment.experiment_id}"
        )
    return str(experiment.experiment_id)


def _create(store: Store, name: str) -> str:
    try:
        return str(store.client.create_experiment(name))
    except MlflowException:
        # Another process, or a request whose reply was lost, may have just made it.
        if experiment := store.client.get_experiment_by_name(name):
            return str(experiment.experiment_id)
        raise


def if_active(store: Store, record: SearchRecord | None) -> str | None:
    """Return the id of a search's experiment, unless there is no search or it has been deleted."""
    if record is None:
        return None
    experiment = store.client.get_experiment(record.experiment_id)
    return experiment.experiment_id if experiment.lifecycle_stage == "active" else None
