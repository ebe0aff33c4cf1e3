"""Finds the search that `resume=` means, and refuses to continue it as something else."""

from collections.abc import Callable
from typing import Any

from mlflow.entities import Run

from mlflow_tune import strategies
from mlflow_tune.errors import InputError
from mlflow_tune.records import Setup, changed_code
from mlflow_tune.search.request import FitRequest
from mlflow_tune.tracking.reader import StoredSearch, is_search, read_search
from mlflow_tune.tracking.resume import find_run_to_resume
from mlflow_tune.tracking.store import Store


def search_to_resume(
    store: Store, search: Any, request: FitRequest, seed: int | None
) -> StoredSearch | None:
    """Return the stored search that `request.resume` names, or None if there is no `resume`.

    "last" is the newest search of the same name, so that each search in a script finds its own.
    """
    if request.resume is None:
        return None

    def is_namesake(run: Run) -> bool:
        return is_search(run) and run.info.run_name == (request.name or strategies.name_of(search))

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


_PARTS: dict[str, Callable[[Setup], object]] = {
    "the data": lambda setup: setup.data.digest,
    "the fit parameters": lambda setup: setup.data.fit_params_digest,
    "the folds": lambda setup: setup.folds_digest,
    "the estimator": lambda setup: setup.estimator_digest,
    "the space": lambda setup: (setup.strategy, setup.space_digest),
    "the scoring": lambda setup: (setup.scoring.digest, setup.scoring.all_digest),
    "racing": lambda setup: setup.race,
}


def check_same_search(run_id: str, stored: Setup, now: Setup) -> None:
    """Refuse to resume a search that differs from the stored one, and name what differs."""
    changed = [part for part, of in _PARTS.items() if of(stored) != of(now)]
    edited = dict.fromkeys(
        name.partition(" in Python")[0] for name in changed_code(stored.code, now.code)
    )
    if changed := changed + [f"your code ({', '.join([*edited][:5])})"] * bool(edited):
        raise InputError(
            f"Cannot resume run {run_id}: it differs from this search in {' and '.join(changed)}. "
            "Use what it was started with, or start a new search without resume."
        )
