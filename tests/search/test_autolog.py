import inspect
import pickle
import warnings

import mlflow
import numpy as np
import pytest
from joblib import parallel_config
from scipy.stats import uniform
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    RandomizedSearchCV,
    cross_validate,
)
from sklearn.tree import ExtraTreeClassifier

from mlflow_tune import (
    InputError,
    TPESearchCV,
    TrackedSearch,
    autolog,
    compare,
    register,
    score_holdout,
)
from mlflow_tune.engine.compat.sklearn_private import BaseSearchCV
from mlflow_tune.tracking.store import Store
from tests.support.searches import (
    X,
    assert_same_results,
    assert_stored_whole,
    fitted_levels,
    runs,
    scripted_grid,
    small_grid,
    y,
)

pytestmark = pytest.mark.usefixtures("client")


@pytest.fixture(autouse=True)
def switched_off_afterwards():
    yield
    autolog(disable=True)


def unseeded(kind, **options):
    return kind(ExtraTreeClassifier(), {"max_features": uniform(0.1, 0.9)}, **options)


def with_and_without(script):
    plain = script()
    autolog()
    return script(), plain


@pytest.mark.parametrize(
    "search",
    [
        unseeded(RandomizedSearchCV, n_iter=3, cv=KFold(3, shuffle=True)),
        unseeded(HalvingRandomSearchCV, n_candidates=4, cv=2),
        unseeded(TPESearchCV, n_iter=5, cv=KFold(2, shuffle=True)),
    ],
    ids=lambda search: type(search).__name__,
)
def test_a_script_seeded_only_globally_gives_the_same_results(client, search):
    def script():
        np.random.seed(0)
        return clone(search).fit(X, y), np.random.rand()

    (tracked, next_draw), (plain, plain_next_draw) = with_and_without(script)
    assert_same_results(tracked.cv_results_, plain.cv_results_)
    np.testing.assert_array_equal(
        tracked.best_estimator_.tree_.threshold, plain.best_estimator_.tree_.threshold
    )
    assert next_draw == plain_next_draw
    assert vars(tracked).keys() == vars(plain).keys() | {"run_id_"}
    assert_stored_whole(client, tracked.run_id_, plain.cv_results_)
    assert client.get_run(tracked.run_id_).data.tags["tune.repeatable"] == "false"


def test_the_fitted_search_pickles_without_us_and_fit_looks_as_before():
    def script():
        search = small_grid().fit(X=X, y=y)
        return b"mlflow" in pickle.dumps(search), inspect.signature(search.fit), search.fit.__doc__

    tracked, plain = with_and_without(script)
    assert tracked == plain
    assert not tracked[0]


def test_the_same_warnings_are_given():
    def script():
        with warnings.catch_warnings(record=True, action="always") as caught:
            GridSearchCV(LogisticRegression(max_iter=1), {"C": [-1, 1]}, cv=2).fit(X, y)
        return [(each.category, str(each.message)[:50]) for each in caught]

    tracked, plain = with_and_without(script)
    assert tracked == plain
    assert len({category for category, _ in plain}) == 3


@pytest.mark.parametrize(
    "fit",
    [
        lambda: small_grid(scoring="accuracy_score").fit(X, y),
        lambda: GridSearchCV(LogisticRegression(), {"c": [1]}).fit(X, y),
        lambda: GridSearchCV(LogisticRegression, {}).fit(X, y),
        lambda: small_grid([-1]).fit(X, y),
        lambda: small_grid([1, -1], error_score="raise").fit(X, y),
        lambda: small_grid().fit(X, y[:5]),
        lambda: small_grid().fit(X, y, y),
    ],
)
def test_the_same_errors_are_raised(client, fit):
    def script():
        with pytest.raises((TypeError, ValueError, AttributeError)) as raised:
            fit()
        return raised.type, str(raised.value)[:40]

    tracked, plain = with_and_without(script)
    assert tracked == plain
    assert {run.info.status for run in runs(client, "search")} <= {"FAILED"}


def test_a_seed_repeats_the_search_and_leaves_its_parameters_alone(client):
    search = unseeded(RandomizedSearchCV, n_iter=3, cv=KFold(3, shuffle=True))
    expected = TrackedSearch(search, seed=5).fit(X, y)
    before = repr(search.get_params())
    autolog(seed=5, experiment="team", name="nightly", tags={"owner": "risk"})
    assert search.fit(X, y) is search
    assert repr(search.get_params()) == before
    assert_same_results(search.cv_results_, expected.cv_results_)
    np.testing.assert_array_equal(search.predict(X), expected.predict(X))
    run = client.get_run(search.run_id_)
    assert client.get_experiment(run.info.experiment_id).name == "team"
    assert (run.info.run_name, run.data.tags["owner"], run.data.params["seed"]) == (
        "nightly",
        "risk",
        "5",
    )


