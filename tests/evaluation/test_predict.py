"""`mlflow-tune predict` gives the estimator's own answers, in the file's order."""

import io
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from mlflow_tune import compare
from mlflow_tune.evaluation import predict, prediction_file
from tests.support.commands import churn, facts_of, in_a_process, invoke, write_config
from tests.support.evaluated import customers, encoded, tracked, two_classes

NEW = churn(50, seed=1).assign(customer=[f"{n:04d}" for n in range(50, 0, -1)])


@pytest.fixture
def model(client):
    facts_of("run", write_config(churn(), model="linear", threshold="recall", holdout=0, budget=1))
    return mlflow.pyfunc.load_model("models:/table/1")


def predicted(*arguments):
    result = invoke("predict", *arguments)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={"customer": str})


def test_ids_labels_and_probabilities_in_every_format(model, monkeypatch):
    monkeypatch.setattr(predict, "_BATCH_ROWS", 20)
    chances = model.predict(NEW, params={"method": "predict_proba"})
    expected = NEW[["customer"]].assign(
        prediction=model.predict(NEW), probability_no=chances[:, 0], probability_yes=chances[:, 1]
    )
    assert (expected["prediction"] != np.where(chances[:, 1] > 0.5, "yes", "no")).any()
    NEW.to_csv("new.csv", index=False)
    NEW.drop(columns="churned").rename(columns=str.upper).iloc[:, ::-1].to_csv(
        "other.csv", sep=";", decimal=",", index=False
    )
    NEW.to_parquet("new.parquet")
    Path("titled.csv").write_text("Customers in April\n" + NEW.to_csv(index=False))
    for file in ("new.csv", "new.parquet", "titled.csv"):
        pd.testing.assert_frame_equal(predicted("table", file), expected, check_dtype=False)
    assert (
        "Predicted 40 of 50 rows."
        in invoke("predict", "table", "other.csv", "-o", "out.parquet").stderr
    )
    pd.testing.assert_frame_equal(
        pd.read_parquet("out.parquet").rename(columns=str.lower), expected
    )
    assert [*predicted("table/1", "new.csv", "--id", "plan", "--id", "tenure")][:3] == [
        "plan",
        "tenure",
        "prediction",
    ]
    assert facts_of("predict", "table", "new.csv", "-o", "out.csv")["rows"] == 50


def test_refusals_name_the_cause_and_leave_the_output_as_it_was(model, monkeypatch):
    NEW.to_csv("new.csv", index=False)
    NEW.drop(columns="spend").to_csv("lacking.csv", index=False)
    Path("out.csv").write_text("last week")
    for arguments, message in [
        (["lacking.csv", "-o", "out.csv"], "lacks: spend"),
        (["new.csv", "-o", "out.csv", "--id", "costumer"], "did you mean customer"),
        (["new.csv", "-o", "new.csv"], "holds the data"),
        (["new.csv", "-o", "out.xlsx"], ".csv or .parquet"),
        (["new.csv", "--json"], "-o FILE"),
    ]:
        result = invoke("predict", "table", *arguments)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr

    def interrupted(table, file):
        file.write(b"half")
        raise KeyboardInterrupt

    before = set(Path().iterdir())
    monkeypatch.setattr(prediction_file, "write_csv", interrupted)
    assert invoke("predict", "table", "new.csv", "-o", "out.csv").exit_code == 130
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("last week", before)


def test_what_a_short_file_leaves_open_is_read_as_in_training(client):
    days = pd.date_range("2024-01-01", periods=200)
    table = pd.DataFrame({"day": days, "size": np.arange(200) * 37 % 101 * 50.5})
    table["cost"] = table["size"] + 100 * days.month + np.sin(np.arange(200))
    table.to_csv("costs.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    facts_of(
        "run", "costs.csv", "--target", "cost", "--model", "tree", "--holdout", 0, "--budget", 1
    )
    Path("new.csv").write_text("day;size\n01/06/2024;1.200\n")
    row = pd.DataFrame({"day": [pd.Timestamp("2024-06-01")], "size": [1200]})
    expected = mlflow.pyfunc.load_model("models:/costs/1").predict(row)
    assert predicted("costs", "new.csv")["prediction"].tolist() == pytest.approx(expected)
    Path("new.csv").write_text("day,size\n01/06/2024,1.200\n")
    assert "--decimal" in invoke("predict", "costs", "new.csv").stderr


