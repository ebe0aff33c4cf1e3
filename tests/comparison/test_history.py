"""Attempts are comparable by default, can be named, and are ranked only against their like."""

import shlex
from pathlib import Path

import pytest
from scipy.stats import randint
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import InputError, TrackedSearch, analyze, compare, history
from tests.support import churn
from tests.support.commands import facts_of, invoke, numbers, write_config

pytestmark = pytest.mark.reuses

TABLE = churn.table(400)
X, Y = TABLE[["signal", "noise"]], TABLE["churned"]


def attempt(name, *options, table=TABLE, **keys):
    return churn.run(table, "--name", name, *options, seed=None, **keys)


def test_the_history_of_runs_says_what_changed_and_what_to_ship(client):
    older = attempt("short", table=TABLE[:300])
    blind = attempt("blind", searches={"grid": {"space": {"C": [1e-9]}}}, scoring="neg_log_loss")
    good = attempt("good", "--note", "a *real* C", scoring="neg_log_loss")
    wider = {"grid": {"space": {"C": [0.5, 0.9]}}}
    close = attempt("close", searches=wider, scoring="neg_log_loss")
    assert {each["seed"] for each in (older, blind, good, close)} == {0}

    table = history("table").set_index("name")
    assert [*table["run_id"]] == [each["run_id"] for each in (older, blind, good, close)]
    assert [*table["holdout_score"]] == [
        each["holdout_score"] for each in (older, blind, good, close)
    ]
    assert table["best_score"]["good"] == good["searches"][0]["best_score"]
    assert [*table["version"]] == [1, 2, 3, 4] and table["note"]["good"] == "a *real* C"
    assert table["changed"]["blind"].startswith("data, scoring")
    assert table["changed"]["close"] == "values of C, 1 → 2 candidates"
    assert table[["group", "rank", "within_noise", "ship"]].to_numpy().tolist() == [
        [2, 1, True, False],
        [1, 3, False, False],
        [1, 1, True, True],
        [1, 2, True, False],
    ]

    printed = invoke("history").stdout
    assert "Version 3 of churn is the one to ship" in printed and "noise of it: close" in " ".join(
        printed.split()
    )
    description = client.get_experiment_by_name("table").tags["mlflow.note.content"]
    assert "Version 3 of churn is the one to ship" in description and r"a \*real\* C" in description
    assert facts_of("history", "table")["best"]["run_id"] == good["run_id"]
    command = next(line for line in printed.splitlines() if line.startswith("mlflow-tune promote"))
    assert facts_of(*shlex.split(command)[1:])["champion"] == 3
    assert "Version 3 of churn is the best, and is live" in invoke("history").stdout
    client.delete_model_version("churn", "3")
    assert "The best attempt, good, is not registered" in invoke("history").stdout


def test_a_name_means_its_newest_run_and_last_the_newest_attempt(client):
    first = attempt("it's 100%", strength=0.1)
    second = attempt("it's 100%", strength=0.2)
    last = attempt("other", strength=0.3)
    compared = facts_of("compare", "it's 100%", "last")
    assert compared["verdict"] != "not_comparable"
    ids = [each["searches"][0]["run_id"] for each in (second, last, first)]
    assert [each["run_id"] for each in compared["searches"]] == ids[:2]
    assert [each["name"] for each in compared["searches"]] == ["grid of it's 100%", "grid of other"]
    assert any("scored 3 times" in finding for finding in compared["findings"])
    assert compare(ids[2][:8], "last").winner.run_id_ in ids
    assert invoke("run", "tune.yaml", "--name", "last").exit_code == 2


@pytest.mark.slow
def test_a_repeated_run_reuses_everything_unless_told_not_to(client):
    config = write_config(seed=None)
    first, again, fresh = (facts_of("run", config, *it) for it in ([], [], ["--no-reuse"]))
    reused = [[each["n_reused"] for each in it["searches"]] for it in (first, again, fresh)]
    assert (reused[1], reused[2]) == ([each["n_candidates"] for each in first["searches"]], [0, 0])
    assert first["holdout_score"] == again["holdout_score"] == fresh["holdout_score"]
    assert any("reused from earlier searches" in finding for finding in again["findings"])
    assert [*history()["changed"]] == ["", "nothing", "nothing"]


