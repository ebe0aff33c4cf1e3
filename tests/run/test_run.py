import json
import re
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    train_test_split,
)

from tests.support.commands import (
    churn,
    facts_of,
    in_a_process,
    invoke,
    numbers,
    scores_of,
    write_config,
)
from tests.support.searches import runs

LINEAR = {"model": "LogisticRegression", "searches": {"grid": {"space": {"C": [0.001, 1.0]}}}}
FOLDS = StratifiedKFold(3, shuffle=True, random_state=1)


def split(frame):
    return train_test_split(frame, test_size=0.2, stratify=frame.churned, random_state=1)


def features(frame):
    return frame[["tenure", "spend"]]


def test_a_run_gives_what_scikit_learn_gives_and_stores_it(client):
    facts = facts_of("run", write_config(**LINEAR, scoring=["accuracy", "f1"]))

    train, test = split(numbers())
    plain = GridSearchCV(LogisticRegression(), {"C": [0.001, 1.0]}, cv=FOLDS)
    plain.fit(features(train), train.churned)
    holdout = plain.score(features(test), test.churned)
    assert scores_of(facts) == ([("grid", plain.best_score_, plain.best_params_)], holdout)
    assert (facts["model_uri"], facts["model_version"]) == ("models:/table/1", 1)
    assert (facts["data"]["rows"], facts["data"]["numeric"]) == (120, ["tenure", "spend"])

    outer = client.get_run(facts["run_id"])
    assert (outer.info.status, outer.data.tags["tune.role"]) == ("FINISHED", "comparison")
    assert client.get_experiment(outer.info.experiment_id).name == "table"
    (search,) = runs(client, "search")
    assert search.data.tags["mlflow.parentRunId"] == facts["run_id"]
    assert {"mean_train_accuracy", "mean_test_f1"} < runs(client, "candidate")[
        0
    ].data.metrics.keys()
    origin = json.loads(Path(client.download_artifacts(facts["run_id"], "data.json")).read_text())
    assert origin["sources"][0]["path"] == str(Path("table.csv").absolute())
    assert int(client.get_model_version_by_alias("table", "challenger").version) == 1


@pytest.mark.slow
def test_an_unseeded_run_repeats_from_its_logged_config_and_from_init(client, monkeypatch):
    churn().to_csv("my table.csv", index=False)
    options = [
        "my table.csv",
        "--target",
        "Churned",
        "--model",
        "forest",
        "--budget",
        2,
        "--folds",
        2,
    ]
    first = facts_of("run", *options, "--no-reuse")
    Path("elsewhere").mkdir()
    Path("elsewhere/init.yaml").write_text(invoke("init", *options, "--seed", first["seed"]).stdout)
    monkeypatch.chdir("elsewhere")

    for config in (f"runs:/{first['run_id']}/config.yaml", "init.yaml"):
        again = facts_of("run", config, "--no-reuse")
        assert scores_of(again) == scores_of(first)
        models = [mlflow.sklearn.load_model(each["model_uri"]) for each in (first, again)]
        rows = churn(seed=1)[["tenure", "spend", "plan"]]
        assert (models[0].predict_proba(rows) == models[1].predict_proba(rows)).all()


@pytest.mark.slow
def test_the_winner_alone_is_scored_on_the_holdout_and_the_text_says_what_is_next(client):
    result = invoke("run", write_config(model=["linear", "tree"]), "--no-register")
    assert result.exit_code == 0
    assert "Scoring by" in result.stderr
    assert "mlflow ui --backend-store-uri sqlite:" in result.stdout
    searches = runs(client, "search")
    best = max(each.data.metrics["best_score"] for each in searches)
    scored = [each.data.metrics for each in searches if "holdout_score" in each.data.metrics]
    assert (len(searches), [each["best_score"] for each in scored]) == (4, [best])
    assert not client.search_registered_models()


@pytest.mark.slow
def test_the_threshold_is_tuned_then_scored_then_refit_on_all_rows(client):
    frame = numbers(300)
    config = write_config(frame, **LINEAR, scoring="f1", threshold="f1", refit_on="all")
    facts = facts_of("run", config)

    train, test = split(frame)
    best = LogisticRegression(**facts["searches"][0]["best_params"])
    tuned = TunedThresholdClassifierCV(
        best, scoring=make_scorer(f1_score, pos_label="yes"), cv=FOLDS
    )
    tuned.fit(features(train), train.churned)
    assert (
        facts["threshold"]
        == tuned.best_threshold_
        == runs(client, "search")[0].data.metrics["threshold"]
    )
    assert facts["holdout_score"] == f1_score(
        test.churned, tuned.predict(features(test)), pos_label="yes"
    )
    shipped = mlflow.sklearn.load_model(facts["model_uri"])
    assert shipped.best_threshold_ == tuned.best_threshold_
    assert (shipped.estimator_.coef_ == best.fit(features(frame), frame.churned).coef_).all()


OWN_CODE = """
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

def doubled(X):
    return X * 2

def build():
    steps = [("double", FunctionTransformer(doubled)), ("scale", StandardScaler())]
    return Pipeline([*steps, ("model", LogisticRegression())])

def hits(estimator, X, y, sample_weight=None):
    return accuracy_score(y, estimator.predict(X), sample_weight=sample_weight)
"""


