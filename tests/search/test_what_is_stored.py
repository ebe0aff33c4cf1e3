"""The storage format, as someone who queries MLflow sees it."""

import csv
import json
import logging
import subprocess
import time
import warnings
from pathlib import Path

import mlflow
import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import InputError, TrackedSearch
from mlflow_tune.search.lookup import find_searches
from tests.support.searches import (
    OUTSIDE,
    Scripted,
    X,
    assert_same_results,
    assert_stored_whole,
    children,
    runs,
    scripted_grid,
    small_grid,
    y,
)


def artifact(client, run_id, name):
    return Path(client.download_artifacts(run_id, name, ".")).read_text()


@pytest.fixture(params=["sqlite", pytest.param("server", marks=pytest.mark.slow)])
def any_client(request, client):
    is_server = request.param == "server"
    return mlflow.MlflowClient(request.getfixturevalue("server")) if is_server else client


def test_parent_and_children_carry_the_documented_names(any_client):
    client = any_client
    pipe = Pipeline([("scaler", StandardScaler()), ("model", LogisticRegression())])
    space = {"model__C": [0.001, 0.1], "model__class_weight": [None, "balanced"]}
    search = GridSearchCV(pipe, space, cv=KFold(3, shuffle=True), return_train_score=True)
    before = time.time() * 1000
    tracked = TrackedSearch(
        search, experiment="names", tracking_uri=client.tracking_uri, seed=7, tags={"week": 3}
    ).fit(X, y)

    assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)
    parent, found = client.get_run(tracked.run_id_), children(client, tracked.run_id_)
    best = found[tracked.best_index_]
    assert parent.data.tags.items() >= {
        ("tune.role", "search"),
        ("tune.schema", "1"),
        ("tune.strategy", "grid"),
        ("tune.repeatable", "true"),
        ("tune.best_run_id", best.info.run_id),
        ("week", "3"),
    }
    assert {"mlflow.user", "mlflow.source.name", "tune.folds_digest"} <= parent.data.tags.keys()
    assert f"/runs/{best.info.run_id}?" in parent.data.tags["mlflow.note.content"]
    assert parent.data.params["best.model__C"] == str(tracked.best_params_["model__C"])
    assert parent.data.params.items() >= {("seed", "7"), ("seed.cv", "7"), ("search.budget", "4")}
    assert "space.model__C" in parent.data.params
    assert parent.data.metrics["best_score"] == tracked.best_score_
    assert (parent.data.metrics["n_candidates"], parent.data.metrics["n_failed"]) == (4, 0)
    curve = sorted(client.get_metric_history(tracked.run_id_, "best_so_far"), key=lambda m: m.step)
    assert [point.step for point in curve] == [1, 2, 3, 4]
    assert curve[-1].value == tracked.best_score_
    assert parent.inputs.dataset_inputs[0].dataset.digest == parent.data.tags["tune.data_digest"]

    assert best.data.tags["tune.best"] == "true"
    assert found[3].info.run_name == "#3 C=0.1 class_weight=balanced"
    assert found[3].data.params == {
        "model__C": "0.1",
        "model__class_weight": "balanced",
        "seed": "7",
        "seed.cv": "7",
        "seed.model__random_state": "7",
    }
    assert before <= best.info.start_time <= best.info.end_time <= parent.info.end_time
    table = list(csv.DictReader(artifact(client, tracked.run_id_, "cv_results.csv").splitlines()))
    assert [float(row["mean_test_score"]) for row in table] == [
        *tracked.cv_results_["mean_test_score"]
    ]
    record = json.loads(artifact(client, tracked.run_id_, "search.json"))["search"]
    assert [each["run_id"] for each in record["candidates"]] == [c.info.run_id for c in found]
    assert not list(Path(".mlflow-tune").glob("outbox-*"))


def test_a_stored_search_reads_back_equal_to_the_live_one(client):
    space = {"max_depth": [2, 10, None], "class_weight": [{0: 1.0, 1: 2.5}, "balanced"]}
    search = GridSearchCV(
        DecisionTreeClassifier(), space, cv=3, scoring=["f1", "recall"], refit="f1"
    )
    tracked = TrackedSearch(search).fit(X, y)
    (stored,) = find_searches([tracked.run_id_[:10]])
    assert stored.record == tracked.finished_.record
    assert [dict(each.params) for each in stored.record.candidates] == tracked.cv_results_["params"]
    assert stored.best_params_ == tracked.best_params_


