"""`TrackedSearch` as an estimator, and as a guest in the caller's process."""

import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import joblib
import mlflow
import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.svm import SVC

from mlflow_tune import InputError, TrackedSearch
from tests.support.searches import (
    X,
    assert_same_results,
    assert_stored_whole,
    children,
    runs,
    scripted_grid,
    small_grid,
    y,
)

GROUPS = np.arange(len(X)) % 12
CASES = {
    "groups": (small_grid(cv=GroupKFold(3)), X, y, {"groups": GROUPS}),
    "weights": (small_grid(), X, y, {"sample_weight": 1.0 + GROUPS}),
    "sparse": (small_grid(), sparse.csr_matrix(X), y, {}),
    "lists": (small_grid(), X.tolist(), y.tolist(), {}),
    "precomputed": (GridSearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1]}), X @ X.T, y, {}),
    "no y": (GridSearchCV(KMeans(random_state=0), {"n_clusters": [2, 3]}, cv=2), X, None, {}),
    "processes": (small_grid(n_jobs=2), X, y, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_plain_answer_and_stores_it(client, case):
    search, X, y, params = CASES[case]
    plain = clone(search).fit(X, y, **params)
    tracked = TrackedSearch(search, register_as="m").fit(X, y, **params)
    assert_same_results(tracked.cv_results_, plain.cv_results_)
    assert_stored_whole(client, tracked.run_id_, plain.cv_results_)
    np.testing.assert_array_equal(tracked.predict(X), plain.predict(X))
    assert tracked.score(X, y) == plain.score(X, y)
    assert tracked.model_version_ == 1


def test_it_has_what_the_plain_search_has_and_nothing_else(client):
    tracked = TrackedSearch(small_grid())
    assert is_classifier(tracked)
    assert not hasattr(tracked, "best_params_") and not hasattr(tracked, "run_id_")
    with pytest.raises(NotFittedError):
        tracked.predict(X)
    plain = small_grid().fit(X, y)
    tracked.fit(X, y)
    for name in dir(plain):
        assert name.startswith("_") or hasattr(tracked, name) == hasattr(plain, name), name
    assert not hasattr(tracked, "transform")
    assert tracked.model_version_ is None


def test_without_a_refit_there_is_no_model(client):
    tracked = TrackedSearch(small_grid(scoring=["f1", "recall"], refit=False)).fit(X, y)
    assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)
    assert tracked.model_uri_ is None and not hasattr(tracked, "predict")
    with pytest.raises(InputError, match="refit"):
        tracked.register("m")


def test_it_clones_and_a_pickled_copy_can_still_register(client):
    tracked = TrackedSearch(small_grid(), name="n").set_params(search__cv=2).fit(X, y)
    assert not hasattr(clone(tracked), "run_id_")
    copy = pickle.loads(pickle.dumps(tracked))
    assert (copy.run_id_, copy.n_splits_) == (tracked.run_id_, 2)
    assert copy.register("m") == 1


def test_groups_are_routed_through_an_outer_cross_validation(client):
    with sklearn.config_context(enable_metadata_routing=True):
        search = small_grid(cv=GroupKFold(3))
        options = {"cv": GroupKFold(2), "params": {"groups": GROUPS}}
        tracked = cross_validate(TrackedSearch(search), X, y, **options)
        plain = cross_validate(search, X, y, **options)
    np.testing.assert_array_equal(tracked["test_score"], plain["test_score"])
    assert (len(runs(client, "search")), len(runs(client, "candidate"))) == (2, 6)


def test_inside_another_tracked_search_it_stores_nothing_of_its_own(client):
    outer = GridSearchCV(TrackedSearch(small_grid()), {"search__cv": [2, 3]}, cv=2)
    TrackedSearch(outer).fit(X, y)
    assert (len(runs(client, "search")), len(runs(client, "candidate"))) == (1, 2)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_nor_does_it_in_the_threads_or_processes_that_an_estimator_starts(client, backend):
    members = [("a", TrackedSearch(small_grid())), ("b", LogisticRegression())]
    with joblib.parallel_config(backend=backend):
        TrackedSearch(GridSearchCV(VotingClassifier(members, n_jobs=2), {}, cv=2)).fit(X, y)
    assert (len(runs(client, "search")), len(runs(client, "candidate"))) == (1, 1)


