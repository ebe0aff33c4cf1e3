"""Loads two versions, and scores both on rows that neither has seen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlflow_tune.errors import StoreError, TuneError
from mlflow_tune.evaluation.new_rows import config_of, in_trained_groups
from mlflow_tune.evaluation.scores import listed_scorers, positive_class
from mlflow_tune.evaluation.side_by_side import SideBySide, side_by_side
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.promotion import versions
from mlflow_tune.promotion.decision import Evidence, Kind, Unfair, Version
from mlflow_tune.promotion.stored_scores import paired_gain
from mlflow_tune.records import Scoring, Training
from mlflow_tune.report.wording import counted
from mlflow_tune.search.baseline import Scores, best_constant
from mlflow_tune.search.resampling import score_resampled
from mlflow_tune.search.scorer_identity import describe_scorer, threshold_scorer
from mlflow_tune.seen.seen_rows import FEWEST_ROWS, SeenRows
from mlflow_tune.tracking.models import fetch_model, fetch_seen_rows
from mlflow_tune.tracking.store import Store


@dataclass(frozen=True)
class LoadedVersion:
    """Holds a version with its model and, where they are known, the rows that it has seen."""

    version: Version
    model: StoredModel
    seen: SeenRows | None

    @property
    def classes(self) -> Any:
        return getattr(self.model.estimator, "classes_", None)

    def features(self, rows: Rows) -> Any:
        try:
            return self.model.features(rows.X)
        except ValueError as error:
            raise Unfair(f"Version {self.version.number} cannot read the rows: {error}") from None


def load(store: Store, version: Version, *, before_refit: bool = False) -> LoadedVersion:
    """Download a version's model or, with `before_refit`, the one scored on its holdout."""
    try:
        uri = versions.held_out_uri(store, version) if before_refit else version.uri
        return LoadedVersion(version, fetch_model(store, uri), fetch_seen_rows(store, uri))
    except StoreError:
        raise
    except TuneError as error:
        raise Unfair(str(error)) from None


def without_seen_rows(
    rows: Rows, loaded: Sequence[LoadedVersion], *, refuse: bool
) -> tuple[Rows, list[str]]:
    """Return the rows that no model has seen, and notes on those that were left out.

    With `refuse`, raise `Unfair` if the rows overlap a table that a model was trained on.
    """
    seen, notes = np.zeros(len(rows), dtype=bool), []
    for each in loaded:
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
        notes.append(f"Left out {counted(seen.sum(), 'row')} that a model was trained on.")
    return enough_rows(rows.take(~seen)), notes


def without_seen_groups(
    store: Store, rows: Rows, trainings: Sequence[Training]
) -> tuple[Rows, list[str]]:
    """Return the rows of groups that no version trained on, and notes on those left out."""
    seen, notes = np.zeros(len(rows), dtype=bool), []
    for training in trainings:
        if training.groups is None or training.groups not in rows.X:
            continue
        if (trained := in_trained_groups(store, training, rows.X[training.groups])) is None:
            notes.append(
                f"Nothing tells which {training.groups!r} values were trained on any more."
            )
        else:
            seen |= trained
    if seen.any():
        notes.append(f"Left out {counted(seen.sum(), 'row')} of groups that were trained on.")
    return enough_rows(rows.take(~seen)), notes


def enough_rows(rows: Rows) -> Rows:
    """Return the rows, or raise `Unfair` if they are too few to score."""
    if len(rows) < FEWEST_ROWS:
        raise Unfair(f"Only {len(rows)} rows are new to both, and it takes {FEWEST_ROWS}.")
    return rows


