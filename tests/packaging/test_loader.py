"""The saved model takes raw rows, in Python and over REST, and answers as the estimator does."""

import datetime
import json
from pathlib import Path

import mlflow.pyfunc
import mlflow.sklearn
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.pyfunc.scoring_server import invocations
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from skrub import tabular_pipeline

from mlflow_tune.packaging import loader
from mlflow_tune.packaging.folder import save_model
from mlflow_tune.packaging.inputs import describe_inputs

PROBA = {"method": "predict_proba"}


def served(estimator, X, folder=Path("model")):
    save_model(estimator, X, folder)
    return mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)


def post(model, body, content_type="application/json"):
    """Through the scoring server's own parsing, without starting it."""
    text = body if isinstance(body, str) else json.dumps(body)
    reply = invocations(text, content_type, model, model.metadata.get_input_schema())
    return np.array(json.loads(reply.response)["predictions"])


def prepared(raw, trained):
    inputs = describe_inputs(None, pd.DataFrame({"x": trained}))
    return loader.prepare(pd.DataFrame({"x": raw}), inputs)["x"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9000, 120), unit="h")
    X = pd.DataFrame(
        {
            "decimal": random.normal(size=120).round(6),
            "whole": random.integers(0, 9, 120),
            "nullable": pd.array(random.choice([1, 2, None], 120), dtype="Int64"),
            "flag": random.random(120) < 0.5,
            "maybe": pd.array(random.choice([True, False, None], 120), dtype="boolean"),
            "category": pd.Categorical(random.choice(["b", "a", None], 120), ["b", "a"]),
            "text": pd.Series(random.choice(["x", "y", None], 120)),
            "day": days,
            "zoned": days.tz_localize("UTC").tz_convert("Europe/Paris"),
        }
    )
    y = np.where(X["decimal"] + random.normal(size=120) > 0, "stays", "leaves")
    estimator = tabular_pipeline(LogisticRegression()).fit(X, y)
    return X, estimator, served(estimator, X, tmp_path_factory.mktemp("model"))


def test_its_own_training_frame_gives_the_original_labels_and_probabilities(awkward):
    X, estimator, model = awkward
    assert list(model.predict(X)) == list(estimator.predict(X))
    np.testing.assert_array_equal(model.predict(X, params=PROBA), estimator.predict_proba(X))
    assert model.metadata.get_input_schema().input_names() == list(X)


def test_rows_read_from_a_csv_file_with_extra_and_reordered_columns(awkward):
    X, estimator, model = awkward
    X.assign(id=range(120)).iloc[:, ::-1].to_csv("rows.csv", index=False)
    answer = model.predict(pd.read_csv("rows.csv"), params=PROBA)
    np.testing.assert_array_equal(answer, estimator.predict_proba(X))


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize("dates", ["iso", "epoch"])
@pytest.mark.parametrize(
    ("field", "orient"),
    [("dataframe_split", "split"), ("dataframe_records", "records"), ("inputs", "records")],
)
def test_rows_over_rest(awkward, field, orient, dates):
    X, estimator, model = awkward
    rows = json.loads(X.to_json(orient=orient, date_format=dates))
    answer = post(model, {field: rows, "params": PROBA})
    np.testing.assert_array_equal(answer, estimator.predict_proba(X))


def test_csv_over_rest_and_one_row_of_missing_cells(awkward):
    X, estimator, model = awkward
    if mlflow.__version__.startswith("3.16."):  # a limit that the docs state
        with pytest.raises(mlflow.MlflowException, match="Failed to get pandas types"):
            post(model, X.to_csv(index=False), "text/csv")
    else:
        assert list(post(model, X.to_csv(index=False), "text/csv")) == list(estimator.predict(X))
    assert post(model, {"dataframe_records": [dict.fromkeys(X)]})[0] in estimator.classes_


def test_an_unknown_method_is_refused(awkward):
    X, _, model = awkward
    with pytest.raises(ValueError, match="It has: predict, predict_proba"):
        model.predict(X, params={"method": "fit"})


def test_the_folder_holds_no_row_and_sklearn_loads_the_bare_estimator():
    X = pd.DataFrame({"name": ["Ada Lovelace", "Alan Turing"] * 5, "age": np.arange(10.0)})
    columns = make_column_transformer(("passthrough", ["age"]))
    save_model(make_pipeline(columns, LinearRegression()).fit(X, X["age"]), X, Path("model"))
    files = [path for path in Path("model").rglob("*") if path.is_file()]
    assert [path for path in files if b"Lovelace" in path.read_bytes()] == []
    assert isinstance(mlflow.sklearn.load_model("model")[-1], LinearRegression)


