"""Runs a task, in whichever thread, process or machine joblib chose."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import clone, config_context
from sklearn.utils import _safe_indexing  # public, despite its name

from mlflow_tune.engine import fit_warnings
from mlflow_tune.engine.compat.sklearn_private import fit_and_score, split_rows
from mlflow_tune.engine.fold_results import Result, raised_fold_result, to_fold_result
from mlflow_tune.engine.global_rng import Bookmark
from mlflow_tune.engine.nesting import marked_as_search
from mlflow_tune.engine.sharing.audit import Claim, Fitted, audit, checksum, needs_audit
from mlflow_tune.engine.sharing.cache import CACHE
from mlflow_tune.engine.sharing.shared_fold import SharedFold
from mlflow_tune.engine.sharing.verdicts import Verdicts
from mlflow_tune.engine.work import Fold, FoldOutcome, PlannedFit, SearchInputs, Task, TaskResult

_CHECKSUM_ROWS = 100


def run_task(inputs: SearchInputs, fold: Fold, task: Task) -> TaskResult:
    """Fit the task's candidates, and fit them again for as long as the audit refutes a shortcut."""
    bookmark = Bookmark()
    # A task may have been sent out before this process reported what it found.
    memo = (inputs.token, "verdicts")
    verdicts = known = task.verdicts | (CACHE.get(memo) or Verdicts())
    with (
        marked_as_search(),
        config_context(**inputs.config),
        fit_warnings.listening(inputs.warning_filters),
        CACHE.in_use(),
    ):
        while True:
            done, claims = _run_fits(inputs, fold, task, verdicts)
            verdicts = audit(claims, verdicts)
            if all(verdicts.allow(outcome.uses) for outcome in done.outcomes):
                break
            bookmark.rewind()
    if verdicts != known:
        CACHE.put(memo, verdicts, n_folds=1)
    return replace(done, verdicts=verdicts, drew_globally=bookmark.moved())


def _run_fits(
    inputs: SearchInputs, fold: Fold, task: Task, verdicts: Verdicts
) -> tuple[TaskResult, list[Claim]]:
    shared = SharedFold(inputs, fold, task, verdicts)
    outcomes, claims = [], []
    for fit in task.fits:
        arguments, before = _arguments(inputs, fold, task, fit), Bookmark()
        plain_models: list[Any] = []
        fit_once = partial(_by_any_way, inputs, fit, arguments, shared, plain_models)
        outcome = _timed(inputs, fit, fit_once, echo=inputs.echo_warnings)
        uses, model, X_test, saved_seconds = shared.hand_over()
        if inputs.with_checksums and task.fold == 0 and not outcome.result.error:
            summed = _checksum(inputs, fold, plain_models, model, X_test)
            outcome = replace(outcome, result=replace(outcome.result, checksum=summed))
        outcomes.append(replace(outcome, uses=uses, saved_seconds=saved_seconds))
        if uses and needs_audit(uses, outcome.result, verdicts):
            plainly = partial(_fit_plainly, inputs, fit, arguments)
            claims.append(
                Claim(uses, Fitted(outcome.result, model, X_test), plainly, (before, Bookmark()))
            )
        del model, X_test, plain_models[:]  # the next candidate needs their memory
        if outcome.raised:
            break
    shared.close()
    return TaskResult(task.fold, outcomes, shared.repeated_seconds), claims


def _arguments(inputs: SearchInputs, fold: Fold, task: Task, fit: PlannedFit) -> dict[str, Any]:
    return {
        **inputs.arguments,
        **task.callbacks.get(fit.candidate, {}),
        "train": fold.train,
        "test": fold.test,
        "parameters": fit.params,
        "split_progress": (task.fold, task.n_folds),
        "candidate_progress": (fit.candidate, task.n_candidates),
    }


def _by_any_way(
    inputs: SearchInputs,
    fit: PlannedFit,
    arguments: Mapping[str, Any],
    shared: SharedFold,
    plain_models: list[Any],
    warned: list[str],
) -> Any:
    if fit.recipe and (shortcut := shared.prepare(fit.recipe, warned)):
        return shortcut.fit_and_score(inputs.X, arguments)
    plain_models.append(model := clone(inputs.estimator))
    return fit_and_score(model, inputs.X, inputs.y, **arguments)


def _checksum(
    inputs: SearchInputs, fold: Fold, plain_models: list[Any], model: Any, X_test: Any
) -> float | None:
    """Sum up a model's outputs for the first test rows, whichever way it was fitted."""
    with suppress(Exception):  # an input that cannot be cut
        if plain_models:
            model, test = plain_models[0], np.asarray(fold.test)
            first = (np.flatnonzero(test) if test.dtype == bool else test)[:_CHECKSUM_ROWS]
            return checksum(model, split_rows(model, inputs.X, None, first, fold.train)[0])
        return checksum(model, _safe_indexing(X_test, slice(_CHECKSUM_ROWS)))
    return None


def _fit_plainly(inputs: SearchInputs, fit: PlannedFit, arguments: Mapping[str, Any]) -> Fitted:
    """Fit and score a candidate as scikit-learn alone would, but without printing."""
    model, quietly = clone(inputs.estimator), {**arguments, "verbose": 0}
    outcome = _timed(
        inputs, fit, lambda _: fit_and_score(model, inputs.X, inputs.y, **quietly), echo=False
    )
    if outcome.result.error:
        return Fitted(outcome.result)
    X_test, _ = split_rows(model, inputs.X, inputs.y, arguments["test"], arguments["train"])
    return Fitted(outcome.result, model, X_test)


def _timed(
    inputs: SearchInputs, fit: PlannedFit, fit_once: Callable[[list[str]], Result], *, echo: bool
) -> FoldOutcome:
    started = time.time()
    try:
        with fit_warnings.recorded(echo=echo) as warned:
            result = fit_once(warned)
    except Exception as error:  # noqa: BLE001 - raised again once the candidate is on record
        failed = raised_fold_result(error, inputs.arguments["scorer"], time.time() - started)
        return FoldOutcome(fit.candidate, failed, started, time.time(), raised=error)
    gave_dict = isinstance(result["test_scores"], dict)
    outcome = to_fold_result(result, warned)
    return FoldOutcome(fit.candidate, outcome, started, time.time(), scorer_gave_dict=gave_dict)