def test_each_child_appears_while_the_search_goes_on(client, monkeypatch):
    seen = []

    def wait_for_a_child(estimator, X):
        deadline = time.monotonic() + 60
        while estimator.level == 5 and not seen and time.monotonic() < deadline:
            seen.extend(run for run in runs(client, "candidate") if run.info.status == "FINISHED")
            time.sleep(0.05)

    monkeypatch.setattr(OUTSIDE, "hook", wait_for_a_child)
    TrackedSearch(scripted_grid(6)).fit(X, y)
    assert seen
    assert "5" not in {run.data.params["level"] for run in seen}


def test_failed_candidates_are_failed_children_and_silenced_warnings_do_not_hide_them(
    client, caplog
):
    with warnings.catch_warnings(), caplog.at_level(logging.WARNING, "mlflow_tune"):
        warnings.simplefilter("ignore")
        tracked = TrackedSearch(small_grid([-1.0, 1.0]), register_as="m").fit(X, y)
    failed, fine = children(client, tracked.run_id_)
    assert (failed.info.status, fine.info.status) == ("FAILED", "FINISHED")
    assert "'C' parameter" in failed.data.tags["tune.error"]
    assert "Traceback" in artifact(client, failed.info.run_id, "traceback.txt")
    assert "1 of 2 candidates failed" in caplog.text
    assert client.get_model_version("m", "1").tags["tune.best_run_id"] == fine.info.run_id


def test_when_all_fail_scikit_learns_error_is_raised_and_the_parent_fails(client):
    with pytest.raises(ValueError, match="All the 6 fits failed"):
        TrackedSearch(small_grid([-1.0, -2.0]), register_as="m").fit(X, y)
    assert [run.info.status for run in runs(client)] == ["FAILED"] * 3
    assert not client.search_registered_models()


def test_a_callable_refit_decides_which_child_is_tagged_and_registered(client):
    search = small_grid([1e-4, 0.1, 1.0], scoring=["accuracy", "roc_auc"], refit=lambda results: 0)
    tracked = TrackedSearch(search, register_as="m").fit(X, y)
    assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)
    first = children(client, tracked.run_id_)[0]
    assert first.data.tags["tune.best"] == "true"
    assert client.get_model_version("m", "1").tags["tune.best_run_id"] == first.info.run_id
    assert mlflow.sklearn.load_model("models:/m@challenger").C == 1e-4


def test_a_callable_scorer_with_several_metrics_logs_them_all(client):
    def both(model, X, y):
        return {"hits@1": model.score(X, y), "size": -float(np.abs(model.coef_).sum())}

    with pytest.warns(UserWarning):
        tracked = TrackedSearch(small_grid([-1, 0.1, 1], scoring=both, refit="size")).fit(X, y)
    metrics = children(client, tracked.run_id_)[1].data.metrics
    assert metrics["mean_test_size"] == tracked.best_score_
    assert tracked.cv_results_["mean_test_hits@1"][1] in metrics.values()
    assert tracked.score_holdout(X[:30] + 1, y[:30]) == tracked.score(X[:30] + 1, y[:30])


def test_ties_tag_one_child_and_are_reported(client):
    tracked = TrackedSearch(small_grid([1.0, 1.0, 1.0])).fit(X, y)
    tagged = ["tune.best" in child.data.tags for child in children(client, tracked.run_id_)]
    assert tagged == [True, False, False]
    assert "3 candidates tie" in client.get_run(tracked.run_id_).data.tags["mlflow.note.content"]


def test_more_draws_than_points_still_match_row_for_row(client):
    search = RandomizedSearchCV(LogisticRegression(), {"C": [0.1, 1.0]}, n_iter=5, cv=3)
    with pytest.warns(UserWarning, match="smaller than n_iter"):
        tracked = TrackedSearch(search).fit(X, y)
    assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)


def test_halving_has_a_child_for_each_row_of_each_round(client):
    search = HalvingGridSearchCV(Scripted(), {"level": range(9)}, cv=2, min_resources=12)
    tracked = TrackedSearch(search).fit(X, y)
    assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)
    logged = [child.data.metrics["n_resources"] for child in children(client, tracked.run_id_)]
    assert logged == list(tracked.cv_results_["n_resources"])


def test_a_dropped_child_keeps_its_fold_scores_and_has_no_mean(client):
    tracked = TrackedSearch(scripted_grid(8), race=True).fit(X, y)
    dropped = [c for c in children(client, tracked.run_id_) if "tune.dropped" in c.data.tags]
    assert len(dropped) >= 4
    for child in dropped:
        assert child.info.status == "FINISHED"
        assert "split0_test_score" in child.data.metrics
        assert "mean_test_score" not in child.data.metrics
        assert "tune.best" not in child.data.tags


