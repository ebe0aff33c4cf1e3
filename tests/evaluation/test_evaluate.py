"""`evaluate`: which model, which rows, what it says, and what it stores."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, log_loss, make_scorer, mean_pinball_loss
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import InputError, evaluate
from tests.support import churn
from tests.support.commands import facts_of, invoke
from tests.support.evaluated import customers, encoded, tracked, two_classes
from tests.support.searches import runs

X, NUMBER = customers(800)
Y = two_classes(NUMBER)
NEW = X[500:], Y[500:]


@pytest.fixture
def search(client):
    return tracked(encoded(), X[:500], Y[:500], register_as="m")


def test_the_report_is_a_run_whose_metrics_belong_to_the_model(client, search):
    report = evaluate("m", *NEW)
    (run,) = runs(client, "evaluation")
    assert (run.info.run_id, run.info.status) == (report.run_id, "FINISHED")
    assert run.data.metrics == report.metrics
    assert report.findings[0] in run.data.tags["mlflow.note.content"]
    assert "Calibration" in Path(client.download_artifacts(report.run_id, "model.html")).read_text()
    logged = client.get_logged_model(search.model_uri_.removeprefix("models:/"))
    assert report.metrics.items() <= {each.key: each.value for each in logged.metrics}.items()

    again = evaluate(search, X[600:], Y[600:])
    description = client.get_model_version("m", "1").description
    assert (
        f"{again.run_id}/artifacts/model.html" in description and report.run_id not in description
    )


@pytest.mark.slow
def test_each_way_to_name_a_model_finds_it(client, search):
    weak = tracked(encoded(LogisticRegression(C=1e-4)), X[:500], Y[:500], register_as="m")
    accuracy = {each: each.score(*NEW) for each in (search, weak)}
    assert accuracy[search] > accuracy[weak]
    folder = mlflow.artifacts.download_artifacts(search.model_uri_, dst_path="copy")
    assert evaluate("m", *NEW).metrics["accuracy"] == accuracy[weak]
    client.set_registered_model_alias("m", "champion", "1")
    for names, meant in (
        (["m", "m/1", "models:/m@champion", search.model_uri_, search.run_id_, folder], search),
        (["m@challenger", "models:/m/latest"], weak),
    ):
        for name in names:
            facts = evaluate(name, X[400:], Y[400:]).to_json()
            assert (facts["metrics"]["accuracy"], facts["rows"]) == (accuracy[meant], 300), name


def test_bad_input_is_refused_with_its_cause_and_stores_nothing(client, search):
    clusters = tracked(KMeans(2), X[["spend", "visits"]], None)
    for arguments, options, message in [
        (("mm", *NEW), {}, "did you mean m"),
        (("m/7", *NEW), {}, "no version 7"),
        (("m@champion", *NEW), {}, "as in m/1"),
        (("./nowhere/model", *NEW), {}, "NAME@ALIAS"),
        ((clusters, *NEW), {}, "classifier or a regressor"),
        ((search, X[:500], Y[:500]), {}, "trained on 500 of these 500"),
        ((search, NEW[0].drop(columns="age"), NEW[1]), {}, "lacks: age"),
        ((search, NEW[0], Y), {}, "each of the 300 rows"),
        ((search, NEW[0], NEW[1].mask(NEW[0]["age"] > 70)), {}, "missing values"),
        ((search, NEW[0], NEW[1] == "left"), {}, "one of the model's classes"),
        ((search, X[500:505], Y[500:505]), {}, "at least 10 rows"),
        ((search, *NEW), {"segments": ["regoin"]}, "did you mean region"),
        ((search, *NEW), {"sample_weight": -np.ones(300)}, "from 0 up"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(*arguments, **options)
    assert not runs(client, "evaluation")


def test_a_table_whose_rows_recur_is_not_scored_with_its_training_rows_in_it(client):
    random = np.random.default_rng(0)
    rows, y = (
        pd.DataFrame(random.integers(0, 2, (600, 3)), columns=[*"abc"]),
        random.integers(0, 2, 600),
    )
    search = tracked(DecisionTreeClassifier(), rows[:400], y[:400])
    assert evaluate(search, rows[400:], y[400:]).to_json()["rows"] == 200
    with pytest.raises(InputError, match="all that the model was trained on"):
        evaluate(search, rows, y)


def test_a_model_that_other_tools_logged_is_evaluated_with_a_caution(client):
    model = encoded().fit(X[:500], Y[:500])
    options = {"serialization_format": "cloudpickle", "pip_requirements": []}
    with mlflow.start_run():
        mlflow.sklearn.log_model(model, name="theirs", registered_model_name="theirs", **options)
    facts = evaluate("theirs/1", *NEW).to_json()
    assert facts["metrics"]["accuracy"] == model.score(*NEW)
    assert "Nothing tells which rows" in facts["notes"][0] and facts["shifts"] is None


def test_columns_that_moved_are_named_and_others_are_not(search):
    assert evaluate(search, *NEW).to_json()["shifts"] == []
    moved = NEW[0].assign(age=NEW[0]["age"] + 25, plan="year")
    shifts = evaluate(search, moved, NEW[1]).to_json()["shifts"]
    assert {each["column"] for each in shifts} == {"plan", "age"}
    plan = next(each for each in shifts if each["column"] == "plan")
    assert (plan["grown"], plan["now"]) == ("year", 1)
    assert plan["before"] == pytest.approx((X["plan"][:500] == "year").mean())


def test_a_column_that_carries_everything_is_pointed_out(client, search):
    assert not any("leak" in line for line in evaluate(search, *NEW).findings)
    leaky = X.assign(refund=(Y == "left") + X["noise"] / 5)
    report = evaluate(tracked(encoded(), leaky[:500], Y[:500]), leaky[500:], Y[500:])
    assert report.findings[0].startswith("refund alone has")


def test_a_model_no_better_than_a_constant_and_an_unknown_class_are_warned_of(search):
    shuffled = NEW[1].sample(frac=1, random_state=0).to_numpy(object)
    shuffled[:3] = "moved"
    findings = evaluate(search, NEW[0], shuffled).findings
    assert findings[0].startswith("A constant prediction has accuracy")
    assert "The model does not know the class of 3 rows." in findings


def test_a_file_is_read_as_the_run_read_its_table_and_trained_groups_are_left_out(client):
    table = churn.table(900).assign(weight=lambda it: 1 + it["id"] % 3)
    churn.run(table[:500], data={"weight": "weight"}, cv={"folds": 2, "groups": "shop"}, holdout=0)
    new = table[500:].assign(
        shop=lambda it: it["shop"] - 20, churned=lambda it: it["churned"].str.upper()
    )
    new.rename(columns=str.title).to_csv("new.csv", sep=";", decimal=",", index=False)
    facts = facts_of("evaluate", "churn", "--data", "new.csv", "--html", "report.html")

    fair, model = table[600:], mlflow.sklearn.load_model("models:/churn/1")
    right = model.predict(fair[["signal", "noise"]]) == fair["churned"]
    assert facts["metrics"]["accuracy"] == pytest.approx(np.average(right, weights=fair["weight"]))
    assert "Left out 100 rows of groups that the model was trained on." in facts["notes"]
    assert "300 rows of new.csv" in Path("report.html").read_text()

    new.drop(columns="shop").to_csv("new.csv", index=False)
    result = invoke("evaluate", "churn", "--data", "new.csv")
    assert (result.exit_code, "shop" in result.stderr) == (2, True)


@pytest.mark.slow
def test_the_word_none_is_the_same_cell_whether_or_not_pandas_blanked_it(client):
    table = X.assign(plan=X["plan"].replace("year", "None"), outcome=Y)
    table.to_csv("table.csv", index=False)
    read = pd.read_csv("table.csv", float_precision="round_trip")
    rows, y = read.drop(columns="outcome"), read["outcome"]
    from_pandas = tracked(encoded(), rows[:500], y[:500], register_as="m")
    facts = facts_of("evaluate", "m", "--data", "table.csv")
    expected = log_loss(y[500:], from_pandas.predict_proba(rows[500:]))
    assert (facts["rows"], facts["metrics"]["log_loss"]) == (300, pytest.approx(expected))

    facts_of("run", "table.csv", "--target", "outcome", "--model", "tree", "--budget", 1)
    assert evaluate("table", rows, y).to_json()["rows"] == 160


def test_rare_and_unknown_classes_count_and_misspelt_ones_are_refused(client, search):
    y = pd.cut(NUMBER, [-99, 0, 7, 99], labels=["low", "high", "top"]).astype(str)
    three = tracked(encoded(LogisticRegression(C=0.01, max_iter=500)), X[:500], y[:500])
    y = y[500:].copy()
    y.iloc[:4] = ["other", "other", "odd", "odd"]
    report = evaluate(three, NEW[0], y)
    assert report.metrics["f1_macro"] == f1_score(y, three.predict(NEW[0]), average="macro")
    weakest = f"Of its weakest class, it finds 0% of the {(y == 'top').sum()} rows that are top."
    assert any(line.endswith(weakest) for line in report.findings)
    rare = NEW[1].mask((NEW[1] == "left") & (NEW[0]["age"] < 75), "stayed")
    with pytest.raises(InputError, match="such as 'gone', is not one of"):
        evaluate(search, NEW[0], rare.replace("left", "gone"))


def test_the_constant_suits_a_lopsided_metric(client):
    scorer = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    noise = X["noise"].rename("y")
    rows = X[["spend", "visits"]]
    search = tracked(Ridge(), rows[:500], noise[:500], scorer)
    report = evaluate(search, rows[500:], noise[500:])
    best = mean_pinball_loss(noise[500:], np.full(300, noise[500:].quantile(0.9)), alpha=0.9)
    assert next(iter(report.to_json()["constant"].values())) == pytest.approx(best)
    assert "which is better than the model's" in report.findings[0]
    assert np.mean(search.finished_.record.baseline) > 0.6 * search.best_score_


def test_a_column_that_the_run_dropped_is_named_only_if_asked_for(client):
    table = churn.table(900).assign(secret=lambda it: np.where(it["id"] % 4, "most", "some"))
    churn.run(table[:300], data={"drop": ["id", "shop", "day", "secret"]}, holdout=0)
    new = table[300:]
    y = new["churned"].mask(new["secret"] == "some", new["churned"].map({"yes": "no", "no": "yes"}))
    assert evaluate("churn", new.drop(columns="churned"), y).segments.empty
    named = evaluate("churn", new.drop(columns="churned"), y, segments="secret").segments
    assert named[["value", "weak_in"]].to_numpy().tolist() == [["some", "error"], ["most", ""]]
