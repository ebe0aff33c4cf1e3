"""Turns the rows that a user gave, in Python or in a file, into those that a report may use."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.evaluation import new_rows
from mlflow_tune.evaluation.labelled_rows import LabelledRows, last_known_values
from mlflow_tune.evaluation.slicing import input_columns
from mlflow_tune.evaluation.subject import Subject
from mlflow_tune.project.data.column_kinds import retyped
from mlflow_tune.project.data.dataset import checked_weights
from mlflow_tune.project.tables import ReadOptions, as_dates
from mlflow_tune.project.tables.column_names import matching
from mlflow_tune.report.wording import counted, listed
from mlflow_tune.search.final_test import unseen_positions
from mlflow_tune.search.resampling import count_rows
from mlflow_tune.seen.profile import MOST_COLUMNS
from mlflow_tune.seen.seen_rows import FEWEST_ROWS

_MOST_UNKNOWN = 100


def from_file(
    subject: Subject, path: Path, target: str | None, options: ReadOptions, segments: Sequence[str]
) -> LabelledRows:
    training, record = subject.training, subject.record
    data = new_rows.reading_of(path, training, options)
    target = target or data.target or (record.setup.data.target if record else None)
    rows, notes = new_rows.read_labelled(
        data, [subject.model], [training] if training else [], target
    )
    given = labelled(subject, rows.X, rows.y, rows.weights, segments)
    return replace(given, source=f"rows of {path.name}", notes=[*notes, *given.notes])


def labelled(
    subject: Subject, X: Any, y: Any, weights: Any, segments: Sequence[Any]
) -> LabelledRows:
    """Check and convert the rows, and leave out those that the model has seen."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    table = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else None
    features = _features(subject, X, table, segments)
    y = new_rows.true_values(_one_per_row(y, "y", features), subject.model.estimator)
    _check_labels(y, subject.model.estimator)
    if weights is not None:
        weights = checked_weights(_one_per_row(weights, "sample_weight", features)).to_numpy()
    columns, named = segment_columns(features, table, segments, _hidden(subject, table))
    rows = LabelledRows(features, y, columns, "rows", named, weights)
    if subject.training and table is not None:
        rows = _as_its_run_was_split(rows, subject, table)
    return _unseen(rows, subject)


def _hidden(subject: Subject, table: pd.DataFrame | None) -> list[Any]:
    """Return what the model's run kept from it, and any predictions. No segment is sought there."""
    names = [] if table is None else [*table]
    hidden = [name for name in names if re.fullmatch("prediction|probability_.+", str(name))]
    if subject.training:
        data = new_rows.config_of(subject.training).data
        hidden += [*data.drop, data.weight, *subject.training.identifiers]
    return hidden


def _features(subject: Subject, X: Any, table: pd.DataFrame | None, segments: Sequence[Any]) -> Any:
    model = subject.model
    width = model.inputs.get("width", 1 if model.inputs["kind"] == "texts" else None)
    if table is not None and width and not model.column_specs and table.shape[1] > width:
        # The model counts columns by position, so a further one can only be there as a segment.
        table = table.drop(columns=[_find(table, each) for each in segments])
    try:
        return model.features(X if table is None else table)
    except (ValueError, KeyError) as error:
        raise InputError(f"The model cannot read these rows: {error}") from None


def _check_labels(y: pd.Series, estimator: Any) -> None:
    """Refuse labels that the model does not know, unless they look like a few rare classes."""
    if not hasattr(estimator, "classes_"):
        return
    classes = np.asarray(estimator.classes_).tolist()
    others = y[~y.isin(classes)]
    stands_in = len(classes) == 2 and y.nunique() - others.nunique() < 2
    if len(others) > len(y) / 5 or others.nunique() > _MOST_UNKNOWN or (len(others) and stands_in):
        raise InputError(
            f"The true value of {counted(len(others), 'row')}, such as {others.mode()[0]!r}, is "
            f"not one of the model's classes: {listed(map(str, classes), 10)}. Write the labels as "
            "they were in training, or leave out those rows."
        )


