"""Promotion judges what will ship: every scorer, the inputs, luck, and other attempts at once."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.first_champion import share_promoted
from mlflow_tune import TrackedSearch, compare, promote
from mlflow_tune.promotion import versions
from tests.support.commands import facts_of, write_config
from tests.support.postgres import postgres_uri

HERE = "tests.promotion.test_promotion_guards"
X = np.random.default_rng(0).normal(size=(2000, 4))
y = (X.sum(axis=1) / 2 + np.random.default_rng(1).logistic(size=2000) > 2).astype(int)
TABLE = pd.DataFrame(X.round(5), columns=list("abcd")).assign(churned=y)


def profit(y_true, y_pred):
    return float(np.mean(np.asarray(y_pred) * (100 * np.asarray(y_true) - 5)))


def run(frame=TABLE, *options, **keys):
    keys = {"model": "LogisticRegression", "searches": {"grid": {"space": {"C": [1]}}}, **keys}
    config = write_config(frame, register_as="m", **{"scoring": "average_precision", **keys})
    return facts_of("run", config, "--promote", *options)["promotion"]


def register(name="m", X=X[:1500], y=y[:1500], space=None, uri=None, **options):
    search = GridSearchCV(LogisticRegression(), space or {}, **{"cv": 5, **options})
    return TrackedSearch(search, register_as=name, tracking_uri=uri, progress=False).fit(X, y)


@pytest.fixture(autouse=True)
def quick(monkeypatch, client):
    monkeypatch.setattr("mlflow_tune.comparison.compare.publish", lambda *_: None)


@pytest.mark.slow
@pytest.mark.reuses
def test_dropping_the_threshold_keeps_the_champion_that_earns_more():
    assert run(threshold=f"{HERE}:profit")["promoted"]
    result = run()
    assert (result["gain"], result["outcome"], result["champion"]) == (0, "kept", 1)
    assert "clearly worse in profit" in result["reason"]
    Path("table.csv").unlink()
    assert "threshold of version 1" in promote("m").reason and not promote("m").promoted
    X_new = np.random.default_rng(0).normal(0, 0.05, X.shape) + X
    pd.DataFrame(X_new, columns=list("abcd")).assign(churned=y).to_csv("new.csv", index=False)
    assert "clearly worse in profit" in promote("m", data="new.csv").reason


@pytest.mark.parametrize("evidence", ["folds", "holdout"])
def test_a_challenger_may_not_be_clearly_worse_on_a_listed_scorer(evidence):
    scoring = {"scoring": ["accuracy", "recall"], "refit": "accuracy"}
    for weights in ("balanced", None):
        search = register(space={"class_weight": [weights]}, **scoring)
        if evidence == "holdout":
            search.score_holdout(X[1500:], y[1500:])
        result = promote("m", force="the first" if weights else None)
    assert (result.to_json()["evidence"], result.promoted) == (evidence, False)
    assert "better than version 1, but is clearly worse in recall" in result.reason
    assert "also scored by" in str(result)


@pytest.mark.reuses
def test_a_version_that_needs_a_new_column_waits_until_that_is_allowed():
    keyed = {"holdout": {"key": "id"}}
    assert run(TABLE.drop(columns=["c", "d"]).assign(id=TABLE.index), **keyed)["promoted"]
    result = run(TABLE.assign(id=TABLE.index), **keyed)
    assert result["gain"] > 0 and (result["outcome"], result["champion"]) == ("kept", 1)
    assert "do not send: c and d. Once the callers are ready" in result["reason"]
    assert facts_of("promote", "m", "--allow-new-inputs")["champion"] == 2


@pytest.mark.reuses
def test_each_version_reads_the_rows_as_it_was_trained_to():
    codes = np.array(["01", "02", "03", "04"])[2 * y + np.arange(2000) % 2]
    frame = TABLE.assign(id=TABLE.index, zip=np.where(np.arange(2000) % 9, codes, "01"))
    keys = {"holdout": {"key": "id"}, "model": "linear"}
    first = run(frame, data={"text": "zip"}, **keys)
    second = run(frame, data={"drop": "zip"}, **keys)
    assert (second["outcome"], second["champion_score"]) == ("kept", first["challenger_score"])


def register_model(model, X=X[:1500], y=y[:1500]):
    TrackedSearch(GridSearchCV(model, {}, scoring="roc_auc"), register_as="m", seed=0).fit(X, y)


def fresh_file(labels):
    pd.DataFrame(X[1500:]).assign(label=labels[1500:]).to_csv("new.csv", index=False)
    return {"data": "new.csv", "target": "label"}


def test_models_whose_classes_have_other_names_are_not_compared():
    register_model(LogisticRegression(), y=np.array(["No", "Yes"])[y[:1500]])
    assert promote("m").promoted
    renamed = np.array(["stayed", "churned"])[y]
    register_model(DecisionTreeClassifier(max_depth=1), y=renamed[:1500])
    assert "spell their classes differently" in promote("m", **fresh_file(renamed)).reason


def test_a_threshold_that_the_estimator_tunes_itself_is_guarded_too():
    tuner = TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2)
    register_model(make_pipeline(StandardScaler(), tuner))
    assert promote("m").promoted
    register_model(make_pipeline(StandardScaler(), LogisticRegression(C=1e-4)))
    assert "threshold of version 1" in promote("m", min_gain=-1).reason
    assert "clearly worse in f1" in promote("m", min_gain=-1, **fresh_file(y)).reason


def test_a_version_without_probabilities_waits_too():
    register_model(LogisticRegression())
    assert promote("m").promoted
    register_model(LinearSVC())
    assert "cannot give probabilities" in promote("m", min_gain=-1).reason
    assert promote("m", min_gain=-1, allow_new_inputs=True).promoted


def test_the_first_champions_test_allows_for_all_compared_searches(client):
    depths = [{"max_depth": each} for each in ([1, 2, 3], [4, 5])]
    searches = [GridSearchCV(DecisionTreeClassifier(), each, scoring="roc_auc") for each in depths]
    compare(*(TrackedSearch(each, seed=0).fit(X, y) for each in searches)).winner.register("m")
    assert "the best of 5" in promote("m").decision.evidence.text


@pytest.mark.slow
@pytest.mark.reuses
def test_the_best_of_forty_on_noise_is_rarely_the_first_champion():
    assert share_promoted("40 trees, no holdout", signal=0, tries=15) <= 0.07


def test_the_best_on_a_single_split_is_no_first_champion():
    register(space={"C": [0.1, 1]}, cv=ShuffleSplit(1, random_state=0), scoring="roc_auc")
    assert "could be luck" in promote("m").reason


def test_a_killed_attempt_holds_up_the_next_only_for_a_while(client, monkeypatch):
    register(scoring="roc_auc")
    client.set_registered_model_tag("m", "tune.promoting.killed", "true")
    monkeypatch.setattr(versions, "_ABANDONED_SECONDS", 0.3)
    assert promote("m").promoted
    assert client.get_registered_model("m").tags == {}


RACER = """
import sys
from mlflow_tune import promote
from mlflow_tune.promotion import versions

