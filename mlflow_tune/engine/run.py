"""Fits a search: scikit-learn proposes, ranks and refits, and we run the fits in between."""

import copy
import math
import uuid
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Protocol

from numpy.typing import NDArray
from sklearn import get_config

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.batches import BatchRun
from mlflow_tune.engine.budget import Budget
from mlflow_tune.engine.ledger import Ledger
from mlflow_tune.engine.nesting import inside_search, marked_as_search
from mlflow_tune.engine.options import Options, check_options
from mlflow_tune.engine.pool import open_pool
from mlflow_tune.engine.results import Result, to_results
from mlflow_tune.engine.seam import Batch, fit_through
from mlflow_tune.engine.sharing.plan import Planner
from mlflow_tune.engine.sharing.quick_refit import quick_refit
from mlflow_tune.engine.sharing.store import STORE
from mlflow_tune.engine.sklearn_private import FitState
from mlflow_tune.engine.work import Fold, Job
from mlflow_tune.errors import InputError
from mlflow_tune.records import Candidate, FoldResult

__all__ = ["Listener", "Options", "Outcome", "check_options", "inside_search", "run_search"]


class Listener(Protocol):
    """Always called in the thread that called `run_search`."""

    def started(
        self,
        X: Any,
        y: Any,
        folds: Sequence[tuple[NDArray[Any], NDArray[Any]]],
        scorer: Any,
        fit_params: Mapping[str, Any],
        score_params: Mapping[str, Any],
    ) -> None:
        """Once, before the first fit, with the folds of the search's own cv. May raise."""

    def finished(self, candidate: Candidate) -> None:
        """Once for each row of `cv_results_` that was run."""


@dataclass(frozen=True)
class Outcome:
    full_folds: tuple[FoldResult, ...]  # the winner again, if it was chosen on other folds
    saved_seconds: float
    drew_globally: bool  # a fit, split or draw used NumPy's global generator


def run_search(
    search: Any,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    options: Options,
    listener: Listener,
    stored: Mapping[int, Candidate] = MappingProxyType({}),
) -> Outcome:
    """Fit `search` in place. The `stored` candidates, by row, are not fitted again."""
    check_options(search, options)
    bookmark = global_rng.Bookmark()
    with marked_as_search():
        with ExitStack() as resources:
            engine = _Engine(search, options, listener, stored, resources)
            fit_through(search, X, y, params, engine)
        if not engine.rounds:
            raise InputError(
                f"{type(search).__name__} cannot be tracked: it runs its fits itself, "
                "and not through the `evaluate_candidates` of scikit-learn's BaseSearchCV."
            )
        drew_globally = engine.drew_globally or bookmark.moved()
        return Outcome(engine.winner_on_own_folds(), engine.saved_seconds, drew_globally)


class _Engine:
    """The state of one search, across its rounds."""

    def __init__(
        self,
        search: Any,
        options: Options,
        listener: Listener,
        stored: Mapping[int, Candidate],
        resources: ExitStack,
    ) -> None:
        self._search = search
        self._options = options
        self._listener = listener
        self._stored = stored
        self._resources = resources
        self._token = uuid.uuid4().hex
        self._budget = Budget(search, options)
        self._rows_on_other_folds: set[int] = set()
        self.rounds = 0
        self.saved_seconds = 0.0
        self.drew_globally = False

    def run_batch(self, state: FitState, batch: Batch) -> list[Result]:
        if not self.rounds:
            self._start(state, batch)
        ledger = Ledger(batch, self.rounds, self._stored, self._listener.finished)
        self.rounds += 1
        run = BatchRun(batch, ledger, self._planner, self._pool)
        if self._options.race:
            refit = self._search.refit
            run.race(self._budget, refit if isinstance(refit, str) else "score")
        else:
            run.run(self._budget)
        self.saved_seconds += ledger.saved_seconds
        self.drew_globally |= ledger.drew_globally
        if not _same_rows(batch.folds, self._own_folds):
            rows = range(batch.first_row, batch.first_row + len(batch.params))
            self._rows_on_other_folds.update(rows)
        test_sizes = [len(fold.test) for fold in batch.folds]
        return to_results(ledger.rows(), test_sizes, state.arguments, ledger.scorer_gave_dict)

    def _start(self, state: FitState, batch: Batch) -> None:
        self._own_folds = batch.folds if batch.on_own_cv else _split_unnoticed(state)
        self._listener.started(
            state.X,
            state.y,
            [(fold.train, fold.test) for fold in self._own_folds],
            state.arguments["scorer"],
            state.arguments["fit_params"],
            state.arguments["score_params"],
        )
        self._job = Job(
            token=self._token,
            estimator=state.estimator,
            X=state.X,
            y=state.y,
            arguments=state.arguments,
            config=get_config(),
            warning_filters=tuple(warnings.filters),
            echo_warnings=self._options.echo_warnings,
        )
        self._planner = Planner(self._job, share_work=self._options.share_work)
        self._resources.callback(STORE.forget, self._token)
        self._pool = self._resources.enter_context(open_pool(self._search, self._job))

    def before_refit(self, state: FitState) -> None:
        STORE.forget(self._token)  # the refit needs the memory more
        if self._options.share_work:
            self._resources.enter_context(quick_refit(state.estimator))

    def winner_on_own_folds(self) -> tuple[FoldResult, ...]:
        """Halving subsamples the test side too, so its scores compare with no other search's."""
        if getattr(self._search, "best_index_", None) not in self._rows_on_other_folds:
            return ()
        if self._options.full_folds:
            return self._options.full_folds
        quiet = {**self._job.arguments, "verbose": 0, "error_score": math.nan}
        job = replace(self._job, arguments=quiet, echo_warnings=False)
        batch = Batch(0, True, None, [self._search.best_params_], self._own_folds)
        ledger = Ledger(batch, 0, {}, lambda _: None)
        with ExitStack() as resources, global_rng.undisturbed():
            resources.callback(STORE.forget, self._token)
            pool = resources.enter_context(open_pool(self._search, job))
            BatchRun(batch, ledger, self._planner, pool).run(self._budget)
        return ledger.rows()[0]


def _split_unnoticed(state: FitState) -> list[Fold]:
    """The search's own folds, without moving the splitter's generator or the global one."""
    with global_rng.undisturbed():
        splits = copy.deepcopy(state.cv).split(state.X, state.y, **state.split_params)
        return [Fold(train, test) for train, test in splits]


def _same_rows(folds: Sequence[Fold], others: Sequence[Fold]) -> bool:
    if folds is others:
        return True
    return len(folds) == len(others) and all(map(Fold.has_rows_of, folds, others))