@pytest.mark.filterwarnings("ignore")
def test_searches_from_python_are_attempts_and_failed_ones_have_no_rank(client):
    assert history().empty and "name" in history()
    tree = DecisionTreeClassifier()
    TrackedSearch(GridSearchCV(tree, {"max_depth": [1]}), experiment="e", seed=0).fit(X, Y)
    with pytest.raises(ValueError, match="fits failed"):
        TrackedSearch(GridSearchCV(tree, {"max_depth": [-1]}), experiment="e", seed=0).fit(X, Y)
    table = history("e")
    assert [*table["status"]] == ["FINISHED", "FAILED"] and [*table["rank"].isna()] == [False, True]
    assert "is not registered" in invoke("history", "e").stdout
    with pytest.raises(InputError, match="did you mean e"):
        history("ee")


def test_analyze_reads_attempts_together_that_are_each_too_small(client):
    def fitted(leaves, rows=X):
        search = GridSearchCV(DecisionTreeClassifier(), {"min_samples_leaf": leaves})
        return TrackedSearch(search, seed=0).fit(rows, Y)

    alone = analyze(fitted([1, 2, 4, 8, 16, 32]))
    assert not alone.advice and "About 4 more candidates" in str(alone)
    fitted([200, 220, 240], X + 1)  # other data
    depths = GridSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 15)}, cv=5)
    TrackedSearch(depths, seed=0).fit(X, Y)  # another parameter
    together = analyze(fitted([64, 100, 150, 170, 200, 300]))
    assert "From 12 distinct candidates" in str(together) and "min_samples_leaf" in together.advice


@pytest.mark.slow
def test_the_command_that_analyze_gives_adds_just_the_missing_candidates(client):
    searches = {"random": {"space": {"ccp_alpha": {"loguniform": [1e-4, 1]}}, "n_iter": 4}}
    facts_of("run", write_config(numbers(300), searches=searches, budget=None))
    printed = invoke("analyze", "last").stdout
    assert "About 6 more candidates" in printed
    command = next(line for line in printed.splitlines() if line.startswith("mlflow-tune run"))
    (search,) = facts_of(*shlex.split(command)[1:])["searches"]
    assert (search["n_candidates"], search["n_reused"]) == (10, 4)

    few = RandomizedSearchCV(DecisionTreeClassifier(), {"max_depth": randint(2, 7)}, n_iter=4)
    assert "Add values to the space" in str(analyze(TrackedSearch(few, seed=1).fit(X, Y)))
    drawn = RandomizedSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 30)}, n_iter=4)
    assert "n_iter=10), seed=3, experiment=" in str(analyze(TrackedSearch(drawn, seed=3).fit(X, Y)))


def clipped(X):
    return X.clip(upper=float(Path("cap.txt").read_text()))


@pytest.mark.slow
def test_scores_found_stale_are_neither_ranked_with_fresh_ones_nor_pooled(client):
    def fitted(name, cap, leaves):
        Path("cap.txt").write_text(cap)
        model = Pipeline([("cap", FunctionTransformer(clipped)), ("m", DecisionTreeClassifier())])
        search = GridSearchCV(model, {"m__min_samples_leaf": leaves}, cv=2)
        return TrackedSearch(search, name=name, seed=0).fit(X, Y)

    old, new = fitted("old", "9", range(1, 13)), fitted("new", "-1", [1, 2])
    assert old.best_score_ > new.best_score_
    table = history()
    assert [*table["ship"]] == [False, True] and "a file or the machine" in table["changed"][1]
    assert [*analyze(new).importance.index] == ["new"]


@pytest.mark.slow
def test_a_number_that_now_means_another_model_is_not_the_one_to_ship(client):
    attempt("good", scoring="neg_log_loss")
    client.delete_registered_model("churn")
    assert attempt("poor", strength=1e-6, scoring="neg_log_loss")["model_version"] == 1
    assert "The best attempt, good, is not registered" in invoke("history").stdout
