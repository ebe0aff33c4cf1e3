import pickle
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TPESearchCV, TrackedSearch, int_loguniform
from mlflow_tune.strategies.tpe import Proposer

X, y = load_iris(return_X_y=True)
ONE_SPLIT = [(np.arange(100), np.arange(100, 150))]
PLANE = {"a": stats.uniform(-5, 10), "b": stats.uniform(-5, 10)}
TREES = {"max_depth": int_loguniform(1, 8), "max_features": stats.uniform(0.2, 0.8)}


class Bowl(BaseEstimator):
    """Best at a=1, b=2. It fails where `a` is below `least`."""

    fits = 0
    interrupt_at = None

    def __init__(self, a=0, b=0, least=-np.inf):
        self.a, self.b, self.least = a, b, least

    def fit(self, X, y):
        Bowl.fits += 1
        if Bowl.fits == Bowl.interrupt_at:
            raise KeyboardInterrupt
        if self.a < self.least:
            raise ValueError("a is too small")
        return self

    def score(self, X, y):
        return -((self.a - 1) ** 2) - (self.b - 2) ** 2


def bowl_search(space=PLANE, least=-np.inf, **options):
    options = {"n_iter": 16, "cv": ONE_SPLIT, "random_state": 0} | options
    return TPESearchCV(Bowl(least=least), space, **options)


def tree_search(**options):
    tree = DecisionTreeClassifier(random_state=0)
    return TPESearchCV(tree, TREES, **{"n_iter": 10, "cv": 3, "random_state": 0} | options)


def tried(search):
    return search.fit(X, y).cv_results_["params"]


def test_it_spends_its_later_candidates_nearer_the_optimum_than_a_random_search():
    def late_scores(kind):
        searches = [kind(Bowl(), PLANE, n_iter=40, cv=ONE_SPLIT, random_state=s) for s in range(3)]
        return [each.fit(X, y).cv_results_["mean_test_score"][20:] for each in searches]

    assert np.median(late_scores(TPESearchCV)) > np.median(late_scores(RandomizedSearchCV)) / 3


def test_its_results_are_those_of_a_grid_over_the_same_candidates(capfd):
    search = tree_search(scoring=["accuracy", "f1_macro"], refit="f1_macro").fit(X, y)
    points = [{name: [v] for name, v in each.items()} for each in search.cv_results_["params"]]
    grid = GridSearchCV(search.estimator, points, cv=3, scoring=search.scoring, refit="f1_macro")
    expected = grid.fit(X, y).cv_results_
    assert search.cv_results_.keys() == expected.keys()
    for key in (key for key in expected if "time" not in key):
        np.testing.assert_array_equal(search.cv_results_[key], expected[key])
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict(X), grid.predict(X))
    assert capfd.readouterr() == ("", "")


def test_proposals_depend_on_the_seed_and_not_on_the_workers():
    with parallel_config(backend="threading"):
        assert tried(tree_search(n_jobs=3)) == tried(tree_search())
    assert tried(tree_search(random_state=1)) != tried(tree_search())


def test_it_follows_the_metric_that_refit_names():
    def both(model, X, y):
        return {"low": -model.a, "high": model.a}

    def late_mean(refit):
        return np.mean([each["a"] for each in tried(bowl_search(scoring=both, refit=refit))[8:]])

    assert late_mean("high") > 1
    assert late_mean("low") == late_mean(False) < -1


def test_every_round_has_the_same_folds():
    search = bowl_search(cv=KFold(2, shuffle=True), scoring=lambda model, X, y: X.sum()).fit(X, y)
    assert len(set(search.cv_results_["split0_test_score"])) == 1


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: {"s": model.score(X, y)}])
def test_rounds_that_fail_whole_do_not_end_it_and_warn_once(scoring):
    search = bowl_search(least=4.5, n_iter=40, scoring=scoring, refit="s", error_score=-999)
    with pytest.warns(FitFailedWarning, match="out of a total of 40") as caught:
        failed = [each["a"] < 4.5 for each in tried(search)]
    assert len(caught) == 1
    assert all(failed[:10])
    assert search.best_params_["a"] >= 4.5


