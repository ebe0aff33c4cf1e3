"""Later searches take what the experiment holds, and still give scikit-learn's answer."""

import importlib
import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import clone
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import mlflow_tune
from mlflow_tune import TPESearchCV, TrackedSearch
from tests.support.searches import runs

pytestmark = pytest.mark.reuses

X, y = load_breast_cancer(return_X_y=True)
X, y = X[::3, :6], y[::3]
FITS = []
NUMBERS = itertools.count()


class Tree(DecisionTreeClassifier):
    def fit(self, X, y, sample_weight=None):
        FITS.append(len(X))
        return super().fit(X, y, sample_weight)


def grid(depths, estimator=None, **options):
    space = {"max_depth": list(depths), "criterion": ["gini", "entropy"]}
    return GridSearchCV(estimator or Tree(random_state=0), space, **{"cv": 3, **options})


def draws(count, kind=RandomizedSearchCV):
    space = {"max_depth": stats.randint(1, 9), "ccp_alpha": stats.uniform(0, 0.1)}
    return kind(Tree(random_state=0), space, n_iter=count, cv=3, random_state=0)


def attempt(search, X=X, y=y, params=None, **options):
    """Checks it against a fresh plain search. Returns the numbers of reused candidates and fits."""
    plain = clone(search).fit(X, y, **params or {})
    FITS.clear()
    tracked = TrackedSearch(search, **options).fit(X, y, **params or {})
    assert tracked.cv_results_.keys() == plain.cv_results_.keys()
    for key, expected in plain.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            np.testing.assert_array_equal(tracked.cv_results_[key], expected)
    np.testing.assert_array_equal(tracked.predict_proba(X), plain.predict_proba(X))
    return len(tracked.finished_.record.reused), len(FITS)


def test_a_widened_grid_fits_the_new_points_the_audit_and_the_refit(client, capsys):
    assert attempt(grid(range(1, 7))) == (0, 12 * 3 + 1)
    fitted = {each.info.run_id: each for each in runs(client, "candidate")}
    assert attempt(grid(range(1, 11)), name="wider") == (12, 8 * 3 + 2)
    assert "12 reused from earlier searches, which saved up to" in capsys.readouterr().err
    assert attempt(grid(range(1, 11))) == (20, 2)

    (wider,) = [each for each in runs(client, "search") if each.info.run_name == "wider"]
    children = [
        it
        for it in runs(client, "candidate")
        if it.data.tags["mlflow.parentRunId"] == wider.info.run_id
    ]
    copies = [each for each in children if "tune.reused_from" in each.data.tags]
    assert (len(children), len(copies), wider.data.metrics["n_reused"]) == (20, 12, 12)
    for copy in copies:
        original = fitted[copy.data.tags["tune.reused_from"]]
        assert copy.data.metrics == original.data.metrics
        assert copy.data.params["max_depth"] == original.data.params["max_depth"]


@pytest.mark.parametrize(
    ("kind", "first", "then"), [(RandomizedSearchCV, 20, 50), (TPESearchCV, 20, 24)]
)
def test_more_draws_fit_only_the_further_ones(client, kind, first, then):
    attempt(draws(first, kind))
    assert attempt(draws(then, kind)) == (first, (then - first) * 3 + 2)


@settings(max_examples=6)
@given(
    st.lists(
        st.tuples(
            st.sets(st.integers(1, 4), min_size=1),
            st.sampled_from(["accuracy", "roc_auc"]),
            st.sampled_from([2, 3]),
        ),
        min_size=3,
        max_size=4,
    )
)
def test_any_series_of_attempts_fits_nothing_twice(client, series):
    held, experiment = set(), f"series {next(NUMBERS)}"
    for depths, scoring, folds in series:
        wanted = {(depth, scoring, folds) for depth in depths}
        reused, fits = attempt(grid(depths, scoring=scoring, cv=folds), experiment=experiment)
        audits = fits - 1 - 2 * folds * len(wanted - held)
        assert reused == 2 * len(wanted & held) and bool(reused) <= audits <= reused / 2
        held |= wanted


def test_whatever_changes_a_score_prevents_reuse(client):
    other_row = X.copy()
    other_row[-1, 0] += 1
    attempt(grid([2]))
    for search, options in [
        (grid([2]), {"X": other_row}),
        (grid([2]), {"y": 1 - y}),
        (grid([2]), {"params": {"sample_weight": 1.0 + y}}),
        (grid([2], cv=KFold(3)), {}),
        (grid([2], scoring="f1"), {}),
        (grid([2], return_train_score=True), {}),
        (grid([2], Tree(random_state=1)), {}),
        (grid([2], Tree(random_state=0, min_samples_leaf=9)), {}),
        (grid([2]), {"experiment": "another"}),
        (grid([2]), {"reuse": False}),
    ]:
        assert attempt(search, **options) == (0, 7), (search, options)
    assert attempt(grid([2])) == (2, 2)


def test_values_and_columns_that_only_look_alike_are_told_apart(client):
    for share in (1, 1.0):
        assert attempt(GridSearchCV(Tree(random_state=0), {"max_features": [share]}))[0] == 0
    frame = pd.DataFrame({"code": (X[:, 0] * 7).astype(int) % 9, "size": X[:, 1]})
    boosting = GridSearchCV(HistGradientBoostingClassifier(max_iter=3, random_state=0), {}, cv=2)
    for table in (frame, frame.astype({"code": "category"})):
        assert attempt(boosting, table)[0] == 0