def own_config(module, frame=None, **keys):
    searches = {"grid": {"space": {"model__C": [0.5]}}}
    keys = {"model": f"{module}:build", "searches": searches, "scoring": f"{module}:hits", **keys}
    config = write_config(frame, name="team/tune.yaml", **keys)
    Path(f"team/{module}.py").write_text(OWN_CODE)
    return config


@pytest.mark.slow
@pytest.mark.parametrize(
    "scoring", ["accuracy", "weighted_code:hits", ["weighted_code:hits", "f1"]]
)
def test_weights_reach_the_model_the_folds_scores_and_the_holdout(client, monkeypatch, scoring):
    monkeypatch.setattr(sys, "path", [*sys.path])
    frame = numbers().assign(w=np.random.default_rng(0).exponential(size=120).round(2))
    config = own_config("weighted_code", frame, data={"weight": "w"}, scoring=scoring)
    facts = facts_of("run", config)

    def score(train, test):
        model = sys.modules["weighted_code"].build().set_params(model__C=0.5)
        model.fit(features(train), train.churned, model__sample_weight=train.w)
        return accuracy_score(test.churned, model.predict(features(test)), sample_weight=test.w)

    train, test = split(frame)
    folds = [score(train.iloc[a], train.iloc[b]) for a, b in FOLDS.split(train, train.churned)]
    assert facts["searches"][0]["best_score"] == pytest.approx(np.mean(folds), abs=1e-12)
    assert facts["holdout_score"] == pytest.approx(score(train, test), abs=1e-12)


@pytest.mark.slow
def test_code_beside_the_config_reaches_process_workers(client):
    config = own_config("process_code")
    done = in_a_process("run", config, "--jobs", 2, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["searches"][0]["n_failed"] == 0


@pytest.mark.slow
def test_code_beside_the_config_reaches_dask_workers(client):
    from distributed import LocalCluster

    config = own_config("dask_code", searches={"grid": {"space": {"model__C": [0.1, 1, 10]}}})
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
        done = in_a_process("run", config, "--dask", cluster.scheduler_address, "--json")
        assert cluster.scheduler.n_tasks > 0
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["searches"][0]["n_failed"] == 0


@pytest.mark.slow
@pytest.mark.reuses
def test_all_five_strategies_meet_in_one_comparison(client):
    strategies = ["grid", "random", "halving_grid", "halving_random", "tpe"]
    options = [word for name in strategies for word in ("--strategy", name)]
    frame = numbers(300).assign(day=pd.date_range("2024-01-01", periods=300))
    facts = facts_of("run", write_config(frame), *options, "--budget", 4, "--time", "day")
    assert [each["strategy"] for each in facts["searches"]] == strategies
    assert facts["verdict"] != "not_comparable"


@pytest.mark.slow
def test_a_run_in_which_the_champions_settings_win_repeats_from_its_config(client):
    def config(values):
        searches = {"grid": {"space": {"C": values}}}
        return write_config(numbers(400), **LINEAR | {"searches": searches}, scoring="accuracy")

    assert facts_of("run", config([1.0]), "--promote")["promoted"]
    unlucky = facts_of("run", config([1e-9]), "--promote", "--no-reuse")
    assert unlucky["winner"] == "live-settings"
    assert scores_of(
        facts_of("run", f"runs:/{unlucky['run_id']}/config.yaml", "--no-reuse")
    ) == scores_of(unlucky)


def test_a_search_whose_candidates_all_fail_fails_the_run(client):
    searches = {"grid": {"space": {"l1_ratio": [1]}}}
    result = invoke("run", write_config(model="LogisticRegression", searches=searches))
    assert result.exit_code == 1
    assert "Solver lbfgs supports only" in result.stderr
    assert "Traceback" not in result.stderr
    assert {each.info.status for each in runs(client)} == {"FAILED"}


@pytest.mark.slow
def test_telco_from_the_table_alone(client, shared_data):
    path = shared_data / "tables" / "Telco-Customer-Churn.csv"
    facts = facts_of("run", path, "--target", "Churn", "--scoring", "roc_auc", "--seed", 42)
    assert [each["n_candidates"] for each in facts["searches"]] == [12, 12]
    assert facts["holdout_score"] > 0.83
    assert "TotalCharges" in facts["data"]["numeric"]
    predicted = mlflow.pyfunc.load_model(facts["model_uri"]).predict(pd.read_csv(path))
    assert (len(predicted), set(predicted)) == (7043, {"Yes", "No"})


@pytest.mark.parametrize(("given", "kept"), [("churn-week-12", True), (None, False)])
def test_a_launchers_run_keeps_the_name_that_it_was_given(client, monkeypatch, given, kept):
    launched = client.create_run("0", run_name=given).info
    monkeypatch.setenv("MLFLOW_RUN_ID", launched.run_id)
    facts_of("run", write_config(budget=1))
    name = client.get_run(launched.run_id).info.run_name
    assert name == launched.run_name if kept else re.fullmatch(r"\w+ \d\d [\d:]{8} table", name)
