"""What a `run` decided, for the top of its page: which version is live, and why."""

from contextlib import suppress
from dataclasses import replace

from mlflow_tune.comparison.comparison_page import Outcome
from mlflow_tune.credentials import redact
from mlflow_tune.errors import StoreError
from mlflow_tune.project.plan import Plan
from mlflow_tune.promotion import promotion_page
from mlflow_tune.promotion.decision import Decision
from mlflow_tune.promotion.promote import Promotion
from mlflow_tune.report.page import Heading
from mlflow_tune.report.wording import number
from mlflow_tune.run.tuning import FinalTouches
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.tracking import names
from mlflow_tune.tracking.queries import aliases
from mlflow_tune.tracking.store import Store


def outcome_of(
    plan: Plan,
    winner: FinishedSearch | None,
    touches: FinalTouches,
    promotion: Promotion | None,
) -> Outcome:
    """Sum up a run that has registered and promoted as it was asked to."""
    threshold, report = touches.threshold, touches.report.blocks if touches.report else ()
    tuned = "" if threshold is None else f"{number(threshold)}, tuned for {plan.config.threshold}"
    outcome, name = (
        Outcome(
            threshold=tuned, report=report, notes=plan.notes, note=redact(plan.config.note or "")
        ),
        plan.config.register_as,
    )
    if winner is None:
        return outcome
    if not name:
        return replace(outcome, headline="A model is chosen, but not registered")
    if promotion:
        return _with_promotion(outcome, promotion.decision, winner.store)
    with suppress(StoreError):
        if version := winner.model_version_:
            champion = (aliases(winner.store, name) or {}).get(names.CHAMPION)
            return replace(outcome, headline=_as_challenger(name, version, champion))
    return replace(outcome, headline=f"The model goes to {name} as its challenger")


def _as_challenger(name: str, version: int, champion: int | None) -> str:
    if champion == version:  # a finished run was resumed
        return f"Version {version} of {name} stays live"
    if champion:
        return f"Version {champion} of {name} stays live; version {version} is its challenger"
    return f"Version {version} of {name} is registered; no version is live yet"


def _with_promotion(outcome: Outcome, decision: Decision, store: Store) -> Outcome:
    evidence = [
        *promotion_page.evidence_of(decision),
        *promotion_page.how_to_roll_back(decision, store),
    ]
    return replace(
        outcome,
        headline=_what_is_live(decision),
        tone=promotion_page.tone_of(decision),
        reasons=[promotion_page.reason_of(decision)],
        evidence=[Heading("The test for promotion"), *evidence] if evidence else [],
        constant_is_tested=bool(decision.evidence and not decision.champion),
    )


def _what_is_live(decision: Decision) -> str:
    new, old, name = decision.challenger, decision.champion, decision.challenger.name
    if decision.moves:
        return f"Version {new.number} of {name} goes live" + (f", in place of {old}" if old else "")
    if old is None:
        return f"No version of {name} is live: {new} was not promoted"
    kept = f"Version {old.number} of {name} stays live"
    return kept if old.number == new.number else f"{kept}: {new} was not promoted"
