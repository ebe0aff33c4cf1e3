"""Finds evidence that is fair to both versions, and scores them on it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mlflow_tune import fingerprints
from mlflow_tune.analysis import promotion
from mlflow_tune.analysis.promotion import Evidence, Kind, Training, Unfair, Version
from mlflow_tune.engine.baseline import constants
from mlflow_tune.engine.holdout import score_resampled
from mlflow_tune.engine.scoring import describe_scorer, threshold_scorer
from mlflow_tune.errors import InputError, StoreError, TuneError
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.project.rows import Rows
from mlflow_tune.project.tables import ReadOptions
from mlflow_tune.project.training import Split, unseen_rows
from mlflow_tune.project.trial import features_for, read_trial, with_columns_for
from mlflow_tune.records import Scoring
from mlflow_tune.seen_rows import FEWEST_ROWS, SeenRows
from mlflow_tune.tracking import versions
from mlflow_tune.tracking.models import fetch_model, fetch_seen_rows
from mlflow_tune.tracking.store import Store

_ROWS_OF: dict[Kind, str] = {
    "holdout": "held-out rows of the same table",
    "key": "rows whose key is held out",
    "time": "rows later than all training rows",
}

Scores = tuple[float, tuple[float, ...]]


@dataclass(frozen=True)
class Contender:
    version: Version
    model: StoredModel
    seen: SeenRows | None

    @property
    def classes(self) -> Any:
        return getattr(self.model.estimator, "classes_", None)

    def features(self, rows: Rows) -> Any:
        try:
            return features_for(self.model, rows.X)
        except ValueError as error:
            raise Unfair(f"Version {self.version.number} cannot read the rows: {error}") from None


def from_records(
    store: Store, challenger: Version, champion: Version | None, split: Split | None = None
) -> Evidence:
    """The best that needs no further file. `split` saves reading the challenger's table again."""
    sources = (
        partial(promotion.on_stored_holdout, challenger, champion),
        partial(_on_newer_table, store, challenger, champion, split),
        partial(promotion.on_folds, challenger, champion),
    )
    found: Evidence | None = None
    reason = "They share neither a table with its folds or holdout, nor a key or a time column."
    for source in sources:
        try:
            evidence = source()
        except Unfair as why:
            evidence, reason = None, str(why)
        if evidence and found and champion:
            found = found.completed_by(evidence)
        elif evidence and (found is None or evidence.is_clear_gain):
            found = evidence
        if found and _settles(found, champion):
            break
    if found is None:
        raise Unfair(
            reason if champion or challenger.training else "No constant was scored beside it."
        )
    return _checked(found, (challenger, champion), reason)


def _settles(evidence: Evidence, champion: Version | None) -> bool:
    if champion:
        return all(evidence.checks.values())
    # A small holdout may favour a first champion without settling it. The folds can.
    return evidence.is_clear_gain or not evidence.gain.value > 0


def _checked(evidence: Evidence, both: Sequence[Version | None], why_not: str) -> Evidence:
    """A threshold decides what ships, so its scorer must be among the checks."""
    lacking = [name for name, check in evidence.checks.items() if check is None]
    if needed := [
        each.threshold_check for each in both if each and each.threshold_check in lacking
    ]:
        raise Unfair(f"They cannot be compared by {needed[0]}. {why_not}")
    notes = (f"The champion has no score for {name}, so that was not compared." for name in lacking)
    return replace(evidence, notes=(*evidence.notes, *notes))


def _on_newer_table(
    store: Store, challenger: Version, champion: Version | None, split: Split | None
) -> Evidence | None:
    if challenger.training is None or (champion and champion.training is None):
        return None
    both = [each for each in (challenger, champion) if each]
    split = split or _read_again(max(both, key=lambda each: each.number))
    kind, rows = fair_rows(split, challenger.training, champion.training if champion else None)
    held_out = [each for each in both if each is challenger or kind != "time"]
    contenders = [load(store, each, before_refit=each in held_out) for each in both]
    rows = with_columns_for([each.model for each in contenders], rows, split.config)
    # Keys that were numbered anew, or rows whose time was updated, would get past the rule.
    rows, notes = _without_seen_rows(rows, contenders, refuse=False)
    notes += promotion.refit_notes(*held_out)
    return _scored(kind, _ROWS_OF[kind], contenders, rows, split.train.y, notes)


def _read_again(version: Version) -> Split:
    assert version.training
    try:
        return Split.again(version.training)
    except InputError as error:
        raise Unfair(f"The table of {version} cannot be read again: {error}") from None


def fair_rows(split: Split, challenger: Training, champion: Training | None) -> tuple[Kind, Rows]:
    kind, unseen = unseen_rows(split, challenger, champion)
    assert split.holdout
    return kind, _enough(split.holdout.take(unseen))


def load(store: Store, version: Version, *, before_refit: bool = False) -> Contender:
    try:
        uri = versions.held_out_uri(store, version) if before_refit else version.uri
        return Contender(version, fetch_model(store, uri), fetch_seen_rows(store, uri))
    except StoreError:
        raise
    except TuneError as error:
        raise Unfair(str(error)) from None


def from_file(
    store: Store,
    challenger: Version,
    champion: Version | None,
    path: Path,
    target: str | None,
    options: ReadOptions,
) -> Evidence:
    contenders = [load(store, each) for each in (challenger, champion) if each]
    trainings = [each.version.training for each in contenders if each.version.training]
    if len({each.target for each in trainings}) > 1:
        raise Unfair("They predict different columns.")
    rows, notes = read_trial(path, [each.model for each in contenders], trainings, target, options)
    try:
        for each in contenders:
            each.features(rows)
    except Unfair as why:
        raise InputError(f"{path} does not fit. {why}") from None
    rows, about_rows = _without_seen_rows(rows, contenders, refuse=True)
    rows, about_groups = _without_seen_groups(store, rows, trainings)
    notes += about_rows + about_groups
    evidence = _scored("data", f"rows of {path.name}", contenders, rows, rows.y, notes)
    return _checked(evidence, (challenger, champion), "That scorer fails on these rows.")


