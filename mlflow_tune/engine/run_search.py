"""Fits a search: scikit-learn proposes, ranks and refits, and we run the fits in between."""

import copy
import inspect
import logging
import math
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from types import MappingProxyType
from typing import Any, Protocol

import joblib
import numpy as np
import sklearn
from sklearn import clone, get_config
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.batches import BatchRun
from mlflow_tune.engine.budget import Budget
from mlflow_tune.engine.compat import afterwards
from mlflow_tune.engine.compat.seam import Batch, fit_through
from mlflow_tune.engine.compat.sklearn_private import BaseSearchCV, FitState
from mlflow_tune.engine.fold_results import Result, to_results
from mlflow_tune.engine.ledger import Ledger
from mlflow_tune.engine.nesting import marked_as_search
from mlflow_tune.engine.pool import open_pool
from mlflow_tune.engine.reuse import FindEarlier, Reuse, none_earlier
from mlflow_tune.engine.sharing.cache import CACHE
from mlflow_tune.engine.sharing.grouping import Planner
from mlflow_tune.engine.sharing.verdicts import Verdicts
from mlflow_tune.engine.work import EngineOptions, Fold, SearchInputs, Terms
from mlflow_tune.records import Candidate, FoldResult

_RAN_PLAINLY = (
    "%s of scikit-learn %s could not be followed fit by fit. It ran in full, with no sharing, "
    "racing, time budget or resuming, and its candidates are stored now."
)
_log = logging.getLogger("mlflow_tune")


class Listener(Protocol):
    """Hears of a search's progress, always in the thread that called `run_search`."""

    def started(self, terms: Terms) -> None:
        """Take the search's terms, once, before the first candidate is announced. May raise."""

    def finished(self, candidate: Candidate) -> None:
        """Take a finished candidate: one for each row of `cv_results_` that was run."""

    def withdrawn(self, index: int) -> None:
        """Forget an announced candidate, whose scores rest on a shortcut now refuted."""


@dataclass(frozen=True)
class SearchOutcome:
    """What `run_search` found out beyond the candidates and the fitted search."""

    full_folds: tuple[FoldResult, ...]  # the winner again, if it was chosen on other folds
    saved_seconds: float
    drew_globally: bool  # a fit, split or draw used NumPy's global generator
    outdates: tuple[str, ...] = ()  # the lineages that the audit refuted


def run_search(
    search: Any,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    options: EngineOptions,
    listener: Listener,
    stored: Mapping[int, Candidate] = MappingProxyType({}),
    earlier: FindEarlier = none_earlier,
) -> SearchOutcome:
    """Fit `search` in place.

    Candidates that are known are not fitted again: the search's own `stored` ones, by row, and
    those of other searches that `earlier` finds. Only the latter are announced.
    """
    if isinstance(search.cv, Iterator):
        search.cv = list(search.cv)  # the way round the seam reads them a second time
    bookmark, started, terms = global_rng.Bookmark(), time.time(), None
    with marked_as_search():
        seam_holds = _seam_holds()
        if not seam_holds and (terms := _terms_if_valid(search, X, y, params)):
            listener.started(terms)
        with ExitStack() as resources:
            engine = _Engine(search, options, listener, stored, resources, earlier)
            fit_through(search, X, y, params, engine if seam_holds else None)
        drew_globally = engine.drew_globally or bookmark.moved()
        if engine.rounds:
            full_folds, outdates = engine.winner_on_own_folds(), engine.reuse.refuted
            return SearchOutcome(full_folds, engine.saved_seconds, drew_globally, outdates)
        candidates = list(afterwards.candidates_of(search, started))
        _log.warning(_RAN_PLAINLY, type(search).__name__, sklearn.__version__)
        if terms is None:
            listener.started(terms := afterwards.terms_of(search, X, y, params))
        for candidate in candidates:
            if not (candidate.index in stored and stored[candidate.index].is_like(candidate)):
                listener.finished(candidate)
        return SearchOutcome(afterwards.winner_on_own_folds(search, terms), 0.0, drew_globally)


