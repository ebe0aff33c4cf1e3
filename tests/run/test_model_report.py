"""What `run` says and stores about its winner on the holdout."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from mlflow_tune import promote
from mlflow_tune.run import model_report
from tests.support import churn
from tests.support.commands import facts_of, invoke, write_config
from tests.support.evaluated import customers, two_classes


def description(client, name="churn"):
    return client.get_model_version(name, "1").description


def test_the_report_is_of_the_model_that_the_holdout_scored(client):
    table = churn.table(600).assign(
        weight=lambda it: 1 + it["id"] % 3, side=lambda it: it["id"] % 2
    )
    data = {"weight": "weight", "drop": ["id", "shop", "day", "side"], "positive": "no"}
    options = "--save-holdout", "holdout.csv", "--segment", "SIDE"
    facts = churn.run(table, *options, data=data, threshold="f1", refit_on="all")
    report, held = facts["evaluation"], pd.read_csv("holdout.csv")

    assert [*held] == [*table, "prediction", "probability_no", "probability_yes"]
    assert len(held) == 120 and held["id"].is_monotonic_increasing
    np.testing.assert_array_equal(held["signal"], table["signal"][held["id"]])
    is_true, by = held["churned"] == "no", {"sample_weight": held["weight"]}
    expected = metrics.roc_auc_score(is_true, held["probability_no"], **by)
    assert report["metrics"]["roc_auc"] == facts["holdout_score"] == pytest.approx(expected)
    recall = metrics.recall_score(is_true, held["prediction"] == "no", **by)
    assert (report["metrics"]["recall"], report["threshold"]) == (
        pytest.approx(recall),
        facts["threshold"],
    )
    sides = {each["value"]: each["rows"] for each in report["segments"]}
    assert sides == held["side"].value_counts().to_dict()

    run = client.get_run(facts["run_id"])
    assert report["metrics"].items() <= run.data.metrics.items()
    scored = client.get_logged_model(report["model_uri"].removeprefix("models:/"))
    assert "threshold" in scored.name and "recall" in {each.key for each in scored.metrics}
    for text in (description(client), run.data.tags["mlflow.note.content"]):
        assert f"{facts['run_id']}/artifacts/model.html" in text
        assert all(line in text for line in report["findings"])
    html = Path(client.download_artifacts(facts["run_id"], "model.html")).read_text()
    assert "before it was refit" in html
    assert not [cell for cell in held["signal"] if f"{cell:.6f}" in html]

    again = facts_of("run", "tune.yaml", "--resume", "last")
    assert again["evaluation"]["metrics"] == report["metrics"]
    assert len(client.get_metric_history(facts["run_id"], "recall")) == 1


@pytest.mark.slow
def test_a_forecast_stands_beside_the_last_known_value(client):
    random = np.random.default_rng(0)
    level = random.normal(size=300).cumsum()
    days = pd.date_range("2024-01-01", periods=300)
    table = pd.DataFrame({"day": days, "x": random.normal(size=300), "churned": level})
    cv = {"time": "day", "gap": "2d", "folds": 2}
    facts = facts_of(
        "run",
        write_config(
            table.sample(frac=1, random_state=0),
            cv=cv,
            model="Ridge",
            searches={"grid": {"space": {"alpha": [1]}}},
        ),
    )
    expected = metrics.mean_absolute_error(level[240:], level[237:-3])
    later = facts_of("evaluate", "table", "--data", "table.csv")
    assert facts["evaluation"]["last_known"]["mean_absolute_error"] == pytest.approx(expected)
    assert "Repeating the last known value has" in description(client, "table")
    expected = metrics.mean_absolute_error(level[238:], level[235:-3])  # the gap's rows are new too
    assert later["last_known"]["mean_absolute_error"] == pytest.approx(expected)


def test_without_a_holdout_there_is_no_report_and_the_run_says_so(client):
    result = invoke("run", write_config(holdout=0))
    assert "Model report: There is none, as the run keeps no holdout." in result.stdout
    for option in (["--segment", "tenure"], ["--save-holdout", "held.csv"]):
        refused = invoke("run", "tune.yaml", *option)
        assert (refused.exit_code, "holdout" in refused.stderr) == (2, True)


def test_a_report_that_fails_does_not_cost_the_model(client, monkeypatch):
    monkeypatch.setattr(model_report, "examine", lambda *_, **__: int("a private cell"))
    facts = churn.run(churn.table(200))
    assert (facts["model_version"], facts["evaluation"]) == (1, None)
    assert "raised ValueError" in description(client) and "private" not in description(client)


@pytest.mark.slow
def test_a_promotion_shows_where_the_challenger_is_worse(client):
    X, number = customers(5000)
    y = two_classes(number.mask(X["region"] == "west", -number))
    table = X[["spend", "visits"]].assign(west=(X["region"] == "west").astype(int), churned=y)
    for depth, options in ((7, ["--promote"]), (1, [])):
        searches = {"grid": {"space": {"max_depth": [depth]}}}
        config = write_config(table, model="DecisionTreeClassifier", searches=searches)
        facts_of("run", config, "--save-holdout", f"{depth}.csv", *options)
    attempt = promote("table")

    both = attempt.to_json()["side_by_side"]
    new, old = (
        pd.read_csv(f"{depth}.csv").eval("right = churned == prediction") for depth in (1, 7)
    )
    assert both["scores"]["accuracy"] == pytest.approx([new["right"].mean(), old["right"].mean()])
    worst, in_west = both["worse"][0], new[new["west"] == 1]
    assert (worst["column"], worst["value"], worst["rows"]) == ("west", 1, len(in_west))
    assert worst["challenger_error"] == pytest.approx(1 - in_west["right"].mean())
    assert "Where west is 1" in str(attempt)
    assert mlflow.get_run(attempt.run_id).data.tags["tune.evidence"] == "holdout"