@pytest.mark.parametrize("library", ["sklearn", "xgboost", "lightgbm", "one-hot"])
def test_category_columns_keep_their_codes_and_take_unseen_values(library):
    """mlflow/mlflow#12910"""
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    X = pd.DataFrame({"plan": pd.Categorical(["c", "a", "b"] * 40, ["c", "b", "a"])})
    estimator = {
        "sklearn": HistGradientBoostingClassifier(max_iter=5),
        "xgboost": XGBClassifier(n_estimators=5, enable_categorical=True),
        "lightgbm": LGBMClassifier(n_estimators=5, verbose=-1),
        "one-hot": make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()),
    }[library].fit(X, (X["plan"] == "a").astype(int))
    model = served(estimator, X)
    np.testing.assert_array_equal(model.predict(X, params=PROBA), estimator.predict_proba(X))
    answer = post(model, {"inputs": {"plan": ["a", "new", "b"]}, "params": PROBA})
    np.testing.assert_allclose(answer[[0, 2]], estimator.predict_proba(X[1:3]), rtol=1e-6)
    assert np.isfinite(answer[1]).all()


def test_decimals_for_whole_numbers_are_not_cut_and_the_reverse_is_taken():
    X = pd.DataFrame({"whole": np.arange(9, dtype="int8"), "decimal": np.arange(9.0) ** 2})
    model = served(LinearRegression().fit(X, X["whole"] + X["decimal"]), X)
    rows = [{"whole": 4.9, "decimal": 1}, {"whole": 300, "decimal": 2}]
    np.testing.assert_allclose(post(model, {"dataframe_records": rows}), [5.9, 302])


@pytest.mark.parametrize("order", ["C", "F"])
def test_predictions_are_the_estimators_to_the_last_digit(order):
    values = np.asarray(np.random.default_rng(0).normal(size=(50, 30)), order=order)
    X = pd.DataFrame(values, [f"row {n}" for n in range(50)], list(map(str, range(30))), copy=False)
    estimator = LinearRegression().fit(X, values.sum(axis=1))
    np.testing.assert_array_equal(served(estimator, X).predict(X), estimator.predict(X))


def test_arrays_lists_and_sparse_rows():
    X = np.random.default_rng(0).integers(0, 3, (30, 4)).astype(float)
    estimator = LinearRegression().fit(X, X.sum(axis=1))
    dense = served(estimator, X, Path("dense"))
    thin = served(estimator, sparse.csr_matrix(X), Path("sparse"))
    answers = [dense.predict(rows) for rows in (X, X.astype(int), X.tolist(), pd.DataFrame(X))]
    answers += [thin.predict(sparse.csr_array(X)), thin.predict(X)]
    answers += [post(model, {"inputs": X.tolist()}) for model in (dense, thin)]
    for answer in answers:
        np.testing.assert_allclose(answer, estimator.predict(X), atol=1e-12)


def test_texts_dicts_and_a_model_that_only_transforms():
    texts, labels = ["good film", "bad film", "so good", "so bad"], ["+", "-", "+", "-"]
    reader = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
    model = served(reader, texts, Path("texts"))
    assert list(model.predict(texts)) == list(model.predict(pd.Series(texts))) == labels
    assert list(post(model, {"inputs": texts})) == labels

    dicts = [dict.fromkeys(text.split(), 1) for text in texts]
    counter = make_pipeline(DictVectorizer(), LogisticRegression()).fit(dicts, labels)
    assert list(served(counter, dicts, Path("dicts")).predict(dicts)) == labels

    X = pd.DataFrame(np.eye(3))
    reducer = PCA(2).fit(X)
    np.testing.assert_array_equal(served(reducer, X).predict(X), reducer.transform(X))


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical([True, False, None]),
        pd.Categorical([1, 2, None]),
        pd.cut([1, 2, 3], 2),
        pd.array([2**60 + 1, None, 1], dtype="Int64"),
        pd.array(["a", None, "b"], dtype="string[pyarrow]"),
        pd.Series(["a", None, "b"], dtype=object),
        pd.to_timedelta([1, 2, None], unit="D"),
        [datetime.date(2024, 1, 1), None, datetime.date(2024, 1, 2)],
        [[1], [2, 3], []],
        [1, "a", None],
    ],
)
def test_unusual_columns_reach_the_estimator_as_they_were_in_training(cells):
    X = pd.DataFrame({"x": cells, "other": 1})
    pd.testing.assert_frame_equal(served(FunctionTransformer().fit(X), X).predict(X), X)


