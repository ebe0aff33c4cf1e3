"""A cell means the same in the file, in the preprocessing and in the served model."""

from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune.errors import InputError
from mlflow_tune.packaging import loader
from mlflow_tune.packaging.inputs import describe_inputs
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.plan import make_plan
from mlflow_tune.project.tables import ReadOptions, read_table
from tests.support.commands import churn, facts_of, invoke, numbers, plan_for, write_config

PROBA = {"method": "predict_proba"}


def respelt(column, spellings):
    return [spellings[row % len(spellings)](text) for row, text in enumerate(column)]


SPELLINGS = [str, str, str.upper, str.title, "{}.".format, lambda text: f"{text[0]} {text[1:]}"]


@pytest.mark.parametrize("file", ["table.csv", "table.parquet"])
def test_spellings_of_a_word_are_one_value(file):
    clean = churn().drop(columns="customer")
    frame = clean.assign(**{name: respelt(clean[name], SPELLINGS) for name in ("plan", "churned")})
    frame.to_parquet("table.parquet")
    plan = plan_for(frame, data={"path": file})
    assert list(plan.data.y) == list(clean["churned"])
    assert list(plan.data.X["plan"]) == list(clean["plan"])


def test_the_served_model_reads_raw_cells_as_training_did(client):
    clean = churn(300).drop(columns="customer")
    frame = clean.assign(
        plan=respelt(clean["plan"], SPELLINGS[:3]),
        spend=[f"${amount * 50:,.2f}" for amount in clean["spend"]],
        tenure=clean["tenure"].astype(str).mask(clean.index % 9 == 0, "\\N"),
        seats=np.where(clean.index % 7 == 0, -1, clean.index % 5),
    )
    frame.loc[::11, "plan"], frame.loc[5, "tenure"] = "\\N", "unknown"
    facts = facts_of("run", write_config(frame, model="linear"), "--missing", "-1")
    typed = read_table(Path("table.csv"), ReadOptions(missing=("-1",))).frame.drop(
        columns="churned"
    )
    expected = mlflow.sklearn.load_model(facts["model_uri"]).predict_proba(typed)
    raw = pd.read_csv("table.csv").assign(plan=lambda it: it["plan"].replace("year", "Year. "))
    served = mlflow.pyfunc.load_model(facts["model_uri"]).predict(raw, params=PROBA)
    np.testing.assert_array_equal(served, expected)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=8),
    st.sampled_from(["{:,.2f}", "{:.2f}", "€ {:,.2f}", "{:.2f}%", "{:_.2f}"]),
    st.sampled_from([".", ","]),
    st.sampled_from(["", "\\N", "None", "-", "NaT", "#DIV/0!", "<NA>"]),
)
def test_the_loader_takes_every_number_that_the_reader_does(cents, form, decimal, gap):
    marks = str.maketrans({"_": " "} | ({",": ".", ".": ","} if decimal == "," else {}))
    cells = [*(form.format(each / 100).translate(marks) for each in cents), gap]
    Path("a.csv").write_text("x;y\n" + "".join(f"{cell};1\n" for cell in cells))
    frame = read_table(Path("a.csv")).frame
    served = loader.prepare(pd.DataFrame({"x": cells, "y": 1}), describe_inputs(None, frame))
    np.testing.assert_array_equal(served["x"], [*np.divide(cents, 100), np.nan])
    np.testing.assert_array_equal(served["x"], frame["x"])


def test_codes_and_columns_named_in_text_stay_as_written():
    genes = np.resize(["AA", "Aa", "aa"], 120)
    frame = numbers().assign(gene=genes, answer=np.resize(["Yes", "yes", "NA", "no"], 120))
    plan = plan_for(frame, data={"text": "answer"})
    served = loader.prepare(frame, describe_inputs(None, plan.data.X))
    for name in ("gene", "answer"):
        assert list(plan.data.X[name]) == list(served[name]) == list(frame[name])
    assert plan_for(numbers().assign(churned=genes)).data.y.nunique() == 3


def test_a_target_that_could_be_codes_or_words_stops_the_run(client):
    config = write_config(numbers().assign(churned=np.resize(["Y", "y", "N", "N", "N"], 120)))
    result = invoke("run", config)
    assert result.exit_code == 2 and "Are they different classes?" in result.stderr
    assert not client.search_runs(["0"])
    assert make_plan(load_config(config, {"data.text": ["churned"]})).data.y.nunique() == 3


@pytest.mark.parametrize("model", ["linear", "forest", "boosting"])
@pytest.mark.parametrize("codes", [30, 60])
def test_the_preprocessing_keeps_text_that_looks_like_numbers_or_blanks(model, codes):
    random = np.random.default_rng(0)
    zips, risky = random.integers(10_000, 99_999, codes), random.random(codes) < 0.5
    at, region = random.integers(0, codes, 600), random.choice(["NA", "EU", None], 600)
    labels = np.where(risky[at] ^ (random.random(600) < 0.05), "yes", "no")
    frame = pd.DataFrame({"zip": zips[at], "region": region, "churned": labels})
    plan = plan_for(frame, model=model, data={"text": "zip"})
    vectorizer = plan.searches["grid"].estimator[0].fit(plan.train.X)
    assert "zip" not in vectorizer.kind_to_columns_["numeric"]
    encoded = vectorizer.transform(plan.train.X.iloc[[0, 0]].assign(region=["NA", None]))
    assert not encoded.iloc[0].equals(encoded.iloc[1])
    if (model, codes) == ("linear", 30):
        fitted = plan.searches["grid"].fit(plan.train.X, plan.train.y).best_estimator_
        assert fitted.score(plan.holdout.X, plan.holdout.y) > 0.9


def test_a_mark_for_missing_in_the_target_is_asked_about(shared_data):
    def plan(**options):
        options = {"data.target": "CO(GT)", "model": "linear", **options}
        return make_plan(load_config(shared_data / "tables" / "AirQualityUCI.csv", options))

    with pytest.raises(InputError, match=r"18% of the target .* pass --missing -200"):
        plan()
    data = plan(**{"data.missing": ["-200"]}).data
    assert len(data) == 7674 and data.y.min() > 0
    assert data.X.select_dtypes("number").min().min() > -200
    assert plan(**{"data.keep": ["CO(GT)"]}).data.y.min() == -200


def test_a_common_zero_is_no_mark_for_missing():
    amounts = np.where(np.arange(120) % 3, 0, np.random.default_rng(0).gamma(2, 500, 120).round(2))
    assert plan_for(numbers().assign(churned=amounts)).data.y.min() == 0


def test_an_arff_file_whose_rows_end_in_a_comma(shared_data):
    assert read_table(shared_data / "weka" / "bank8FM.arff").frame.shape == (8192, 9)


def test_true_and_false_with_blanks_are_served_from_their_text():
    Path("a.csv").write_text("x,y\nTRUE,1\nFALSE,2\n,3\n")
    frame = read_table(Path("a.csv")).frame
    inputs = describe_inputs(None, frame)
    served = loader.prepare(pd.DataFrame({"x": ["TRUE", "false", ""], "y": 1}), inputs)
    pd.testing.assert_series_equal(served["x"], frame["x"])
    with pytest.raises(ValueError, match="true or false"):
        loader.prepare(pd.DataFrame({"x": ["banana"], "y": 1}), inputs)
