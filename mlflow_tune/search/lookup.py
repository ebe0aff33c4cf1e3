"""Finds searches from what users call them, and holds `register` and `score_holdout`.

It also opens the run for a report about searches, and ties autologged searches to their runs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from mlflow.entities import Run

from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.report.wording import listed
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.tokens import is_token
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import find_run
from mlflow_tune.tracking.reader import is_search, searches_under
from mlflow_tune.tracking.scope import connect, open_run
from mlflow_tune.tracking.store import Store


def find_searches(
    references: Iterable[Any], tracking_uri: str | Store | None = None
) -> list[FinishedSearch]:
    """Return each search that the references name, once.

    A reference is a fitted search, or a run's id, id prefix or name. A run that holds searches
    stands for all of them.
    """
    references = list(references)
    live = [_live(reference) for reference in references]
    default = next((each.store for each in live if each), None)
    store = cache(lambda: connect(tracking_uri or default))
    found, attempts = [], dict[str, str]()
    for reference, search in zip(references, live, strict=True):
        if search:
            with suppress(StoreError):  # its record is in memory, and that is enough to compare
                search.catch_up()
            found.append(search)
        else:
            named = find_run(store(), _run_reference(reference))
            runs = _search_runs(store(), named)
            found += [FinishedSearch.from_store(store(), run) for run in runs]
            if not is_search(named) and names.undated(name := named.info.run_name) == name:
                attempts |= {run.info.run_id: name for run in runs}
    searches = list({each.run_id_: each for each in found}.values())
    uses = Counter(each.name for each in searches)
    for each in searches:  # namesakes are told apart by the names that their attempts were given
        if uses[each.name] > 1 and each.run_id_ in attempts:
            each.rename(f"{each.name} of {attempts[each.run_id_]}")
    return searches


def register(
    search: Any, name: str, alias: str | None = "challenger", *, tracking_uri: str | None = None
) -> int | None:
    """Register the refit model of a search, and return its version.

    Registering one model twice under one name gives one version.

    Parameters
    ----------
    search : fitted search or str
        A `TrackedSearch`, a search fitted under `autolog`, a comparison's `winner`, or the id,
        unique id prefix or name of a search's parent run.
    name : str
        The registered model's name. The model is created if need be.
    alias : str or None, default="challenger"
        The alias to move to this version. None moves no alias.
    tracking_uri : str, default=None
        The store in which to look up a run; by default the one that MLflow would use.

    Returns
    -------
    int or None
        The version's number, or None if the store has gone down and the request waits on disk.

    Raises
    ------
    InputError
        If `search` is not one tracked search, it has no usable winner or no stored model, or the
        registry would refuse the name or the alias.
    StoreError
        If a run has to be looked up and the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, register
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> tracked = TrackedSearch(search, seed=0).fit(*load_iris(return_X_y=True))
    >>> register(tracked.run_id_, "iris")  # now models:/iris@challenger
    1
    """
    return one_search(search, tracking_uri).register(name, alias)


def score_holdout(
    search: Any, X: Any, y: Any = None, *, tracking_uri: str | None = None, **params: Any
) -> float:
    """Score a search's refit model on held-out rows, and log that score with its 95% interval.

    This is the final test. Rows that the model has seen are left out, and the run records how
    often the same rows have been scored in its experiment. Given a run, this loads the stored
    model, which runs the code in it.

    Parameters
    ----------
    search : fitted search or str
        A `TrackedSearch`, a search fitted under `autolog`, a comparison's `winner`, or the id,
        unique id prefix or name of a search's parent run.
    X : array-like of shape (n_samples, n_features)
        Rows that were kept out of `fit`.
    y : array-like, default=None
        Their true values.
    tracking_uri : str, default=None
        The store in which to look up a run; by default the one that MLflow would use.
    **params : dict
        `sample_weight` for the scorer, and `groups`, which the interval resamples whole.

    Returns
    -------
    float
        The score by the metric that selected the winner, with scikit-learn's sign.

    Raises
    ------
    InputError
        If `search` is not one tracked search, it has no stored model, or the model has seen all
        or nearly all of the rows.
    StoreError
        If a run has to be looked up and the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV, train_test_split
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, score_holdout
    >>> X, X_test, y, y_test = train_test_split(*load_iris(return_X_y=True), random_state=0)
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> tracked = TrackedSearch(search, seed=0).fit(X, y)
    >>> round(score_holdout(tracked.run_id_, X_test, y_test), 2)
    0.97
    """
    return one_search(search, tracking_uri).score_holdout(X, y, **params)


def one_search(reference: Any, tracking_uri: str | None) -> FinishedSearch:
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


def _search_runs(store: Store, run: Run) -> list[Run]:
    # With no search in it either, reading the run itself says what is wrong with it.
    return [run] if is_search(run) else searches_under(store, run.info.run_id) or [run]


def experiments_of(searches: Sequence[FinishedSearch]) -> str:
    places = {each.record.experiment_id: each.store for each in searches}
    return listed(filter(None, (store.experiment_name(id_) for id_, store in places.items())))


def run_about(
    searches: Sequence[FinishedSearch],
    name: str,
    role: str,
    tracking_uri: str | None,
    *,
    launcher: bool = False,
) -> AbstractContextManager[OpenRun]:
    """Open a run for a report about the searches.

    It lies beside the first of them, unless `tracking_uri` names another store.
    """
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
    """Return what `remember` tied to a plain search. Refuse if its latest fit was not tracked."""
    results, finished = _of_plain_searches.get(search, (None, None))
    if finished and results is not search.cv_results_:
        raise InputError(
            f"This {type(search).__name__} has no run for its latest fit, which was not tracked. "
            "Fit it again with mlflow_tune.autolog() on."
        )
    return finished
