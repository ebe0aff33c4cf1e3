"""A run's page says nothing false, and its model knows where it came from."""

import json
import re
import shlex

import mlflow
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from mlflow_tune import TrackedSearch, register
from mlflow_tune.report.wording import first_line, number
from tests.support import churn
from tests.support.commands import facts_of, invoke, numbers, plan_for, write_config
from tests.support.gated import gated_config, start_run, until
from tests.support.searches import X, small_grid, y


def note(client, run_id):
    return client.get_run(run_id).data.tags["mlflow.note.content"]


def test_a_tuned_threshold_is_told_with_its_gain_and_not_blamed_on_overfitting(client):
    frame = churn.table(3000)[["signal", "noise"]]
    rare = frame.signal + 2 * np.random.default_rng(1).normal(size=len(frame)) > 2.6
    frame["churned"] = np.where(rare, "yes", "no")
    keys = {"model": "LogisticRegression", "searches": {"grid": {"space": {"C": [1.0]}}}}
    keys |= {"scoring": ["accuracy", "roc_auc"], "threshold": "balanced_accuracy", "budget": None}
    facts = facts_of("run", write_config(frame, **keys))

    tuned, held = mlflow.sklearn.load_model(facts["model_uri"]), plan_for(frame, **keys).holdout
    after, before = (model.predict(held.X) for model in (tuned, tuned.estimator_))
    assert accuracy_score(held.y, after) < accuracy_score(held.y, before) - 0.1
    text = note(client, facts["run_id"])
    assert f"At the default threshold it is {number(accuracy_score(held.y, before))}" in text
    assert f"{number(facts['threshold'])}, tuned for balanced_accuracy" in text
    gains = (number(balanced_accuracy_score(held.y, each)) for each in (after, before))
    assert "balanced_accuracy {}, where the default threshold gives {}".format(*gains) in text
    assert "overfitted" not in text and "more than noise" not in text
    assert re.search(r"Best model.*accuracy 0\.\d+ and roc_auc 0\.\d+ on 3 folds", text)


@pytest.mark.slow
@pytest.mark.reuses
def test_the_winner_is_set_against_a_constant_once(client, shared_data):
    options = ["--target", "cnt", "--time", "dteday", "--drop", "casual", "--drop", "registered"]
    options += ["--budget", 2, "--seed", 1]
    path = shared_data / "tables" / "day.csv"
    without, promoting = (
        " ".join(invoke("run", path, *options, *more).stdout.split())
        for more in ([], ["--promote"])
    )
    assert without.count("than a constant prediction") == 1 and "On the folds, the" in without
    assert promoting.count("than a constant prediction") == 1 and "On the folds" not in promoting


def test_the_first_line_says_what_is_live(client):
    keyed = {"holdout": {"size": 0.25, "key": "id"}}
    weeks = [
        (
            churn.run(churn.table(200), "--promote", weak=True, **keyed),
            "No version of churn is live",
        ),
        (churn.run(churn.table(200), "--promote", **keyed), "Version 2 of churn goes live ·"),
        (churn.run(churn.table(300), **keyed), "Version 2 of churn stays live; version 3 is its"),
    ]
    for facts, decision in weeks:
        assert note(client, facts["run_id"]).startswith(f"### {decision}")
    model = client.get_registered_model("churn").description
    assert re.match(r"\*\*Live:\*\* \[Version 2\]", model)
    assert re.search(
        r"Version 3.*Not judged.*Version 2.*Live.*Version 1.*Not promoted", model, re.S
    )

    outer = client.get_run(weeks[-1][0]["run_id"])
    assert outer.data.metrics["holdout_score"] == weeks[-1][0]["holdout_score"]
    assert outer.data.metrics["best_score"] == weeks[-1][0]["searches"][0]["best_score"]
    assert [each.dataset.name for each in outer.inputs.dataset_inputs] == ["table.csv"]


def test_a_run_answers_to_its_name_without_the_time(client):
    facts_of("run", write_config(budget=1, experiment="weekly"))
    assert facts_of("compare", "weekly")["winner"]


def test_a_launchers_run_says_why_its_config_was_refused(client, monkeypatch):
    launched = client.create_run("0").info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", launched)
    assert invoke("run", write_config(scorng="f1")).exit_code == 2
    assert "did you mean scoring" in note(client, launched)


