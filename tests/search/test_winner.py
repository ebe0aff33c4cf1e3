"""Scoring and registering the winner."""

import threading

import mlflow
import numpy as np
import pytest
from sklearn.model_selection import train_test_split

from mlflow_tune import InputError, TrackedSearch, TuneError, TuneWarning, register, score_holdout
from tests.support import searches
from tests.support.searches import OUTSIDE, children, runs, scripted_grid, small_grid

X, X_test, y, y_test = train_test_split(searches.X, searches.y, random_state=0)


def test_version_parent_and_winning_child_link_to_each_other(client):
    tracked = TrackedSearch(small_grid(), register_as="it's a model").fit(X, y)
    version = client.get_model_version_by_alias("it's a model", "challenger")
    parent = client.get_run(version.tags["tune.search_run_id"])
    child = client.get_run(version.tags["tune.best_run_id"])
    assert version.run_id == parent.info.run_id == tracked.run_id_
    assert float(version.tags["tune.best_score"]) == child.data.metrics["mean_test_score"]
    assert version.tags["tune.data_digest"] == parent.data.tags["tune.data_digest"]
    for run in (parent, child):
        assert run.data.tags["tune.model_version"] == "models:/it's a model/1"
    for uri in (tracked.model_uri_, "models:/it's a model@challenger"):
        np.testing.assert_array_equal(mlflow.pyfunc.load_model(uri).predict(X), tracked.predict(X))


def test_a_store_given_by_argument_is_the_only_one_touched(client, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'untouched.db'}")
    tracked = TrackedSearch(small_grid(), tracking_uri="sqlite:///mlflow.db", register_as="m")
    tracked.fit(X, y)
    assert score_holdout(tracked.run_id_, X_test, y_test, tracking_uri=client.tracking_uri) > 0.5
    assert client.get_model_version("m", "1").run_id == tracked.run_id_
    assert not (tmp_path / "untouched.db").exists()


def test_a_stored_search_is_scored_and_registered_by_run_id(client):
    tracked = TrackedSearch(small_grid(scoring="neg_log_loss")).fit(X, y)
    score = score_holdout(tracked.run_id_, X_test, y_test)
    assert score == tracked.score(X_test, y_test)
    assert register(tracked.run_id_, "m", alias="trial") == register(tracked, "m") == 1
    assert (
        float(client.get_model_version_by_alias("m", "trial").tags["tune.holdout_score"]) == score
    )


def test_the_holdout_is_logged_and_each_further_scoring_counted(client):
    first = TrackedSearch(small_grid(), register_as="m").fit(X, y)
    first.score(X_test, y_test)
    assert "holdout_score" not in client.get_run(first.run_id_).data.metrics
    score = first.score_holdout(X_test, y_test)
    assert client.get_run(first.run_id_).data.metrics["holdout_score"] == score
    assert float(client.get_model_version("m", "1").tags["tune.holdout_score"]) == score
    first.score_holdout(X_test, y_test)
    second = TrackedSearch(small_grid([5.0])).fit(X, y)
    second.score_holdout(X_test, y_test)
    assert "scored 3 times" in client.get_run(second.run_id_).data.tags["mlflow.note.content"]
    elsewhere = TrackedSearch(small_grid(), experiment="other").fit(X, y)
    elsewhere.score_holdout(X_test, y_test)
    assert elsewhere.finished_.record.holdout.times_scored == 1


def test_the_training_rows_are_no_holdout(client):
    with pytest.raises(InputError, match="trained on these very rows"):
        TrackedSearch(small_grid()).fit(X, y).score_holdout(X, y)


@pytest.mark.parametrize("alias", ["latest", "v3", "a b", ""])
def test_an_alias_that_the_registry_would_refuse_makes_no_version(client, alias):
    with pytest.raises(InputError, match="alias"):
        TrackedSearch(small_grid([1.0])).fit(X, y).register("m", alias)
    assert not client.search_registered_models()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_best_candidate_with_a_failed_fold_is_warned_of_and_never_registered(client, monkeypatch):
    failures = iter([ValueError("one bad fold")])

    def fail_once(estimator, X):
        if estimator.level == 1 and (error := next(failures, None)):
            raise error

    monkeypatch.setattr(OUTSIDE, "hook", fail_once)
    with pytest.warns(TuneWarning, match="one bad fold"):
        tracked = TrackedSearch(scripted_grid(3, error_score=99), register_as="m").fit(X, y)
    assert (tracked.best_index_, tracked.model_version_) == (1, None)
    with pytest.raises(InputError, match="failed on a fold"):
        tracked.register("m")
    assert not client.search_registered_models()


def test_a_refit_that_raises_leaves_every_candidate_and_a_failed_parent(client, monkeypatch):
    def fail_on_all_rows(estimator, rows):
        if len(rows) == len(X):
            raise MemoryError("too big")

    monkeypatch.setattr(OUTSIDE, "hook", fail_on_all_rows)
    with pytest.raises(MemoryError):
        TrackedSearch(scripted_grid(4), register_as="m").fit(X, y)
    (parent,) = runs(client, "search")
    assert (parent.info.status, parent.data.tags["tune.error"]) == (
        "FAILED",
        "MemoryError: too big",
    )
    assert [child.info.status for child in children(client, parent.info.run_id)] == ["FINISHED"] * 4
    assert not client.search_registered_models()


def test_a_model_that_will_not_serialise_loses_no_result(client, monkeypatch, caplog):
    monkeypatch.setattr(OUTSIDE, "hook", lambda model, X: setattr(model, "_lock", threading.Lock()))
    tracked = TrackedSearch(scripted_grid(4)).fit(X, y)
    assert tracked.model_uri_ is None and len(tracked.predict(X)) == len(X)
    assert "lock" in caplog.text
    with pytest.raises(TuneError, match="lock"):
        TrackedSearch(scripted_grid(4), register_as="m").fit(X, y)
    assert [run.info.status for run in runs(client, "search")] == ["FAILED"] * 2
    assert [run.info.status for run in runs(client, "candidate")] == ["FINISHED"] * 8
    assert not client.search_registered_models()
