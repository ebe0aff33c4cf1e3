"""Where each part of a search's records goes in MLflow: which tags, params and metrics."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened
from mlflow_tune.records import Candidate, Holdout, SearchRecord, Setup
from mlflow_tune.report.markdown import as_markdown
from mlflow_tune.report.page import Paragraph
from mlflow_tune.report.search_words import model_of
from mlflow_tune.report.wording import counted
from mlflow_tune.tracking import codec, names, views
from mlflow_tune.tracking.delivery.messages import (
    AddCandidate,
    Log,
    LogDataset,
    LogModel,
    LogProgress,
    RunData,
    SaveView,
)
from mlflow_tune.tracking.earlier import reusable_tag
from mlflow_tune.tracking.open_run import Entries, OpenRun, batch, now_ms, tag_texts
from mlflow_tune.values import settings

_OUTCOME_FIELDS = (
    "best_index",
    "best_estimator",
    "n_proposed",
    "full_folds",
    "baseline",
    "seconds",
    "saved_seconds",
    "outdates",
)


def setup_tags(setup: Setup) -> dict[str, str]:
    """Return the tags that hold a search's setup.

    They are set as the parent is created, so that no parent exists that could not be resumed.
    """
    return {
        names.STRATEGY: setup.strategy,
        names.DATA_DIGEST: setup.data.digest,
        names.FOLDS_DIGEST: setup.folds_digest,
        names.REPEATABLE: str(setup.repeatable).lower(),
        **codec.to_tags(names.SETUP, setup),
    }


def setup_params(setup: Setup) -> dict[str, Any]:
    texts: dict[str, dict[str, None]] = {}
    for space in setup.space:
        for name, dimension in space.items():
            texts.setdefault(f"space.{name}", {})[dimension.text] = None
    search = {
        "estimator": setup.estimator,
        "cv": setup.cv,
        "scoring": setup.scoring.name,
        "budget": setup.budget,
        "race": setup.race or None,
        "time_budget": setup.time_budget,
        **setup.versions,
    }
    return {
        **{key: " or ".join(options) for key, options in texts.items()},
        **{f"search.{key}": value for key, value in search.items() if value is not None},
        **_seed_params(setup.seed, setup.seeds),
    }


def _seed_params(seed: int | None, seeds: Mapping[str, int]) -> dict[str, int]:
    own = {} if seed is None else {"seed": seed}
    return own | {f"seed.{path}": value for path, value in seeds.items()}


def write_dataset(parent: OpenRun, setup: Setup) -> None:
    profile = {"num_rows": setup.data.rows, "num_columns": setup.data.columns}
    name = names.storable(setup.data.name or "dataset", 250)
    dataset = {"name": name, "digest": setup.data.digest, "profile": json.dumps(profile)}
    parent.send(LogDataset(dataset=dataset | {"source_type": "code", "source": '{"tags": {}}'}))


def write_view(parent: OpenRun, setup: Setup) -> None:
    """Save the view of the candidates that the parent's description links to."""
    tag = views.of_candidates(parent.id, setup).tag
    parent.send(SaveView(experiment_id=parent.experiment_id, tag=tag))


def write_candidate(parent: OpenRun, setup: Setup, candidate: Candidate, *, again: bool) -> str:
    """Write a candidate as a child run, and return a token for its id.

    With `again`, an unfinished run for it may be there already.
    """
    end_ms = int(candidate.ended * 1000)
    params = {names.of_param(name): value for name, value in candidate.params.items()}
    params |= _seed_params(setup.seed, candidate.seeds)
    record = codec.to_tags(names.RECORD, replace(candidate, run_id=None))
    tracebacks = dict.fromkeys(fold.traceback for fold in candidate.folds if fold.traceback)
    return parent.create(
        AddCandidate(
            name=names.storable(f"#{candidate.index} {redact(settings(candidate.params))}", 250),
            tags=tag_texts(_candidate_tags(parent, candidate) | reusable_tag(setup, candidate)),
            batch=batch(record, params, _candidate_metrics(candidate), end_ms),
            traceback=names.storable(redact("\n".join(tracebacks)), 1_000_000),
            status="FAILED" if candidate.error else "FINISHED",
            start=int(candidate.started * 1000),
            end=end_ms,
            again=again,
        )
    )


def _candidate_tags(parent: OpenRun, candidate: Candidate) -> dict[str, Any]:
    optional = {
        names.USER: parent.source.get(names.USER),
        names.ERROR: candidate.error,
        names.DESCRIPTION: candidate.error and _why_it_failed(candidate),
        names.WARNINGS: "\n".join(candidate.warnings),
        names.REUSED_FROM: candidate.reused_from,
        names.DROPPED: "true" if candidate.dropped else None,
    }
    tags = {names.PARENT: parent.id, names.ROLE: "candidate", names.CANDIDATE: candidate.index}
    return tags | {key: value for key, value in optional.items() if value}


