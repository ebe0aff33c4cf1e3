"""The story of one tracked fit: open the parent, store each candidate, conclude, register."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from mlflow_tune import strategies
from mlflow_tune.credentials import redact
from mlflow_tune.engine.reuse import FindEarlier, none_earlier
from mlflow_tune.engine.run_search import SearchOutcome, run_search
from mlflow_tune.engine.work import EngineOptions, Terms
from mlflow_tune.options import options_of
from mlflow_tune.records import Candidate, SearchRecord
from mlflow_tune.search.baseline import baseline_scores
from mlflow_tune.search.conclusion import conclude
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.parent_run import Parent, open_parent
from mlflow_tune.search.request import FitRequest
from mlflow_tune.search.search_setup import best_estimator_text, describe
from mlflow_tune.search.seeds import Seeded
from mlflow_tune.tracking.delivery.tokens import is_token
from mlflow_tune.tracking.earlier import EarlierCandidates
from mlflow_tune.tracking.mlflow_private import autologging_paused
from mlflow_tune.tracking.reader import StoredSearch

_log = logging.getLogger("mlflow_tune")


def track_fit(
    seeded: Seeded,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    request: FitRequest,
    resumed: StoredSearch | None = None,
) -> FinishedSearch | None:
    """Fit `seeded.search` in place, storing it as it goes, and return the finished search.

    The result is None only if tracking failed in an unobtrusive request.
    """
    stored = {each.index: each for each in resumed.record.candidates} if resumed else {}
    with autologging_paused(), ExitStack() as open_runs:
        session = _Session(seeded, request, resumed, open_runs)
        options = _engine_options(seeded, request, resumed)
        outcome = run_search(seeded.search, X, y, params, options, session, stored, session.earlier)
        return session.concluded(outcome, X)


def _engine_options(
    seeded: Seeded, request: FitRequest, resumed: StoredSearch | None
) -> EngineOptions:
    strategy = strategies.of(seeded.search)
    options = EngineOptions(
        **options_of(request),
        # A grid's own order would spend the whole time budget in one corner of it.
        shuffle_seed=(seeded.seed or 0) if strategy and strategy.is_grid else None,
        echo_warnings=request.unobtrusive,
    )
    if resumed is None or resumed.n_concluded is None:
        return options
    # Its winner is stored for good, so a search that spent its time budget tries nothing new.
    is_cut_short = resumed.n_concluded < resumed.record.n_proposed
    time_budget = 0 if is_cut_short else options.time_budget
    return replace(options, time_budget=time_budget, full_folds=resumed.record.full_folds)


class _Session:
    """Listens to the engine, and passes what it hears to the parent run.

    No run exists until scikit-learn has accepted the input.
    """

    def __init__(
        self,
        seeded: Seeded,
        request: FitRequest,
        resumed: StoredSearch | None,
        open_runs: ExitStack,
    ) -> None:
        self._seeded, self._request, self._resumed = seeded, request, resumed
        self._open_runs = open_runs
        self._parent: Parent | None = None
        self._find: FindEarlier = none_earlier
        self._began = time.perf_counter()

    def started(self, terms: Terms) -> None:
        request, self._terms = self._request, terms
        with self._tracking():
            setup = describe(self._seeded, terms, request)
            self._parent = self._open_runs.enter_context(open_parent(setup, request, self._resumed))
            run, is_concluded = self._parent.run, self._resumed and self._resumed.n_concluded
            # While the store is down, the run has no id, and asking would only take time.
            if request.reuse and setup.reuse_key and not (is_concluded or is_token(run.id)):
                ours = replace(self._parent.record(), setup=setup, run_id=run.id)
                self._find = EarlierCandidates(run.store, ours)

    def earlier(self, proposed: Sequence[Mapping[str, Any]]) -> Sequence[Candidate | None]:
        return self._find(proposed)

    def withdrawn(self, index: int) -> None:
        if self._parent:
            with self._tracking():
                self._parent.remove(index)

    def finished(self, candidate: Candidate) -> None:
        if self._parent:
            with self._tracking():
                self._parent.add(
                    replace(candidate, seeds=self._seeded.of_candidate(candidate.params))
                )

    def concluded(self, outcome: SearchOutcome, X: Any) -> FinishedSearch | None:
        if self._parent:
            with self._tracking():
                record = self._record(self._parent, outcome)
                terms = replace(self._terms, X=X)  # as the caller passed it
                return conclude(self._parent, record, self._seeded.search, terms, self._request)
        return None

    def _record(self, parent: Parent, outcome: SearchOutcome) -> SearchRecord:
        search, record = self._seeded.search, parent.record()
        if self._resumed and self._resumed.n_concluded is not None:
            return record
        best_index = getattr(search, "best_index_", None)
        repeatable = record.setup.repeatable and not outcome.drew_globally
        earlier = self._resumed.record.candidates if self._resumed else ()
        return replace(
            record,
            setup=replace(record.setup, repeatable=repeatable),
            best_index=None if best_index is None else int(best_index),
            best_estimator=best_estimator_text(search),
            n_proposed=len(search.cv_results_["params"]),
            full_folds=outcome.full_folds,
            baseline=baseline_scores(search, self._terms, record.metric),
            seconds=time.perf_counter()
            - self._began
            + sum(each.fit_seconds for each in earlier if not each.reused_from),
            saved_seconds=outcome.saved_seconds,
            outdates=outcome.outdates,
        )

    @contextmanager
    def _tracking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._request.unobtrusive:
                raise
            _log.warning("This search goes on untracked: %s", redact(str(error)))
            if self._parent:
                self._parent.end_early(error)
            self._parent = None
