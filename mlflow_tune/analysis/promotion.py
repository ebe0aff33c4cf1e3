"""Whether a challenger should replace the champion, and which stored scores are fair evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mlflow_tune.analysis.paired import corrected_difference
from mlflow_tune.analysis.resampled import percentile_interval
from mlflow_tune.analysis.wording import number
from mlflow_tune.records import Estimate, Scoring, SearchRecord, Setup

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

    def __str__(self) -> str:
        return f"version {self.number}"

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    @property
    def is_thresholded(self) -> bool:
        return self.training is not None and self.training.threshold is not None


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

    @property
    def is_clear_gain(self) -> bool:
        """At 95%, one-sided, since only a gain is in question. Without an interval, any gain."""
        gain = self.gain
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


def decide(
    challenger: Version, champion: Version | None, evidence: Evidence, min_gain: float
) -> Decision:
    gain, rival = evidence.gain.value, str(champion or CONSTANT)
    lead = f"Version {challenger.number} scores {_against(gain)} {rival}"
    outcome: Outcome = "kept"
    if math.isnan(gain) or not math.isfinite(evidence.challenger):
        outcome, reason = "refused", "A score is not a finite number, so there is nothing to judge."
    elif gain < min_gain:
        asked = f", and a gain of {min_gain:g} was asked for" if min_gain else ""
        reason = f"{lead}{asked}."
    elif champion is None and not evidence.is_clear_gain:
        reason = f"{lead}, which could be luck. Use more rows, or `promote --force REASON`."
    else:
        outcome, reason = "promoted", f"{lead}."
    return Decision(challenger, champion, outcome, reason, evidence)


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
    gain = paired_gain((a.score.value, a.resampled), (b.score.value, b.resampled))
    text = f"the holdout of {a.rows:,} rows that both share"
    notes = refit_notes(challenger, champion)
    return Evidence("holdout", text, ours.setup.scoring, a.score.value, b.score.value, gain, notes)


def on_folds(challenger: Version, champion: Version | None) -> Evidence | None:
    """A threshold is tuned after the search, so the folds say nothing of a model that has one."""
    record = challenger.record
    if not (record and record.winner) or challenger.is_thresholded:
        return None
    setup, ours = record.setup, record.winner.scores(record.metric)
    if champion is None:
        theirs = np.array(record.baseline)
    elif (
        champion.record
        and champion.record.winner
        and shares_folds(setup, challenger.training, champion)
    ):
        theirs = champion.record.winner.scores(champion.record.metric)
    else:
        return None
    if len(theirs) != len(ours):
        return None
    gain = corrected_difference(ours, theirs, setup.fold_sizes, scoring=setup.scoring)
    text = f"the same {len(ours)} folds" if len(ours) > 1 else "the same validation split"
    note = "A search picks its winner on these scores, so they lean high, more so for a larger one."
    means = float(ours.mean()), float(theirs.mean())
    return Evidence("folds", text, setup.scoring, *means, gain, (note,))


def same_task(a: Setup, b: Setup) -> bool:
    return (a.data.digest, a.scoring.digest) == (b.data.digest, b.scoring.digest)


def shares_folds(setup: Setup, training: Training | None, champion: Version) -> bool:
    if champion.record is None or champion.is_thresholded:
        return False
    other = champion.record.setup
    return (
        (setup.data.digest == other.data.digest or _same_rows(training, champion.training))
        and setup.folds_digest == other.folds_digest
        and setup.scoring.digest == other.scoring.digest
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
