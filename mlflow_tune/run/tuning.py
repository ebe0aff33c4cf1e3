"""One table's searches, and what then happens to their winner."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mlflow_tune.options import options_of
from mlflow_tune.project.plan import Plan
from mlflow_tune.project.plan_summary import notes_text
from mlflow_tune.project.weights import routing
from mlflow_tune.run.final_model import refit_on_all_rows, with_tuned_threshold
from mlflow_tune.run.holdout_file import HoldoutFile
from mlflow_tune.run.model_report import ModelReport, report_on
from mlflow_tune.run.progress_pages import RunProgress
from mlflow_tune.run.resumed_run import ResumedRun
from mlflow_tune.search.final_test import HeldOut
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.search_setup import budget_of
from mlflow_tune.search.tracked_search import TrackedSearch
from mlflow_tune.tracking import layout, names
from mlflow_tune.tracking.open_run import OpenRun

_log = logging.getLogger("mlflow_tune")


def fit_searches(
    progress: RunProgress, plan: Plan, resumed: ResumedRun | None, table: str = ""
) -> list[FinishedSearch]:
    """Fit each of the plan's searches, continuing those that `resumed` had begun.

    `table` names their data set, in a study.
    """
    config, train, prefix = plan.config, plan.train, table and f"{table}/"
    progress.begin_table(
        {prefix + name: budget_of(it) for name, it in plan.searches.items()}, table
    )
    finished = []
    for name, search in plan.searches.items():
        begun = resumed.searches.get(prefix + name) if resumed else None
        tracked = TrackedSearch(
            search,
            name=prefix + name,
            tags={names.NOTES: notes_text(plan), names.DATA_NAME: Path(str(config.data.path)).name},
            seed=config.seed,
            resume=begun.info.run_id if begun else None,
            **options_of(config),
        )
        with routing(train.weights is not None):
            tracked.fit(train.X, train.y, **train.fit_params)
        assert tracked.finished_
        finished.append(tracked.finished_)
    layout.write_dataset(progress.run, finished[0].record.setup)
    progress.run.settle()  # so that pages link to real run ids
    return finished


@dataclass(frozen=True)
class FinalTouches:
    threshold: float | None
    report: ModelReport | None


def finish_winner(
    run: OpenRun,
    winner: FinishedSearch,
    plan: Plan,
    *,
    report_run: OpenRun | None,
    holdout_file: HoldoutFile | None = None,
) -> FinalTouches:
    """Tune the winner's threshold, test it on the holdout and refit it on all rows, as planned.

    They go in this order, so that the test is the shipped model's, on rows that it has not seen.
    The model report goes on `report_run`, if there is one.
    """
    threshold, holdout = None, plan.holdout
    with routing(plan.train.weights is not None):
        if plan.scoring.threshold:
            _log.info("Tuning the decision threshold for %s.", plan.config.threshold)
            tuned = with_tuned_threshold(winner.best_estimator_, plan)
            winner.replace_model(tuned, plan.train.X, plan.train.y, "threshold")
            threshold = float(tuned.best_threshold_)
            metrics = {"threshold": threshold, "threshold_score": tuned.best_score_}
            run.other(winner.run_id_).log(metrics=metrics)
        if holdout and winner.record.holdout is None:
            winner.score_unseen(
                HeldOut(holdout.X, holdout.y, groups=holdout.units, **holdout.fit_params)
            )
        report = report_on(report_run, winner, plan) if report_run else None
        if holdout_file:
            holdout_file.write(winner.best_estimator_)
        if holdout and plan.config.refit_on == "all":
            winner.replace_model(
                refit_on_all_rows(winner.best_estimator_, plan),
                plan.data.X,
                plan.data.y,
                "all-rows",
            )
    return FinalTouches(threshold, report)
