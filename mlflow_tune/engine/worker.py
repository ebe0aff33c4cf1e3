"""Runs a task, in whichever thread, process or machine joblib chose."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn import clone, config_context

from mlflow_tune.engine import fit_warnings
from mlflow_tune.engine.global_rng import Bookmark
from mlflow_tune.engine.results import Result, raised_fold_result, to_fold_result
from mlflow_tune.engine.sharing.audit import Claim, Fitted, audit, needs_audit
from mlflow_tune.engine.sharing.shared_fold import SharedFold
from mlflow_tune.engine.sharing.store import STORE
from mlflow_tune.engine.sharing.verdicts import Verdicts
from mlflow_tune.engine.sklearn_private import fit_and_score, split_rows
from mlflow_tune.engine.work import Fit, Fold, Job, Report, Task, Trial


def run_task(job: Job, fold: Fold, task: Task) -> Report:
    """Fit the task's candidates, and fit them again for as long as the audit refutes a shortcut."""
    bookmark = Bookmark()
    # A task may have been sent out before this process reported what it found.
    memo = (job.token, "verdicts")
    verdicts = known = task.verdicts | (STORE.get(memo) or Verdicts())
    with config_context(**job.config), fit_warnings.listening(job.warning_filters), STORE.in_use():
        while True:
            report, claims = _run_fits(job, fold, task, verdicts)
            verdicts = audit(claims, verdicts)
            if all(verdicts.allow(trial.uses) for trial in report.trials):
                break
            bookmark.rewind()
    if verdicts != known:
        STORE.put(memo, verdicts, n_folds=1)
    return replace(report, verdicts=verdicts, drew_globally=bookmark.moved())


def _run_fits(job: Job, fold: Fold, task: Task, verdicts: Verdicts) -> tuple[Report, list[Claim]]:
    shared = SharedFold(job, fold, task, verdicts)
    trials, claims = [], []
    for fit in task.fits:
        arguments, before = _arguments(job, fold, task, fit), Bookmark()
        fit_once = partial(_by_any_way, job, fit, arguments, shared)
        trial = _trial(job, fit, fit_once, echo=job.echo_warnings)
        uses, model, X_test, saved_seconds = shared.hand_over()
        trials.append(replace(trial, uses=uses, saved_seconds=saved_seconds))
        if uses and needs_audit(uses, trial.result, verdicts):
            plainly = partial(_fit_plainly, job, fit, arguments)
            claims.append(
                Claim(uses, Fitted(trial.result, model, X_test), plainly, (before, Bookmark()))
            )
        del model, X_test  # the next candidate needs their memory
        if trial.raised:
            break
    shared.close()
    return Report(task.fold, trials, shared.repeated_seconds), claims


def _arguments(job: Job, fold: Fold, task: Task, fit: Fit) -> dict[str, Any]:
    return {
        **job.arguments,
        **task.callbacks.get(fit.candidate, {}),
        "train": fold.train,
        "test": fold.test,
        "parameters": fit.params,
        "split_progress": (task.fold, task.n_folds),
        "candidate_progress": (fit.candidate, task.n_candidates),
    }


def _by_any_way(
    job: Job, fit: Fit, arguments: Mapping[str, Any], shared: SharedFold, warned: list[str]
) -> Any:
    if fit.recipe and (shortcut := shared.prepare(fit.recipe, warned)):
        return shortcut.fit_and_score(job.X, arguments)
    return fit_and_score(clone(job.estimator), job.X, job.y, **arguments)


def _fit_plainly(job: Job, fit: Fit, arguments: Mapping[str, Any]) -> Fitted:
    """As scikit-learn alone would, but without printing."""
    model, quietly = clone(job.estimator), {**arguments, "verbose": 0}
    trial = _trial(job, fit, lambda _: fit_and_score(model, job.X, job.y, **quietly), echo=False)
    if trial.result.error:
        return Fitted(trial.result)
    X_test, _ = split_rows(model, job.X, job.y, arguments["test"], arguments["train"])
    return Fitted(trial.result, model, X_test)


def _trial(job: Job, fit: Fit, fit_once: Callable[[list[str]], Result], *, echo: bool) -> Trial:
    started = time.time()
    try:
        with fit_warnings.recorded(echo=echo) as warned:
            result = fit_once(warned)
    except Exception as error:  # noqa: BLE001 - raised again once the candidate is on record
        failed = raised_fold_result(error, job.arguments["scorer"], time.time() - started)
        return Trial(fit.candidate, failed, started, time.time(), raised=error)
    gave_dict = isinstance(result["test_scores"], dict)
    outcome = to_fold_result(result, warned)
    return Trial(fit.candidate, outcome, started, time.time(), scorer_gave_dict=gave_dict)
