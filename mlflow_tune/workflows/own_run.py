"""The run that stores what was found out about finished searches."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from mlflow_tune.errors import StoreError
from mlflow_tune.fitting.finished import FinishedSearch
from mlflow_tune.tracking.run import OpenRun
from mlflow_tune.tracking.scope import open_run
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.tokens import is_token


def run_about(
    searches: Sequence[FinishedSearch],
    name: str,
    role: str,
    tracking_uri: str | None,
    *,
    launcher: bool = False,
) -> AbstractContextManager[OpenRun]:
    """Beside the first of the searches, unless `tracking_uri` names another store."""
    children = (child.run_id for each in searches for child in each.record.candidates)
    if any(map(is_token, [*children, *(each.run_id_ for each in searches)])):
        raise StoreError("The runs that it links to still wait on disk for `mlflow-tune sync`.")
    store = Store(tracking_uri) if tracking_uri else searches[0].store
    at_home = (each.record.experiment_id for each in searches if each.store.uri == store.uri)
    return open_run(
        name, role=role, tracking_uri=store, experiment_id=next(at_home, None), launcher=launcher
    )
