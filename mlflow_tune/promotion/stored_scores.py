"""Evidence that needs neither rows nor models: the scores that both searches have stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlflow_tune.promotion.decision import Evidence, Version
from mlflow_tune.records import (
    Estimate,
    Holdout,
    HoldoutScore,
    Scoring,
    SearchRecord,
    Setup,
    Training,
)
from mlflow_tune.stats.intervals import corrected_difference, percentile_interval


def paired_gain(
    challenger: tuple[float, Sequence[float]], rival: tuple[float, Sequence[float]]
) -> Estimate:
    """Return the challenger's gain over its rival, with a 95% interval.

    Each argument is a score and its values on the same resamples of the same rows.
    """
    with np.errstate(invalid="ignore"):
        differences = np.subtract(challenger[1], rival[1])
    return percentile_interval(challenger[0] - rival[0], differences.tolist())


def on_stored_holdout(challenger: Version, champion: Version | None) -> Evidence | None:
    """Return the evidence of a holdout that both versions share, or None if they share none.

    It needs neither the rows nor the models: each search stored its score on the same resamples.
    """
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
    """Return the evidence of the stored fold scores, or None where they cannot be compared.

    A threshold is tuned after the search, so the folds say nothing of a model that has one.
    """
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
    text += f", allowing for its being the best of {tests:,} different results" if tests > 1 else ""
    return Evidence("folds", text, scoring, float(ours.mean()), float(theirs.mean()), gain)


def same_task(a: Setup, b: Setup) -> bool:
    """Tell whether two searches had the same data and the same scorer."""
    return a.data.digest == b.data.digest and a.scoring.is_same(b.scoring)


def shares_folds(setup: Setup, training: Training | None, champion: Version) -> bool:
    """Tell whether a search's fold scores can be set against the champion's."""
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
    """Tell whether both trained on the same rows of one file, whichever columns they read."""
    return bool(a and b and (a.split_digest, a.target) == (b.split_digest, b.target))


def refit_notes(*versions: Version | None) -> tuple[str, ...]:
    """Return a note for each version that is scored as it was before its refit on all rows."""
    return tuple(
        f"Version {each.number} went on to train on its holdout too, so the model as it was "
        "before that is the one scored here."
        for each in versions
        if each and each.training and each.training.refit_on_all
    )