def test_importing_and_using_the_package_leaves_mlflows_settings_alone(client):
    TrackedSearch(small_grid()).fit(X, y)
    assert "get" not in vars(mlflow.environment_variables.MLFLOW_HTTP_REQUEST_MAX_RETRIES)


def test_it_nests_under_the_active_run_and_leaves_the_callers_state_alone(client):
    experiment = mlflow.set_experiment("mine")
    search = GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2)
    before = pickle.dumps(search)
    with mlflow.start_run() as outer:
        environment, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
        tracked = TrackedSearch(search, experiment="other", register_as="m").fit(X, y)
        assert mlflow.active_run().info.run_id == outer.info.run_id
        assert (dict(os.environ), signal.getsignal(signal.SIGTERM)) == (environment, handler)
    parent = client.get_run(tracked.run_id_)
    assert parent.data.tags["mlflow.parentRunId"] == outer.info.run_id
    assert parent.info.experiment_id == experiment.experiment_id
    assert pickle.dumps(search) == before
    alone = TrackedSearch(search).fit(X, y)
    assert client.get_run(alone.run_id_).info.experiment_id == experiment.experiment_id


def test_with_mlflow_autolog_on_nothing_is_doubled_and_it_works_afterwards(client):
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    try:
        tracked = TrackedSearch(small_grid()).fit(X, y)
        assert len(runs(client)) == 4
        assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)
        sklearn.linear_model.Ridge().fit(X, y)
        assert len(runs(client)) == 5
    finally:
        mlflow.sklearn.autolog(disable=True)


def test_searches_in_threads_keep_their_own_children(client):
    def fit(n):
        return TrackedSearch(scripted_grid(n, seconds=0.01), experiment="threads").fit(X, y)

    with ThreadPoolExecutor(2) as threads:
        for tracked, n in zip(threads.map(fit, [4, 7]), [4, 7], strict=True):
            assert len(children(client, tracked.run_id_)) == n


@pytest.mark.parametrize(
    ("search", "options", "message"),
    [
        (small_grid(scoring="accuracy_score"), {}, "did you mean accuracy"),
        (GridSearchCV(LogisticRegression(), {"max_itr": [1]}), {}, "did you mean max_iter"),
        (LogisticRegression(), {}, "search"),
        (small_grid(), {"register_as": "team/model"}, "Did you mean team-model"),
        (small_grid(refit=False), {"register_as": "m"}, "refit=False"),
        (small_grid(), {"tags": {"a*b": 1}}, "tag name"),
        (small_grid(), {"experiment": ""}, "experiment"),
        (small_grid(), {"progress": "yes"}, "progress"),
        (small_grid(), {"time_budget": -1}, "time_budget"),
        (small_grid(), {"seed": -1}, "seed"),
        (small_grid(), {"resume": "last"}, "nothing like this to resume"),
        (small_grid(cv=500), {}, "n_splits=500"),
    ],
)
def test_bad_input_is_refused_before_any_run_exists(client, search, options, message):
    with pytest.raises(ValueError, match=message):
        TrackedSearch(search, **options).fit(X, y)
    assert not runs(client)


def test_a_deleted_experiment_is_named_as_such(client):
    client.delete_experiment(client.create_experiment("gone"))
    with pytest.raises(InputError, match="mlflow experiments restore"):
        TrackedSearch(small_grid(), experiment="gone").fit(X, y)


def test_printing_it_shows_no_credentials():
    tracked = clone(TrackedSearch(small_grid(), tracking_uri="http://me:hunter2@127.0.0.1:1"))
    for shown in (repr(tracked), tracked._repr_html_(), str(tracked.get_params())):
        assert "127.0.0.1:1" in shown and "hunter2" not in shown
