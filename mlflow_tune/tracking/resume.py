"""Finds the run that a resume continues."""

from collections.abc import Callable

from mlflow.entities import Run

from mlflow_tune.errors import InputError
from mlflow_tune.tracking.delivery import sync
from mlflow_tune.tracking.queries import NO_CANDIDATES, all_experiments, find_run, search_runs
from mlflow_tune.tracking.scope import callers_run, enclosing_run
from mlflow_tune.tracking.store import Store


def find_run_to_resume(
    store: Store, reference: str, *, experiment: str | None, matches: Callable[[Run], bool]
) -> Run:
    """Return the run that `reference` names or, for "last", the newest that `matches`.

    Whatever waits on disk for this store is delivered first.
    """
    in_use = sync.deliver_all(store)
    run = _newest(store, experiment, matches) if reference == "last" else find_run(store, reference)
    if run.info.run_id in in_use:
        raise InputError(f"Run {run.info.run_id} is still running here. Stop it, or let it finish.")
    return run


def _newest(store: Store, experiment: str | None, matches: Callable[[Run], bool]) -> Run:
    ids = [each.experiment_id for each in all_experiments(store) if experiment in (None, each.name)]
    # Under a caller's run, searches went to that run's experiment, whichever they asked for.
    if not enclosing_run(store) and (callers := callers_run(store)):
        ids.append(callers.info.experiment_id)
    for run in search_runs(store, ids, NO_CANDIDATES, page_size=20) if ids else ():
        if matches(run):
            return run
    place = f"the experiment {experiment!r}" if experiment else store.public_uri
    raise InputError(f"There is nothing like this to resume in {place}. Start without resume.")
