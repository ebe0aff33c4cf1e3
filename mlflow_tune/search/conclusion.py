"""The end of a tracked fit: its outcome, its model and, if asked for, its registration."""

import logging
import warnings
from functools import partial
from typing import Any

from mlflow_tune.engine.work import Terms
from mlflow_tune.errors import TuneError, TuneWarning
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.records import SearchRecord
from mlflow_tune.report.wording import why_no_winner
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.parent_run import BRIEF_WAIT_SECONDS, Parent
from mlflow_tune.search.request import FitRequest
from mlflow_tune.search.search_description import describe_search, problems, results_csv
from mlflow_tune.tracking import layout, names

_log = logging.getLogger("mlflow_tune")


def conclude(
    parent: Parent, record: SearchRecord, search: Any, terms: Terms, request: FitRequest
) -> FinishedSearch:
    """Store a search's outcome and its model, and register the model if that was asked for."""
    run = parent.run
    parent.progress.close()
    layout.write_outcome(run, record)
    describe_search(run, record)
    run.attach(names.RESULTS_FILE, results_csv(search.cv_results_))
    finished = FinishedSearch(
        run.store, record, ids=run.writer.ids, source=run.source, is_listed=run.is_listed
    )
    finished.keep_live(getattr(search, "best_params_", None), _refit_model(search, record))
    if not request.unobtrusive:
        _say_what_went_wrong(record)
    if hasattr(search, "best_estimator_"):
        _store_model(parent, finished, terms, request)
    run.writer.settle(BRIEF_WAIT_SECONDS)
    return finished


def _say_what_went_wrong(record: SearchRecord) -> None:
    # Logged rather than warned of, since scripts that silence warnings miss failures that way.
    for line in problems(record):
        _log.warning("%s: %s", record.name, line)
    if record.best and not record.winner:
        warnings.warn(f"{why_no_winner(record)} It will not be registered.", TuneWarning, 6)


def _store_model(
    parent: Parent, finished: FinishedSearch, terms: Terms, request: FitRequest
) -> None:
    try:
        finished.log_model(terms.X, terms.y, terms.fit_params, again=parent.is_resumed)
    except TuneError as error:
        if request.register_as and not request.unobtrusive:
            raise
        # The results and the model in memory are still good, so the caller gets them.
        parent.end_early(error)
        _log.warning("%s: %s", finished.name, error)
        return
    if request.register_as and finished.record.winner:
        parent.run.settle()  # so that Ctrl-C during a long upload still registers nothing
        finished.register(request.register_as)


def _refit_model(search: Any, record: SearchRecord) -> StoredModel | None:
    if not hasattr(search, "best_estimator_"):
        return None
    others = {each.metric: _scorer(search, each.metric) for each in record.other_scorings}
    unknown = {"kind": "other"}  # until the model is stored
    return StoredModel(search.best_estimator_, _scorer(search, record.metric), unknown, others)


def _scorer(search: Any, metric: str) -> Any:
    if isinstance(search.scorer_, dict):
        return search.scorer_[metric]
    return partial(_one_score, search.scorer_, metric) if search.multimetric_ else search.scorer_


def _one_score(scorer: Any, metric: str, *arguments: Any, **params: Any) -> Any:
    scores = scorer(*arguments, **params)
    return scores.get(metric, next(iter(scores.values())))