def test_codes_are_read_as_text_where_another_tools_signature_says_so(client):
    X = pd.DataFrame({"zip": ["01", "02", "10"] * 4, "other": ["a", "b"] * 6})
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit(X, np.arange(12))
    options = {"serialization_format": "cloudpickle", "pip_requirements": []}
    mlflow.sklearn.save_model(
        model, "theirs", signature=mlflow.models.infer_signature(X), **options
    )
    X.to_csv("new.csv", index=False)
    np.testing.assert_allclose(predicted("./theirs", "new.csv")["prediction"], model.predict(X))


@pytest.mark.slow
def test_a_saved_holdout_keeps_its_ids_and_can_be_evaluated(client):
    table = churn().assign(customer=[f"{n:05d}" for n in range(200)])
    table["churned"] = table["churned"].map({"yes": "+1x", "no": "-"})
    facts = facts_of("run", write_config(table, budget=1), "--save-holdout", "held.csv")
    assert set(pd.read_csv("held.csv", dtype=str)["customer"]) < set(table["customer"])
    again = facts_of("evaluate", "table", "--data", "held.csv")
    assert again["metrics"] == pytest.approx(facts["evaluation"]["metrics"])


def test_a_file_of_one_column_of_text(client):
    texts = pd.Series(["good and fine", "bad, sad", "a fine day", "so sad"] * 3, name="the text")
    search = tracked(
        make_pipeline(TfidfVectorizer(), LogisticRegression()), texts, [1, 0] * 6, register_as="m"
    )
    texts[:4].to_csv("new.csv", index=False)
    found = predicted("m", "new.csv")["probability_1"]
    np.testing.assert_allclose(found, search.predict_proba(texts[:4])[:, 1])
    Path("titled.csv").write_text("Reviews\n" + texts[:4].to_csv(index_label="number"))
    np.testing.assert_array_equal(predicted("m", "titled.csv")["probability_1"], found)


def test_rows_are_not_cut_into_batches_if_the_model_looks_at_their_neighbours(monkeypatch):
    monkeypatch.setattr(predict, "_BATCH_ROWS", 20)
    X = np.random.default_rng(0).normal(size=(50, 1))
    running = FunctionTransformer(lambda X: X.cumsum(axis=0))
    model = make_pipeline(running, LinearRegression()).fit(X, X.cumsum())
    np.testing.assert_allclose(predict.predictions(model, X)["prediction"], X.cumsum())


@given(st.lists(st.text('=+-@ ,"\na1.', min_size=1), min_size=1))
def test_text_comes_back_from_csv_and_is_never_a_formula(texts):
    file = io.BytesIO()
    prediction_file.write_csv(pd.DataFrame({"=id": texts, "prediction": -1.5}), file)
    read = pd.read_csv(io.BytesIO(file.getvalue()), dtype=str, keep_default_na=False)
    assert [*read] == ["'=id", "prediction"] and {*read["prediction"]} == {"-1.5"}
    assert [cell.removeprefix("'") for cell in read["'=id"]] == texts
    for cell in read["'=id"]:
        assert not cell.lstrip(" ").startswith(tuple("=+-@")) or cell in "+-" or float(cell) < 0


@pytest.mark.slow
def test_stdout_holds_the_csv_alone(model):
    NEW.to_csv("new.csv", index=False)
    lines = in_a_process("predict", "table", "new.csv").stdout.splitlines()
    assert (lines[0], len(lines)) == ("customer,prediction,probability_no,probability_yes", 51)


def test_a_comparisons_winner_predicts_whether_live_or_stored(client):
    X, number = customers(200)
    y = two_classes(number)
    good, poor = (tracked(encoded(LogisticRegression(C=C)), X, y) for C in (1, 1e-6))
    for winner in (compare(poor, good).winner, compare(poor.run_id_, good.run_id_).winner):
        np.testing.assert_array_equal(winner.predict(X), good.predict(X))
        np.testing.assert_array_equal(winner.predict_proba(X), good.predict_proba(X))
    linear = [
        tracked(LinearRegression(fit_intercept=it), X[["spend"]], number) for it in (True, False)
    ]
    assert not hasattr(compare(*linear).winner, "predict_proba")
