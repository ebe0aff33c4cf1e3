"""Each shortcut gives scikit-learn's scores, and does save the fits that it claims to."""

import gc
import time
import weakref
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import clone
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor

from mlflow_tune.engine.sharing import shared_fold, shortcut
from mlflow_tune.engine.sharing.cache import CACHE, SharedCache
from mlflow_tune.engine.sharing.contents import size_of
from mlflow_tune.engine.sharing.stages import Copier
from tests.support.engine import against_plain, run_engine

X, y = make_classification(90, 6, n_informative=4, random_state=0)
TABLE = pd.DataFrame(X[:, :3], columns=list("abc")).assign(kind=np.resize(list("pqrs"), len(X)))
ERROR = "neg_mean_squared_error"


def grid(estimator, space, scoring=ERROR, **more):
    more = {"cv": KFold(2), "return_train_score": True, "refit": False} | more
    return GridSearchCV(estimator, space, scoring=scoring, **more)


@pytest.fixture
def fits(monkeypatch):
    """How often the engine's shortcuts fitted each step, and how often a model."""
    counts = Counter()
    apply_step, fit_model = shared_fold.apply_step, shortcut.Shortcut._fit_model

    def counted_step(step, *arguments, **keywords):
        counts[step.name] += 1
        return apply_step(step, *arguments, **keywords)

    def counted_model(self, *arguments):
        counts["model"] += 1
        return fit_model(self, *arguments)

    monkeypatch.setattr(shared_fold, "apply_step", counted_step)
    monkeypatch.setattr(shortcut.Shortcut, "_fit_model", counted_model)
    return counts