def _why_it_failed(candidate: Candidate) -> str:
    failed = sum(fold.error is not None for fold in candidate.folds)
    label = f"Failed on {failed} of {counted(len(candidate.folds), 'fold')}"
    blocks = [Paragraph.of(shortened(redact(str(candidate.error)), 1500), label=label)]
    if any(fold.traceback for fold in candidate.folds):
        blocks.append(Paragraph.of(f"The Artifacts tab has the whole {names.TRACEBACK_FILE}."))
    return as_markdown(blocks)


def _candidate_metrics(candidate: Candidate) -> dict[str, float]:
    """Return a candidate's metrics, with the names and values of its row in `cv_results_`."""
    folds = candidate.folds
    scored = next((fold for fold in folds if not fold.fit_failed), folds[0])
    columns = {f"test_{key}": candidate.scores(key) for key in scored.test}
    columns |= {f"train_{key}": candidate.train_scores(key) for key in scored.train}
    metrics = {
        f"split{n}_{name}": score for name, row in columns.items() for n, score in enumerate(row)
    }
    for name, row in () if candidate.dropped else columns.items():
        with np.errstate(invalid="ignore"):
            metrics[f"mean_{name}"] = row.mean()
            metrics[f"std_{name}"] = np.sqrt(np.mean((row - row.mean()) ** 2))
    metrics["mean_fit_time"] = candidate.fit_seconds / len(folds)
    metrics["mean_score_time"] = sum(fold.score_seconds for fold in folds) / len(folds)
    if candidate.resources is not None:
        metrics |= {"iter": candidate.round, "n_resources": candidate.resources}
    return metrics


def write_best_so_far(parent: OpenRun, score: float, step: int) -> None:
    parent.send(LogProgress(**batch(None, None, {"best_so_far": score}, now_ms(), step)))


def write_outcome(parent: OpenRun, record: SearchRecord) -> None:
    """Write how a search ended to its parent run, and tag the best child."""
    outcome = {name: getattr(record, name) for name in _OUTCOME_FIELDS}
    outcome |= {"n_candidates": len(record.candidates), "repeatable": record.setup.repeatable}
    tags = {names.REPEATABLE: str(record.setup.repeatable).lower()}
    metrics = {
        "n_candidates": len(record.candidates),
        "n_failed": record.n_failed,
        "n_reused": len(record.reused),
        "search_seconds": record.seconds,
        "saved_seconds": record.saved_seconds,
    }
    params = {}
    if record.setup.time_budget is not None:
        tags[names.COVERAGE] = f"{len(record.candidates)} of {record.n_proposed} candidates"
        metrics["coverage"] = len(record.candidates) / record.n_proposed
    if record.baseline:
        metrics["baseline_score"] = float(np.mean(record.baseline))
    if record.best and record.best.run_id:
        parent.other(record.best.run_id).log(tags={names.BEST: "true"})
        tags[names.BEST_RUN_ID] = record.best.run_id
        parent.send(Log(**_best_score(record)))
        params = {f"best.{name}": value for name, value in record.best.params.items()}
    parent.attach(
        names.SEARCH_FILE, codec.dumps({"schema": names.SCHEMA_VERSION, "search": record})
    )
    parent.log(tags=tags | codec.to_tags(names.OUTCOME, outcome), params=params, metrics=metrics)


def _best_score(record: SearchRecord) -> RunData:
    """Date the score by its candidate, so that the run and its model share one point."""
    at_ms = int(record.best.ended * 1000) if record.best else 0
    return batch(None, None, {"best_score": record.best_score}, at_ms)


def logged_model(record: SearchRecord, source: Entries, name: str, variant: str) -> LogModel:
    """Return the message that logs a search's model. `variant` says how it is not the refit one."""
    details = batch(source, record.best.params if record.best else None, None, 0)
    details["metrics"] = [] if variant else _best_score(record)["metrics"]
    search, model = (
        re.sub(r"\W+", "-", it).strip("-")[:100] for it in (record.name, model_of(record))
    )
    label = "-".join(filter(None, [search, variant, "{run}", model]))
    return LogModel(name=name, label=label, details=details)


def write_holdout(parent: OpenRun, holdout: Holdout, own_scorings: int) -> None:
    tags = {
        names.HOLDOUT_DIGEST: holdout.digest,
        f"{names.HOLDOUT_SCORINGS}.{holdout.digest}": own_scorings,
        **codec.to_tags(names.HOLDOUT, holdout),
    }
    metrics = {"holdout_score": holdout.score.value, "holdout_times_scored": holdout.times_scored}
    parent.log(tags=tags, metrics=metrics)


def version_tags(record: SearchRecord, chosen_from: int) -> dict[str, str]:
    """Return the tags of a registered version of the search's model."""
    tags = {
        names.SCHEMA: names.SCHEMA_VERSION,
        names.SEARCH_RUN_ID: record.run_id,
        names.BEST_RUN_ID: record.best.run_id if record.best else None,
        names.BEST_SCORE: record.best_score,
        names.CHOSEN_FROM: chosen_from,
        names.HOLDOUT_SCORE: record.holdout.score.value if record.holdout else None,
        names.DATA_DIGEST: record.setup.data.digest,
    }
    return {key: str(value) for key, value in tags.items() if value is not None}
