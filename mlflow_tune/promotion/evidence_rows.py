"""Rows to judge versions on: part of a run's own table, or a file that neither has seen."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from mlflow_tune.errors import InputError
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.packaging.loader import spelling_key
from mlflow_tune.project.config.schema import Config, DataKeys
from mlflow_tune.project.data.dataset import checked_weights
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.sources import read_source
from mlflow_tune.project.data.target import as_target
from mlflow_tune.project.tables import ReadOptions, Table, find_column
from mlflow_tune.promotion.decision import Training
from mlflow_tune.promotion.training_split import config_of
from mlflow_tune.report.wording import counted


def with_columns_for(models: Sequence[StoredModel], rows: Rows, config: Config) -> Rows:
    """Return the rows with every column that the models read, reading the table again if need be.

    A champion may read columns that this run has dropped, or has not read as text.
    """
    is_text = all(
        rows.X[name].dtype.kind == "O" for name in _text_columns(models) if name in rows.X
    )
    if is_text and _columns(models) <= set(rows.X.columns):
        return rows
    return replace(rows, X=_read(config.data, models).frame.loc[rows.X.index])


def read_evidence_file(
    path: Path,
    models: Sequence[StoredModel],
    trainings: Sequence[Training],
    target: str | None,
    options: ReadOptions,
) -> tuple[Rows, list[str]]:
    """Return a file's rows, and notes on what was done to them.

    It is read as the first of `trainings` read its own table, unless `options` say otherwise.
    """
    data = config_of(trainings[0]).data if trainings else DataKeys(path=str(path))
    given = {key: value for key, value in asdict(options).items() if value}
    # How one format was read says nothing of another.
    if Path(str(data.path)).suffix != path.suffix:
        data = data.but(encoding=None, decimal=None, date_order=None, sheet=None)
    lists = {"text": [*data.text, *options.text], "missing": [*data.missing, *options.missing]}
    data = data.but(path=str(path), **given | lists)
    table = _read(data, models)
    frame, notes = table.frame, list(table.notes)
    target = find_column(frame, target or data.target or table.target or _spare(frame, models))
    groups = next((each.groups for each in trainings if each.groups), None)
    roles = [target, *(find_column(frame, name) for name in (data.weight, groups) if name)]
    complete = frame.dropna(subset=roles)
    if left_out := len(frame) - len(complete):
        columns = " or ".join(roles)
        notes.append(f"Left out {counted(left_out, 'row')} with an empty cell in {columns}.")
    rows = Rows(
        complete.drop(columns=target),
        _labels(complete[target], models[0].estimator),
        groups=complete[roles[-1]] if groups else None,
        weights=checked_weights(complete[roles[1]]) if data.weight else None,
    )
    return rows, notes


def _columns(models: Sequence[StoredModel]) -> set[Any]:
    return {name for model in models for name in model.columns or ()}


def _text_columns(models: Sequence[StoredModel]) -> list[str]:
    specs = (spec for model in models for spec in model.inputs.get("columns", ()))
    return [str(spec["name"]) for spec in specs if spec.get("values", spec)["kind"] == "text"]


def _read(data: DataKeys, models: Sequence[StoredModel]) -> Table:
    """Read a table, keeping as written what any model takes as text.

    Each model then converts those columns for itself.
    """
    unused = [name for name in data.drop if name not in _columns(models)]
    return read_source(data.but(drop=unused, text=[*data.text, *_text_columns(models)]))


def _spare(frame: pd.DataFrame, models: Sequence[StoredModel]) -> str:
    """Take the one column that no model reads as the target, which a Python search cannot name."""
    spare = [name for name in frame if name not in _columns(models)]
    if len(spare) != 1:
        raise InputError("Name the column that holds the true values, with --target COLUMN.")
    return str(spare[0])


def _labels(column: pd.Series, estimator: Any) -> pd.Series:
    """Return the true values in the model's own type, since "1" in one file is 1 in another."""
    if not is_classifier(estimator):
        return as_target(column, "regression")
    y = as_target(column, "classification")
    known = np.ravel(estimator.classes_).tolist()
    classes = {spelling_key(str(label)): label for label in known}
    classes |= {str(label).removesuffix(".0"): label for label in known}
    texts = y.astype(str).map(lambda text: text if text in classes else spelling_key(text))
    if not texts.isin(classes).any():
        raise InputError(
            f"No value of {column.name!r} is one of the model's classes. Check --target, and "
            "write the labels as they were in training."
        )
    labels = [classes.get(text, label) for text, label in zip(texts, y, strict=True)]
    return pd.Series(labels, index=y.index, name=y.name, dtype=object).infer_objects()


def features_for(model: StoredModel, frame: pd.DataFrame) -> Any:
    """Return the table as the served model would hand it to its estimator."""
    named = [name for name in model.columns or () if isinstance(name, str)]
    if missing := [name for name in named if name not in frame]:
        raise ValueError(f"it needs columns that the table lacks: {', '.join(missing[:10])}")
    if model.inputs["kind"] == "other" and hasattr(model.estimator, "feature_names_in_"):
        return frame[list(model.estimator.feature_names_in_)]
    return model.prepare(frame)
