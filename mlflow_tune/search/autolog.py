"""`autolog()`: every plain scikit-learn search in the process becomes a tracked one.

It changes how `search.fit` is looked up, and no `fit` itself. MLflow's autologging replaces the
`fit` of each class, so the two never meet, whichever is switched on or off first.
"""

import functools
import inspect
import logging
import math
import time
import traceback
from dataclasses import dataclass, field, fields, replace
from types import MethodType
from typing import Any

from mlflow_tune.credentials import redact
from mlflow_tune.engine.compat.seam import fit_through
from mlflow_tune.engine.compat.sklearn_private import BaseSearchCV
from mlflow_tune.engine.nesting import inside_search, marked_as_search
from mlflow_tune.errors import InputError, StoreError, unknown
from mlflow_tune.search.checks import check_options
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.lookup import remember
from mlflow_tune.search.request import FitRequest
from mlflow_tune.search.seeds import Seeded, check_seed, seeded, unseeded
from mlflow_tune.search.tracked_fit import track_fit
from mlflow_tune.spaces import settings_of
from mlflow_tune.tracking.scope import connect
from mlflow_tune.tracking.store import Store

_OPTIONS = sorted({each.name for each in fields(FitRequest)} - {"resume", "unobtrusive"} | {"seed"})
_RETRY_SECONDS = 300  # finding a store unreachable takes seconds, too long for every search

_log = logging.getLogger("mlflow_tune")


def autolog(disable: bool = False, **options: Any) -> None:
    """Track every scikit-learn search that this process fits from now on, or stop doing so.

    Each search is stored as a `TrackedSearch` would be, and gains the attribute `run_id_`. It
    stays a plain search, which `compare`, `analyze`, `register` and `score_holdout` take. With the
    default options its results, errors and warnings stay as they were. If tracking fails, the
    search goes on untracked, and the logger `mlflow_tune` says why.

    Parameters
    ----------
    disable : bool, default=False
        Whether to stop tracking.
    **options : dict
        The keyword arguments of `TrackedSearch`, except `resume`. They apply to every search, and
        another call replaces them all. Without `seed`, no `random_state` is set, and `reuse`
        is off by default.

    Raises
    ------
    InputError
        If an option is unknown or has a bad value.

    Examples
    --------
    >>> import mlflow
    >>> import mlflow_tune
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> mlflow_tune.autolog(experiment="iris")
    >>> search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]})
    >>> search = search.fit(*load_iris(return_X_y=True))
    >>> mlflow.get_run(search.run_id_).data.params["best.max_depth"]
    '3'
    >>> mlflow_tune.autolog(disable=True)
    """
    if not isinstance(disable, bool):
        raise InputError(
            f"disable is True or False, not {disable!r}. Give options by name: experiment=…"
        )
    tracker = _tracker_for(options)
    if "__getattribute__" in vars(BaseSearchCV):
        del BaseSearchCV.__getattribute__
    if not disable:
        BaseSearchCV.__getattribute__ = _looking_up_fit_in(tracker)


def _tracker_for(options: dict[str, Any]) -> "_Tracker":
    if "resume" in options:
        raise InputError("resume continues one search: use TrackedSearch(search, resume=…).")
    for name in options.keys() - _OPTIONS:
        raise unknown("autolog option", name, _OPTIONS)
    seed = options.pop("seed", None)
    check_seed(seed)
    options.setdefault("reuse", False)
    request = FitRequest(**options, unobtrusive=True)
    return _Tracker(request, seed)


def _looking_up_fit_in(tracker: "_Tracker") -> Any:
    """Return a `__getattribute__` that sends a search's `fit` through `tracker`."""

    def look_up(search: Any, name: str) -> Any:
        found = object.__getattribute__(search, name)
        if name != "fit" or "fit" in vars(search) or inside_search():
            return found

        @functools.wraps(type(search).fit)
        def fit(search: Any, /, *arguments: Any, **keywords: Any) -> Any:
            return tracker.fit(search, *arguments, **keywords)

        return MethodType(fit, search)

    return look_up


@dataclass
class _Tracker:
    """Fits plain searches with autolog's options, and goes on untracked where tracking fails."""

    request: FitRequest
    seed: int | None
    retry_at: dict[str, float] = field(default_factory=dict)  # by the URI of an unreachable store

    def fit(self, search: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if inside_search() or (call := _usual_call(search, arguments, keywords)) is None:
            return type(search).fit(search, *arguments, **keywords)
        vars(search).pop("run_id_", None)
        ready = self._ready(search)
        fitted = ready.search if ready else search
        if ready and (store := self._reachable_store()):
            finished = _track(ready, *call, self._request_for(search, store))
        else:
            finished = None
            with marked_as_search():
                type(fitted).fit(fitted, *arguments, **keywords)
        if fitted is not search:
            settings = settings_of(search)
            vars(search).update({k: v for k, v in vars(fitted).items() if k not in settings})
        if finished:
            search.run_id_ = finished.run_id_
            remember(search, finished)
        return search

    def _ready(self, search: Any) -> Seeded | None:
        try:
            return unseeded(search) if self.seed is None else seeded(search, self.seed)
        except Exception as error:  # noqa: BLE001 - if the search is broken, its fit will say how
            _log.warning("This search goes untracked: %s", redact(str(error)))
            return None

    def _reachable_store(self) -> Store | None:
        uri = Store(self.request.tracking_uri).uri
        if time.monotonic() < self.retry_at.get(uri, -math.inf):
            return None
        try:
            return connect(self.request.tracking_uri)
        except StoreError as error:
            self.retry_at[uri] = time.monotonic() + _RETRY_SECONDS
            _log.warning("%s Searches go untracked for %d minutes.", error, _RETRY_SECONDS // 60)
            return None

    def _request_for(self, search: Any, store: Store) -> FitRequest:
        request = replace(self.request, tracking_uri=store)
        try:
            check_options(search, request)
        except InputError as error:
            _log.warning("This search runs in full: %s", error)
            return replace(request, race=False, time_budget=None)
        return request


def _usual_call(
    search: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, Any, dict[str, Any]] | None:
    """Split the arguments of a `fit` into X, y and the rest.

    Return None for a wrong call, or for a subclass whose `fit` takes other arguments.
    """

    def usual(X: Any, y: Any = None, **params: Any) -> tuple[Any, Any, dict[str, Any]]:
        own = inspect.signature(type(search).fit)
        own.bind(search, *arguments, **keywords)
        own.bind(search, X, y, **params)
        return X, y, params

    try:
        return usual(*arguments, **keywords)
    except TypeError:
        return None


def _track(
    ready: Seeded, X: Any, y: Any, params: dict[str, Any], request: FitRequest
) -> FinishedSearch | None:
    try:
        return track_fit(ready, X, y, params, request)
    except Exception as error:
        if _arose_in_fit(error):
            raise
        _log.warning("This search is fitted, but not tracked: %s", redact(str(error)))
        return None


def _arose_in_fit(error: BaseException | None) -> bool:
    """Tell whether an error came from the fit itself, and so is the script's to see.

    Any other came from tracking, after the fit.
    """
    if error is None:
        return False
    frames = traceback.walk_tb(error.__traceback__)
    in_fit = any(frame.f_code is fit_through.__code__ for frame, _ in frames)
    return in_fit or _arose_in_fit(error.__context__)
