"""Whether a challenger should replace the champion, and which stored scores are fair evidence."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from mlflow_tune.analysis.paired import corrected_difference
from mlflow_tune.analysis.phrases import listed
from mlflow_tune.analysis.resampled import percentile_interval
from mlflow_tune.analysis.wording import number, readable
from mlflow_tune.records import (
    Estimate,
    Holdout,
    HoldoutScore,
    Interface,
    Scoring,
    SearchRecord,
    Setup,
)

Kind = Literal["data", "holdout", "key", "time", "folds"]
Outcome = Literal["promoted", "forced", "kept", "refused"]

CONSTANT = "a constant prediction"

_ONE_SIDED = 1.645 / 1.96  # of the two-sided margin


class Unfair(Exception):
    """Some evidence cannot be used. The message says why, as a sentence."""


@dataclass(frozen=True)
class Training:
    """Which rows a version from `run` learnt from. The version stores this, and no row."""

    run_id: str  # of the outer run
    config: Mapping[str, Any]  # the keys that decide how the table is read and split
    split_digest: str  # of the file, and of the row numbers on each side of the holdout
    holdout_size: float
    target: str
    key: str | None = None
    groups: str | None = None
    time: str | None = None
    cutoff: str | float | None = None  # the last time before the holdout
    last_time: str | float | None = None  # the last time that the registered model learnt from
    refit_on_all: bool = False
    threshold: float | None = None


@dataclass(frozen=True)
class Version:
    """A registered version. One that other tools made has neither a record nor a training."""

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
        """Its name among the `checks` of some evidence."""
        return f"the scorer that the threshold of {self} was tuned for"


@dataclass(frozen=True)
class Evidence:
    """The challenger and its rival (the champion, or else a constant) on the same rows."""

    kind: Kind
    text: str  # what they were scored on: "the 5 folds that both share"
    scoring: Scoring
    challenger: float
    rival: float
    gain: Estimate  # above 0 where the challenger is better, also for errors
    notes: tuple[str, ...] = ()
    # The same by each other scorer that matters; None for one that this evidence cannot give.
    checks: Mapping[str, "Evidence | None"] = field(default_factory=dict)

    def completed_by(self, other: "Evidence") -> "Evidence":
        checks = {name: found or other.checks.get(name) for name, found in self.checks.items()}
        return replace(self, checks=checks)

    @property
    def is_clear_loss(self) -> bool:
        return self.gain.value < 0 and not self.gain.high >= 0

    @property
    def is_clear_gain(self) -> bool:
        """At 95%, one-sided, since only a gain is in question."""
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
        return self.outcome in ("promoted", "forced")


@dataclass(frozen=True)
class Rules:
    """What the user asks of a challenger."""

    min_gain: float = 0.0
    allow_new_inputs: bool = False


def decide(
    challenger: Version, champion: Version | None, evidence: Evidence, min_gain: float
) -> Decision:
    gain, rival = evidence.gain.value, str(champion or CONSTANT)
    lead = f"Version {challenger.number} scores {_against(gain)} {rival}"
    losses = [each for each in evidence.checks.values() if each and each.is_clear_loss]
    outcome: Outcome = "kept"
    if math.isnan(gain) or not math.isfinite(evidence.challenger):
        outcome, reason = "refused", "A score is not a finite number, so there is nothing to judge."
    elif gain < min_gain:
        asked = f", and a gain of {min_gain:g} was asked for" if min_gain else ""
        reason = f"{lead}{asked}."
    elif champion is None and not evidence.is_clear_gain:
        reason = f"{lead}, which could be luck. Use more rows, or `promote --force REASON`."
    elif losses:
        reason = f"{lead}, but is clearly worse in {listed(dict.fromkeys(map(_loss, losses)))}."
    else:
        outcome, reason = "promoted", f"{lead}."
    return Decision(challenger, champion, outcome, reason, evidence)


def _loss(check: Evidence) -> str:
    ours, theirs = (number(readable(it, check.scoring)) for it in (check.challenger, check.rival))
    return f"{check.scoring.name.removeprefix('neg_')} ({ours} against {theirs})"


def broken_calls(challenger: Interface, champion: Interface) -> list[str]:
    """What would fail for the champion's callers, each as a clause."""
    sent = champion.inputs
    unsent = [
        f"{name} as a {kind}" if name in sent else name
        for name, kind in challenger.inputs.items()
        if name not in sent or (kind in ("number", "date") and sent[name] not in ("", kind))
    ]
    lost = [each for each in champion.offers if each not in challenger.offers]
    needs = f"it needs inputs that the champion's callers do not send: {listed(unsent, 20)}"
    return [needs] * bool(sent and unsent) + [f"it cannot {each}" for each in lost]


def distinct_results(records: Iterable[SearchRecord]) -> int:
    """How many chances the best of these searches' candidates had of looking good by luck."""
    return len({each.scores(it.metric).tobytes() for it in records for each in it.candidates})


def _against(gain: float) -> str:
    if gain == 0:
        return "the same as"
    return f"{number(abs(gain))} {'better' if gain > 0 else 'worse'} than"


