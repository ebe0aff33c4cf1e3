"""Other people's estimators and searches are tracked with the plain search's results."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from scipy.stats import uniform
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from mlflow_tune import TrackedSearch, autolog
from tests.support.searches import assert_same_results, assert_stored_whole, children

X, y = make_classification(200, 6, weights=[0.8], random_state=0)
SCORED = {"cv": 2, "scoring": "neg_log_loss"}


class Zoom(BaseSearchCV):
    """Looks ever closer around the best C. It has no space, and a `fit` of its own."""

    def __init__(self, estimator, rounds=2, *, cv=None, scoring=None):
        super().__init__(estimator, cv=cv, scoring=scoring)
        self.rounds = rounds

    def fit(self, X, y, *, groups=None):
        self.centres_ = [1.0]
        return super().fit(X, y, groups=groups)

    def _run_search(self, evaluate_candidates):
        for number in range(self.rounds):
            step = 10 ** (1 / (number + 1))
            candidates = [{"C": self.centres_[-1] * each} for each in (1 / step, step)]
            results = evaluate_candidates(candidates, more_results={"zoom": [number] * 2})
            self.centres_.append(results["params"][results["mean_test_score"].argmax()]["C"])


def resampling(seed):
    steps = [
        ("scaler", StandardScaler()),
        ("sampler", SMOTE(random_state=seed)),
        ("model", LogisticRegression()),
    ]
    samplers = [SMOTE(random_state=seed), RandomUnderSampler(random_state=seed), "passthrough"]
    return GridSearchCV(Pipeline(steps), {"sampler": samplers, "model__C": [0.1, 1]}, **SCORED)


XGB = XGBClassifier(n_jobs=1, subsample=0.7, n_estimators=6)
LGBM = LGBMClassifier(n_jobs=1, verbose=-1, colsample_bytree=0.6, n_estimators=6)
CASES = {
    "xgboost": (GridSearchCV(XGB, {"n_estimators": [2, 6], "eta": [0.1, 0.5]}, **SCORED), {}),
    "xgboost, stopping early": (
        GridSearchCV(
            clone(XGB).set_params(early_stopping_rounds=1), {"n_estimators": [2, 40]}, **SCORED
        ),
        {"eval_set": [(X[:30], y[:30])], "verbose": False},
    ),
    "lightgbm, weighted": (
        GridSearchCV(LGBM, {"n_estimators": [2, 6], "max_bin": [8, 64]}, **SCORED),
        {"sample_weight": y + 1.0},
    ),
    "lightgbm, random": (
        RandomizedSearchCV(LGBM, {"learning_rate": uniform()}, n_iter=2, random_state=0, **SCORED),
        {},
    ),
    "imbalanced-learn": (resampling(0), {}),
    "a subclass": (Zoom(LogisticRegression(), **SCORED), {}),
}


def assert_same_search(tracked, plain):
    def comparable(results):  # estimators among the values are copies, and equal only as text
        return {k: list(map(str, v)) if k.startswith("param") else v for k, v in results.items()}

    assert_same_results(comparable(tracked.cv_results_), comparable(plain.cv_results_))
    np.testing.assert_array_equal(tracked.predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize(("search", "params"), CASES.values(), ids=CASES)
def test_results_are_identical_and_all_stored(client, search, params):
    plain = clone(search).fit(X, y, **params)
    tracked = TrackedSearch(search).fit(X, y, **params)
    assert_same_search(tracked, plain)
    assert_stored_whole(client, tracked.run_id_, plain.cv_results_)
    assert client.get_run(tracked.run_id_).data.tags["tune.repeatable"] == "true"


def test_samplers_get_the_seed_and_their_children_say_so(client):
    tracked = TrackedSearch(resampling(None), seed=3).fit(X, y)
    assert_same_search(tracked, resampling(3).fit(X, y))
    stored = children(client, tracked.run_id_)[:3]
    assert [run.data.params.get("seed.sampler__random_state") for run in stored] == ["3", "3", None]


def test_a_subclass_is_autologged_under_its_own_name(client):
    plain = Zoom(LogisticRegression(), **SCORED).fit(X, y)
    autolog()
    try:
        tracked = clone(plain).fit(X, y, groups=None)
    finally:
        autolog(disable=True)
    assert tracked.centres_ == plain.centres_
    assert client.get_run(tracked.run_id_).data.tags["tune.strategy"] == "Zoom"
