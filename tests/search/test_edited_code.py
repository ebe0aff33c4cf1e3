"""An edit to the user's code, or to anything that it reaches, makes a search another search."""

import importlib
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mlflow_tune import InputError, TrackedSearch, compare
from tests.support.searches import X, y

STEPS = """
import functools
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
import mine_helpers

COSTS = {"miss": 5, "calls": 0, "alarm": 1}
CAP = 7
CALLS, UNUSED = [], 1

@functools.cache
def power():
    '''Its docstring.'''
    return 1

@functools.singledispatch
def extra(value):
    return 0.0

@extra.register
def _(value: int):
    return 0.25

class Base(TransformerMixin, BaseEstimator):
    shift, count = 0.0, 0

    @property
    def offset(self):
        return self.shift

class Step(Base):
    def fit(self, X, y=None):
        CALLS.append(len(X))
        Base.count += 1
        return self

    def transform(self, X):
        from mine_late import late
        return mine_helpers.scaled(X) ** power() + self.offset + late() + extra(1)  # a comment

def profit(y_true, y_pred):
    global CAP
    CAP = CAP or 9
    COSTS.setdefault("alarm", 1)
    COSTS["calls"] += 1
    totals = []
    totals.append(np.sum(y_true == y_pred) - COSTS["miss"] * np.sum(y_true > y_pred))
    return totals[0]
"""
FILES = {
    "mine": STEPS,
    "mine_helpers": "FACTOR = 2\ndef scaled(X):\n    return X * FACTOR\n",
    "mine_late": "def late():\n    return 0\n",
}


@pytest.fixture
def search_after(monkeypatch):
    """Builds the search from the user's files with one edit, as a new process would."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in FILES:
            sys.modules.pop(name, None)

    def build(old="", new=""):
        for name, source in FILES.items():
            Path(f"{name}.py").write_text(source.replace(old, new))
        forget()
        importlib.invalidate_caches()
        mine = importlib.import_module("mine")
        model = make_pipeline(mine.Step(), LogisticRegression())
        return GridSearchCV(
            model, {"logisticregression__C": [1, 2]}, cv=2, scoring=make_scorer(mine.profit)
        )

    yield build
    forget()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("+ self.offset", "- self.offset", "Step.transform"),
        ("return self.shift", "return -self.shift", "Base.offset"),
        ("= 0.0, 0", "= 0.5, 0", "shift"),
        ("return 1\n", "return 3\n", "power"),
        ("X * FACTOR", "X + FACTOR", "scaled"),
        ("FACTOR = 2", "FACTOR = 3", "FACTOR"),
        ("return 0\n", "return 10\n", "late"),
        ('"miss": 5', '"miss": 50', "COSTS"),
        ("CAP = 7", "CAP = 8", "CAP"),
        ("0.25", "0.75", "_"),
    ],
)
def test_resuming_after_an_edit_is_refused_by_its_name(client, search_after, old, new, named):
    TrackedSearch(search_after()).fit(X, y)
    with pytest.raises(InputError, match=rf"your code \(.*{named}"):
        TrackedSearch(search_after(old, new), resume="last").fit(X, y)


def test_comments_unused_names_and_the_codes_own_counters_change_nothing(client, search_after):
    search = search_after()
    first = TrackedSearch(search).fit(X, y)
    for again in (
        search,
        search_after("a comment", "\n\n        # two"),
        search_after("[], 1", "[], 22"),
        search_after("Its docstring", "Other words"),
    ):
        assert TrackedSearch(again, resume="last").fit(X, y).run_id_ == first.run_id_


def test_scorers_that_read_different_values_do_not_compare(client, search_after):
    first = TrackedSearch(search_after()).fit(X, y)
    other_step = TrackedSearch(search_after("FACTOR = 2", "FACTOR = 3")).fit(X, y)
    other_cost = TrackedSearch(search_after('"miss": 5', '"miss": 50')).fit(X, y)
    assert compare(first, other_step).verdict != "not_comparable"
    assert compare(first.run_id_, other_cost.run_id_).verdict == "not_comparable"
