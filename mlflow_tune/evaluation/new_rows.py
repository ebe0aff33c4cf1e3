"""Reads a table for models that exist: as their run read its own, and with their labels."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlflow_tune.errors import InputError
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.packaging.loader import spelling_key
from mlflow_tune.project.config.schema import Config, DataKeys
from mlflow_tune.project.data.dataset import checked_weights
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.sources import read_source
from mlflow_tune.project.data.target import as_target
from mlflow_tune.project.tables import ReadOptions, Table, find_column
from mlflow_tune.project.tables.column_names import matching
from mlflow_tune.project.tables.dates import order_of
from mlflow_tune.records import Training
from mlflow_tune.report.wording import counted
from mlflow_tune.seen import fingerprints
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.trainings import read_trained_groups


def config_of(training: Training) -> Config:
    return Config.model_validate(training.config)


def with_columns_for(models: Sequence[StoredModel], rows: Rows, config: Config) -> Rows:
    """Return the rows with every column that the models read, reading the table again if need be.

    A champion may read columns that this run has dropped, or has not read as text.
    """
    is_text = all(
        rows.X[name].dtype.kind == "O" for name in _text_columns(models) if name in rows.X
    )
    if is_text and _columns(models) <= set(rows.X.columns):
        return rows
    return replace(rows, X=read_for(models, config.data).frame.loc[rows.X.index])


def reading_of(path: Path, training: Training | None, options: ReadOptions) -> DataKeys:
    """Return how to read a file: as the training's own table, unless `options` say otherwise."""
    data = config_of(training).data if training else DataKeys(path=str(path))
    given = {key: it for key, it in asdict(options).items() if it and key in DataKeys.model_fields}
    # How one format was read says nothing of another.
    if Path(str(data.path)).suffix != path.suffix:
        data = data.but(encoding=None, decimal=None, date_order=None, sheet=None)
    lists = {"text": [*data.text, *options.text], "missing": [*data.missing, *options.missing]}
    return data.but(path=str(path), **given | lists)


def read_for(models: Sequence[StoredModel], data: DataKeys, *, one_column: bool = False) -> Table:
    """Read a table, keeping as written what any model takes as text.

    Each model then converts those columns for itself. A column whose name differs from a model's
    in letter case or spacing alone gets the model's name.
    """
    unused = [name for name in data.drop if name not in _columns(models)]
    data = data.but(drop=unused, text=[*data.text, *_text_columns(models)])
    table = read_source(data, usual=_conventions(models[0]), one_column=one_column)
    names, wanted = list(table.frame), _columns(models)
    spare = [name for name in names if name not in wanted]
    found = {name: matching(name, spare) for name in wanted - set(names) if isinstance(name, str)}
    renamed = {alike[0]: name for name, alike in found.items() if len(alike) == 1}
    return replace(table, frame=table.frame.rename(columns=renamed))


def _conventions(model: StoredModel) -> tuple[str, ...]:
    """Return the decimal mark and the date order of the model's training file, if it had any."""
    marks = {spec.get("spelling", {}).get("decimal") for spec in model.column_specs}
    orders = {order_of(spec.get("format") or "") for spec in model.column_specs}
    return tuple(filter(None, marks | orders))


def read_labelled(
    data: DataKeys, models: Sequence[StoredModel], trainings: Sequence[Training], target: str | None
) -> tuple[Rows, list[str]]:
    """Return the rows of a file that holds the true values, and notes on what was done to them."""
    table = read_for(models, data)
    frame, notes = table.frame, list(table.notes)
    target = find_column(frame, target or data.target or table.target or _spare(frame, models))
    if target in _columns(models):
        raise InputError(f"The model reads {target!r}, so that is not its target. Check --target.")
    groups = next((each.groups for each in trainings if each.groups), None)
    for name, use in ((data.weight, "weighted its rows"), (groups, "kept groups together")):
        if name and not matching(name, list(frame)):
            raise InputError(f"The file lacks the column {name!r}, by which the model's run {use}.")
    roles = [target, *(find_column(frame, name) for name in (data.weight, groups) if name)]
    complete = frame.dropna(subset=roles)
    if left_out := len(frame) - len(complete):
        columns = " or ".join(roles)
        notes.append(f"Left out {counted(left_out, 'row')} with an empty cell in {columns}.")
    rows = Rows(
        complete.drop(columns=target),
        true_values(complete[target], models[0].estimator),
        groups=complete[roles[-1]] if groups else None,
        weights=checked_weights(complete[roles[1]]) if data.weight else None,
    )
    return rows, notes


def _columns(models: Sequence[StoredModel]) -> set[Any]:
    texts = {spec["name"] for model in models for spec in model.column_specs}
    return texts | {name for model in models for name in model.columns or ()}


def _text_columns(models: Sequence[StoredModel]) -> list[str]:
    specs = (spec for model in models for spec in model.column_specs)
    ours = [spec["name"] for spec in specs if spec.get("values", spec)["kind"] == "text"]
    return ours + [name for model in models for name in model.inputs.get("text_columns", ())]


def _spare(frame: pd.DataFrame, models: Sequence[StoredModel]) -> str:
    """Take the one column that no model reads as the target, which a Python search cannot name."""
    spare = [name for name in frame if name not in _columns(models)]
    if len(spare) != 1:
        raise InputError("Name the column that holds the true values, with --target COLUMN.")
    return str(spare[0])


def true_values(column: pd.Series, estimator: Any) -> pd.Series:
    """Return the true values in the model's own type, since "1" in one file is 1 in another."""
    if column.nunique() < 2:
        raise InputError("The true values are all alike, so they cannot test a model. Add rows.")
    if not hasattr(estimator, "classes_"):
        return as_target(column, "regression")
    known = np.ravel(estimator.classes_).tolist()
    classes = {spelling_key(str(label)): label for label in known}
    classes |= {str(label).removesuffix(".0"): label for label in known}
    classes |= {label: label for label in known}
    codes, distinct = pd.factorize(column)
    labels = [_as_one_of(classes, label) for label in distinct.tolist()]
    if not set(labels) & set(known):
        raise InputError(
            f"No value of {column.name or 'y'!r} is one of the model's classes. Check --target, "
            "and write the labels as they were in training."
        )
    typed = pd.Series(labels, name=column.name, dtype=object).infer_objects()
    return typed.take(codes).set_axis(column.index)


def _as_one_of(classes: dict[Any, Any], label: Any) -> Any:
    text = str(label).removesuffix(".0").removeprefix("'")  # as we write a formula's sign
    return next(
        (classes[key] for key in (label, text, spelling_key(text)) if key in classes), label
    )


def in_trained_groups(store: Store, training: Training, groups: Any) -> NDArray[np.bool_] | None:
    """Return a mask of the rows whose group was trained on, or None if that is no longer known."""
    trained = read_trained_groups(store, training)
    return None if trained is None else fingerprints.keys_among(groups, trained)
