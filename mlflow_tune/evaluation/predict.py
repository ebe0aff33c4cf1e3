"""The `predict` command: a model's predictions for each row of a file."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from mlflow_tune.errors import InputError
from mlflow_tune.evaluation import new_rows
from mlflow_tune.evaluation.answers import answers_row_by_row
from mlflow_tune.evaluation.subject import Subject
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.project.config.schema import DataKeys
from mlflow_tune.project.tables import ReadOptions, Table, find_column
from mlflow_tune.project.tables.column_names import matching
from mlflow_tune.report.wording import counted, listed
from mlflow_tune.search.resampling import count_rows, take_rows, through_steps

_log = logging.getLogger("mlflow_tune")

_BATCH_ROWS = 100_000


def predict_file(
    subject: Subject, path: Path, ids: Sequence[str], options: ReadOptions
) -> pd.DataFrame:
    """Return the id columns, the prediction and any probabilities, in the file's order."""
    model, training = subject.model, subject.training
    if not hasattr(model.estimator, "predict"):
        raise InputError("This model transforms rows, and predicts nothing. Use mlflow.pyfunc.")
    wanted = ids or (training.identifiers if training else ())
    inputs = [str(name) for name in model.columns or ()]
    as_written = [name for name in wanted if not matching(name, inputs)]
    data = new_rows.reading_of(path, training, replace(options, text=(*options.text, *as_written)))
    table = _as_one_column(model, data, ids) or new_rows.read_for([model], data)
    for note in table.notes:
        _log.info("%s", note)
    carried = _carried(table.frame, wanted, are_required=bool(ids))
    X = _features(subject, table.frame, carried, path)
    _log.info("Predicting %s with %s.", counted(len(table.frame), "row"), subject.name)
    return beside(table.frame[carried], predictions(model.estimator, X))


def _as_one_column(model: StoredModel, data: DataKeys, ids: Sequence[str]) -> Table | None:
    """Read a file that holds just the model's one input. In any other, one cell may be a title."""
    names = model.columns or [spec["name"] for spec in model.column_specs]
    takes_one = len(names) == 1 or model.inputs["kind"] == "texts" or model.inputs.get("width") == 1
    if takes_one and not ids:
        with suppress(InputError):
            table = new_rows.read_for([model], data, one_column=True)
            return table if set(names) <= set(table.frame) else None
    return None


def _carried(frame: pd.DataFrame, names: Sequence[str], *, are_required: bool) -> list[str]:
    absent = [] if are_required else [name for name in names if not matching(name, list(frame))]
    if absent:
        _log.info("The file lacks %s. To carry over another column, pass --id.", listed(absent))
    return list(dict.fromkeys(find_column(frame, name) for name in names if name not in absent))


def _features(subject: Subject, frame: pd.DataFrame, ids: list[str], path: Path) -> Any:
    model = subject.model
    if not (model.column_specs or model.columns):  # it counts columns by position
        target = subject.record.setup.data.target if subject.record else ""
        frame = frame.drop(columns=[*ids, target], errors="ignore")
    try:
        return model.features(frame)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} does not fit {subject.name}: {error}") from None


def beside(columns: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """Put the file's columns before the predictions, renaming any that has the name of one."""
    own = columns.rename(columns=lambda name: f"{name}_in_file" if name in predicted else name)
    return pd.concat([own.reset_index(drop=True), predicted], axis=1)


def predictions(estimator: Any, X: Any) -> pd.DataFrame:
    count = count_rows(X)
    if count <= _BATCH_ROWS or not answers_row_by_row(estimator, X):
        return _predicted(estimator, X)
    batches = (take_rows(X, slice(at, at + _BATCH_ROWS)) for at in _with_progress(count))
    return pd.concat([_predicted(estimator, each) for each in batches], ignore_index=True)


def _with_progress(count: int) -> Iterator[int]:
    starts, console = range(0, count, _BATCH_ROWS), Console(stderr=True)
    if console.is_terminal:
        yield from track(starts, "Predicting", console=console)
        return
    for start in starts:
        yield start
        _log.info("Predicted %s of %s rows.", f"{min(count, start + _BATCH_ROWS):,}", f"{count:,}")


def _predicted(estimator: Any, X: Any) -> pd.DataFrame:
    estimator, X = through_steps(estimator, X)
    predicted = np.asarray(estimator.predict(X)).reshape(count_rows(X), -1)
    if predicted.shape[1] > 1:
        return pd.DataFrame(predicted).add_prefix("prediction_")
    columns = {"prediction": predicted[:, 0]}
    if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
        each_class = zip(estimator.classes_, np.asarray(estimator.predict_proba(X)).T, strict=True)
        columns |= {f"probability_{label}": column for label, column in each_class}
    return pd.DataFrame(columns)