def _one_per_row(values: Any, name: str, X: Any) -> pd.Series:
    array = np.asarray(values)
    if array.shape not in ((count_rows(X),), (count_rows(X), 1)):
        raise InputError(
            f"{name} must hold one value for each of the {count_rows(X):,} rows, but its shape is "
            f"{array.shape}."
        )
    column = pd.Series(array.ravel(), name=getattr(values, "name", None) or name)
    if missing := column.isna().sum():
        raise InputError(f"{name} has {counted(missing, 'missing value')}. Leave out those rows.")
    return column


def segment_columns(
    features: Any, table: pd.DataFrame | None, segments: Sequence[Any], hidden: Sequence[Any]
) -> tuple[pd.DataFrame, list[Any]]:
    """Return the columns in which to look for segments, and the names of those in `segments`.

    They are the model's inputs, as it gets them, and the other columns of the table.
    """
    inputs = input_columns(features)
    if table is not None and not isinstance(features, pd.DataFrame):
        inputs = inputs[[]]  # the table has names for them
    table = inputs if table is None else table.reset_index(drop=True)
    others = {name: column for name, column in table.items() if name not in inputs}
    named = list(dict.fromkeys(_find([*inputs, *others], each) for each in segments))
    kept = {name: retyped(it) for name, it in others.items() if name in named or name not in hidden}
    columns = pd.concat([inputs, pd.DataFrame(kept, inputs.index)], axis=1)
    return columns[named] if columns.shape[1] > 2 * MOST_COLUMNS else columns, named


def _find(columns: Any, typed: Any) -> Any:
    texts = {str(name): name for name in columns}
    if found := matching(str(typed), list(texts)):
        return texts[found[0]]
    if not texts:
        raise InputError("Segments are columns, and these rows have none. Pass a DataFrame.")
    raise unknown("segment column", typed, texts)


def _as_its_run_was_split(
    rows: LabelledRows, subject: Subject, table: pd.DataFrame
) -> LabelledRows:
    """Add the groups and the times that the model's run split by, where the table has them."""
    assert subject.training
    training, config = subject.training, new_rows.config_of(subject.training)
    groups, times = (
        next((table[it] for it in table if name and matching(name, [str(it)])), None)
        for name in (training.groups, training.time)
    )
    if groups is not None:
        rows = replace(rows, units=groups)
    elif training.groups:
        raise InputError(
            f"The model was tested on new values of {training.groups!r}. Add that column, so that "
            "the rows of those it was trained on can be left out."
        )
    if times is not None and not times.hasnans:
        times, are_classes = (
            as_dates(times, config.data.date_order),
            config.data.task != "regression",
        )
        last_known = last_known_values(rows.y, times, config.cv.gap, are_classes)
        rows = replace(rows, times=times, last_known=last_known)
    return rows


def _unseen(rows: LabelledRows, subject: Subject) -> LabelledRows:
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"A report takes at least {FEWEST_ROWS} rows, and these are {len(rows)}.")
    if subject.seen is None:
        unknown_rows = "Nothing tells which rows the model was trained on: check that yourself."
        return replace(rows, notes=[unknown_rows])
    seen, notes = subject.seen.among(rows.X, rows.y, subject.model.estimator), []
    if subject.training and rows.units is not None:
        in_groups = new_rows.in_trained_groups(subject.store, subject.training, rows.units)
        if in_groups is None:
            notes.append("Nothing tells any more which groups the model was trained on.")
        seen = seen if in_groups is None else seen | in_groups
    unseen = unseen_positions(seen, subject.seen, rows.X)
    if left_out := len(rows) - len(unseen):
        which = "that" if rows.units is None else "of groups that"
        notes.append(f"Left out {counted(left_out, 'row')} {which} the model was trained on.")
        rows = rows.take(unseen)
    return replace(rows, notes=notes)