class Doubler(TransformerMixin, BaseEstimator):
    """Writes into its input."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X *= 2
        return X


def test_each_distinct_prefix_is_fitted_once_per_fold(fits):
    model = Pipeline([("scale", StandardScaler()), ("pca", PCA(random_state=0)), ("a", Ridge())])
    run = against_plain(grid(model, {"a__alpha": [1, 2, 3], "pca__n_components": [2, 3]}), X, y)
    assert fits == {"scale": 2, "pca": 4, "model": 12}
    assert run.outcome.saved_seconds > 0


def test_share_work_false_shares_nothing(fits):
    search = grid(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 2]})
    assert against_plain(search, X, y, share_work=False).outcome.saved_seconds == 0
    assert not fits


def test_column_transformer_whose_fit_transform_differs_from_transform(fits):
    columns = ColumnTransformer(
        [
            ("kind", TargetEncoder(cv=2), ["kind"]),
            ("numbers", SimpleImputer(), make_column_selector(dtype_include=np.number)),
        ]
    )
    if "random_state" in columns.get_params()["kind"].get_params():
        columns.set_params(kind__random_state=0)
    against_plain(grid(make_pipeline(columns, Ridge()), {"ridge__alpha": [1, 2, 3]}), TABLE, y)
    assert fits["columntransformer"] == 2


def test_skrub_pipeline_nested_as_the_last_step(fits):
    from skrub import tabular_pipeline

    inner = tabular_pipeline(Ridge())
    model = Pipeline([("inner", inner)])
    against_plain(grid(model, {"inner__ridge__alpha": [1, 2]}), TABLE, y)
    assert fits["tablevectorizer"] == 2


def test_samplers_act_only_on_the_fitted_rows(fits):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline as with_samplers

    model = with_samplers(StandardScaler(), SMOTE(random_state=0), LogisticRegression())
    search = grid(model, {"logisticregression__C": [1, 2]}, "neg_log_loss")
    against_plain(search, X, X[:, 0] > 0.6)
    assert fits["smote"] == 2


@pytest.mark.parametrize("writer", [Doubler(), MinMaxScaler(copy=False)])
@pytest.mark.parametrize("first", [StandardScaler(), PCA(3), FunctionTransformer()])
def test_later_steps_may_write_into_their_input(fits, first, writer):
    model = Pipeline([("first", first), ("writer", writer), ("ridge", Ridge(copy_X=False))])
    against_plain(grid(model, {"ridge__alpha": [1, 2, 3]}, [ERROR, "r2"]), X, y)
    assert fits["first"] == 2
    assert "writer" not in fits


def test_a_metric_may_write_into_its_targets():
    def vandal(truth, predicted):
        truth += 1
        return float(np.sum(truth - predicted))

    against_plain(grid(Ridge(), {"alpha": [1, 2, 3]}, make_scorer(vandal)), X, y)


def test_sorting_sparse_input_in_place_affects_no_other_candidate():
    shuffled = sparse.csr_matrix(X)[:, [3, 1, 5, 0, 2, 4]]
    assert not shuffled.has_sorted_indices
    space = {
        "m": [SVR(), Lasso(0.01, random_state=0), KNeighborsRegressor(), Ridge(random_state=0)]
    }
    against_plain(grid(Pipeline([("m", Ridge())]), space), shuffled, y)


def test_subclasses_functions_and_generators_take_the_ordinary_path(fits):
    class Scaler(StandardScaler):
        pass

    noisy = PCA(2, svd_solver="randomized", random_state=np.random.RandomState(0))
    for step in Scaler(), FunctionTransformer(lambda data: data + 1), noisy:
        against_plain(grid(make_pipeline(step, Ridge()), {"ridge__alpha": [1, 2]}), X, y)
    assert not fits


def test_sharing_stops_at_a_step_with_fit_parameters(fits):
    model = make_pipeline(MinMaxScaler(), StandardScaler(), Ridge())
    search = grid(model, {"ridge__alpha": [1, 2]})
    weights = np.arange(1.0, len(X) + 1)
    against_plain(search, X, y, {"standardscaler__sample_weight": weights})
    assert fits == {"minmaxscaler": 2, "model": 4}
    against_plain(search, X, y, {"ridge__sample_weight": weights})
    assert fits["standardscaler"] == 2


def test_a_shared_step_that_fails_or_warns_does_so_for_each_candidate():
    encoder = OneHotEncoder(drop="first", handle_unknown="ignore")
    space = {"onehotencoder__handle_unknown": ["error", "ignore"], "ridge__alpha": [1, 2]}
    run = against_plain(grid(make_pipeline(encoder, Ridge()), space), X, y)
    for candidate in run.candidates:
        assert "unknown categories" in (candidate.error or candidate.warnings[0])
        assert not candidate.folds[0].fit_failed


def _boosters():
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    light = {"min_child_samples": 2, "verbose": -1, "n_jobs": 1}
    return {
        "xgboost": XGBClassifier(subsample=0.8, colsample_bytree=0.5, n_jobs=1),
        "xgboost dart": XGBClassifier(booster="dart", rate_drop=0.5, n_jobs=1),
        "lightgbm": LGBMClassifier(subsample=0.8, subsample_freq=1, **light),
        "lightgbm dart": LGBMClassifier(boosting_type="dart", drop_rate=0.9, **light),
    }


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(class_weight="balanced_subsample"),
        ExtraTreesRegressor(),
        GradientBoostingClassifier(subsample=0.7, max_features=2),
        GradientBoostingRegressor(n_iter_no_change=1, learning_rate=0.9),
        HistGradientBoostingClassifier(min_samples_leaf=3, max_features=0.5),
        HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=2, learning_rate=1),
        AdaBoostClassifier(),
        AdaBoostRegressor(),
        BaggingClassifier(max_features=0.6),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_ensemble_is_grown_for_all_sizes(fits, model):
    size = "n_estimators" if hasattr(model, "n_estimators") else "max_iter"
    scoring = ["neg_log_loss", "accuracy"] if hasattr(model, "predict_proba") else ERROR
    against_plain(grid(clone(model).set_params(random_state=0), {size: [1, 9, 4]}, scoring), X, y)
    assert fits["model"] == 2


@pytest.mark.parametrize("name", ["xgboost", "xgboost dart", "lightgbm", "lightgbm dart"])
def test_boosting_rounds_are_shared_except_with_dropout(fits, name):
    search = grid(_boosters()[name], {"n_estimators": [1, 9, 4]}, ["neg_log_loss", "roc_auc", "f1"])
    against_plain(search, X, y)
    assert fits["model"] == (6 if "dart" in name else 2)


def test_a_derived_candidate_logs_the_time_it_would_take_alone():
    search = grid(GradientBoostingRegressor(random_state=0), {"n_estimators": [20, 40]})
    run = run_engine(search, X, y)
    small, large = run.search.cv_results_["mean_fit_time"]
    assert 0 < small < large
    assert run.outcome.saved_seconds > 0.4 * run.by_row[0].fit_seconds


def test_an_invalid_size_fails_as_it_does_alone():
    search = grid(ExtraTreesRegressor(random_state=0), {"n_estimators": [3, 0, 2.0, None]})
    failed = [each.index for each in against_plain(search, X, y).candidates if each.error]
    assert sorted(failed) == [1, 2, 3]


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (DecisionTreeRegressor(max_features=2), {"max_depth": [1, 40, 50, None]}),
        (ExtraTreesRegressor(3), {"max_depth": [2, 40, 50], "n_estimators": [2, 3]}),
        (LogisticRegression(), {"max_iter": [2, 500, 900]}),
        (Lasso(0.001), {"max_iter": [2, 5000, 9000]}),
        (LinearSVC(), {"max_iter": [1, 500, 900]}),
        (SGDClassifier(), {"max_iter": [2, 500, 900]}),
    ],
)
def test_a_cap_is_fitted_again_only_where_it_binds(fits, model, space):
    against_plain(grid(clone(model).set_params(random_state=0), space), X, y)
    assert fits["model"] == 4


def test_repeated_draws_are_fitted_once_but_lookalikes_are_not(fits):
    model = DecisionTreeRegressor(random_state=0)
    against_plain(grid(model, {"max_features": [1, 1.0, 1, 1.0]}), X, y)
    assert fits["model"] == 4


def test_steps_too_big_to_keep_are_still_shared_within_a_block(fits, monkeypatch):
    monkeypatch.setattr(CACHE, "cap", 100)
    monkeypatch.setattr("mlflow_tune.engine.schedule._WORK_PER_REPEAT", 1e9)
    model = make_pipeline(StandardScaler(), Ridge(random_state=0))
    against_plain(grid(model, {"ridge__alpha": range(1, 8)}), X, y)
    assert fits["standardscaler"] == 6  # blocks of one, two and four, on two folds


def test_the_store_stays_within_its_cap_and_forgets_a_search():
    store = SharedCache(cap=10_000)
    for name in "abc":
        assert store.put(("job", name), np.zeros(500), n_folds=1)
    assert [store.get(("job", name)) is not None for name in "abc"] == [False, True, True]
    assert not store.put(("job", "d"), np.zeros(500), n_folds=3)
    assert not store.put(("job", "view of a large array"), np.zeros(5000)[:1], n_folds=1)
    assert not store.put(("job", "cannot be weighed"), [lambda: 0], n_folds=1)
    store.forget("job")
    assert store.get(("job", "c")) is None


@pytest.mark.parametrize("view", [X, X.T, X[:, :3], X[::2, ::-1], np.asfortranarray(X)[:7]])
def test_a_private_copy_keeps_the_strides(view):
    twin = Copier().transform(view)
    assert twin.strides == view.strides
    assert not np.may_share_memory(twin, view)
    np.testing.assert_array_equal(twin, view)


STEPS = [
    ("passthrough", {}),
    (StandardScaler(), {"with_mean": [True, False], "copy": [True, False]}),
    (MinMaxScaler(copy=False), {}),
    (PCA(random_state=0), {"n_components": [2, 3, 99], "svd_solver": ["full", "randomized"]}),
    (SelectKBest(k=2), {"k": [1, 2]}),
    (FunctionTransformer(), {"func": [None, np.abs]}),
    (Doubler(), {}),
]
MODELS = [
    (Ridge(random_state=0), {"alpha": [0.1, 1, -1], "copy_X": [True, False]}),
    (Lasso(0.01, random_state=0), {"max_iter": [1, 5, 12, 400]}),
    (DecisionTreeRegressor(random_state=0), {"max_depth": [1, 4, 6, 8, None]}),
    (ExtraTreesRegressor(2, random_state=0), {"n_estimators": [1, 3], "max_depth": [2, 12, None]}),
    (GradientBoostingRegressor(n_estimators=2, random_state=0), {"n_estimators": [1, 2, 3]}),
    (KNeighborsRegressor(), {"n_neighbors": [1, 3]}),
]


@st.composite
def searches(draw):
    parts = [*draw(st.lists(st.sampled_from(STEPS), max_size=3)), draw(st.sampled_from(MODELS))]
    steps = [(f"s{n}", clone(part, safe=False)) for n, (part, _) in enumerate(parts)]
    choices = {
        f"s{n}__{name}": values for n, (_, own) in enumerate(parts) for name, values in own.items()
    }
    if len(parts) > 1 and not parts[0][1]:
        choices["s0"] = ["passthrough", StandardScaler(), Doubler()]
    names = draw(st.lists(st.sampled_from(sorted(choices)), min_size=1, max_size=2, unique=True))
    space = {
        name: draw(st.lists(st.sampled_from(choices[name]), min_size=2, max_size=3))
        for name in names
    }
    scoring = draw(st.sampled_from([None, [ERROR, "r2"]]))
    return grid(Pipeline(steps), [{}, space], scoring, return_train_score=draw(st.booleans()))


@given(searches(), st.sampled_from([X, np.asfortranarray(X), pd.DataFrame(X)]))
def test_generated_pipelines_and_spaces_score_alike_with_sharing_on_and_off(search, data):
    against_plain(search, data, y, share_work=True)
    against_plain(search, data, y, share_work=False)


def test_the_store_is_emptied_when_idle_but_not_during_a_long_fit(monkeypatch):
    monkeypatch.setattr("mlflow_tune.engine.sharing.cache._IDLE_SECONDS", 0.02)
    store = SharedCache()
    with store.in_use():
        store.put(("job", "steps"), np.zeros(5), n_folds=1)
        time.sleep(0.2)
        assert store.get(("job", "steps")) is not None
    deadline = time.monotonic() + 30
    while store.get(("job", "steps")) is not None and time.monotonic() < deadline:
        time.sleep(0.02)
    assert store.get(("job", "steps")) is None


def test_measuring_a_stage_does_not_keep_its_rows_in_memory():
    rows = np.zeros((100, 10))
    alive = weakref.ref(rows)
    gc.disable()
    try:
        assert size_of([rows]) >= rows.nbytes
        del rows
        assert alive() is None
    finally:
        gc.enable()
