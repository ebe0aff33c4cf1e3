"""The steps that turn a raw table into numbers. As part of the model, they fit within each fold."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import get_tags

from mlflow_tune.errors import InputError
from mlflow_tune.project.data.column_kinds import numeric_columns
from mlflow_tune.project.estimators import pipeline_of

_STEP_NAMES = {
    "tablevectorizer": "vectorize",
    "simpleimputer": "impute",
    "squashingscaler": "scale",
}
_NUMERIC_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "imblearn")


def needs_preprocessing(estimator: Any, X: pd.DataFrame) -> bool:
    """Return whether the model is known to refuse these columns. Others get them unchanged."""
    steps = [step for _, step in _steps_of(estimator) if not isinstance(step, str)]
    if not steps or any(map(_may_take_raw_columns, steps)):
        return False
    if len(numeric_columns(X)) < X.shape[1]:
        return True
    fills_in = any("Imputer" in type(step).__name__ for step in steps)
    allows_nan = all(get_tags(step).input_tags.allow_nan for step in steps)
    return not (fills_in or allows_nan) and bool(X.isna().any(axis=None))


def _may_take_raw_columns(step: Any) -> bool:
    kind = type(step)
    if kind.__module__.partition(".")[0] not in _NUMERIC_LIBRARIES:
        return True
    selects = isinstance(step, ColumnTransformer | FeatureUnion | FunctionTransformer | Pipeline)
    wraps_pipeline = any(isinstance(inner, Pipeline) for inner in step.get_params().values())
    return selects or wraps_pipeline or kind.__name__.endswith(("Encoder", "Vectorizer"))


def with_preprocessing(estimator: Any, X: pd.DataFrame) -> Any:
    """Return a pipeline of skrub's steps for this kind of model, followed by the model's own.

    A bare estimator becomes the step `model`.
    """
    from skrub import tabular_pipeline

    _refuse_infinity(X)
    own = _steps_of(estimator)
    # Steps of the user's own get what a linear model would: scaled numbers, none missing.
    suggested = tabular_pipeline(own[-1][1] if len(own) == 1 else Ridge()).steps[:-1]
    if len(numeric_columns(X)) == X.shape[1]:
        suggested = suggested[1:]  # nothing to encode, and the vectorizer is the slowest step
    else:
        _fit_to_table(suggested[0][1], X)
    taken = {name for name, _ in own}
    renamed = [(_STEP_NAMES.get(name, name), step) for name, step in suggested]
    return pipeline_of([(f"auto_{n}" if n in taken else n, step) for n, step in renamed] + own)


def _fit_to_table(vectorizer: Any, X: pd.DataFrame) -> None:
    if isinstance(vectorizer.low_cardinality, OneHotEncoder):
        # Or each category that a fold has not seen is warned of.
        vectorizer.low_cardinality.set_params(drop=None)
    reread = _texts_read_again(X)
    few = [name for name in reread if X[name].nunique() < vectorizer.cardinality_threshold]
    many = [name for name in reread if name not in few]
    encoders = [(vectorizer.low_cardinality, few), (vectorizer.high_cardinality, many)]
    if reread:  # these go straight to their encoders
        specific = [(clone(encoder), names) for encoder, names in encoders if names]
        vectorizer.set_params(specific_transformers=specific)


def _texts_read_again(X: pd.DataFrame) -> list[str]:
    """Return the text columns in which skrub would find numbers, dates or blanks of its own."""
    from skrub import TableVectorizer

    texts = [name for name, column in X.items() if infer_dtype(column) == "string"]
    if not texts:
        return []
    kinds = ("low_cardinality", "high_cardinality", "numeric", "datetime")
    with warnings.catch_warnings(action="ignore"):
        read = TableVectorizer(**dict.fromkeys(kinds, "passthrough")).fit_transform(X[texts])
    return [
        name
        for name in texts
        if name not in read or read[name].dtype.kind != "O" or read[name].count() < X[name].count()
    ]


def _steps_of(estimator: Any) -> list[tuple[str, Any]]:
    return list(estimator.steps) if isinstance(estimator, Pipeline) else [("model", estimator)]


def _refuse_infinity(X: pd.DataFrame) -> None:
    for name, column in X.select_dtypes("floating").items():
        if np.isinf(column).any():
            raise InputError(
                f"The column {name!r} holds infinite values. Make those cells empty, "
                "or leave it out with --drop."
            )