make_champion = versions.make_champion

def at_the_signal(*arguments):
    versions.make_champion = make_champion
    print("ready", flush=True)
    input()
    return make_champion(*arguments)

for name in sys.argv[2:]:
    versions.make_champion = at_the_signal
    promote(name, version=int(sys.argv[1]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_of_two_promotions_at_once_the_better_model_ends_as_champion(store):
    with (
        postgres_uri()
        if store == "postgresql"
        else nullcontext(os.environ["MLFLOW_TRACKING_URI"]) as uri
    ):
        client, names = mlflow.MlflowClient(uri, uri), [f"race-{n}" for n in range(20)]
        for C in (1e-4, 1e-2, 1.0):  # each better than the one before
            search = register(None, space={"C": [C]}, uri=uri, scoring="neg_log_loss")
            for name in names:
                search.register(name, "champion" if C == 1e-4 else None)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        environment = os.environ | {"MLFLOW_TRACKING_URI": uri}
        racers = [
            subprocess.Popen(
                [sys.executable, "-c", RACER, version, *names], env=environment, **pipes
            )
            for version in "23"
        ]
        for number in range(len(names)):  # both have judged, and move the alias at the same moment
            assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 2
            for racer in racers[:: 1 if number % 2 else -1]:
                racer.stdin.write("\n")
        assert [racer.wait(60) for racer in racers] == [0, 0]
        assert [int(client.get_registered_model(it).aliases["champion"]) for it in names] == [
            3
        ] * 20
