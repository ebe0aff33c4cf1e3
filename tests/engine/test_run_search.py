"""The engine gives what plain scikit-learn gives, and reports each candidate on the way."""

import pickle
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.stats import loguniform
from sklearn import clone
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, VotingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    RandomizedSearchCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from mlflow_tune.engine.compat.sklearn_private import BaseSearchCV
from mlflow_tune.engine.nesting import inside_search
from mlflow_tune.errors import InputError
from tests.support.engine import Run, against_plain, assert_same_results, run_engine

X, y = make_classification(90, 5, random_state=0)
WEIGHTS = np.linspace(1, 3, len(X))
ALPHAS = {"alpha": [0.1, 10, 1000]}
FITS = []


class Probe(RegressorMixin, BaseEstimator):
    """Predicts `value`, and does what `act` says while it is fitted."""

    def __init__(self, value=0.0, act=None):
        self.value = value
        self.act = act

    def fit(self, X, y):
        FITS.append(self.value)
        self.value_ = self.act(self.value) if self.act else self.value
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)


class TwoRounds(BaseSearchCV):
    """Someone else's search, with a `fit` of its own."""

    def __init__(self, estimator, cv=3):
        super().__init__(estimator, cv=cv)

    def fit(self, X, y):
        self.own_fit_ran_ = True
        return super().fit(X, y)

    def _run_search(self, evaluate_candidates):
        results = evaluate_candidates([{"alpha": 1.0}, {"alpha": 500.0}])
        best = results["params"][results["rank_test_score"].argmin()]["alpha"]
        evaluate_candidates([{"alpha": best * 2}])


@pytest.fixture(autouse=True)
def no_fits_yet():
    FITS.clear()


def ridge(**more):
    return GridSearchCV(Ridge(), ALPHAS, **{"cv": 3} | more)


def halving(**more):
    return HalvingGridSearchCV(Ridge(), ALPHAS, cv=3, random_state=0, **more)


def two_metrics(model, X, y):
    return {"r2": model.score(X, y), "size": float(np.abs(model.coef_).sum())}


def fails_for_large_alpha(model, X, y):
    if model.alpha > 100:
        raise ArithmeticError("too large\nto score")
    return model.score(X, y)


FAILING = {"alpha": [-1, 1, 1000]}
RANDOM = {"alpha": loguniform(0.1, 100)}
CASES = {
    "random": (RandomizedSearchCV(Ridge(), RANDOM, n_iter=4, cv=3, random_state=0), X, y),
    "halving grid": (halving(), X, y),
    "halving random": (HalvingRandomSearchCV(Ridge(), RANDOM, cv=3, random_state=0), X, y),
    "halving by trees": (
        HalvingGridSearchCV(
            ExtraTreesRegressor(random_state=0),
            {"max_depth": [1, 2, 3]},
            resource="n_estimators",
            max_resources=6,
            cv=2,
        ),
        X,
        y,
    ),
    "subclass": (TwoRounds(Ridge()), X, y),
    "two metrics": (ridge(scoring=["r2", "neg_max_error"], refit="r2"), X, y),
    "no refit": (ridge(scoring=["r2", "neg_max_error"], refit=False), X, y),
    "callable refit": (ridge(refit=lambda results: 2, return_train_score=True), X, y),
    "callable of two": (GridSearchCV(Ridge(), FAILING, scoring=two_metrics, refit="r2"), X, y),
    "callable of one": (ridge(scoring=lambda *data: {"score": 1}, refit="score"), X, y),
    "error score": (GridSearchCV(Ridge(), FAILING, error_score=-7, return_train_score=True), X, y),
    "groups": (ridge(cv=GroupKFold(3)), X, y, {"groups": np.arange(len(X)) % 7}),
    "weights": (ridge(), X, y, {"sample_weight": WEIGHTS}),
    "listed folds": (ridge(cv=[([0, 1, 2, 3, 4], [5, 6, 7])]), X, y),
    "sparse": (ridge(), sparse.csr_matrix(X), y),
    "frame": (ridge(), pd.DataFrame(X), pd.Series(y)),
    "lists": (ridge(), X.tolist(), y.tolist()),
    "precomputed": (GridSearchCV(SVC(kernel="precomputed"), {"C": [0.01, 1]}), X @ X.T, y),
    "no y": (GridSearchCV(KMeans(random_state=0), {"n_clusters": [2, 3]}, cv=2), X),
    "pre_dispatch": (ridge(pre_dispatch="all"), X, y),
}


