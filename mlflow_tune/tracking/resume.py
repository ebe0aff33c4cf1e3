"""Finding the run to continue, and refusing to continue it as something else."""

from collections.abc import Callable

from mlflow.entities import Run

from mlflow_tune.errors import InputError
from mlflow_tune.records import Setup, changed_code
from mlflow_tune.tracking import leftovers, names
from mlflow_tune.tracking.scope import callers_run, enclosing_run
from mlflow_tune.tracking.store import Store

_PARTS: dict[str, Callable[[Setup], object]] = {
    "the data": lambda setup: setup.data.digest,
    "the fit parameters": lambda setup: setup.data.fit_params_digest,
    "the folds": lambda setup: setup.folds_digest,
    "the estimator": lambda setup: setup.estimator_digest,
    "the space": lambda setup: (setup.strategy, setup.space_digest),
    "the scoring": lambda setup: (setup.scoring.digest, setup.scoring.all_digest),
    "racing": lambda setup: setup.race,
}


def find_run_to_resume(
    store: Store, reference: str, *, experiment: str | None, matches: Callable[[Run], bool]
) -> Run:
    """The run named or, for "last", the newest that `matches`. What waits here is sent first."""
    in_use = leftovers.deliver_all(store)
    run = _newest(store, experiment, matches) if reference == "last" else store.find_run(reference)
    if run.info.run_id in in_use:
        raise InputError(f"Run {run.info.run_id} is still running here. Stop it, or let it finish.")
    return run


def _newest(store: Store, experiment: str | None, matches: Callable[[Run], bool]) -> Run:
    ids = [each.experiment_id for each in store.experiments() if experiment in (None, each.name)]
    # Under a caller's run, searches went to that run's experiment, whichever they asked for.
    if not enclosing_run(store) and (callers := callers_run(store)):
        ids.append(callers.info.experiment_id)
    for run in store.runs(ids, f"tags.`{names.ROLE}` != 'candidate'") if ids else ():
        if matches(run):
            return run
    place = f"the experiment {experiment!r}" if experiment else store.public_uri
    raise InputError(f"There is nothing like this to resume in {place}. Start without resume.")


def check_same_search(run_id: str, stored: Setup, now: Setup) -> None:
    changed = [part for part, of in _PARTS.items() if of(stored) != of(now)]
    edited = dict.fromkeys(
        name.partition(" in Python")[0] for name in changed_code(stored.code, now.code)
    )
    if changed := changed + [f"your code ({', '.join([*edited][:5])})"] * bool(edited):
        raise InputError(
            f"Cannot resume run {run_id}: it differs from this search in {' and '.join(changed)}. "
            "Use what it was started with, or start a new search without resume."
        )