def _without_seen_rows(
    rows: Rows, contenders: Sequence[Contender], *, refuse: bool
) -> tuple[Rows, list[str]]:
    seen, notes = np.zeros(len(rows), dtype=bool), []
    for each in contenders:
        if each.seen is None:
            notes.append(
                f"Nothing tells which rows {each.version} trained on: check that yourself."
            )
            continue
        X = each.features(rows)
        if refuse and (count := each.seen.trained.overlap(X)):
            share = f"{count:,} of the file's {len(rows):,} rows"
            raise Unfair(f"Version {each.version.number} was trained on {share}.")
        seen |= each.seen.among(X, rows.y, each.model.estimator)
    if seen.any():
        notes.append(f"Left out {seen.sum():,} rows that equal training rows.")
    return _enough(rows.take(~seen)), notes


def _without_seen_groups(
    store: Store, rows: Rows, trainings: Sequence[Training]
) -> tuple[Rows, list[str]]:
    seen, notes = np.zeros(len(rows), dtype=bool), []
    for training in trainings:
        if training.groups is None or training.groups not in rows.X:
            continue
        if (trained := versions.read_trained_groups(store, training)) is None:
            notes.append(
                f"Nothing tells which {training.groups!r} values were trained on any more."
            )
        else:
            seen |= fingerprints.keys_among(rows.X[training.groups], trained)
    if seen.any():
        notes.append(f"Left out {seen.sum():,} rows of groups that were trained on.")
    return _enough(rows.take(~seen)), notes


def _enough(rows: Rows) -> Rows:
    if len(rows) < FEWEST_ROWS:
        raise Unfair(f"Only {len(rows)} rows are new to both, and it takes {FEWEST_ROWS}.")
    return rows


def _scored(
    kind: Kind,
    what: str,
    contenders: Sequence[Contender],
    rows: Rows,
    known_y: Any,
    notes: list[str],
) -> Evidence:
    """Both by one scorer: the challenger's, since that is what the team asks for now."""
    check_same_classes(*(each.classes for each in contenders))
    judge = next((each for each in contenders if each.model.scorer and each.version.record), None)
    if judge is None or judge.version.record is None:
        raise Unfair("No scorer is stored with the model.")
    scorer, scoring = judge.model.scorer, judge.version.record.setup.scoring
    for each in contenders:
        if each.version.record and not each.version.record.setup.scoring.is_same(scoring):
            notes.append(f"Version {each.version.number} was chosen by another scorer than this.")
    text = f"{len(rows):,} {what}"

    def paired(scorer: Any, scoring: Scoring) -> Evidence:
        scores = [_score_version(each, scorer, rows) for each in contenders]
        if len(scores) == 1:
            scores.append(_best_constant(contenders[0], scorer, rows, known_y))
        ours, theirs = scores
        return Evidence(
            kind, text, scoring, ours[0], theirs[0], promotion.paired_gain(ours, theirs)
        )

    checks: dict[str, Evidence | None] = {}
    for name, other in _other_scorers(contenders).items() if len(contenders) > 1 else ():
        checks[name] = None
        with suppress(Unfair):
            checks[name] = paired(*other)
    return replace(paired(scorer, scoring), notes=tuple(notes), checks=checks)


def check_same_classes(*known: Any) -> None:
    """One may know a rare class more. Under other names, no score of one would mean anything."""
    classes = [set(each.tolist()) if isinstance(each, np.ndarray) else set() for each in known]
    if not (classes[0] <= classes[-1] or classes[0] >= classes[-1]):
        raise Unfair("They spell their classes differently, so callers would get other labels.")


def _other_scorers(contenders: Sequence[Contender]) -> dict[str, tuple[Any, Scoring]]:
    """Those that the challenger lists, and those that either one's threshold was tuned for."""
    record, stored = contenders[0].version.record, contenders[0].model.other_scorers
    listed = record.other_scorings if record else ()
    scorers = {each.metric: (stored.get(each.metric), each) for each in listed}
    for each in contenders:
        if scorer := threshold_scorer(each.model.estimator):
            scorers[each.version.threshold_check] = scorer, describe_scorer(scorer, "score")
    return scorers


def _score(estimator: Any, scorer: Any, X: Any, rows: Rows) -> Scores:
    return score_resampled(estimator, scorer, X, rows.y, groups=rows.units, **rows.fit_params)


def _score_version(contender: Contender, scorer: Any, rows: Rows) -> Scores:
    X = contender.features(rows)
    try:
        return _score(contender.model.estimator, scorer, X, rows)
    except Exception as error:  # its text may quote a cell, so it is not stored
        failure = type(error).__name__
        raise Unfair(f"Scoring {contender.version} on the rows raised {failure}.") from error


def _best_constant(contender: Contender, scorer: Any, rows: Rows, known_y: Any) -> Scores:
    X, tried = contender.features(rows), []
    for constant in constants(contender.model.estimator, known_y):
        with suppress(Exception):  # a scorer may need more than a constant can give
            fitted = constant.fit(np.zeros((len(known_y), 1)), known_y)
            tried.append(_score(fitted, scorer, X, rows))
    if usable := [scores for scores in tried if np.isfinite(scores[0])]:
        return max(usable, key=lambda scores: scores[0])
    raise Unfair("A constant prediction cannot be scored beside it.")