@pytest.mark.parametrize("case", CASES)
def test_results_equal_plain_scikit_learn(case):
    run = against_plain(*CASES[case])
    assert len(run.starts) == 1
    results = run.search.cv_results_
    for candidate in run.candidates:
        assert candidate.params == results["params"][candidate.index]
        for metric in candidate.folds[0].test if not candidate.error else ():
            assert candidate.mean(metric) == results[f"mean_test_{metric}"][candidate.index]


def test_routed_parameters_reach_their_steps_and_the_scorer():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("r2").set_score_request(sample_weight="weight")
        for scaler_request in "weight", False:
            scaler = StandardScaler().set_fit_request(sample_weight=scaler_request)
            model = Ridge().set_fit_request(sample_weight="weight")
            pipeline = make_pipeline(MinMaxScaler(), scaler, model)
            search = GridSearchCV(pipeline, {"ridge__alpha": [1, 9]}, scoring=scorer, cv=2)
            assert against_plain(search, X, y, {"weight": WEIGHTS}).outcome.saved_seconds > 0


@pytest.mark.parametrize(
    "backend",
    ["threading", *(pytest.param(b, marks=pytest.mark.slow) for b in ("loky", "multiprocessing"))],
)
def test_every_backend_gives_the_same_results_and_reports_in_the_calling_thread(backend):
    model = make_pipeline(StandardScaler(), Lasso(random_state=0))
    space = {"lasso__alpha": [-1, 1e-4, 0.01], "lasso__max_iter": [1, 5000]}
    threads = set()

    class Watched(Run):
        def finished(self, candidate):
            threads.add(threading.current_thread())
            super().finished(candidate)

    search = GridSearchCV(model, space, cv=3)
    with joblib.parallel_config(backend=backend), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run = Watched(clone(search).set_params(n_jobs=2)).fit(X, y)
        assert_same_results(run.search, search.fit(X, y))
    assert threads == {threading.current_thread()}
    assert [bool(run.by_row[row].warnings) for row in range(6)] == [0, 0, 1, 0, 1, 0]


def test_the_fitted_search_is_a_plain_picklable_object():
    search = run_engine(ridge(), X, y, race=True).search
    assert type(search) is GridSearchCV
    assert b"mlflow_tune" not in pickle.dumps(search)


def test_verbose_output_is_scikit_learns(capsys):
    def printed():
        lines = capsys.readouterr().out.splitlines()
        return sorted(line.partition(" total time")[0].replace(".", "") for line in lines)

    ridge(verbose=10).fit(X, y)
    expected = printed()
    run_engine(ridge(verbose=10), X, y)
    assert printed() == expected


if hasattr(GridSearchCV, "set_callbacks"):  # new in scikit-learn 1.9

    def test_callbacks_hear_of_every_fit():
        class Recorder:
            def __init__(self):
                self.heard = []

            def setup(self, estimator, context):
                pass

            teardown = setup

            def on_fit_task_begin(self, estimator, context, *, X=None):
                self.heard.append((context.task_name, context.task_id, np.shape(X)))

            on_fit_task_end = on_fit_task_begin

        ours, plain = Recorder(), Recorder()
        ridge().set_callbacks(plain).fit(X, y)
        Run(ridge().set_callbacks(ours)).fit(X, y)
        assert ours.heard == plain.heard
        assert len(plain.heard) > 18


def test_a_candidate_is_reported_before_the_next_one_starts():
    fits_at_report = []
    run = Run(GridSearchCV(Probe(), {"value": [0, 1, 2]}, cv=3))
    run.finished = lambda candidate: fits_at_report.append(len(FITS))
    run.fit(X, y)
    assert fits_at_report == [3, 6, 9]


def test_the_listener_may_refuse_before_any_fit():
    class Refusing(Run):
        def started(self, *_):
            raise InputError("no")

    run = Refusing(GridSearchCV(Probe(), {"value": [0]}))
    with pytest.raises(InputError):
        run.fit(X, y)
    assert not FITS
    assert b"mlflow_tune" not in pickle.dumps(run.search)