def scored(
    kind: Kind,
    what: str,
    loaded: Sequence[LoadedVersion],
    rows: Rows,
    known_y: Any,
    notes: list[str],
) -> Evidence:
    """Score the challenger and its rival on the rows, and return that as evidence.

    Both get one scorer: the challenger's, since that is what the team asks for now.
    """
    check_same_classes(*(each.classes for each in loaded))
    judge = next((each for each in loaded if each.model.scorer and each.version.record), None)
    if judge is None or judge.version.record is None:
        raise Unfair("No scorer is stored with the model.")
    scorer, scoring = judge.model.scorer, judge.version.record.setup.scoring
    for each in loaded:
        if each.version.record and not each.version.record.setup.scoring.is_same(scoring):
            notes.append(f"Version {each.version.number} was chosen by another scorer than this.")
    text = f"{len(rows):,} {what}"

    def paired(scorer: Any, scoring: Scoring) -> Evidence:
        scores = [_score_version(each, scorer, rows) for each in loaded]
        if len(scores) == 1:
            scores.append(_best_constant(loaded[0], scorer, rows, known_y))
        ours, theirs = scores
        return Evidence(kind, text, scoring, ours[0], theirs[0], paired_gain(ours, theirs))

    checks: dict[str, Evidence | None] = {}
    for name, other in _other_scorers(loaded).items() if len(loaded) > 1 else ():
        checks[name] = None
        with suppress(Unfair):
            checks[name] = paired(*other)
    found = replace(paired(scorer, scoring), notes=tuple(notes), checks=checks)
    return replace(found, side_by_side=both_on(rows, loaded))


def both_on(rows: Rows, loaded: Sequence[LoadedVersion]) -> SideBySide | None:
    """Set two versions side by side, if the usual scores suit them."""
    with suppress(Exception):  # it only adds to the report, so it must not stop the decision
        challenger, champion = loaded
        scorers = listed_scorers(challenger.model, challenger.version.record)
        training = challenger.version.training
        chosen = config_of(training).data.positive if training else None
        positive = positive_class(challenger.model.estimator, scorers, rows.y, chosen)
        ours, theirs = (
            (each.model.estimator, each.features(rows)) for each in (challenger, champion)
        )
        return side_by_side(ours, theirs, rows, positive)
    return None


def check_same_classes(*known: Any) -> None:
    """Refuse two models whose classes have different names, which no score could compare.

    One of them may know more classes than the other, such as a rare one.
    """
    classes = [set(each.tolist()) if isinstance(each, np.ndarray) else set() for each in known]
    if not (classes[0] <= classes[-1] or classes[0] >= classes[-1]):
        raise Unfair("They spell their classes differently, so callers would get other labels.")


def _other_scorers(loaded: Sequence[LoadedVersion]) -> dict[str, tuple[Any, Scoring]]:
    """Return the challenger's other scorers, and those that either's threshold was tuned for."""
    record, stored = loaded[0].version.record, loaded[0].model.other_scorers
    listed = record.other_scorings if record else ()
    scorers = {each.metric: (stored.get(each.metric), each) for each in listed}
    for each in loaded:
        if scorer := threshold_scorer(each.model.estimator):
            scorers[each.version.threshold_check] = scorer, describe_scorer(scorer, "score")
    return scorers


def _score(estimator: Any, scorer: Any, X: Any, rows: Rows) -> Scores:
    return score_resampled(estimator, scorer, X, rows.y, groups=rows.units, **rows.fit_params)


def _score_version(loaded_version: LoadedVersion, scorer: Any, rows: Rows) -> Scores:
    X = loaded_version.features(rows)
    try:
        return _score(loaded_version.model.estimator, scorer, X, rows)
    except Exception as error:  # its text may quote a cell, so it is not stored
        failure = type(error).__name__
        raise Unfair(f"Scoring {loaded_version.version} on the rows raised {failure}.") from error


def _best_constant(loaded_version: LoadedVersion, scorer: Any, rows: Rows, known_y: Any) -> Scores:
    X = loaded_version.features(rows)
    # A weighted score has another best constant, and only these rows' weights are at hand.
    y = known_y if rows.weights is None else rows.y

    def score(constant: Any) -> Scores:
        return _score(constant.fit(np.zeros((len(y), 1)), y, rows.weights), scorer, X, rows)

    if best := best_constant(loaded_version.model.estimator, known_y, scorer, score):
        return best
    raise Unfair("A constant prediction cannot be scored beside it.")