def test_a_time_budget_registers_the_best_so_far_and_states_the_coverage(client):
    search = scripted_grid(200, seconds=0.05)
    tracked = TrackedSearch(search, time_budget=0.2, register_as="m").fit(X, y)
    started = int(np.isfinite(tracked.cv_results_["mean_test_score"]).sum())
    assert 0 < started == len(children(client, tracked.run_id_)) < 200
    assert (
        client.get_run(tracked.run_id_).data.tags["tune.coverage"] == f"{started} of 200 candidates"
    )
    assert tracked.model_version_ == 1


def test_an_unseeded_search_repeats_from_its_logged_seed(client):
    space = {"alpha": loguniform(1e-5, 1)}
    search = RandomizedSearchCV(SGDClassifier(), space, n_iter=4, cv=KFold(3, shuffle=True))
    first, other = TrackedSearch(search).fit(X, y), TrackedSearch(search).fit(X, y)
    seed = int(client.get_run(first.run_id_).data.params["seed"])
    again = TrackedSearch(search, seed=seed, reuse=False).fit(X, y)
    assert_same_results(again.cv_results_, first.cv_results_)
    assert again.seed_ == first.seed_ == seed
    assert other.cv_results_["params"] != first.cv_results_["params"]


def test_draws_from_the_global_generator_are_marked_unrepeatable(client, monkeypatch):
    monkeypatch.setattr(OUTSIDE, "hook", lambda estimator, X: np.random.random())
    tracked = TrackedSearch(scripted_grid(2)).fit(X, y)
    assert client.get_run(tracked.run_id_).data.tags["tune.repeatable"] == "false"


class Odd(Scripted):
    def __init__(self, seed=0, note="", level=0):
        super().__init__(level)
        self.seed, self.note = seed, note


def test_awkward_names_and_values_are_kept_and_stay_text(client):
    notes = ["=cmd()|x", "<img src=x>[a](b)", "long" * 5000, "nul\0"]
    tracked = TrackedSearch(GridSearchCV(Odd(), {"seed": [5], "note": notes}, cv=2), seed=1).fit(
        X, y
    )
    child = children(client, tracked.run_id_)[0]
    assert (child.data.params["param.seed"], child.data.params["seed"]) == ("5", "1")
    (stored,) = find_searches([tracked.run_id_])
    assert [each.params["note"] for each in stored.record.candidates] == notes
    assert ",'=cmd()|x," in artifact(client, tracked.run_id_, "cv_results.csv")
    description = client.get_run(tracked.run_id_).data.tags["mlflow.note.content"]
    assert r"&#60;img src=x&#62;\[a\](b)" in description


def test_the_commit_and_uncommitted_code_are_recorded(client):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    def tags():
        return client.get_run(TrackedSearch(small_grid()).fit(X, y).run_id_).data.tags

    git("init", "-q")
    git("remote", "add", "origin", "https://me:hunter2@example.com/team.git")
    git("commit", "-q", "--allow-empty", "-m", "start")
    assert tags().items() >= {
        ("mlflow.source.git.commit", git("rev-parse", "HEAD")),
        ("mlflow.source.git.repoURL", "https://example.com/team.git"),
        ("tune.dirty", "false"),
    }
    Path("features.py").write_text("")
    assert tags()["tune.dirty"] == "true"


def test_deleted_runs_get_a_message_that_says_how_to_restore_them(client):
    tracked = TrackedSearch(small_grid()).fit(X, y)
    client.delete_run(children(client, tracked.run_id_)[1].info.run_id)
    with pytest.raises(InputError, match="lacks 1 of its 3 child runs"):
        find_searches([tracked.run_id_])
    client.delete_run(tracked.run_id_)
    with pytest.raises(InputError, match="mlflow runs restore"):
        find_searches([tracked.run_id_])


def test_a_name_finds_its_newest_run(client):
    name = 'it\'s "quoted" % `x`'
    tracked = TrackedSearch(small_grid(), name=name).fit(X, y)
    assert find_searches([name])[0].run_id_ == tracked.run_id_
    newer = TrackedSearch(small_grid(), name=name).fit(X, y)
    TrackedSearch(small_grid(), name=name.replace("%", "?")).fit(X, y)
    assert find_searches([name])[0].run_id_ == newer.run_id_
    with pytest.raises(InputError, match="No run"):
        find_searches(["absent"])


@pytest.mark.slow
def test_more_than_a_page_of_children_is_read_and_resumed(client):
    search = scripted_grid(1050, cv=2)
    tracked = TrackedSearch(search).fit(X, y)
    assert find_searches([tracked.run_id_])[0].record == tracked.finished_.record
    again = TrackedSearch(search, resume=tracked.run_id_).fit(X, y)
    assert_same_results(again.cv_results_, tracked.cv_results_)
    assert len(children(client, tracked.run_id_)) == 1050
