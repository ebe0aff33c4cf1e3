import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from mlflow_tune.engine.sharing import quick_forest
from tests.support.engine import against_plain

X, y = make_classification(70, 6, n_informative=4, n_classes=3, random_state=0)
WITH_GAPS = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)).astype(float)
OTHER_PARAMS = {
    "max_depth": st.sampled_from([None, 1, 4]),
    "max_features": st.sampled_from(["sqrt", None, 0.4, 2]),
    "max_leaf_nodes": st.sampled_from([None, 5]),
    "min_samples_leaf": st.sampled_from([1, 3, 0.1]),
    "min_samples_split": st.sampled_from([2, 7, 0.01, 0.3]),
    "min_impurity_decrease": st.sampled_from([0.0, 0.02]),
}
SAMPLING = [{"bootstrap": False}, {"bootstrap": True}, {"bootstrap": True, "max_samples": 0.5}]


@st.composite
def forests(draw):
    params = draw(st.fixed_dictionaries(OTHER_PARAMS)) | draw(st.sampled_from(SAMPLING))
    if draw(st.booleans()):
        kind = draw(st.sampled_from([RandomForestClassifier, ExtraTreesClassifier]))
        params["class_weight"] = draw(st.sampled_from([None, "balanced", "balanced_subsample"]))
        params["criterion"] = draw(st.sampled_from(["gini", "entropy"]))
    else:
        kind = draw(st.sampled_from([RandomForestRegressor, ExtraTreesRegressor]))
        params["criterion"] = draw(st.sampled_from(["squared_error", "poisson"]))
    return kind(5, random_state=draw(st.integers(0, 9)), **params)


def assert_same_forest(ours, plain, data):
    method = "predict_proba" if hasattr(plain, "predict_proba") else "predict"
    expected = getattr(plain, method)(data)
    for model in ours, quick_forest.for_scoring(ours):
        np.testing.assert_array_equal(getattr(model, method)(data), expected, strict=True)
    np.testing.assert_array_equal(ours.feature_importances_, plain.feature_importances_)
    assert [tree.get_params() for tree in ours] == [tree.get_params() for tree in plain]


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    """The result of each self-check. However slow this machine is, the builders are tried."""
    results = []
    check = quick_forest._grows_alike
    monkeypatch.setattr(quick_forest, "_SET_UP_SECONDS", 1e6)
    monkeypatch.setattr(
        quick_forest, "_grows_alike", lambda *both: results.append(check(*both)) or results[-1]
    )
    return results


@given(
    forest=forests(),
    data=st.sampled_from([X, WITH_GAPS, sparse.csr_matrix(X)]),
    target=st.sampled_from([y, np.column_stack([y, y[::-1]])]),
    fit_params=st.sampled_from([{}, {"sample_weight": WEIGHTS}]),
)
def test_it_is_scikit_learns_forest(checks, forest, data, target, fit_params):
    plain = clone(forest).fit(data, target, **fit_params)
    quick_forest.fit(forest, data, target, fit_params)
    assert checks[-1]
    assert_same_forest(forest, plain, data)


def test_builders_that_grow_another_tree_are_not_used(checks, monkeypatch):
    monkeypatch.setattr(quick_forest, "_in_rows", lambda *_: 9)
    forest = RandomForestClassifier(5, random_state=0)
    quick_forest.fit(forest, X, y, {})
    assert checks == [False]
    assert_same_forest(forest, clone(forest).fit(X, y), X)


def test_an_unseeded_forest_makes_the_same_global_draws():
    ours, plain = RandomForestRegressor(5), RandomForestRegressor(5)
    np.random.seed(1)
    plain.fit(X, y)
    expected = np.random.rand()
    np.random.seed(1)
    quick_forest.fit(ours, X, y, {})
    assert np.random.rand() == expected
    assert_same_forest(ours, plain, X)


def test_threads_keep_the_trees_in_order():
    forest = RandomForestClassifier(7, random_state=0, n_jobs=2)
    quick_forest.fit(forest, X, y, {})
    forest.set_params(n_jobs=None)
    assert_same_forest(forest, clone(forest).fit(X, y), X)


@pytest.mark.parametrize("winner", [{"forest__max_depth": [2]}, {"forest": [Ridge()]}])
def test_the_refit_is_scikit_learns_own_and_holds_no_trace(checks, winner):
    model = Pipeline([("forest", RandomForestRegressor(4, random_state=0))])
    refit = against_plain(GridSearchCV(model, winner, cv=2), X, y).search.best_estimator_
    assert checks == ([] if "forest" in winner else [True] * 2)  # the folds alone
    assert vars(refit[-1]).keys() == vars(clone(refit).fit(X, y)[-1]).keys()
    assert b"mlflow_tune" not in pickle.dumps(refit)