def test_autologged_searches_are_compared_scored_and_registered(client):
    autolog()
    good, poor = small_grid().fit(X[:90], y[:90]), small_grid([1e-9]).fit(X[:90], y[:90])
    assert compare(good, poor).winner.run_id_ == good.run_id_
    assert score_holdout(good, X[90:], y[90:]) == good.score(X[90:], y[90:])
    assert register(good, "model") == 1
    assert client.get_model_version_by_alias("model", "challenger").run_id == good.run_id_


@pytest.mark.slow
@pytest.mark.parametrize("ours_first", [True, False])
def test_beside_mlflows_autolog_nothing_is_doubled_and_each_can_be_switched_off(client, ours_first):
    switches = [autolog, lambda: mlflow.sklearn.autolog(log_models=False, log_datasets=False)]
    for switch_on in switches if ours_first else switches[::-1]:
        switch_on()
    try:
        search = small_grid().fit(X, y)
        assert_stored_whole(client, search.run_id_, search.cv_results_)
        assert len(runs(client)) == 4
        LogisticRegression().fit(X, y)
        assert len(runs(client)) == 5
    finally:
        mlflow.sklearn.autolog(disable=True)
    small_grid().fit(X, y)
    assert len(runs(client)) == 9


def test_disabling_restores_everything(client):
    before = dict(vars(BaseSearchCV)), dict(vars(GridSearchCV))
    autolog()
    autolog(experiment="again")
    autolog(disable=True)
    assert (dict(vars(BaseSearchCV)), dict(vars(GridSearchCV))) == before
    assert not hasattr(small_grid().fit(X, y), "run_id_")
    assert runs(client) == []


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_search_inside_another_is_not_stored(client, n_jobs):
    autolog()
    with parallel_config(backend="threading"):
        outer = GridSearchCV(small_grid(), {"cv": [2, 3]}, cv=2, n_jobs=n_jobs).fit(X, y)
    assert len(runs(client)) == 3
    assert not hasattr(outer.best_estimator_, "run_id_")


def test_a_tracked_search_is_stored_once_and_each_outer_fold_has_its_search(client):
    autolog()
    TrackedSearch(small_grid(refit=False)).fit(X, y)
    assert len(runs(client, "search")) == 1
    cross_validate(small_grid(), X, y, cv=2)
    assert len(runs(client, "search")) == 3


def test_an_unreachable_store_is_tried_once_and_fails_nothing(tmp_path, caplog, monkeypatch):
    tries, checked = [], Store.checked
    monkeypatch.setattr(Store, "checked", lambda store: tries.append(store) or checked(store))
    autolog(tracking_uri="nowhere://store")
    searches = [scripted_grid(2, log=tmp_path / "fits").fit(X, y) for _ in range(3)]
    assert len(tries) == caplog.text.count("Cannot reach") == 1
    assert len(fitted_levels(tmp_path / "fits")) == 3 * 2 * 3
    assert all(
        hasattr(each, "best_estimator_") and not hasattr(each, "run_id_") for each in searches
    )


def test_a_store_that_refuses_the_run_costs_no_second_fit(client, tmp_path, caplog):
    autolog(experiment="gone")
    search = scripted_grid(2, log=tmp_path / "fits").fit(X, y)
    client.delete_experiment(client.get_run(search.run_id_).info.experiment_id)
    search.fit(X, y)
    assert "untracked" in caplog.text
    assert len(fitted_levels(tmp_path / "fits")) == 2 * 2 * 3
    with pytest.raises(InputError, match="has no run"):
        register(search, "stale")


def test_a_subclass_that_runs_its_own_fits_is_fitted_once(caplog):
    class OwnFits(GridSearchCV):
        def fit(self, X, y):
            self.fits_ = getattr(self, "fits_", 0) + 1
            return self

    autolog()
    assert OwnFits(LogisticRegression(), {}).fit(X, y).fits_ == 1
    assert "not tracked" in caplog.text


def test_a_search_that_cannot_race_runs_in_full(client, caplog):
    autolog(race=True)
    search = unseeded(TPESearchCV, n_iter=3, cv=2).fit(X, y)
    assert_stored_whole(client, search.run_id_, search.cv_results_)
    assert "runs in full" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"experimnt": "a"}, "did you mean experiment"),
        ({"resume": "last"}, "TrackedSearch"),
        ({"seed": -1}, "whole number"),
        ({"time_budget": "soon"}, "seconds"),
        ({"register_as": "a/b"}, "a/b"),
        ({"disable": "cancer"}, "by name"),
    ],
)
def test_bad_options_are_refused_and_switch_nothing_on(options, message):
    with pytest.raises(InputError, match=message):
        autolog(**options)
    assert not hasattr(small_grid().fit(X, y), "run_id_")
