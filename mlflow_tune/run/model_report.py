"""The report that `run` makes of its winner on the holdout."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlflow_tune.errors import reason_of
from mlflow_tune.evaluation.evaluate import Evaluation, log_metrics, report_link
from mlflow_tune.evaluation.examined import check_task, examine
from mlflow_tune.evaluation.given_rows import segment_columns
from mlflow_tune.evaluation.labelled_rows import LabelledRows, last_known_values
from mlflow_tune.evaluation.subject import Subject
from mlflow_tune.project.plan import Plan
from mlflow_tune.report.html import to_html
from mlflow_tune.report.page import Block, Findings, Paragraph
from mlflow_tune.report.search_words import model_of
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun

_log = logging.getLogger("mlflow_tune")
_LABEL = "Model report"


@dataclass(frozen=True)
class ModelReport:
    blocks: list[Block]  # its first lines and its link, or why there is none
    facts: dict[str, Any] | None = None

    @classmethod
    def lacking(cls, why: str) -> "ModelReport":
        return cls([Paragraph.of(f"There is none, {why}", label=_LABEL)])


def report_on(run: OpenRun, winner: FinishedSearch, plan: Plan) -> ModelReport:
    """Evaluate the winner, which has its holdout score, and store the report on `run`."""
    if plan.holdout is None:
        return ModelReport.lacking(
            "as the run keeps no holdout. On new rows, use mlflow-tune evaluate."
        )
    name = f"{model_of(winner.record)} from {winner.name}"
    subject, holdout = replace(Subject.of_search(winner), name=name), winner.record.holdout
    try:
        check_task(subject.model.estimator)
        rows, positive = _held_out_rows(plan), plan.config.data.positive
        evaluation = Evaluation(subject, examine(subject, rows, positive=positive, stored=holdout))
        html = to_html(evaluation.page)
    except Exception as error:  # noqa: BLE001 - the user's model, which must still be registered
        _log.warning("The model report failed: %s", reason_of(error))
        # The error's text may quote a cell, so it is not stored.
        return ModelReport.lacking(f"as making it raised {type(error).__name__}.")
    assert holdout
    data = f"holdout of {Path(str(plan.config.data.path)).name}", holdout.digest
    log_metrics(run, evaluation, subject.model_id, data)
    run.attach(names.MODEL_REPORT, html)
    link = Paragraph.of(
        "The run's ",
        report_link(names.MODEL_REPORT, run),
        " has the scores, curves and segments.",
        label=_LABEL,
    )
    facts = evaluation.to_json() | {"run_id": run.id, "model_uri": winner.model_uri_}
    return ModelReport([link, Findings(evaluation.first_lines)], facts)


def _held_out_rows(plan: Plan) -> LabelledRows:
    config, data, held = plan.config, plan.data, plan.holdout
    assert held
    hidden = [*config.data.drop, config.data.target, config.data.weight, *plan.identifiers]
    columns, named = segment_columns(held.X, plan.holdout_table, config.segments, hidden)
    last_known = None
    if data.times is not None:
        are_classes = config.data.task == "classification"
        last_known = last_known_values(data.y, data.times, config.cv.gap, are_classes).loc[
            held.y.index
        ]
    refit = "These figures are of the model before it was refit on all rows, these among them."
    return LabelledRows(
        held.X,
        held.y,
        columns,
        "held-out rows",
        named,
        weights=held.fit_params.get("sample_weight"),
        units=held.units,
        times=held.times,
        last_known=last_known,
        trained_y=plan.train.y,
        notes=[refit] * (config.refit_on == "all"),
    )
