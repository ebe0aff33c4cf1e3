"""Runs a task, in whichever thread, process or machine joblib chose."""

import time
from dataclasses import replace
from typing import Any

from sklearn import clone, config_context

from mlflow_tune.engine import fit_warnings, global_rng
from mlflow_tune.engine.results import raised_fold_result, to_fold_result
from mlflow_tune.engine.sharing.shared_fold import SharedFold
from mlflow_tune.engine.sharing.store import STORE
from mlflow_tune.engine.sklearn_private import fit_and_score
from mlflow_tune.engine.work import Fit, Fold, Job, Report, Task, Trial


def run_task(job: Job, fold: Fold, task: Task) -> Report:
    report = Report(task.fold)
    bookmark = global_rng.Bookmark()
    with config_context(**job.config), fit_warnings.listening(job.warning_filters), STORE.in_use():
        shared = SharedFold(job, fold, task)
        for fit in task.fits:
            report.trials.append(_run_fit(job, fold, task, fit, shared))
            if report.trials[-1].raised:
                break
        shared.close()
    report.repeated_seconds = shared.repeated_seconds
    report.drew_globally = bookmark.moved()
    return report


def _run_fit(job: Job, fold: Fold, task: Task, fit: Fit, shared: SharedFold) -> Trial:
    arguments: dict[str, Any] = {
        **job.arguments,
        **task.callbacks.get(fit.candidate, {}),
        "train": fold.train,
        "test": fold.test,
        "parameters": fit.params,
        "split_progress": (task.fold, task.n_folds),
        "candidate_progress": (fit.candidate, task.n_candidates),
    }
    started = time.time()
    try:
        with fit_warnings.recorded(echo=job.echo_warnings) as warned:
            shortcut = shared.prepare(fit.recipe, warned) if fit.recipe else None
            if shortcut:
                result = shortcut.fit_and_score(job.X, arguments)
            else:
                result = fit_and_score(clone(job.estimator), job.X, job.y, **arguments)
    except Exception as error:  # noqa: BLE001 - raised again once the candidate is on record
        failed = raised_fold_result(error, job.arguments["scorer"], time.time() - started)
        return Trial(fit.candidate, failed, started, time.time(), raised=error)
    trial = Trial(fit.candidate, to_fold_result(result, warned), started, time.time())
    return replace(
        trial,
        saved_seconds=shortcut.saved_seconds if shortcut else 0.0,
        scorer_gave_dict=isinstance(result["test_scores"], dict),
    )
