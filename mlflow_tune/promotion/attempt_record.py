"""What an attempt at promotion leaves on its run, on both versions and on their model."""

import math
from dataclasses import asdict

from mlflow_tune.promotion import versions
from mlflow_tune.promotion.decision import Decision, Evidence, Rules
from mlflow_tune.promotion.promotion_page import attempt_line, judgement
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.messages import DescribeModel
from mlflow_tune.tracking.open_run import OpenRun


def tell_the_registry(run: OpenRun, decision: Decision, day: str) -> None:
    challenger, champion = decision.challenger, decision.champion
    line = attempt_line(decision, day, run.experiment_id, run.id)
    # Two attempts at once would overwrite each other's line, or collide on a new tag.
    with versions.taking_turns(run.store, challenger.name, run.id):
        if champion:
            versions.link_attempt(run.store, champion, run.id, line)
        if not champion or champion.number != challenger.number:
            versions.link_attempt(run.store, challenger, run.id, line)
            versions.note_judgement(run.store, challenger, judgement(decision, day))
    run.send(DescribeModel(name=challenger.name))


def subject_tags(decision: Decision) -> dict[str, object]:
    tags = {
        names.MODEL_NAME: decision.challenger.name,
        names.CHALLENGER_VERSION: decision.challenger.number,
    }
    return tags | ({names.CHAMPION_VERSION: decision.champion.number} if decision.champion else {})


def log_attempt(run: OpenRun, decision: Decision, rules: Rules) -> None:
    found = decision.evidence
    tags = subject_tags(decision) | {
        names.PROMOTED: str(decision.moves).lower(),
        names.DECISION: decision.outcome,
        names.REASON: decision.reason,
        names.EVIDENCE: found.kind if found else "none",
    }
    params = asdict(rules) | ({"scoring": found.scoring.name} if found else {})
    run.log(tags=tags, params=params, metrics=metrics_of(found))


METRICS = ("challenger_score", "champion_score", "gain", "gain_low", "gain_high")


def metrics_of(found: Evidence | None) -> dict[str, float]:
    """Return the evidence's finite numbers as metrics, with scikit-learn's signs.

    Where there is no champion yet, its score is the constant's.
    """
    if found is None:
        return {}
    values = (found.challenger, found.rival, found.gain.value, found.gain.low, found.gain.high)
    pairs = zip(METRICS, values, strict=True)
    return {name: float(value) for name, value in pairs if math.isfinite(value)}
