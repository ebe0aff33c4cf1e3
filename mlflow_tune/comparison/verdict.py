"""Which search won, and whether its lead is more than noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from mlflow_tune.comparison.entries import Entry, is_tie
from mlflow_tune.records import Estimate
from mlflow_tune.report.wording import (
    between,
    counted,
    gap,
    listed,
    metric_label,
    number,
    why_no_winner,
)
from mlflow_tune.stats.fairness import obstacles
from mlflow_tune.stats.intervals import corrected_difference

Kind: TypeAlias = Literal["clear_winner", "no_clear_difference", "not_comparable"]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    headline: str
    reason: str
    winner: Entry | None = None
    leads: Mapping[Entry, Estimate] = field(default_factory=dict)  # over each rival, closest first


def judge(entries: Sequence[Entry]) -> Verdict:
    """Pick the search with the best mean, and say whether it clearly beats every rival."""
    if found := obstacles([replace(each.record, name=each.name) for each in entries]):
        return Verdict("not_comparable", "Not comparable: no winner", " ".join(found))
    sound = sorted((each for each in entries if each.winner), key=lambda each: -each.score)
    if not sound:
        reason = " ".join(why_no_winner(each.record, each.name) for each in entries)
        return Verdict("not_comparable", "No search has a usable winner", reason)
    tied = [each for each in sound if is_tie(each.score, sound[0].score)]
    winner = min(tied, key=lambda each: (each.n_fits, each.name))  # no timing: it must repeat
    rivals = [each for each in sound if each is not winner]
    if not rivals:
        return _unopposed(winner, alone=len(entries) == 1)
    leads = {rival: _lead(winner, rival, len(rivals)) for rival in rivals}
    if unbeaten := [rival for rival in rivals if not leads[rival].low > 0]:
        names = listed([winner.name, *(rival.name for rival in unbeaten)], limit=3)
        reason = _no_clear_lead(winner, unbeaten[0], leads[unbeaten[0]])
        if beaten := [rival.name for rival in rivals if rival not in unbeaten]:
            reason += f" It clearly beats {listed(beaten)}."
        headline = f"No clear difference between {names}"
        return Verdict("no_clear_difference", headline, reason, winner, leads)
    closest = rivals[0]
    whom = (
        closest.name if len(rivals) == 1 else f"every other search, and {closest.name}, the next,"
    )
    reason = f"{winner.name} beats {whom} {_by(winner, leads[closest])}, which is more than noise."
    return Verdict("clear_winner", f"{winner.name} is the clear winner", reason, winner, leads)


def _lead(winner: Entry, rival: Entry, comparisons: int) -> Estimate:
    setup = winner.record.setup
    return corrected_difference(
        winner.winner_folds,
        rival.winner_folds,
        setup.fold_sizes,
        scoring=setup.scoring,
        comparisons=comparisons,
    )


def _unopposed(winner: Entry, alone: bool) -> Verdict:
    score = f"{metric_label(winner.record.setup.scoring)} {number(winner.readable(winner.score))}"
    if alone:
        headline = f"{winner.name}: best {score}"
        reason = (
            f"{winner.name} tried {counted(len(winner.tried), 'candidate')}. "
            "It is the only search, so there is no difference to judge."
        )
    else:
        headline = f"Only {winner.name} has a usable winner"
        reason = (
            f"{winner.name} reaches {score}, and no other search has a score to set against it."
        )
    return Verdict("no_clear_difference", headline, reason, winner)


def _no_clear_lead(winner: Entry, rival: Entry, lead: Estimate) -> str:
    fold_sizes = winner.record.setup.fold_sizes
    if is_tie(winner.score, rival.score):
        where = "on every fold" if winner.winner_folds == rival.winner_folds else "on average"
        cost = "it took fewer fits" if winner.n_fits < rival.n_fits else "its name comes first"
        return (
            f"{winner.name} and {rival.name} tie {where}{_interval(lead)}, which does not show "
            f"that they are equal on new data; {winner.name} is picked as {cost}."
        )
    leads = f"{winner.name} leads {rival.name} {_by(winner, lead)}"
    if len(fold_sizes) == 1:
        return (
            f"{leads}, but a single split cannot tell a lead from luck: "
            "use 5 or more folds to get an interval."
        )
    if all(test == 1 for _, test in fold_sizes):
        return (
            f"{leads}, but one test row per fold is too coarse for a clear win: use larger folds."
        )
    return f"{leads}, which is within the noise of {counted(len(fold_sizes), 'fold')}."


def _by(winner: Entry, lead: Estimate) -> str:
    metric = winner.record.setup.scoring.name.removeprefix("neg_")
    return f"by {gap(lead.value)} in {metric}{_interval(lead)}"


def _interval(lead: Estimate) -> str:
    return "" if math.isnan(lead.low) else f" (95% interval {between(lead.low, lead.high)})"