def test_a_search_that_runs_its_own_fits_and_reports_none_is_refused():
    class Loner(GridSearchCV):
        def fit(self, X, y):
            return self

    with pytest.raises(InputError, match="does not give each candidate's score"):
        run_engine(Loner(Ridge(), ALPHAS), X, y)


def test_failures_of_fits_and_of_scorers_carry_their_reason():
    for scoring in fails_for_large_alpha, {"own": fails_for_large_alpha, "r2": "r2"}:
        search = GridSearchCV(Ridge(), FAILING, scoring=scoring, refit=False)
        unfit, sound, unscored = against_plain(search, X, y).candidates
        assert unfit.error.startswith("InvalidParameterError: The 'alpha' parameter")
        assert sound.error is None
        assert unscored.error == "ArithmeticError: too large\nto score"
        assert [each.folds[0].fit_failed for each in (unfit, unscored)] == [True, False]
        assert "fails_for_large_alpha" in unscored.folds[0].traceback
        assert not unscored.warnings


def test_when_all_fits_fail_each_is_reported_and_scikit_learn_raises():
    run = Run(GridSearchCV(Ridge(), {"alpha": [-1, -2]}))
    with pytest.raises(ValueError, match="All the 10 fits failed"):
        run.fit(X, y)
    assert len(run.candidates) == 2


def test_error_score_raise_reports_the_candidate_and_then_raises():
    search = GridSearchCV(Probe(act=lambda x: 1 / x), {"value": [1, 0, 2]}, error_score="raise")
    run = Run(search)
    with pytest.raises(ZeroDivisionError):
        run.fit(X, y)
    assert [each.error for each in run.candidates] == [None, "ZeroDivisionError: division by zero"]


def test_ctrl_c_leaves_the_finished_candidates_reported():
    def interrupt(value):
        if value == 2:
            raise KeyboardInterrupt
        return value

    run = Run(GridSearchCV(Probe(act=interrupt), {"value": [0, 1, 2, 3]}))
    filters = list(warnings.filters)
    with pytest.raises(KeyboardInterrupt):
        run.fit(X, y)
    assert list(run.by_row) == [0, 1]
    assert warnings.filters == filters
    assert not inside_search()


def unconverged():
    model = make_pipeline(StandardScaler(), LogisticRegression(random_state=0))
    return GridSearchCV(model, {"logisticregression__max_iter": [1, 1, 500]}, cv=2, refit=False)


@pytest.mark.parametrize("action", ["ignore", "always", "default"])
@pytest.mark.parametrize("echo", [False, True])
def test_warnings_are_recorded_whatever_the_filter_and_shown_only_if_echoed(action, echo):
    def shown(fit):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter(action)
            fit(X, y)
        return [(each.category, str(each.message), each.filename) for each in caught]

    run = Run(unconverged())
    ours = shown(lambda X, y: run.fit(X, y, echo_warnings=echo))
    assert ours == (shown(unconverged().fit) if echo else [])
    assert run.by_row[0].warnings[0].startswith("ConvergenceWarning: lbfgs")
    assert run.by_row[1].warnings == run.by_row[0].warnings
    assert not run.by_row[2].warnings


@pytest.mark.parametrize(("module", "raises"), [(r"sklearn\.linear_model", True), ("other", False)])
def test_a_filter_of_error_fails_the_fit_as_in_plain_scikit_learn(module, raises):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", category=ConvergenceWarning, module=module)
        run = run_engine(unconverged(), X, y)
        assert_same_results(run.search, unconverged().fit(X, y))
    assert bool(run.by_row[0].error) == raises


def test_fits_in_threads_get_their_own_warnings_and_other_threads_keep_theirs():
    together = threading.Barrier(2, timeout=20)

    def warn(value):
        together.wait()
        warnings.warn(f"from {value}", stacklevel=1)
        outsider = threading.Thread(target=warnings.warn, args=["from outside"])
        outsider.start()
        outsider.join()
        together.wait()
        return value

    fold = [(np.arange(50), np.arange(50, 90))]
    search = GridSearchCV(Probe(act=warn), {"value": [0, 1]}, cv=fold, n_jobs=2, refit=False)
    with joblib.parallel_config(backend="threading"), pytest.warns() as shown:
        run = run_engine(search, X, y)
    assert [run.by_row[n].warnings for n in (0, 1)] == [(f"UserWarning: from {n}",) for n in (0, 1)]
    assert {str(each.message) for each in shown} == {"from outside"}


