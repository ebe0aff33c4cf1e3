"""Describes a plan in a few lines for people, and as plain data for programs."""

from typing import Any

from mlflow_tune.project.data.column_kinds import numeric_columns
from mlflow_tune.project.data.sources import source_checksum
from mlflow_tune.project.data.splits import FixedFolds
from mlflow_tune.project.plan import Plan


def plan_notes(plan: Plan) -> list[str]:
    config, data = plan.config, plan.data
    numeric = len(numeric_columns(data.X))
    task = "regression"
    if config.data.task == "classification":
        task = f"classification, {data.y.nunique()} classes"
    return [
        f"Predicting {config.data.target!r} ({task}) from {len(data):,} rows: "
        f"{numeric:,} numeric and {data.X.shape[1] - numeric:,} other columns.",
        *plan.notes,
        f"Searching {len(plan.train):,} rows on {_folds(plan)}; {_holdout(plan)}; "
        f"seed {config.seed}.",
    ]


def notes_text(plan: Plan) -> str:
    return "\n".join(plan_notes(plan))


def _folds(plan: Plan) -> str:
    if isinstance(plan.folds, FixedFolds):
        return plan.folds.description
    cv = plan.config.cv
    kind = "stratified" if plan.config.data.task == "classification" else "shuffled"
    return f"{cv.folds} {kind} folds" + (f", {cv.repeats} times" if cv.repeats > 1 else "")


def _holdout(plan: Plan) -> str:
    if plan.holdout is None:
        return "no holdout"
    if plan.holdout.times is not None:
        return f"the latest {len(plan.holdout):,} are held out"
    by = plan.config.holdout.key or getattr(plan.holdout.groups, "name", None)
    return f"{len(plan.holdout):,} are held out" + (f" by {by}" if by else "")


def plan_facts(plan: Plan) -> dict[str, Any]:
    return {
        "seed": plan.config.seed,
        "task": plan.config.data.task,
        "scoring": plan.config.scoring[0],
        "data": _data_facts(plan),
        "notes": plan_notes(plan),
    }


def _data_facts(plan: Plan) -> dict[str, Any]:
    numeric = numeric_columns(plan.data.X)
    return {
        "target": plan.config.data.target,
        "rows": len(plan.data),
        "holdout_rows": len(plan.holdout or ()),
        "numeric": numeric,
        "other": plan.data.X.columns.difference(numeric, sort=False).tolist(),
        "dropped": plan.config.data.drop,
    }


def source_record(plan: Plan) -> dict[str, Any]:
    """Return where the data came from: its path, its checksum, its rows and its columns."""
    path = str(plan.config.data.path)
    return {"path": path, "sha256": source_checksum(path), **_data_facts(plan)}
