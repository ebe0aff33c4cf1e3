"""The way round the seam: a plain `fit`, whose candidates are read from `cv_results_` afterwards.

It uses only what scikit-learn documents. That tells no candidate's error or warnings, and gives
only the mean of its times.
"""

import copy
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import indexable

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.work import Terms
from mlflow_tune.errors import InputError
from mlflow_tune.records import Candidate, FoldResult
from mlflow_tune.values import plain

_FAILED = "NoScore: The fit or its scoring failed. scikit-learn's warning gives the reason."


def terms_of(search: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Terms:
    """Work out the data, folds, scorer and parameters that the search's `fit` will use."""
    X, y = indexable(X, y)
    cv = check_cv(copy.deepcopy(search.cv), y, classifier=is_classifier(search.estimator))
    groups = {"groups": params["groups"]} if params.get("groups") is not None else {}
    with global_rng.undisturbed():
        folds = list(cv.split(X, y, **groups))
    scorer = check_scoring(search.estimator, search.scoring)
    fit_params = {name: value for name, value in params.items() if name != "groups"}
    weights = {name: value for name, value in params.items() if name == "sample_weight"}
    return Terms(X, y, folds, scorer, fit_params, weights)


def candidates_of(search: Any, started: float) -> Iterator[Candidate]:
    """Yield a candidate for each row of a fitted search's `cv_results_`."""
    results = getattr(search, "cv_results_", {})
    if not any(key.startswith("split0_test_") for key in results):
        raise InputError(
            f"{type(search).__name__} cannot be tracked: its `cv_results_` does not give each "
            "candidate's score on each fold, as that of GridSearchCV does."
        )
    for row, params in enumerate(results["params"]):
        yield Candidate(
            index=row,
            params=plain(dict(params)),
            folds=_folds(results, row),
            started=started,
            ended=time.time(),
            round=int(results["iter"][row]) if "iter" in results else 0,
            resources=int(results["n_resources"][row]) if "n_resources" in results else None,
        )


def winner_on_own_folds(search: Any, terms: Terms) -> tuple[FoldResult, ...]:
    """Score a halving search's winner on the full folds, since halving subsamples them.

    Any other search gets an empty result.
    """
    if "n_resources" not in search.cv_results_:
        return ()
    only = {name: [value] for name, value in search.best_params_.items()}
    settings = {name: getattr(search, name) for name in ("scoring", "n_jobs", "return_train_score")}
    again = GridSearchCV(search.estimator, only, cv=terms.folds, refit=False, **settings)
    with global_rng.leaving_no_trace():
        return _folds(again.fit(terms.X, terms.y, **terms.fit_params).cv_results_, 0)


def _folds(results: Mapping[str, Any], row: int) -> tuple[FoldResult, ...]:
    def scores(prefix: str) -> dict[str, float]:
        keys = (key for key in results if key.startswith(prefix))
        return {key.removeprefix(prefix): float(results[key][row]) for key in keys}

    fit, score = (scores(f"mean_{name}_time").get("", 0.0) for name in ("fit", "score"))
    folds: list[FoldResult] = []
    while test := scores(f"split{len(folds)}_test_"):
        error = _FAILED if all(map(math.isnan, test.values())) else None
        folds.append(FoldResult(test, scores(f"split{len(folds)}_train_"), fit, score, error))
    return tuple(folds)
