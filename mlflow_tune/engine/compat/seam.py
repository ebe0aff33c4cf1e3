"""The seam: the place where scikit-learn's `fit` hands its fits to the engine.

scikit-learn still validates, proposes, routes, ranks and refits. Only the `Parallel` inside its
`evaluate_candidates` is exchanged, in a private copy of that function, for one search instance.
"""

import functools
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from mlflow_tune.engine.compat import sklearn_private as private
from mlflow_tune.engine.fold_results import NOT_RUN, Result
from mlflow_tune.engine.work import Fold

_SHADOWED = (private.RUN_SEARCH, private.FORMAT_RESULTS, private.SELECT_BEST_INDEX)


@dataclass
class Batch:
    """One round of proposals: each candidate is to be scored on each fold."""

    first_row: int
    on_own_cv: bool
    resources: list[int] | None
    params: list[dict[str, Any]] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    callbacks: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)

    def add(self, call: Mapping[str, Any]) -> None:
        (candidate, _), (fold, _) = call["candidate_progress"], call["split_progress"]
        if fold == 0:
            self.params.append(call["parameters"])
        if candidate == 0:
            self.folds.append(Fold(call["train"], call["test"]))
        if callbacks := private.callback_arguments(call):
            self.callbacks[candidate, fold] = callbacks


class Engine(Protocol):
    """What the seam calls in place of scikit-learn's own cross-validation."""

    def run_batch(self, state: private.FitState, batch: Batch) -> list[Result]:
        """Return a result for each candidate and fold, in that order."""

    def before_refit(self) -> None:
        """Prepare for the refit, once all batches have run."""


def fit_through(
    search: Any, X: Any, y: Any, params: Mapping[str, Any], engine: Engine | None
) -> None:
    """Fit `search` with its own `fit`. Where the seam attaches, `engine` cross-validates."""
    seam = _Seam(search, engine) if engine else None
    try:
        if seam:
            seam.attach()
        type(search).fit(search, X, y, **params)
    finally:
        if seam:
            seam.detach()


class _Seam:
    def __init__(self, search: Any, engine: Engine) -> None:
        self._search = search
        self._engine = engine
        self._incomplete: set[int] = set()  # rows with a fold that was not run

    def attach(self) -> None:
        propose, _, _ = (getattr(self._search, name) for name in _SHADOWED)

        @functools.wraps(propose)
        def run_search(evaluate_candidates: Any, **keywords: Any) -> None:
            self.detach()  # callbacks send the search to the workers, so it must pickle
            try:
                state = private.fit_state(evaluate_candidates)
            except (KeyError, AttributeError, TypeError):  # a subclass with a `fit` of its own
                propose(evaluate_candidates, **keywords)
                return
            state.parallel.__exit__(None, None, None)  # we bring our own workers
            propose(self._evaluator(evaluate_candidates, state), **keywords)
            self._engine.before_refit()
            self.attach()

        setattr(self._search, private.RUN_SEARCH, run_search)

    def detach(self) -> None:
        for name in _SHADOWED:
            vars(self._search).pop(name, None)

    def _evaluator(self, evaluate_candidates: Any, state: private.FitState) -> Callable[..., Any]:
        @functools.wraps(evaluate_candidates)
        def evaluate(
            candidate_params: Any, cv: Any = None, more_results: Any = None, *rest: Any, **more: Any
        ) -> Any:
            resources = (more_results or {}).get("n_resources")
            batch = Batch(len(state.rows), cv is None or cv is state.cv, resources)
            run_fits = functools.partial(self._run_fits, state, batch)
            ours = private.evaluating_with(evaluate_candidates, run_fits, _was_run)
            return ours(candidate_params, cv, more_results, *rest, **more)

        return evaluate

    def _run_fits(self, state: private.FitState, batch: Batch, calls: Iterable[Any]) -> Any:
        for call in calls:
            batch.add(call)
        if not batch.params:
            return []  # scikit-learn has the message for that
        results = self._engine.run_batch(state, batch)
        self._incomplete.update(
            batch.first_row + position // len(batch.folds)
            for position, result in enumerate(results)
            if not _was_run(result)
        )
        if self._incomplete:
            self._overlook_incomplete_rows()
        return results

    def _overlook_incomplete_rows(self) -> None:
        """Hide the rows that lack a fold from the NaN warning and from the choice of winner.

        Not even a callable `refit` may pick them.
        """
        format_results = getattr(self._search, private.FORMAT_RESULTS)
        select_best_index = getattr(self._search, private.SELECT_BEST_INDEX)

        def format_quietly(*arguments: Any) -> Any:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
                return format_results(*arguments)

        def select_complete(refit: Any, metric: Any, results: Mapping[str, Any]) -> Any:
            rows = np.setdiff1d(np.arange(len(results["params"])), list(self._incomplete))
            complete = {
                key: [column[row] for row in rows] if isinstance(column, list) else column[rows]
                for key, column in results.items()
            }
            return rows[select_best_index(refit, metric, complete)]

        setattr(self._search, private.FORMAT_RESULTS, format_quietly)
        setattr(self._search, private.SELECT_BEST_INDEX, select_complete)


def _was_run(result: Result) -> bool:
    return result["fit_time"] is not NOT_RUN
