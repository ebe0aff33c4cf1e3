"""Searches to compare: records with fold scores chosen by hand, and the first reference case."""

import math
from dataclasses import replace

import numpy as np
from scipy.stats import loguniform
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import mlflow_tune
from mlflow_tune.records import (
    Candidate,
    DataSummary,
    Dimension,
    FoldResult,
    Scoring,
    SearchRecord,
    Setup,
)

ACCURACY = Scoring("score", "accuracy", False, "accuracy", "accuracy")
RMSE = Scoring("score", "neg_root_mean_squared_error", True, "rmse", "rmse")
FOLDS = np.array([0.80, 0.84, 0.82, 0.86, 0.78])
HOSTILE = [
    "<iframe src=//x></iframe><img src=x onerror=alert(1)>",
    "</script><script>alert(1)</script>",
    "[a](javascript:b) ![c](d) | *e* `f` \\",
    "[red]a[/] {{ 7*7 }} \x1b[2J\"'",
    "_$\\bad{$ &amp; @me :smile: www.a.invalid 名",
]


def candidate(params, scores, *, train=None, seconds=1.0, error=None, **fields):
    """With an `error`, the folds whose score is NaN have failed."""
    folds = tuple(
        FoldResult(
            {"score": float(score)},
            {} if train is None else {"score": train},
            seconds,
            0.0,
            error if math.isnan(score) else None,
        )
        for score in scores
    )
    return Candidate(0, params, folds, 0.0, 1.0, **fields)


def failed(params, error="ValueError: no"):
    return candidate(params, [math.nan] * len(FOLDS), error=error)


def search(name, candidates, *, test_rows=100, **fields):
    """`fields` replace those of the record or of its setup."""
    rows = [replace(each, index=at, run_id=f"child{at}") for at, each in enumerate(candidates)]
    names = dict.fromkeys(key for each in rows for key in each.params)
    space = {
        key: Dimension("", tuple(each.params[key] for each in rows if key in each.params))
        for key in names
    }
    folds = max(len(each.folds) for each in rows)
    setup = Setup(
        strategy="grid",
        estimator="Model",
        estimator_digest="model",
        space=(space,),
        space_digest="space",
        scoring=ACCURACY,
        cv="KFold",
        fold_sizes=((test_rows * max(1, folds - 1), test_rows),) * folds,
        folds_digest="folds",
        data=DataSummary("data", 500, 4),
        budget=len(rows),
        seed=0,
        seeds={},
        repeatable=True,
        versions={},
    )
    setup = replace(setup, **{key: fields.pop(key) for key in vars(setup) if key in fields})
    best = int(np.nan_to_num([each.mean("score") for each in rows], nan=-np.inf).argmax())
    fields = {"best_index": best, "n_proposed": len(rows), "run_id": "parent", **fields}
    return SearchRecord(name=name, experiment_id="0", setup=setup, candidates=tuple(rows), **fields)


def single(name, scores, *, seconds=1.0, **fields):
    return search(name, [candidate({"C": 1}, scores, seconds=seconds)], **fields)


def case_1(**tracking):
    """The fitted grid and random search."""
    pipe = Pipeline([("scaler", StandardScaler()), ("model", LogisticRegression(max_iter=1000))])
    shared = {"cv": StratifiedKFold(5, shuffle=True, random_state=42), "return_train_score": True}
    grid = {"model__C": [0.01, 0.1, 1.0, 10.0], "model__class_weight": [None, "balanced"]}
    space = {**grid, "model__C": loguniform(1e-3, 1e3)}
    searches = {
        "grid": GridSearchCV(pipe, grid, **shared),
        "random": RandomizedSearchCV(pipe, space, n_iter=8, random_state=42, **shared),
    }
    X, y = load_breast_cancer(return_X_y=True)
    return [
        mlflow_tune.TrackedSearch(search, name=name, **tracking).fit(X, y)
        for name, search in searches.items()
    ]
