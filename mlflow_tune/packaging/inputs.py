"""Describes what a model takes and gives, from the training input's types. No row is kept."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from scipy import sparse

from mlflow_tune.packaging.loader import (
    MISSING_MARKS,
    PADDING,
    READINGS,
    Spec,
    methods_of,
    spelling_key,
)
from mlflow_tune.records import Interface


def describe_inputs(estimator: Any, X: Any) -> Spec:
    """Return what `loader.prepare` needs to turn raw rows into an input like `X`."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(X, pd.DataFrame) and X.columns.is_unique:
        closed = _refuses_unseen_categories(estimator)
        formats, read = X.attrs.get("date_formats", {}), json.loads(X.attrs.get(READINGS, "{}"))
        columns = [
            _column(column, closed, read.get(name), formats.get(name)) for name, column in X.items()
        ]
        return {"kind": "frame", "columns": columns, "by_row": _lies_by_row(X)}
    if sparse.issparse(X):
        return {"kind": "sparse", "dtype": X.dtype}
    if not isinstance(X, list | tuple | np.ndarray | pd.Series) or len(X) == 0:
        return {"kind": "other"}
    first = next(iter(X))
    if isinstance(first, str):
        column = _column(pd.Series(X, dtype=object), closed=False)
        if column["kind"] == "text":
            return {"kind": "texts", "column": column, "series": isinstance(X, pd.Series)}
    with suppress(ValueError):  # rows of different lengths
        if (array := np.asarray(X)).ndim == 2 and (array is X or array.dtype.kind in "biuf"):
            spec = {"kind": "array", "dtype": array.dtype, "width": array.shape[1]}
            if array.dtype == object:  # a list of such rows arrives with its numbers as text
                typed = pd.DataFrame(array).infer_objects()
                spec["cells"] = [_column(column, closed=False) for _, column in typed.items()]
            return spec
    return {"kind": "other"}


def _lies_by_row(X: pd.DataFrame) -> bool:
    """Return whether `X` is one block of floats that lies in memory row by row.

    The order in memory decides the order of sums, and so a prediction's last digits.
    """
    down, across = X.iloc[:2].to_numpy().strides
    return bool(
        X.dtypes.nunique() == 1 and X.dtypes.iloc[0] in ("float32", "float64") and down > across
    )


def _refuses_unseen_categories(estimator: Any) -> bool:
    """Return whether the estimator needs unseen categories turned into missing values.

    XGBoost raises on a category that it was not trained on, but takes a missing one.
    """
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(name.endswith("enable_categorical") and on for name, on in params.items())


def _column(
    column: pd.Series, closed: bool, read: Spec | None = None, date_format: str | None = None
) -> Spec:
    dtype = column.dtype
    spec = {"name": column.name, "dtype": dtype, **(read or {})}
    if isinstance(dtype, pd.CategoricalDtype):
        values = _column(pd.Series(dtype.categories), closed, read)
        if values["kind"] == "text":
            values["marks"] = _unused_marks(column, set(dtype.categories), read)
            values["words"] = _words(column, read)
        return spec | {"kind": "category", "values": values, "closed": closed}
    if dtype.kind in "biuf" and not isinstance(dtype, pd.SparseDtype):
        return spec | {"kind": "number"}
    held = pd.api.types.infer_dtype(column)
    if dtype.kind == "M" or held == "date":
        return spec | {"kind": "date", "format": date_format}
    if held == "boolean":
        return spec | {"kind": "truth", "missing": next(iter(column[column.isna()]), np.nan)}
    return spec | (_text(column, read) if held == "string" else {"kind": "other"})


def _text(column: pd.Series, read: Spec | None) -> Spec:
    """Describe a text column. Padding and missing marks are cleaned only if training had none."""
    distinct = set(column.dropna().unique())
    return {
        "kind": "text",
        "missing": next(iter(column[column.isna()]), np.nan),
        "trimmed": all(text == text.strip().strip(PADDING) for text in distinct),
        "marks": _unused_marks(column, distinct, read),
        "words": _words(column, read),
    }


def _unused_marks(column: pd.Series, distinct: set[str], read: Spec | None) -> list[str]:
    marks = [*MISSING_MARKS, *(read or {}).get("marks", ())] if read or column.hasnans else []
    if marks and not read:
        marks.append("None")  # pandas, which most likely read the training file, blanks this too
    return [""] if read and read.get("as_written") else [m for m in marks if m not in distinct]


def _words(column: pd.Series, read: Spec | None) -> dict[str, str] | None:
    """Return the spelling that the reader gave each category, except those of a single row."""
    if not (read and read.get("has_words")):
        return None
    counts = column.value_counts()
    return {spelling_key(word): word for word in counts.index[counts > 1]}


def interface_of(estimator: Any, inputs: Spec) -> Interface:
    offers = ["give probabilities"] * hasattr(estimator, "predict_proba")
    if inputs["kind"] == "frame":
        kinds = {str(each["name"]): each.get("values", each)["kind"] for each in inputs["columns"]}
        return Interface(kinds, tuple(offers))
    if inputs["kind"] == "texts" and (name := inputs["column"]["name"]) is not None:
        offers.append(f"find the column {name} in a table")
    width = 1 if inputs["kind"] == "texts" else inputs.get("width")
    return Interface({unnamed_columns(width): ""} if width else {}, tuple(offers))


def unnamed_columns(count: int) -> str:
    return f"{count} unnamed column{'s' * (count != 1)}"


def signature(estimator: Any, inputs: Spec) -> ModelSignature:
    """Return the model's MLflow signature, in which every input column has the type `any`.

    MLflow's own types refuse or truncate rows that are fine.
    """
    method = ParamSpec("method", "string", methods_of(estimator)[0])
    return ModelSignature(_input_schema(inputs), _output_schema(estimator), ParamSchema([method]))


def _input_schema(inputs: Spec) -> Schema | None:
    """Return the schema of named input columns, or None if they have no names.

    Of unnamed columns, MLflow would silently drop any beyond the last.
    """
    names = [column["name"] for column in inputs.get("columns", ())]
    named = names and all(isinstance(name, str) and name for name in names)
    return Schema([ColSpec(AnyType(), name) for name in names]) if named else None


def _output_schema(estimator: Any) -> Schema:
    classes = getattr(estimator, "classes_", None)
    dtype = classes.dtype if isinstance(classes, np.ndarray) else np.dtype(float)
    return Schema([TensorSpec(np.dtype(str) if dtype.kind in "OSU" else dtype, (-1,))])
