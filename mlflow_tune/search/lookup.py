"""Searches by whatever users name them with, and what users do with one."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from mlflow.entities import Run

from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.tracking.delivery.tokens import is_token
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import find_run
from mlflow_tune.tracking.reader import is_search, searches_under
from mlflow_tune.tracking.scope import connect, open_run
from mlflow_tune.tracking.store import Store


def find_searches(
    references: Iterable[Any], tracking_uri: str | Store | None = None
) -> list[FinishedSearch]:
    """Each once, from fitted searches, run ids, prefixes or names. An outer run gives its own."""
    references = list(references)
    live = [_live(reference) for reference in references]
    default = next((each.store for each in live if each), None)
    store = cache(lambda: connect(tracking_uri or default))
    found = []
    for reference, search in zip(references, live, strict=True):
        if search:
            with suppress(StoreError):  # its record is in memory, and that is enough to compare
                search.catch_up()
            found.append(search)
        else:
            runs = _search_runs(store(), _run_reference(reference))
            found += [FinishedSearch.from_store(store(), run) for run in runs]
    return list({each.run_id_: each for each in found}.values())


def register(
    search: Any, name: str, alias: str | None = "challenger", *, tracking_uri: str | None = None
) -> int | None:
    """Register the refit model of a fitted search or a parent run, and return its version."""
    return _one_search(search, tracking_uri).register(name, alias)


def score_holdout(
    search: Any, X: Any, y: Any = None, *, tracking_uri: str | None = None, **params: Any
) -> float:
    """The final test of a fitted search or a parent run: returns the score and logs it."""
    return _one_search(search, tracking_uri).score_holdout(X, y, **params)


def _one_search(reference: Any, tracking_uri: str | None) -> FinishedSearch:
    searches = find_searches([reference], tracking_uri)
    if len(searches) > 1:
        choices = ", ".join(f"{each.run_id_} ({each.name})" for each in searches[:10])
        raise InputError(f"That run holds {len(searches)} searches. Give one of them: {choices}.")
    return searches[0]


def _live(reference: Any) -> FinishedSearch | None:
    if isinstance(reference, FinishedSearch):
        return reference
    if not hasattr(reference, "fit"):
        return None
    return getattr(reference, "finished_", None) or remembered(reference)


def _run_reference(reference: Any) -> str:
    text = getattr(reference, "run_id_", reference)
    if isinstance(text, str):
        return text.strip()
    if hasattr(reference, "fit"):
        raise InputError(
            f"This {type(reference).__name__} has no run. Fit it inside a TrackedSearch, "
            "or call mlflow_tune.autolog() before fitting it."
        )
    raise InputError(
        f"Expected a fitted search or a run id, not a {type(reference).__name__}. "
        "Pass each search as an argument of its own."
    )


def _search_runs(store: Store, reference: str) -> list[Run]:
    run = find_run(store, reference)
    # With no search in it either, reading the run itself says what is wrong with it.
    return [run] if is_search(run) else searches_under(store, run.info.run_id) or [run]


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


_of_plain_searches: WeakKeyDictionary[Any, tuple[Any, "FinishedSearch"]] = WeakKeyDictionary()


def remember(search: Any, finished: "FinishedSearch") -> None:
    """Tie a plain search to its run from outside, so that its pickle needs nothing of ours."""
    _of_plain_searches[search] = search.cv_results_, finished


def remembered(search: Any) -> "FinishedSearch | None":
    results, finished = _of_plain_searches.get(search, (None, None))
    if finished and results is not search.cv_results_:
        raise InputError(
            f"This {type(search).__name__} has no run for its latest fit, which was not tracked. "
            "Fit it again with mlflow_tune.autolog() on."
        )
    return finished