def _terms_if_valid(search: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Terms | None:
    with suppress(Exception):  # scikit-learn's `fit` has the message for bad input
        return afterwards.terms_of(search, X, y, params)
    return None


class _Deaf:
    """A listener that keeps nothing."""

    started = finished = withdrawn = staticmethod(lambda _: None)


def _seam_holds() -> bool:
    try:
        _try_seam(inspect.unwrap(BaseSearchCV.fit))
    except Exception:  # noqa: BLE001 - whatever has changed in scikit-learn
        return False
    return True


@cache
def _try_seam(_: object) -> None:
    """Raise unless a tiny search gives the same through the seam as without it."""
    y, space = np.arange(8.0) ** 2, {"strategy": ["mean", "median"]}
    plain = GridSearchCV(DummyRegressor(), space, cv=2, return_train_score=True)
    ours = clone(plain)
    with joblib.parallel_config(backend="sequential"), ExitStack() as resources:
        engine = _Engine(ours, EngineOptions(share_work=False, reuse=False), _Deaf(), {}, resources)
        fit_through(ours, y[:, None], y, {}, engine)
        fit_through(plain, y[:, None], y, {}, None)
    scores = [
        {key: list(column) for key, column in each.cv_results_.items() if "_time" not in key}
        for each in (ours, plain)
    ]
    if engine.rounds != 1 or scores[0] != scores[1]:
        raise LookupError("The seam does not attach.")


class _Engine:
    """The state of one search, across its rounds."""

    def __init__(
        self,
        search: Any,
        options: EngineOptions,
        listener: Listener,
        stored: Mapping[int, Candidate],
        resources: ExitStack,
        earlier: FindEarlier = none_earlier,
    ) -> None:
        self._earlier = earlier
        self._search = search
        self._options = options
        self._listener = listener
        self._stored = stored
        self._resources = resources
        self._token = uuid.uuid4().hex
        self._budget = Budget(options)
        self._rows_on_other_folds: set[int] = set()
        self._verdicts = Verdicts()
        self.rounds = 0
        self.saved_seconds = 0.0
        self.drew_globally = False

    def run_batch(self, state: FitState, batch: Batch) -> list[Result]:
        if not self.rounds:
            self._start(state, batch)
        bookmark, stored = global_rng.Bookmark(), self._with_reused(batch)
        while (ledger := self._run_once(batch, stored)).is_spoilt:
            stored = self._still_sound(ledger, stored)
            bookmark.rewind()
        self.rounds += 1
        self.saved_seconds += ledger.saved_seconds
        self.drew_globally |= ledger.drew_globally
        if not _same_rows(batch.folds, self._own_folds):
            rows = range(batch.first_row, batch.first_row + len(batch.params))
            self._rows_on_other_folds.update(rows)
        test_sizes = [len(fold.test) for fold in batch.folds]
        return to_results(ledger.rows(), test_sizes, state.arguments, ledger.scorer_gave_dict)

    def _is_on_own_folds(self, batch: Batch) -> bool:
        keys = [[fold.key for fold in each] for each in (batch.folds, self._own_folds)]
        return batch.resources is None and keys[0] == keys[1]

    def _with_reused(self, batch: Batch) -> Mapping[int, Candidate]:
        """Announce the batch's candidates that other searches hold, and return all known ones."""
        # A race drops candidates before their last fold, and callbacks are owed every fit.
        if self._options.race or batch.callbacks or not self._is_on_own_folds(batch):
            return self._stored
        reused = self.reuse.take(batch, self.rounds, self._stored)
        for candidate in reused:
            self._listener.finished(candidate)
        return {**self._stored, **{each.index: each for each in reused}}

    def _run_once(self, batch: Batch, stored: Mapping[int, Candidate]) -> Ledger:
        lineage = self.reuse.lineage if self._is_on_own_folds(batch) else ""
        announce = self._listener.finished
        ledger = Ledger(batch, self.rounds, stored, announce, self._verdicts, lineage)
        run = BatchRun(batch, ledger, self._planner, self._pool)
        if self._options.race:
            refit = self._search.refit
            run.race(self._budget, refit if isinstance(refit, str) else "score")
        else:
            run.run(self._budget)
        self._verdicts = ledger.verdicts
        return ledger

    def _still_sound(self, ledger: Ledger, stored: Mapping[int, Candidate]) -> dict[int, Candidate]:
        """Withdraw what a refuted shortcut produced, and return the candidates that stand.

        A race or global draws tie the candidates together, so then all new ones are withdrawn.
        """
        are_apart = not (self._options.race or ledger.drew_globally)
        kept = dict(stored)
        for position, candidate in ledger.finished.items():
            if are_apart and ledger.is_sound(position):
                kept[candidate.index] = candidate
            elif candidate is not stored.get(candidate.index) or not ledger.is_sound(position):
                self._listener.withdrawn(candidate.index)
                kept.pop(candidate.index, None)
        return kept

    def _start(self, state: FitState, batch: Batch) -> None:
        self._own_folds = batch.folds if batch.on_own_cv else _split_unnoticed(state)
        folds = [(fold.train, fold.test) for fold in self._own_folds]
        routed = (state.arguments[name] for name in ("scorer", "fit_params", "score_params"))
        self._listener.started(Terms(state.X, state.y, folds, *routed))
        self._inputs = SearchInputs(
            token=self._token,
            estimator=state.estimator,
            X=state.X,
            y=state.y,
            arguments=state.arguments,
            config=get_config(),
            warning_filters=tuple(warnings.filters),
            echo_warnings=self._options.echo_warnings,
            with_checksums=self._options.reuse and batch.resources is None,
        )
        self._planner = Planner(self._inputs, share_work=self._options.share_work)
        self._resources.callback(CACHE.forget, self._token)
        self._pool = self._resources.enter_context(open_pool(self._search, self._inputs))
        self.reuse = Reuse(self._earlier, self._pool)

    def before_refit(self) -> None:
        CACHE.forget(self._token)  # the refit needs the memory more

    def winner_on_own_folds(self) -> tuple[FoldResult, ...]:
        """Score the winner on the search's own folds, if it was chosen on others.

        Halving subsamples the test side too, so its scores compare with no other search's.
        """
        if getattr(self._search, "best_index_", None) not in self._rows_on_other_folds:
            return ()
        if self._options.full_folds:
            return self._options.full_folds
        quiet = {**self._inputs.arguments, "verbose": 0, "error_score": math.nan}
        inputs = replace(self._inputs, arguments=quiet, echo_warnings=False)
        batch = Batch(0, True, None, [self._search.best_params_], self._own_folds)
        ledger = Ledger(batch, 0, {}, lambda _: None, self._verdicts)
        with ExitStack() as resources, global_rng.undisturbed():
            resources.callback(CACHE.forget, self._token)
            pool = resources.enter_context(open_pool(self._search, inputs))
            BatchRun(batch, ledger, Planner(inputs, share_work=False), pool).run(self._budget)
        return ledger.rows()[0]


def _split_unnoticed(state: FitState) -> list[Fold]:
    """Return the search's own folds, without moving the splitter's or the global generator."""
    with global_rng.undisturbed():
        splits = copy.deepcopy(state.cv).split(state.X, state.y, **state.split_params)
        return [Fold(train, test) for train, test in splits]


def _same_rows(folds: Sequence[Fold], others: Sequence[Fold]) -> bool:
    if folds is others:
        return True
    return len(folds) == len(others) and all(map(Fold.has_rows_of, folds, others))
