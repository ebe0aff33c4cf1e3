"""No secret reaches the store: not in a model, and not in a record."""

import os
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlparse

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mlflow_tune import TrackedSearch, TuneError, compare
from mlflow_tune.packaging import scrubbing
from mlflow_tune.packaging.folder import save_model
from tests.support.searches import X, y

TOKEN, PASSWORD, SETTING = "tok-5up3r53cr3t", "hunter2-pw", "warehouse-north"
STEP = """
import os
from sklearn.base import BaseEstimator, TransformerMixin

TOKEN, PLACE = os.environ["API_TOKEN"], os.environ["PLACE"]
HEADERS = {"Authorization": f"Bearer {TOKEN}", "raw": TOKEN.encode()}
DATABASE = "postgresql://ada:hunter2-pw@db/features"

class Step(TransformerMixin, BaseEstimator):
    def __init__(self, source=None):
        self.source = source

    def fit(self, X, y=None, token=TOKEN):
        if "broken" in str(self.source):
            raise OSError(f"cannot reach {self.source} with {TOKEN}")
        self.uses_ = len([TOKEN, PLACE, HEADERS, DATABASE, "host=db password=hunter2-pw"])
        return self

    def transform(self, X):
        return X * FACTOR
"""


@pytest.fixture
def step_class(monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    monkeypatch.setenv("PLACE", SETTING)

    def define(factor="1"):
        namespace = {"__name__": "__main__"}
        exec(STEP.replace("FACTOR", factor), namespace)
        return namespace["Step"]

    return define


def all_bytes():
    with closing(sqlite3.connect("mlflow.db")) as database:
        rows = "\n".join(database.iterdump()).encode()
    return rows + b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


def saved(step):
    model = make_pipeline(step, LogisticRegression()).fit(X, y)
    save_model(model, X, Path("model"))
    return model


@pytest.mark.filterwarnings("ignore")
def test_nothing_in_the_store_holds_a_token_a_setting_or_a_password(
    client, step_class, monkeypatch
):
    sources = [f"mysql://ada:{PASSWORD}@{host}/db" for host in ("db", "broken")]
    space = {"step__source": [*sources, {"uri": sources[0], "token": TOKEN}]}
    search = GridSearchCV(make_pipeline(step_class()(), LogisticRegression()), space, cv=2)
    tracked = TrackedSearch(search, register_as="m", tags={"from": sources[0]}).fit(X, y)
    again = TrackedSearch(search, resume="last").fit(X, y)
    compare(again, TrackedSearch(search).fit(X, y))
    stored = all_bytes()
    assert [each for each in (TOKEN, PASSWORD, SETTING) if each.encode() in stored] == []
    assert tracked.best_params_ == {"step__source": sources[0]}
    monkeypatch.delenv("API_TOKEN")
    monkeypatch.delenv("PLACE")
    assert list(mlflow.pyfunc.load_model("models:/m/1").predict(X)) == list(tracked.predict(X))


def test_a_token_that_predicting_needs_is_read_where_the_model_loads(step_class, monkeypatch):
    model = saved(step_class("len(HEADERS['Authorization'])")())
    assert TOKEN.encode() not in Path("model/model.pkl").read_bytes()
    served = mlflow.pyfunc.load_model("model").predict(X, params={"method": "predict_proba"})
    np.testing.assert_array_equal(served, model.predict_proba(X))
    monkeypatch.delenv("API_TOKEN")
    with pytest.raises(RuntimeError, match="needs the environment variable API_TOKEN"):
        mlflow.pyfunc.load_model("model")
    with pytest.raises(KeyError, match="API_TOKEN"):
        mlflow.sklearn.load_model("model")


def test_a_plain_setting_that_predicting_needs_is_part_of_the_model(step_class, monkeypatch):
    model = saved(step_class("len(PLACE)")())
    monkeypatch.setenv("PLACE", "elsewhere")
    served = mlflow.pyfunc.load_model("model").predict(X, params={"method": "predict_proba"})
    np.testing.assert_array_equal(served, model.predict_proba(X))
    assert TOKEN.encode() not in Path("model/model.pkl").read_bytes()


def test_a_setting_that_no_training_row_brings_out_stays_too(step_class):
    saved(step_class("(1 + (str(X[0, 0]) == PLACE))")())
    assert SETTING.encode() in Path("model/model.pkl").read_bytes()


@pytest.mark.parametrize(
    "source",
    [
        lambda: sqlalchemy.make_url(os.environ["DATABASE_URL"]),
        lambda: sqlalchemy.make_url("mysql://ada:l1teral-pw@db/features"),
        lambda: urlparse("mysql://ada:l1teral-pw@db/features"),
        lambda: "mysql://ada:l1teral/pw@db/features",
        lambda: os.environ["PADDED_TOKEN"].strip(),
        lambda: f"https://host/?auth={quote(os.environ['PADDED_TOKEN'].strip(), safe='')}",
    ],
)
def test_secrets_that_were_parsed_trimmed_or_quoted(step_class, monkeypatch, source):
    monkeypatch.setenv("DATABASE_URL", "mysql://ada:from-3nv@db/features")
    monkeypatch.setenv("PADDED_TOKEN", "padd3d+t0ken=\n")
    saved(step_class()(source()))
    content = Path("model/model.pkl").read_bytes()
    assert [each for each in (b"from-3nv", b"l1teral", b"padd3d") if each in content] == []


def test_a_category_that_looks_like_a_password_is_what_the_model_learnt():
    pages = pd.DataFrame({"page": ["/home"] * 300 + ["/login?password=forgotten1"] * 4})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(pages, pages.index >= 300)
    save_model(model, pages, Path("model"))
    np.testing.assert_array_equal(
        mlflow.pyfunc.load_model("model").predict(pages), model.predict(pages)
    )


def test_a_model_that_needs_a_written_password_is_not_saved(step_class):
    with pytest.raises(TuneError, match="read it from an environment variable"):
        saved(step_class("len(DATABASE)")())


TEXTS = st.lists(st.text(max_size=5) | st.just(TOKEN)).map("".join)


@given(
    st.recursive(
        TEXTS | TEXTS.map(str.encode), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner)
    )
)
def test_a_scrubbed_pickle_loads_as_it_was_where_the_variable_is_set(monkeypatch, value):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    value = [value, value, TOKEN, np.arange(20_000)]
    content, _ = scrubbing.scrubbed(
        pickle.dumps(value, protocol=5), scrubbing.Hidden({TOKEN: "API_TOKEN"})
    )
    assert TOKEN.encode() not in content
    np.testing.assert_equal(pickle.loads(content), value)