def test_a_loaded_model_names_its_run_and_its_logged_model_names_its_version(client):
    search = TrackedSearch(small_grid([1, 10]), name="two steps", seed=0).fit(X, y)
    for _ in range(2):
        register(search.run_id_, "lineage")
    model = mlflow.pyfunc.load_model("models:/lineage@challenger")
    assert (model.metadata.run_id, f"models:/{model.model_id}") == (
        search.run_id_,
        search.model_uri_,
    )
    logged = client.get_logged_model(model.model_id)
    assert logged.name == f"two-steps-{search.run_id_[:6]}-LogisticRegression"
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": "lineage", "version": "1"}]
    assert logged.params == {"C": str(search.best_params_["C"])}
    assert [(each.key, each.value) for each in logged.metrics] == [
        ("best_score", search.best_score_)
    ]
    assert len(client.get_metric_history(search.run_id_, "best_score")) == 1
    assert client.get_model_version("lineage", "1").description.startswith(
        "Predicts the target (0 or 1)"
    )


def test_the_model_is_named_after_the_step_that_won(client):
    grid = {"model": [DummyClassifier(), LogisticRegression()]}
    search = GridSearchCV(Pipeline([("model", DummyClassifier())]), grid, refit=False)
    tracked = TrackedSearch(search, seed=0).fit(X, y)
    assert note(client, tracked.run_id_).startswith("### LogisticRegression: accuracy")


def test_a_pick_by_the_users_rule_is_not_called_the_best_and_a_race_is_repeated_as_one(client):
    search = small_grid([1e-9, 1]).set_params(refit=lambda _: 0)
    picked = TrackedSearch(search, register_as="picked", seed=0).fit(X[::2], y[::2])
    assert "refit rule picked it over 1 with a better mean" in note(client, picked.run_id_)
    score = picked.score_holdout(X[1::2], y[1::2])
    version = client.get_model_version("picked", "1").description
    assert "best" not in version and re.search(f"Holdout, scored on .*{score:.4f}", version)

    raced = TrackedSearch(small_grid([-1, 1e-9, 1, 10]), race=True, register_as="raced", seed=0)
    text = note(client, raced.fit(X, y).run_id_)
    assert "Racing dropped 2 " in text and "1 of 4 candidates failed" in text
    assert "seed=0, race=True" in client.get_model_version("raced", "1").description


def test_an_error_keeps_the_line_that_its_colon_leads_to_and_loses_a_password():
    error = "ValueError: Bad input:\n  {'age': 1, 'password': 'Tr0ub4dor'}\nmore"
    assert first_line(error) == "ValueError: Bad input: {'age': 1, 'password': '***'}"


@pytest.mark.slow
def test_sync_ends_the_live_page_of_a_killed_run(client):
    def descriptions():
        runs = client.search_runs(["1"], "tags.tune.role != 'candidate'")
        return [each.data.tags.get("mlflow.note.content", "") for each in runs]

    process = start_run(gated_config())
    try:
        until(lambda: [text.startswith("### Running") for text in descriptions()] == [True, True])
    finally:
        process.kill()
        process.wait()
    assert "marked as killed" in invoke("sync").stdout
    for text in descriptions():
        assert text.startswith("### Stopped") and "Running" not in text and "--resume" in text
    assert ": Stopped." in client.get_experiment("1").tags["mlflow.note.content"]


def test_the_printed_rollback_works_in_another_store_and_a_permitted_loss_is_explained(
    client, monkeypatch
):
    uri, keyed = client.tracking_uri, {"holdout": {"size": 0.25, "key": "id"}, "register_as": "-p"}
    churn.run(churn.table(200), "--promote", **keyed)
    churn.run(churn.table(200), weak=True, **keyed)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///elsewhere.db")
    printed = invoke("promote", "--tracking-uri", uri, "--min-gain", -1, "--", "-p").stdout
    assert "and a loss of 1 was allowed" in " ".join(printed.split())
    assert invoke(*shlex.split(re.search("^mlflow-tune (.*)", printed, re.M)[1])).exit_code == 0
    assert int(client.get_registered_model("-p").aliases["champion"]) == 1
    assert "Forced: REASON" in client.get_experiment("1").tags["mlflow.note.content"]


def test_a_study_names_the_models_that_it_registered(client):
    for name in "ab":
        numbers(seed=ord(name)).to_csv(f"set-{name}.csv", index=False)
    config = write_config(data={"path": None, "each": ["set-*.csv"]}, register_as="st", budget=1)
    text = note(client, facts_of("run", config)["run_id"])
    assert "[st-set-a, version 1]" in text and "[st-set-b, version 1]" in text
