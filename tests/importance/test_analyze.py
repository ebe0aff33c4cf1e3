"""`analyze` on real searches and a real store, from Python and the command line."""

from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from mlflow_tune import InputError, TrackedSearch, analyze
from mlflow_tune.project.config.safe_yaml import parse_yaml
from tests.support.commands import facts_of, invoke, write_config
from tests.support.needs import ROOT

X, y = load_breast_cancer(return_X_y=True)


def neighbours(space, n_iter):
    pipeline = Pipeline([("scale", "passthrough"), ("knn", KNeighborsClassifier())])
    return RandomizedSearchCV(pipeline, space, n_iter=n_iter, cv=3, random_state=0, refit=False)


def test_a_live_and_a_stored_search_give_one_analysis_and_the_next_search(client):
    scalers = [StandardScaler(), Normalizer()]
    space = {"scale": scalers, "knn__n_neighbors": stats.randint(3, 30)}
    search = TrackedSearch(neighbours(space, 24), name="knn").fit(X, y)
    live, stored = analyze(search), analyze(search.run_id_[:10])

    pd.testing.assert_frame_equal(live.importance, stored.importance)
    assert live.importance.loc["knn"].idxmax() == "scale"
    assert live.advice == stored.advice
    assert live.advice["scale"] == "fix"
    for suggested in live.suggested_space, stored.space_with(*scalers):
        assert [type(each) for each in suggested["scale"]] == [StandardScaler]
        assert neighbours(suggested, 1).fit(X, y).cv_results_["mean_test_score"][0] > 0.94

    run = client.get_run(live.run_id)
    assert (run.info.status, run.data.tags["tune.role"]) == ("FINISHED", "analysis")
    assert "scale matters most" in run.data.tags["mlflow.note.content"]
    files = {each.path for each in client.list_artifacts(live.run_id)}
    assert files == {"report.html", "pictures", "analysis.json", "suggested_space.yaml"}


@pytest.mark.parametrize("given", [(), ("no-such-run",), (DecisionTreeRegressor(),)])
def test_bad_input_makes_no_run(client, given):
    with pytest.raises(InputError):
        analyze(*given)
    assert not client.search_runs(["0"])


@pytest.mark.slow
def test_the_printed_space_is_the_config_of_the_next_run(client):
    def run(space, budget):
        searches = {"random": {"space": space}}
        return facts_of("run", write_config(searches=searches, budget=budget), "--no-register")

    first = run({"min_samples_leaf": {"randint": [1, 60]}, "criterion": ["gini", "entropy"]}, 30)
    assert first["advice"].startswith("min_samples_leaf matters most")
    printed = invoke("analyze", first["run_id"], "--html", "out.html").stdout
    assert "min_samples_leaf matters most" in Path("out.html").read_text(encoding="utf-8")
    config = printed[printed.index("space:") :].partition("\n\n")[0]
    second = run(parse_yaml(config.encode(), "space")["space"], 2)
    assert second["searches"][0]["n_failed"] == 0


@pytest.mark.slow
def test_a_forest_study_over_a_few_data_sets(client, shared_data):
    pattern = shared_data / "keel" / "m[ao][mn]*.dat"  # mammographic and monk-2
    config = ROOT / "examples" / "forest_study.yaml"
    study = facts_of("run", config, "--data", pattern, "--budget", 30)
    assert set(study["importance"]) == {"mammographic/random", "monk-2/random"}
    assert study["advice"]["model__criterion"] == "fix"
    assert study["suggested_space"].keys() == study["advice"].keys()
    assert not client.search_registered_models()

    stored = analyze(study["run_id"])
    assert stored.advice == study["advice"]
    assert stored.pictures["fit_time"].title.startswith("n_estimators")
