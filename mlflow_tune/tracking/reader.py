"""Reads stored runs back into records."""

from dataclasses import dataclass, replace

from mlflow.entities import Run

from mlflow_tune.errors import InputError
from mlflow_tune.records import Candidate, SearchRecord, Setup
from mlflow_tune.tracking import codec, names
from mlflow_tune.tracking.queries import find_run, search_runs
from mlflow_tune.tracking.store import Store


@dataclass(frozen=True)
class StoredSearch:
    """A parent run and its children, in whatever state they were left."""

    run: Run
    record: SearchRecord
    n_concluded: int | None  # how many candidates it had at its end; None if it never got there
    unclosed: dict[int, str]  # children that a crash left RUNNING, by row


def is_search(run: Run) -> bool:
    return bool(run.data.tags.get(names.ROLE) == "search")


def searches_under(store: Store, run_id: str) -> list[Run]:
    """Return the searches nested in a run, oldest first."""
    where = f"tags.`{names.STRATEGY}` != '' and tags.`{names.PARENT}` = '{run_id}'"
    return list(search_runs(store, [find_run(store, run_id).info.experiment_id], where))[::-1]


def read_setup(run: Run) -> Setup:
    if not is_search(run):
        raise InputError(
            f"Run {run.info.run_id} ({run.info.run_name!r}) is not a tracked search. "
            "Give the id of a run tagged tune.role=search."
        )
    if int(run.data.tags[names.SCHEMA]) > names.SCHEMA_VERSION:
        raise InputError(f"Run {run.info.run_id} needs a newer mlflow-tune. Upgrade to read it.")
    setup: Setup | None = codec.from_tags(names.SETUP, run.data.tags)
    if setup is None:
        raise InputError(f"Run {run.info.run_id} has lost its {names.SETUP} tag: search again.")
    return setup


def read_search(store: Store, run: Run) -> StoredSearch:
    read_setup(run)  # so that a wrong run is refused before its children are read
    candidates, unclosed = _read_children(store, run)
    return StoredSearch(run, *with_candidates(run, candidates), unclosed)


def with_candidates(run: Run, candidates: tuple[Candidate, ...]) -> tuple[SearchRecord, int | None]:
    """Return a search's record with these candidates, and how many it had if it has ended."""
    setup = read_setup(run)
    outcome = codec.from_tags(names.OUTCOME, run.data.tags) or {}
    n_concluded = outcome.pop("n_candidates", None)
    setup = replace(setup, repeatable=outcome.pop("repeatable", setup.repeatable))
    record = SearchRecord(
        name=run.info.run_name,
        run_id=run.info.run_id,
        experiment_id=run.info.experiment_id,
        setup=setup,
        candidates=candidates,
        holdout=codec.from_tags(names.HOLDOUT, run.data.tags),
        **outcome,
    )
    return record, n_concluded


def read_finished(store: Store, run: Run) -> SearchRecord:
    """Return the record of a search, or raise unless it ran to its end and is still whole."""
    stored = read_search(store, run)
    which = f"The search {run.info.run_name!r} ({run.info.run_id})"
    if stored.n_concluded is None:
        raise InputError(
            f"{which} has not finished: it is {run.info.status}. Wait for it, run "
            "`mlflow-tune sync` where it ran, or resume it."
        )
    if missing := stored.n_concluded - len(stored.record.candidates):
        raise InputError(
            f"{which} lacks {missing} of its {stored.n_concluded} child runs. Restore them from "
            "the deleted runs in the MLflow UI, or resume the search to fit them again."
        )
    return stored.record


def candidate_of(child: Run) -> Candidate | None:
    """Return a child run's candidate, or None if a crash has cut its record short."""
    candidate: Candidate | None = codec.from_tags(names.RECORD, child.data.tags)
    return candidate and replace(candidate, run_id=child.info.run_id)


def _read_children(store: Store, parent: Run) -> tuple[tuple[Candidate, ...], dict[int, str]]:
    where = f"tags.`{names.PARENT}` = '{parent.info.run_id}' and tags.`{names.ROLE}` = 'candidate'"
    candidates, unclosed = {}, {}
    for child in search_runs(store, [parent.info.experiment_id], where):
        index = int(child.data.tags[names.CANDIDATE])
        if candidate := candidate_of(child):
            candidates[index] = candidate
        if child.info.status in ("RUNNING", "KILLED"):
            unclosed[index] = child.info.run_id
    return tuple(candidates[index] for index in sorted(candidates)), unclosed


def holdout_scorings(store: Store, experiment_id: str, digest: str) -> dict[str, int]:
    """Count how often each search of an experiment, deleted or not, was scored on a holdout."""
    tag = f"{names.HOLDOUT_SCORINGS}.{digest}"
    runs = search_runs(store, [experiment_id], f"tags.`{tag}` != '0'", deleted_too=True)
    return {run.info.run_id: int(run.data.tags[tag]) for run in runs}
