"""A wrong shortcut is found out, switched off and logged, and the results are scikit-learn's."""

import copy
from dataclasses import replace

import joblib
import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    _base,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch
from mlflow_tune.engine import worker
from mlflow_tune.engine.sharing import rules, stages
from mlflow_tune.engine.sharing.rules import Derived
from tests.support.engine import against_plain, assert_same_results, run_engine
from tests.support.searches import assert_stored_whole

X, y = make_classification(150, 6, n_informative=4, flip_y=0.1, random_state=0)
GAPS = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)


def grid(estimator, space, **options):
    return GridSearchCV(estimator, space, **{"cv": 3, "scoring": "roc_auc", **options})


def boosting_sizes(**options):
    model = make_pipeline(StandardScaler(), GradientBoostingClassifier(random_state=0))
    return grid(model, {"gradientboostingclassifier__n_estimators": [2, 5, 12]}, **options)


def depths():
    return grid(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 40, 50, None]})


def the_same_model(fitted, value):
    return Derived(fitted)


def an_error(fitted, value):
    raise AttributeError("_predictors")


@pytest.fixture
def break_rule(monkeypatch):
    def use(derive):
        broken = [replace(rule, derive=derive) for rule in rules._rules()]
        monkeypatch.setattr(rules, "_rules", lambda: broken)

    return use


@pytest.fixture
def plain_fits(monkeypatch):
    """The settings of each fit that the audit repeated."""
    done, fit_plainly = [], worker._fit_plainly

    def noted(job, fit, arguments):
        done.append(fit.params)
        return fit_plainly(job, fit, arguments)

    monkeypatch.setattr(worker, "_fit_plainly", noted)
    return done


def test_one_cheap_fit_proves_the_steps_and_the_rule(plain_fits, caplog):
    assert against_plain(boosting_sizes(), X, y).outcome.saved_seconds > 0
    assert plain_fits == [{"gradientboostingclassifier__n_estimators": 2}]
    assert not caplog.messages


def test_the_smallest_forest_is_the_one_that_is_repeated(plain_fits):
    space = [
        {"n_estimators": [size], "max_features": [at + 1]} for at, size in enumerate([9, 3, 6])
    ]
    against_plain(grid(RandomForestClassifier(random_state=0), space), X, y)
    assert [params["n_estimators"] for params in plain_fits] == [3]


def test_histogram_boosting_that_stops_by_a_scorer_is_shared_exactly(caplog):
    model = HistGradientBoostingClassifier(early_stopping=True, scoring="roc_auc", random_state=0)
    run = against_plain(grid(model, {"max_iter": [2, 10, 50]}), X, y)
    assert len(set(run.search.cv_results_["mean_test_score"])) > 1
    assert run.outcome.saved_seconds > 0
    assert not caplog.messages


@pytest.mark.parametrize("space", [[True], [False, True]])
def test_a_step_that_draws_as_it_transforms_is_not_shared(space, caplog):
    model = make_pipeline(IterativeImputer(max_iter=2, random_state=0), LogisticRegression())
    space = {"iterativeimputer__sample_posterior": space, "logisticregression__C": [0.1, 1]}
    against_plain(grid(model, space, scoring=["accuracy", "roc_auc"], refit="roc_auc"), GAPS, y)
    assert not caplog.messages


@pytest.mark.parametrize("backend", ["sequential", "threading"])
@pytest.mark.parametrize("error_score", [np.nan, "raise"])
@pytest.mark.parametrize("derive", [the_same_model, an_error])
def test_a_wrong_rule_is_switched_off_in_one_line(break_rule, caplog, derive, error_score, backend):
    break_rule(derive)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        run = against_plain(boosting_sizes(error_score=error_score), X, y)
    (line,) = caplog.messages
    assert "without sharing one GradientBoostingClassifier for each n_estimators:" in line
    assert not any(each.error for each in run.candidates)
    assert run.outcome.saved_seconds > 0  # the scaler is still shared


