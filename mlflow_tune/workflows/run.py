"""`mlflow-tune run` on one table: search, compare, score the holdout, register, promote."""

import logging
from dataclasses import replace

from mlflow_tune.project.plan import make_plan
from mlflow_tune.project.summary import data_summary, plan_notes, source_record
from mlflow_tune.tracking.store import Store
from mlflow_tune.workflows.analyze import top_advice
from mlflow_tune.workflows.compare import compare_in, pick_winner
from mlflow_tune.workflows.contest import finish_winner, fit_searches
from mlflow_tune.workflows.earlier import find_earlier
from mlflow_tune.workflows.handoff import prepare_promotion, promote_own, register_winner
from mlflow_tune.workflows.job import Job, with_names
from mlflow_tune.workflows.outer_run import outer_run
from mlflow_tune.workflows.run_result import RunResult, closing_lines

_log = logging.getLogger("mlflow_tune")


def run_table(job: Job) -> RunResult:
    config = with_names(job.config, promote=job.promote)
    name = config.register_as
    earlier = find_earlier(job.tracking_uri, job.resume, config)
    plan = make_plan(earlier.seeded(config) if earlier else config)
    store = Store.open(job.tracking_uri)
    champion = prepare_promotion(plan, name, store) if name and job.promote else {}
    for note in plan_notes(plan):
        _log.info("%s", note)

    version = promotion = None
    with outer_run(job, plan.config, [source_record(plan)], store, earlier) as run:
        searches = fit_searches(run, plan, plan.searches | champion, earlier)
        winner = pick_winner(searches)
        threshold = finish_winner(run, winner, plan) if winner else None
        if winner and name:
            version = register_winner(run, winner, plan, name, threshold=threshold)
        model_uri = f"models:/{name}/{version}" if version else winner and winner.model_uri_
        comparison = compare_in(run, searches, model_uri=model_uri)
        if job.promote and name and version:
            promotion = promote_own(name, version, plan, store)
        if winner is None:
            run.status = "FAILED"

    facts = comparison.to_json() | {
        "run_id": run.id,
        "seed": plan.config.seed,
        "task": plan.config.data.task,
        "scoring": plan.config.scoring[0],
        "threshold": threshold,
        "model_uri": model_uri,
        "model_version": version,
        "data": data_summary(plan),
        "notes": plan_notes(plan),
        "advice": top_advice(winner) if winner else None,
    }
    lines = [f"Registered {model_uri} as models:/{name}@challenger"] if version else []
    if job.promote:
        facts["promoted"] = bool(promotion and promotion.promoted)
        facts["promotion"] = promotion and promotion.to_json()
    result = RunResult(
        pages=[comparison, *filter(None, [promotion])],
        lines=[*lines, *closing_lines(run), *filter(None, [facts["advice"]])],
        facts=facts,
    ).unless_waiting(run)
    if winner is None:
        return replace(result, failure="No search has a sound winner, so there is no model.")
    return result
