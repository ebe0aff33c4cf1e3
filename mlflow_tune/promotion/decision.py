"""Whether a challenger should replace the champion: the rules, and what they are applied to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from mlflow_tune.evaluation.side_by_side import SideBySide
from mlflow_tune.records import (
    Estimate,
    Interface,
    Scoring,
    SearchRecord,
    Training,
)
from mlflow_tune.report.wording import listed, number, readable

Kind = Literal["data", "holdout", "key", "time", "folds"]
Outcome = Literal["promoted", "forced", "kept", "refused"]

CONSTANT = "a constant prediction"

_ONE_SIDED = 1.645 / 1.96  # of the two-sided margin


class Unfair(Exception):
    """Raised when some evidence cannot be used. The message says why, as a sentence."""


@dataclass(frozen=True)
class Version:
    """Describes a registered version. One that other tools made has no record and no training."""

    name: str
    number: int
    record: SearchRecord | None = None
    training: Training | None = None
    chosen_from: int = 1  # its fold scores are the best of so many

    def __str__(self) -> str:
        return f"version {self.number}"

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    @property
    def is_thresholded(self) -> bool:
        return self.training is not None and self.training.threshold is not None

    @property
    def threshold_check(self) -> str:
        """Name the check by this version's threshold scorer, as a key of `Evidence.checks`."""
        return f"the scorer that the threshold of {self} was tuned for"


@dataclass(frozen=True)
class Evidence:
    """Holds the scores of the challenger and its rival on the same rows.

    The rival is the champion or, where there is none, a constant prediction.
    """

    kind: Kind
    text: str  # what they were scored on: "the 5 folds that both share"
    scoring: Scoring
    challenger: float
    rival: float
    gain: Estimate  # above 0 where the challenger is better, also for errors
    notes: tuple[str, ...] = ()
    # The same by each other scorer that matters; None for one that this evidence cannot give.
    checks: Mapping[str, "Evidence | None"] = field(default_factory=dict)
    side_by_side: SideBySide | None = None  # where there were rows to score both on

    def completed_by(self, other: "Evidence") -> "Evidence":
        """Return this evidence, with the checks that it lacks taken from `other`."""
        checks = {name: found or other.checks.get(name) for name, found in self.checks.items()}
        return replace(self, checks=checks, side_by_side=self.side_by_side or other.side_by_side)

    @property
    def is_clear_loss(self) -> bool:
        """Tell whether the challenger is behind, with no interval that reaches up to zero."""
        return self.gain.value < 0 and not self.gain.high >= 0

    @property
    def is_clear_gain(self) -> bool:
        """Tell whether the gain beats luck at 95%: one-sided, as only a gain is in question."""
        gain = self.gain
        if self.kind == "folds" and math.isnan(gain.low):
            return False  # the best of several on a single split
        return gain.value > 0 and not gain.value <= _ONE_SIDED * (gain.value - gain.low)


@dataclass(frozen=True)
class Decision:
    challenger: Version
    champion: Version | None
    outcome: Outcome
    reason: str
    evidence: Evidence | None = None

    @property
    def moves(self) -> bool:
        """Tell whether the `champion` alias is to move."""
        return self.outcome in ("promoted", "forced")


@dataclass(frozen=True)
class Rules:
    """Holds what the user asks of a challenger."""

    min_gain: float = 0.0
    allow_new_inputs: bool = False


def decide(
    challenger: Version, champion: Version | None, evidence: Evidence, rules: Rules
) -> Decision:
    """Apply the rules of promotion to the evidence, and give the reason for the outcome."""
    gain, rival = evidence.gain.value, str(champion or CONSTANT)
    lead = f"Version {challenger.number} scores {_against(gain)} {rival}"
    losses = [each for each in evidence.checks.values() if each and each.is_clear_loss]
    outcome: Outcome = "kept"
    if math.isnan(gain) or not math.isfinite(evidence.challenger):
        outcome, reason = "refused", "A score is not a finite number, so there is nothing to judge."
    elif gain < rules.min_gain:
        asked = f", and a gain of {rules.min_gain:g} was asked for" if rules.min_gain else ""
        reason = f"{lead}{asked}."
    elif champion is None and not evidence.is_clear_gain:
        reason = f"{lead}, which could be luck. Use more rows, or `promote --force REASON`."
    elif losses:
        reason = f"{lead}, but is clearly worse in {listed(dict.fromkeys(map(_loss, losses)))}."
    else:
        allowed = f", and a loss of {-rules.min_gain:g} was allowed" if gain < 0 else ""
        outcome, reason = "promoted", f"{lead}{allowed}."
    return Decision(challenger, champion, outcome, reason, evidence)


def _loss(check: Evidence) -> str:
    ours, theirs = (number(readable(it, check.scoring)) for it in (check.challenger, check.rival))
    return f"{check.scoring.name.removeprefix('neg_')} ({ours} against {theirs})"


def broken_calls(challenger: Interface, champion: Interface) -> list[str]:
    """List what would fail for the champion's callers, each as a clause."""
    sent = champion.inputs
    unsent = [
        f"{name} as a {kind}" if name in sent else name
        for name, kind in challenger.inputs.items()
        if name not in sent or (kind in ("number", "date") and sent[name] not in ("", kind))
    ]
    lost = [each for each in champion.offers if each not in challenger.offers]
    needs = f"it needs inputs that the champion's callers do not send: {listed(unsent, 20)}"
    return [needs] * bool(sent and unsent) + [f"it cannot {each}" for each in lost]


def _against(gain: float) -> str:
    if gain == 0:
        return "the same as"
    return f"{number(abs(gain))} {'better' if gain > 0 else 'worse'} than"