def test_numbers_that_arrive_as_text():
    np.testing.assert_array_equal(prepared(["1.5", " ", "?", "2"], [0.5]), [1.5, np.nan, np.nan, 2])
    with pytest.raises(ValueError, match="'x' must hold numbers") as refusal:
        prepared(["1,5 private"], [0.5])
    assert "private" not in str(refusal.value)


def test_codes_that_arrive_as_numbers_and_marks_that_were_real_categories():
    assert prepared([12.0, np.nan], ["12", "A7"]).tolist()[0] == "12"
    cleaned = prepared([" NA ", "?"], ["NA", "EU", None])
    assert (cleaned[0], pd.isna(cleaned[1])) == ("NA", True)


def test_dates_are_read_as_the_training_file_spelt_them_and_never_guessed():
    X = pd.DataFrame({"x": pd.to_datetime(["2024-01-31"])})
    with pytest.raises(ValueError, match="must hold dates"):
        prepared(["03/04/2024"], X["x"])
    with pytest.raises(ValueError, match="must hold dates"):
        prepared([20240403], X["x"])
    X.attrs["date_formats"] = {"x": "%d/%m/%Y"}
    raw = pd.DataFrame({"x": ["03/04/2024", "2024-04-03", None]})
    dates = loader.prepare(raw, describe_inputs(None, X))["x"]
    assert dates.tolist() == [pd.Timestamp("2024-04-03")] * 2 + [pd.NaT]
    assert prepared(["2024-04-03"], [datetime.date(2024, 1, 1)])[0] == datetime.date(2024, 4, 3)


@given(
    st.lists(st.integers(-(2**40), 2**40) | st.floats(-1e9, 1e9) | st.none(), min_size=1),
    st.sampled_from(["int8", "uint32", "int64", "Int16", "bool", "boolean", "float64", "Float64"]),
)
def test_no_number_changes_whatever_type_was_trained_on(numbers, dtype):
    result = prepared(pd.Series(numbers, dtype=object), pd.Series([1], dtype=dtype))
    expected = np.array(numbers, dtype=float)
    np.testing.assert_array_equal(result.to_numpy(float, na_value=np.nan), expected)


def test_a_model_of_one_text_column_finds_it_by_name_and_refuses_to_guess():
    table = pd.DataFrame({"title": ["bad", "good"] * 2, "body": ["good film", "bad film"] * 2})
    reader = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(table.body, ["+", "-"] * 2)
    model = served(reader, table.body)
    for rows in (table, table.body, list(table.body)):
        assert list(model.predict(rows)) == ["+", "-"] * 2
    for body in (
        {"dataframe_records": table.to_dict("records")},
        {"inputs": table.to_dict("list")},
    ):
        assert list(post(model, body)) == ["+", "-"] * 2
    with pytest.raises(ValueError, match="takes the column 'body'"):
        model.predict(table.rename(columns={"body": "text"}))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_an_array_with_too_many_columns_is_refused(container):
    X = np.random.default_rng(0).normal(size=(9, 4))
    model = served(LinearRegression().fit(X[:, :3], X[:, 0]), X[:, :3])
    with pytest.raises(ValueError, match="rows of 3 columns"):
        model.predict(container(X))


def test_rows_of_text_and_numbers_keep_their_types_as_lists_and_over_rest():
    X = pd.DataFrame({"plan": ["a", "b", "c"] * 8, "seats": [1, 2] * 12}).to_numpy()
    encoder = OneHotEncoder(handle_unknown="ignore")
    estimator = make_pipeline(encoder, LogisticRegression()).fit(X, X[:, 1] == 2)
    model, expected = served(estimator, X), estimator.predict_proba(X)
    np.testing.assert_array_equal(model.predict(X.tolist(), params=PROBA), expected)
    np.testing.assert_array_equal(post(model, {"inputs": X.tolist(), "params": PROBA}), expected)
