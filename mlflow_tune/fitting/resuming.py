"""What `resume=` refers to."""

from typing import Any

from mlflow.entities import Run

from mlflow_tune.engine.describe import strategy_of
from mlflow_tune.errors import InputError
from mlflow_tune.fitting.request import Request
from mlflow_tune.tracking.reader import StoredSearch, is_search, read_search
from mlflow_tune.tracking.resume import find_run_to_resume
from mlflow_tune.tracking.store import Store


def search_to_resume(
    store: Store, search: Any, request: Request, seed: int | None
) -> StoredSearch | None:
    """For "last", the newest search of the same name, so each search in a script finds its own."""
    if request.resume is None:
        return None

    def is_namesake(run: Run) -> bool:
        return is_search(run) and run.info.run_name == (request.name or strategy_of(search))

    run = find_run_to_resume(
        store, request.resume, experiment=request.experiment, matches=is_namesake
    )
    stored = read_search(store, run)
    if seed is not None and seed != stored.record.setup.seed:
        raise InputError(
            f"Cannot resume run {run.info.run_id} with seed={seed}: its seed is "
            f"{stored.record.setup.seed}. Leave the seed out, and it is taken from that run."
        )
    return stored