def test_a_rule_that_is_right_at_first_loses_all_that_it_produced(break_rule, client, caplog):
    break_rule(the_same_model)  # right for the caps of 50 and 40 alone
    tracked = TrackedSearch(depths()).fit(X, y)
    assert_same_results(tracked.search_, depths().fit(X, y))
    assert_stored_whole(client, tracked.run_id_, tracked.cv_results_)
    assert len(caplog.messages) == 1
    withdrawn = client.search_runs(["0"], run_view_type=2)
    assert {run.data.params["max_depth"] for run in withdrawn} == {"40", "50"}


def test_a_race_starts_again_when_a_shortcut_is_refuted_late(break_rule):
    expected = run_engine(depths(), X, y, race=True, share_work=False)
    break_rule(the_same_model)
    run = run_engine(depths(), X, y, race=True)
    assert_same_results(run.search, expected.search)
    assert sorted(each.index for each in run.candidates) == [0, 1, 2, 3, 4]


def test_a_wrongly_shared_step_is_switched_off(monkeypatch, caplog):
    transformed = stages._transformed

    def shifted(*arguments):
        stage = transformed(*arguments)
        return replace(stage, test=replace(stage.test, X=stage.test.X + 1e-12))

    monkeypatch.setattr(stages, "_transformed", shifted)
    model = make_pipeline(StandardScaler(), LogisticRegression(random_state=0))
    against_plain(grid(model, {"logisticregression__C": [1, 2]}, scoring="accuracy"), X, y)
    (line,) = caplog.messages
    assert "the output of StandardScaler" in line


def test_one_more_draw_for_each_tree_changes_neither_scores_nor_refit(monkeypatch, caplog):
    set_random_states = _base._set_random_states

    def with_one_more_draw(estimator, generator):
        set_random_states(estimator, generator)
        generator.randint(10)

    monkeypatch.setattr(_base, "_set_random_states", with_one_more_draw)
    search = grid(RandomForestClassifier(random_state=0), {"n_estimators": [1, 4, 8]})
    run = against_plain(search, X, y)
    expected = copy.deepcopy(search).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(run.search.predict_proba(X), expected)
    (line,) = caplog.messages
    assert "without sharing the set-up of the trees in RandomForestClassifier:" in line


def test_a_step_that_draws_without_a_random_state_keeps_scikit_learns_order(caplog):
    model = make_pipeline(Isomap(n_neighbors=20), LogisticRegression(random_state=0))
    space = {"isomap__eigen_solver": ["dense", "arpack"], "logisticregression__C": [1, 2]}
    search = grid(model, space, scoring="neg_log_loss")
    np.random.seed(0)
    plain, next_draw = copy.deepcopy(search).fit(X, y), np.random.rand()
    np.random.seed(0)
    assert_same_results(run_engine(search, X, y).search, plain)
    assert np.random.rand() == next_draw
    assert not caplog.messages


def test_a_model_that_draws_without_a_random_state_still_shares_its_steps(caplog):
    search = grid(make_pipeline(StandardScaler(), SVR()), {"svr__C": [1, 2, 3]}, scoring="r2")
    assert against_plain(search, X, y).outcome.saved_seconds > 0
    assert not caplog.messages


def test_a_forest_with_threads_passes_its_audit(caplog):
    forest = RandomForestRegressor(n_jobs=2, random_state=0)
    run = run_engine(grid(forest, {"n_estimators": [20, 30]}, scoring="r2"), X, X[:, 0] * np.pi)
    assert run.outcome.saved_seconds > 0
    assert not caplog.messages


class Broken(BaseEstimator):
    def fit(self, X, y):
        raise ValueError("its own fault")


def test_a_candidates_own_failure_is_not_the_shortcuts(caplog):
    model = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    run = against_plain(grid(model, {"model": [Broken(), LogisticRegression()]}), X, y)
    assert run.by_row[0].error == "ValueError: its own fault"
    assert not caplog.messages