def test_it_steers_away_from_failures_even_where_their_error_score_looks_good():
    with warnings.catch_warnings(action="ignore"):
        candidates = tried(bowl_search(least=0, n_iter=40, error_score=0, refit=False))
    assert np.mean([each["a"] < 0 for each in candidates[20:]]) < 0.4


def test_errors_are_scikit_learns_own():
    with pytest.raises(ValueError, match="All the 16 fits failed"):
        tried(bowl_search(least=9))
    with pytest.raises(ValueError, match=r"^a is too small"):
        tried(bowl_search(least=0, error_score="raise"))
    with pytest.raises(ValueError, match="'n_iter' parameter of TPESearchCV"):
        tried(bowl_search(n_iter=0))
    with pytest.raises(TypeError, match="not iterable or a distribution"):
        tried(bowl_search({"a": 1}))
    with pytest.raises(ValueError, match="No fits were performed"):
        tried(bowl_search([]))


def test_sub_spaces_keep_their_own_parameters_and_take_estimators():
    tree, bayes = DecisionTreeClassifier(random_state=0), GaussianNB()
    space = [
        {
            "model": [tree],
            "model__max_depth": stats.randint(1, 9),
            "model__class_weight": [None, {0: 2}],
        },
        {"model": [bayes], "model__var_smoothing": stats.expon()},
    ]
    search = TPESearchCV(Pipeline([("model", bayes)]), space, n_iter=16, cv=2, random_state=0)
    shapes = {(each["model"], *sorted(each)) for each in tried(search)}
    assert shapes == {(part["model"][0], *sorted(part)) for part in space}
    assert not hasattr(tree, "tree_")


def test_any_distribution_or_list_will_do():
    class OnlyDraws:
        def rvs(self, random_state):
            return random_state.choice([10, 20])

    space = {"a": OnlyDraws(), "b": stats.poisson(3), "least": range(-(10**12), 0)}
    candidates = tried(bowl_search(space))
    assert candidates == tried(clone(bowl_search(space)))
    assert {each["a"] for each in candidates} == {10, 20}
    assert {type(each[name]) for each in candidates for name in ("b", "least")} == {int}


def test_a_small_space_is_tried_once_and_a_small_distribution_to_the_budget():
    with pytest.warns(UserWarning, match="only 3 candidates"):
        assert sorted(each["a"] for each in tried(bowl_search({"a": [3, 1.0, 2]}))) == [1, 2, 3]
    values = [each["a"] for each in tried(bowl_search({"a": stats.randint(0, 3)}))]
    assert (len(values), set(values[:3])) == (16, {0, 1, 2})


LISTS = st.lists(
    st.integers(0, 9) | st.sampled_from([None, "x"]), min_size=1, max_size=3, unique=True
)


@settings(max_examples=15)
@given(st.dictionaries(st.sampled_from("abc"), LISTS), st.integers(0, 9))
def test_listed_points_are_never_repeated(space, seed):
    grid = list(ParameterGrid(space))
    proposer, seen = Proposer([space], len(grid), np.random.RandomState(seed)), []
    while candidates := proposer.ask():
        seen += candidates
        proposer.tell([float(len(str(each))) for each in candidates])
    assert sorted(map(str, seen)) == sorted(map(str, grid))


def test_without_optuna_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ImportError, match=r"mlflow-tune\[tpe\]"):
        tried(bowl_search())


@pytest.mark.filterwarnings("ignore")
def test_tracked_it_resumes_by_replay_without_fitting_anything_twice(client, monkeypatch):
    expected = tried(bowl_search(least=3))
    monkeypatch.setattr(Bowl, "fits", 0)
    monkeypatch.setattr(Bowl, "interrupt_at", 12)
    with pytest.raises(KeyboardInterrupt):
        TrackedSearch(bowl_search(least=3, refit=False)).fit(X, y)
    resumed = TrackedSearch(bowl_search(least=3, refit=False), resume="last").fit(X, y)
    assert resumed.cv_results_["params"] == expected
    assert Bowl.fits == 16 + 1
    assert client.get_run(resumed.run_id_).data.tags["tune.strategy"] == "tpe"
    children = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{resumed.run_id_}'")
    statuses = {int(run.data.tags["tune.candidate"]): run.info.status for run in children}
    assert len(children) == 16
    assert statuses == {
        row: "FAILED" if each["a"] < 3 else "FINISHED" for row, each in enumerate(expected)
    }