def test_an_edited_constant_gives_fresh_scores(client, monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    reused = []
    for columns in (1, 1, 4):
        Path("own_step.py").write_text(f"KEEP = {columns}\ndef cut(X):\n    return X[:, :KEEP]\n")
        monkeypatch.delitem(sys.modules, "own_step", raising=False)
        importlib.invalidate_caches()
        step = FunctionTransformer(importlib.import_module("own_step").cut)
        search = GridSearchCV(make_pipeline(step, Tree(random_state=0)), {"tree__max_depth": [2]})
        reused.append(attempt(search)[0])
    assert reused == [0, 1, 0]


def scaled_by_file(X):
    return X * float(Path("factor.txt").read_text())


def test_a_changed_file_is_caught_though_the_audited_score_is_the_same(client, caplog):
    def search(*strengths):
        steps = (
            StandardScaler(),
            FunctionTransformer(scaled_by_file),
            LogisticRegression(random_state=0),
        )
        return GridSearchCV(make_pipeline(*steps), {"logisticregression__C": strengths}, cv=3)

    Path("factor.txt").write_text("1")
    before = search(1, 2, 3).fit(X, y).cv_results_["split0_test_score"]
    attempt(search(1, 2, 3))
    Path("factor.txt").write_text("1.01")
    np.testing.assert_array_equal(
        search(1, 2, 3).fit(X, y).cv_results_["split0_test_score"], before
    )
    assert attempt(search(1, 2))[0] == 0
    assert caplog.text.count("Earlier scores are not reused") == 1
    # The fresh ones hold, and do not vouch for the stale one beside them.
    assert attempt(search(1, 2, 3))[0] == 2


@pytest.mark.filterwarnings("ignore")
def test_failed_dropped_and_deleted_candidates_are_fitted_again(client):
    raced = TrackedSearch(grid([1, 2, 3]), race=True).fit(X, y).finished_.record
    finalists = [each for each in raced.candidates if not each.dropped]
    client.delete_run(finalists[0].run_id)
    assert attempt(grid([-1, 1, 2, 3]))[0] == len(finalists) - 1 < 5
    assert attempt(grid([-1, 1, 2, 3]))[0] == 6
    assert not TrackedSearch(grid([1, 2, 3]), race=True).fit(X, y).finished_.record.reused
    for parent in runs(client, "search"):
        client.delete_run(parent.info.run_id)
    assert attempt(grid([1]))[0] == 0


def test_what_a_seed_does_not_fix_and_what_halving_subsamples_is_not_reused(client):
    noisy = FunctionTransformer(lambda X: X + np.random.normal(size=X.shape))
    halving = HalvingGridSearchCV(
        Tree(random_state=0), {"max_depth": [1, 2, 3]}, cv=3, random_state=0
    )
    for search in (
        GridSearchCV(make_pipeline(noisy, Tree(random_state=0)), {}),
        grid([2], Tree(random_state=np.random.RandomState(0))),
        halving,
    ):
        for _ in range(2):
            assert not TrackedSearch(search).fit(X, y).finished_.record.reused


def test_autolog_reuses_only_if_asked(client):
    counts = []
    for options in ({}, {}, {"reuse": True}):
        mlflow_tune.autolog(**options)
        try:
            counts.append(client.get_run(grid([2]).fit(X, y).run_id_).data.metrics["n_reused"])
        finally:
            mlflow_tune.autolog(disable=True)
    assert counts == [0, 0, 2]


@pytest.mark.slow
def test_a_small_search_finds_its_candidates_among_many(client):
    wide = GridSearchCV(
        Tree(random_state=0, max_depth=1), {"min_samples_leaf": range(1, 111)}, cv=2
    )
    TrackedSearch(wide).fit(X, y)
    assert attempt(clone(wide).set_params(param_grid={"min_samples_leaf": [1, 110, 111]}))[0] == 2


@pytest.mark.slow
def test_people_on_one_server_reuse_each_others_work_with_workers(server, monkeypatch):
    search = grid(
        [1, 2], make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0)), n_jobs=2
    )
    search.param_grid = {"decisiontreeclassifier__max_depth": [1, 2, 3]}
    reused = []
    for user in ("ada", "bo"):
        monkeypatch.setenv("LOGNAME", user)
        reused.append(attempt(search, tracking_uri=server, experiment="reuse")[0])
    assert reused == [0, 3]


def test_a_candidate_that_skips_a_step_does_not_vouch_for_those_that_run_it(client):
    model = make_pipeline(FunctionTransformer(scaled_by_file), LogisticRegression(random_state=0))
    space = [{"functiontransformer": ["passthrough"]}, {"logisticregression__C": [1, 2]}]
    for factor in ("0.01", "0.02"):
        Path("factor.txt").write_text(factor)
        assert attempt(GridSearchCV(model, space, cv=2))[0] == 0


def first_columns(X, by_attribute):
    return X[:, : first_columns.count if by_attribute else 6]


def test_a_constant_on_a_function_counts_as_its_code(client):
    model = make_pipeline(FunctionTransformer(first_columns), Tree(random_state=0))
    space = {"functiontransformer__kw_args": [{"by_attribute": False}]}
    for first_columns.count in (1, 2):
        assert attempt(GridSearchCV(model, space, cv=2))[0] == 0
