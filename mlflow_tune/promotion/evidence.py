"""Chooses the evidence that is fair to both versions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mlflow_tune.errors import InputError
from mlflow_tune.evaluation.new_rows import read_labelled, reading_of, with_columns_for
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.tables import ReadOptions
from mlflow_tune.promotion.decision import Evidence, Kind, Unfair, Version
from mlflow_tune.promotion.rescoring import (
    LoadedVersion,
    both_on,
    enough_rows,
    load,
    scored,
    without_seen_groups,
    without_seen_rows,
)
from mlflow_tune.promotion.stored_scores import on_folds, on_stored_holdout, refit_notes
from mlflow_tune.promotion.training_split import TableSplit, unseen_rows
from mlflow_tune.records import Training
from mlflow_tune.tracking.store import Store

_ROWS_OF: dict[Kind, str] = {
    "holdout": "held-out rows of the same table",
    "key": "rows whose key is held out",
    "time": "rows later than all training rows",
}


def from_records(
    store: Store, challenger: Version, champion: Version | None, split: TableSplit | None = None
) -> Evidence:
    """Return the best evidence that needs no further file, or raise `Unfair`.

    `split` saves reading the challenger's table again.
    """
    sources = (
        partial(on_stored_holdout, challenger, champion),
        partial(_on_newer_table, store, challenger, champion, split),
        partial(on_folds, challenger, champion),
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
    found = _checked(found, (challenger, champion), reason)
    if found.side_by_side is None and challenger.training and champion and champion.training:
        with suppress(Exception):  # only rows show the segments, but the stored scores decide
            _, loaded, rows, _, _ = _held_out_from_both(store, challenger, champion, split)
            found = replace(found, side_by_side=both_on(rows, loaded))
    return found


def _settles(evidence: Evidence, champion: Version | None) -> bool:
    if champion:
        return all(evidence.checks.values())
    # A small holdout may favour a first champion without settling it. The folds can.
    return evidence.is_clear_gain or not evidence.gain.value > 0


def _checked(evidence: Evidence, both: Sequence[Version | None], why_not: str) -> Evidence:
    """Refuse evidence that lacks a threshold's scorer, and note any other scorer that it lacks.

    A threshold decides what ships, so its scorer must be among the checks.
    """
    lacking = [name for name, check in evidence.checks.items() if check is None]
    if needed := [
        each.threshold_check for each in both if each and each.threshold_check in lacking
    ]:
        raise Unfair(f"They cannot be compared by {needed[0]}. {why_not}")
    notes = (f"The champion has no score for {name}, so that was not compared." for name in lacking)
    return replace(evidence, notes=(*evidence.notes, *notes))


def _on_newer_table(
    store: Store, challenger: Version, champion: Version | None, split: TableSplit | None
) -> Evidence | None:
    if challenger.training is None or (champion and champion.training is None):
        return None
    kind, loaded, rows, known_y, notes = _held_out_from_both(store, challenger, champion, split)
    return scored(kind, _ROWS_OF[kind], loaded, rows, known_y, notes)


def _held_out_from_both(
    store: Store, challenger: Version, champion: Version | None, split: TableSplit | None
) -> tuple[Kind, list[LoadedVersion], Rows, Any, list[str]]:
    """Return the kind of evidence, the models, the fair rows, the training target and notes."""
    assert challenger.training
    both = [each for each in (challenger, champion) if each]
    split = split or _read_again(max(both, key=lambda each: each.number))
    kind, rows = fair_rows(split, challenger.training, champion.training if champion else None)
    held_out = [each for each in both if each is challenger or kind != "time"]
    loaded = [load(store, each, before_refit=each in held_out) for each in both]
    rows = with_columns_for([each.model for each in loaded], rows, split.config)
    # Keys that were numbered anew, or rows whose time was updated, would get past the rule.
    rows, notes = without_seen_rows(rows, loaded, refuse=False)
    notes += refit_notes(*held_out)
    return kind, loaded, rows, split.train.y, notes


def _read_again(version: Version) -> TableSplit:
    assert version.training
    try:
        return TableSplit.again(version.training)
    except InputError as error:
        raise Unfair(f"The table of {version} cannot be read again: {error}") from None


def fair_rows(
    split: TableSplit, challenger: Training, champion: Training | None
) -> tuple[Kind, Rows]:
    """Return the kind of evidence that the holdout gives, and its rows that neither trained on."""
    kind, unseen = unseen_rows(split, challenger, champion)
    assert split.holdout
    return kind, enough_rows(split.holdout.take(unseen))


def from_file(
    store: Store,
    challenger: Version,
    champion: Version | None,
    path: Path,
    target: str | None,
    options: ReadOptions,
) -> Evidence:
    """Score both versions on a file's rows, leaving out rows and groups that either has seen."""
    loaded = [load(store, each) for each in (challenger, champion) if each]
    trainings = [each.version.training for each in loaded if each.version.training]
    if len({each.target for each in trainings}) > 1:
        raise Unfair("They predict different columns.")
    data = reading_of(path, next(iter(trainings), None), options)
    rows, notes = read_labelled(data, [each.model for each in loaded], trainings, target)
    try:
        for each in loaded:
            each.features(rows)
    except Unfair as why:
        raise InputError(f"{path} does not fit. {why}") from None
    rows, about_rows = without_seen_rows(rows, loaded, refuse=True)
    rows, about_groups = without_seen_groups(store, rows, trainings)
    notes += about_rows + about_groups
    evidence = scored("data", f"rows of {path.name}", loaded, rows, rows.y, notes)
    return _checked(evidence, (challenger, champion), "That scorer fails on these rows.")
