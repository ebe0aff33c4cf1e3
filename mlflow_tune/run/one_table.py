"""`mlflow-tune run` on one table: search, compare, score the holdout, register, promote."""

import logging
from dataclasses import replace

from mlflow_tune.comparison.compare import compare_in, pick_winner
from mlflow_tune.importance.analyze import top_advice
from mlflow_tune.project.plan import Plan, make_plan
from mlflow_tune.project.plan_summary import notes_text, plan_facts, plan_notes, source_record
from mlflow_tune.report.escape import one_line
from mlflow_tune.run.champion_search import with_entrant_of, with_settings_of
from mlflow_tune.run.handoff import champion_to_beat, promote_own, register_winner
from mlflow_tune.run.holdout_file import HoldoutFile
from mlflow_tune.run.outcome import outcome_of
from mlflow_tune.run.outer_run import outer_run
from mlflow_tune.run.resumed_run import ResumedRun, find_resumed_run
from mlflow_tune.run.run_request import RunRequest, with_names
from mlflow_tune.run.run_result import RunResult, closing_lines
from mlflow_tune.run.tuning import FinalTouches, finish_winner, fit_searches
from mlflow_tune.tracking import names
from mlflow_tune.tracking.store import Store

_log = logging.getLogger("mlflow_tune")


def run_table(request: RunRequest) -> RunResult:
    config = with_names(request.config, promote=request.promote)
    resumed = find_resumed_run(request.tracking_uri, request.resume, config)
    plan = make_plan(resumed.seeded(config) if resumed else config)
    file = HoldoutFile(request.save_holdout, plan) if request.save_holdout else None
    store = Store.open(request.tracking_uri)
    plan = _with_champion(plan, store, resumed, request.promote)
    for note in plan_notes(plan):
        _log.info("%s", note)

    name, version, promotion = config.register_as, None, None
    with outer_run(request, plan.config, [source_record(plan)], store, resumed) as progress:
        run = progress.run
        run.log(tags={names.NOTES: notes_text(plan)})
        searches = fit_searches(progress, plan, resumed)
        winner = pick_winner(searches)
        touches = FinalTouches(None, None)
        if winner:
            touches = finish_winner(run, winner, plan, report_run=run, holdout_file=file)
        if winner and name:
            version = register_winner(run, winner, plan, name, touches)
        try:
            if request.promote and name and version:
                promotion = promote_own(name, version, plan, store, request.allow_new_inputs)
        finally:  # the report is kept even if the promotion fails
            progress.stop()
            advice, can_tell = top_advice(winner, searches) if winner else (None, False)
            outcome = outcome_of(plan, winner, touches, promotion)
            outcome = replace(outcome, advice=advice) if advice and can_tell else outcome
            comparison = compare_in(run, searches, outcome)
        if winner is None:
            run.status = "FAILED"

    model_uri = f"models:/{name}/{version}" if version else winner.model_uri_ if winner else None
    facts = comparison.to_json() | plan_facts(plan) | {"run_id": run.id, "advice": advice}
    facts |= {"threshold": touches.threshold, "model_uri": model_uri, "model_version": version}
    facts["evaluation"] = touches.report.facts if touches.report else None
    if request.promote:
        facts["promoted"] = bool(promotion and promotion.promoted)
        facts["promotion"] = promotion.to_json() if promotion else None
    alias = names.CHAMPION if promotion and promotion.promoted else names.CHALLENGER
    lines = [
        version and f"Registered: {model_uri}, now models:/{name}@{alias}",
        request.promote
        and not promotion
        and "Nothing was promoted, as no version is registered yet.",
        *closing_lines(run),
    ]
    failure = None if winner else "No search has a usable winner, so there is no model."
    return RunResult(
        [comparison], [one_line(line) for line in lines if line], facts, failure
    ).unless_waiting(run)


def _with_champion(plan: Plan, store: Store, resumed: ResumedRun | None, promote: bool) -> Plan:
    """Enter the champion's settings as a search, so that an unlucky search cannot lose them.

    A resumed run keeps the entrant that it began with, or none, whoever is the champion now.
    """
    champion = champion_to_beat(plan, str(plan.config.register_as), store) if promote else None
    if resumed and resumed.searches:
        return with_entrant_of(resumed, plan)
    return with_settings_of(champion.record, plan) if champion and champion.record else plan