def paired_gain(
    challenger: tuple[float, Sequence[float]], rival: tuple[float, Sequence[float]]
) -> Estimate:
    """Each is a score and its values on the same resamples of the same rows."""
    with np.errstate(invalid="ignore"):
        differences = np.subtract(challenger[1], rival[1])
    return percentile_interval(challenger[0] - rival[0], differences.tolist())


def on_stored_holdout(challenger: Version, champion: Version | None) -> Evidence | None:
    """Needs neither the rows nor the models: each search stored its score on the same resamples."""
    ours, theirs = challenger.record, champion.record if champion else None
    if not (ours and theirs and ours.holdout and theirs.holdout):
        return None
    a, b = ours.holdout, theirs.holdout
    same_rows = (a.digest, a.params_digest) == (b.digest, b.params_digest)
    if not (same_rows and same_task(ours.setup, theirs.setup) and a.resampled and b.resampled):
        return None
    text = f"the holdout of {a.rows:,} rows that both share"

    def paired(scoring: Scoring) -> Evidence | None:
        first, second = _stored_score(ours, a, scoring), _stored_score(theirs, b, scoring)
        if first is None or second is None:
            return None
        gain = paired_gain((first.value, first.resampled), (second.value, second.resampled))
        return Evidence("holdout", text, scoring, first.value, second.value, gain)

    checks = {each.metric: paired(each) for each in ours.other_scorings}
    for version, holdout in ((challenger, a), (champion, b)):
        if version and (version.is_thresholded or holdout.by_threshold_scorer):
            stored = holdout.by_threshold_scorer
            checks[version.threshold_check] = paired(stored.scoring) if stored else None
    found = paired(ours.setup.scoring)
    return found and replace(found, notes=refit_notes(challenger, champion), checks=checks)


def _stored_score(record: SearchRecord, holdout: Holdout, scoring: Scoring) -> HoldoutScore | None:
    selecting = HoldoutScore(record.setup.scoring, holdout.score.value, holdout.resampled)
    stored = (selecting, *holdout.others, holdout.by_threshold_scorer)
    return next((each for each in stored if each and each.scoring.is_same(scoring)), None)


def on_folds(challenger: Version, champion: Version | None) -> Evidence | None:
    """A threshold is tuned after the search, so the folds say nothing of a model that has one."""
    record = challenger.record
    if not (record and record.winner) or challenger.is_thresholded:
        return None
    if champion is None:
        # The winner was picked on these very scores, so each of its rivals counts as a test.
        constant, tests = np.array(record.baseline), challenger.chosen_from
        return _fold_evidence(record, record.setup.scoring, constant, tests)
    rival = champion.record
    if not (rival and rival.winner and shares_folds(record.setup, challenger.training, champion)):
        return None

    def paired(scoring: Scoring) -> Evidence | None:
        ours, theirs = _as_listed_in(record, scoring), _as_listed_in(rival, scoring)
        if not (ours and theirs and rival.winner):
            return None
        return _fold_evidence(record, ours, rival.winner.scores(theirs.metric), tests=1)

    found = paired(record.setup.scoring)
    note = "A search picks its winner on these scores, so they lean high, more so for a larger one."
    checks = {each.metric: paired(each) for each in record.other_scorings}
    for version, searched in ((challenger, record), (champion, rival)):
        if scoring := searched.setup.threshold_scoring:
            checks[version.threshold_check] = paired(scoring)
    return found and replace(found, notes=(note,), checks=checks)


def _as_listed_in(record: SearchRecord, scoring: Scoring) -> Scoring | None:
    own = (record.setup.scoring, *record.other_scorings)
    return next((each for each in own if each.is_same(scoring)), None)


def _fold_evidence(
    record: SearchRecord, scoring: Scoring, theirs: Any, tests: int
) -> Evidence | None:
    assert record.winner
    ours, sizes = record.winner.scores(scoring.metric), record.setup.fold_sizes
    if len(theirs) != len(ours):
        return None
    gain = corrected_difference(ours, theirs, sizes, scoring=scoring, comparisons=tests)
    text = f"the same {len(ours)} folds" if len(ours) > 1 else "the same validation split"
    text += f", allowing for its being the best of {tests:,}" if tests > 1 else ""
    return Evidence("folds", text, scoring, float(ours.mean()), float(theirs.mean()), gain)


def same_task(a: Setup, b: Setup) -> bool:
    return a.data.digest == b.data.digest and a.scoring.is_same(b.scoring)


def shares_folds(setup: Setup, training: Training | None, champion: Version) -> bool:
    if champion.record is None or champion.is_thresholded:
        return False
    other = champion.record.setup
    return (
        (setup.data.digest == other.data.digest or _same_rows(training, champion.training))
        and setup.folds_digest == other.folds_digest
        and setup.scoring.is_same(other.scoring)
        and setup.data.score_params_digest == other.data.score_params_digest
    )


def _same_rows(a: Training | None, b: Training | None) -> bool:
    """Of one file, though the two may read different columns of it."""
    return bool(a and b and (a.split_digest, a.target) == (b.split_digest, b.target))


def refit_notes(*versions: Version | None) -> tuple[str, ...]:
    return tuple(
        f"Version {each.number} went on to train on its holdout too, so the model as it was "
        "before that is the one scored here."
        for each in versions
        if each and each.training and each.training.refit_on_all
    )