UNSEEDED = {
    "forest": GridSearchCV(ExtraTreesRegressor(), {"n_estimators": [2, 3, 2]}, cv=2),
    "step": GridSearchCV(
        make_pipeline(StandardScaler(), PCA(2, svd_solver="randomized"), Ridge()),
        {"ridge__alpha": [1, 2]},
    ),
    "function": GridSearchCV(
        make_pipeline(SelectKBest(mutual_info_regression, k=2), Ridge(random_state=0)),
        {"ridge__alpha": [1, 2]},
        cv=2,
    ),
    "some candidates": GridSearchCV(
        make_pipeline(StandardScaler(), ExtraTreesRegressor()),
        {
            "extratreesregressor__n_estimators": [2, 3],
            "extratreesregressor__random_state": [None, 0],
        },
        cv=2,
    ),
    "splitter": RandomizedSearchCV(Ridge(), RANDOM, n_iter=3, cv=KFold(2, shuffle=True)),
    "halving": HalvingGridSearchCV(
        ExtraTreesRegressor(2), {"max_depth": [1, 2, 3]}, cv=2, min_resources=20
    ),
}


@pytest.mark.parametrize("case", UNSEEDED)
def test_global_draws_happen_in_scikit_learns_order(case):
    np.random.seed(3)
    plain = clone(UNSEEDED[case]).fit(X, y)
    expected = np.random.rand()
    np.random.seed(3)
    run = run_engine(UNSEEDED[case], X, y)
    assert np.random.rand() == expected
    assert_same_results(run.search, plain)
    assert run.outcome.drew_globally


def test_a_seeded_search_draws_nothing():
    assert not run_engine(halving(), X, y).outcome.drew_globally


def test_halving_reports_its_own_folds_and_rescores_its_winner_on_them():
    run = run_engine(halving(min_resources=20), X, y)
    assert [(len(train), len(test)) for train, test in run.starts[0]] == [(60, 30)] * 3
    assert [(c.round, c.resources) for c in run.candidates] == [(0, 20)] * 3 + [(1, 60)]
    alone = sklearn.model_selection.cross_val_score(Ridge(**run.search.best_params_), X, y, cv=3)
    assert [fold.test["score"] for fold in run.outcome.full_folds] == list(alone)


def test_halving_does_not_rescore_where_the_full_folds_are_known():
    assert run_engine(halving(min_resources=30), X, y).outcome.full_folds == ()
    known = run_engine(ridge(), X, y).candidates[2].folds
    assert run_engine(halving(min_resources=20), X, y, full_folds=known).outcome.full_folds is known


def test_stored_candidates_are_not_fitted_again():
    search = GridSearchCV(Probe(act=lambda x: 1 / x), {"value": [0, 1, 2, np.nan]}, refit=False)
    whole = against_plain(search, X, y)
    FITS.clear()
    with pytest.warns() as warned:
        run = run_engine(search, X, y, stored={row: whole.by_row[row] for row in (0, 2, 3)})
    assert "ZeroDivisionError" in str(warned[0].message)
    assert set(FITS) == set(run.by_row) == {1}
    assert_same_results(run.search, whole.search)


def test_a_stored_candidate_with_other_parameters_is_refused():
    other = run_engine(ridge(), X, y).by_row[0]
    with pytest.raises(InputError, match=r"was alpha=0\.1, but the search now proposes alpha=10"):
        run_engine(ridge(), X, y, stored={1: other})


def test_inside_search_holds_in_fits_refits_and_their_own_threads():
    seen = []
    probe = Probe(act=lambda value: seen.append(inside_search()) or value)
    voters = VotingRegressor([("a", probe), ("b", probe)], n_jobs=2)
    with joblib.parallel_config(backend="threading"):
        run_engine(GridSearchCV(voters, {"a__value": [1]}, cv=2), X, y)
    assert seen == [True] * 6
    assert not inside_search()
