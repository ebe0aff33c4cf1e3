import math
import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import (
    accuracy_score,
    check_scoring,
    f1_score,
    fbeta_score,
    make_scorer,
    mean_squared_error,
)
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    PredefinedSplit,
    RandomizedSearchCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import int_loguniform, strategies
from mlflow_tune.engine.work import Terms
from mlflow_tune.options import SearchOptions
from mlflow_tune.search.search_setup import describe
from mlflow_tune.search.seeds import seeded, unseeded

X, y = load_breast_cancer(return_X_y=True)
FOLDS = list(KFold(3).split(X))
PIPE = Pipeline([("scaler", StandardScaler()), ("model", LogisticRegression())])


def setup_of(search, X=X, y=y, folds=FOLDS, weights=None):
    scorer = check_scoring(search.estimator, search.scoring)
    params = {"sample_weight": weights}
    terms = Terms(X, y, folds, scorer, params, {})
    return describe(seeded(search, 0), terms, SearchOptions())


def scoring_of(scoring, estimator=PIPE, space=None, refit=False):
    return setup_of(GridSearchCV(estimator, space or {}, scoring=scoring, refit=refit)).scoring


def dimension_of(values):
    return setup_of(RandomizedSearchCV(PIPE, {"model__C": values})).space[0]["model__C"]


def test_a_grid_is_described():
    setup = setup_of(GridSearchCV(PIPE, {"model__C": [0.1, 1.0], "model__tol": [1, 2, 3]}, cv=3))
    assert setup.estimator == "Pipeline(StandardScaler, LogisticRegression)"
    assert (setup.strategy, setup.budget, setup.seeds) == ("grid", 6, {"model__random_state": 0})
    assert setup.cv.startswith("StratifiedKFold(n_splits=3")
    assert setup.fold_sizes == ((379, 190), (379, 190), (380, 189))
    assert (setup.data.rows, setup.data.columns, setup.data.fit_params_digest) == (569, 30, "")
    assert setup.versions["numpy"] == np.__version__


def test_an_ensemble_names_only_an_estimator_that_it_was_given():
    model = BaggingClassifier(RandomForestClassifier())
    assert (
        setup_of(GridSearchCV(model, {})).estimator == "BaggingClassifier(RandomForestClassifier)"
    )


def test_a_distribution_of_vectors_has_no_quantiles():
    assert dimension_of(stats.norm(np.zeros(2))).quantiles == ()


def test_describing_draws_no_random_number():
    search = RandomizedSearchCV(PIPE, {"model__C": stats.expon()}, cv=KFold(shuffle=True))
    before = pickle.dumps(np.random.get_state())
    scorer = check_scoring(PIPE)
    describe(unseeded(search), Terms(X, y, FOLDS, scorer, {}, {}), SearchOptions())
    assert pickle.dumps(np.random.get_state()) == before


def test_a_subclass_has_its_parents_strategy_unless_it_proposes_for_itself():
    class Renamed(GridSearchCV):
        pass

    class Own(GridSearchCV):
        def _run_search(self, evaluate_candidates):
            evaluate_candidates([{}])

    kinds = (RandomizedSearchCV, HalvingGridSearchCV, HalvingRandomSearchCV, Renamed, Own)
    names = [strategies.name_of(kind(PIPE, {})) for kind in kinds]
    assert names == ["random", "halving_grid", "halving_random", "grid", "Own"]


def test_digests_follow_what_can_change_the_answer():
    def digests(**changes):
        search = RandomizedSearchCV(KNeighborsClassifier(), {"p": stats.uniform(1, 1)})
        setup = setup_of(search.set_params(**changes))
        return setup.estimator_digest, setup.space_digest

    estimator, space = digests()
    assert digests(n_jobs=2, verbose=3, estimator__n_jobs=2) == (estimator, space)
    assert digests(estimator__n_neighbors=3)[0] != estimator
    assert digests(n_iter=11)[1] != space
    assert digests(random_state=1)[1] != space
    assert digests(param_distributions={"p": stats.uniform(1, 2)})[1] != space


def test_folds_are_known_by_their_rows():
    search = GridSearchCV(PIPE, {})
    masks = [tuple(np.isin(np.arange(len(X)), side) for side in fold) for fold in FOLDS]
    lists = [(train.tolist(), test.astype(np.int32)) for train, test in FOLDS]
    same = {setup_of(search, folds=folds).folds_digest for folds in (FOLDS, masks, lists)}
    assert len(same) == 1
    assert setup_of(search, folds=FOLDS[::-1]).folds_digest not in same


def test_weights_are_digested_and_given_folds_are_not_printed():
    setup = setup_of(GridSearchCV(PIPE, {}, cv=PredefinedSplit(y)), weights=y + 1)
    assert setup.data.fit_params_digest
    assert setup.cv == "PredefinedSplit(n_splits=3)"


@pytest.mark.parametrize(
    ("data", "columns"), [(sparse.csr_array(X), 30), (X.tolist(), 30), (["text"] * len(X), 1)]
)
def test_any_input_has_a_shape(data, columns):
    summary = setup_of(GridSearchCV(PIPE, {}), X=data, y=None).data
    assert (summary.rows, summary.columns) == (569, columns)


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("accuracy", lambda: scoring_of(None)),
        ("accuracy", lambda: scoring_of(None, KNeighborsClassifier())),
        ("accuracy", lambda: scoring_of(None, space={"model": [DecisionTreeClassifier()]})),
        ("accuracy", lambda: scoring_of(["accuracy", "f1"])),
        ("accuracy", lambda: scoring_of({"a": "f1", "b": "accuracy"}, refit="b")),
        ("accuracy", lambda: scoring_of("accuracy", refit="accuracy")),
        ("accuracy", lambda: scoring_of(make_scorer(accuracy_score))),
        ("f1", lambda: scoring_of(make_scorer(f1_score))),
        ("f1", lambda: scoring_of(None, GridSearchCV(PIPE, {}, scoring="f1"))),
        ("r2", lambda: scoring_of(None, Ridge())),
        ("r2", lambda: scoring_of(None, space={"model": [Ridge()]})),
        (
            "neg_mean_squared_error",
            lambda: scoring_of(make_scorer(mean_squared_error, greater_is_better=False)),
        ),
    ],
)
def test_one_scorer_spelt_differently_is_one_scorer(name, spelt):
    scoring, named = spelt(), scoring_of(name)
    assert (scoring.name, scoring.digest) == (name, named.digest)
    assert scoring.negated == name.startswith("neg_")


def test_different_scorers_are_told_apart():
    def several(estimator, X, y):
        return {"a": 1, "b": 2}

    scorings = [
        *map(scoring_of, ["accuracy", "f1", "f1_macro", "r2", "neg_mean_squared_error"]),
        scoring_of(make_scorer(mean_squared_error)),
        scoring_of(make_scorer(f1_score, pos_label=0)),
        scoring_of(None, PoissonRegressor()),
        scoring_of(None, KMeans()),
        scoring_of(lambda estimator, X, y: 1),
        scoring_of(lambda estimator, X, y: 2),
        scoring_of(several, refit="a"),
        scoring_of(several, refit="b"),
    ]
    assert len({each.digest for each in scorings}) == len(scorings)
    assert scorings[-1].metric == "b"
    assert scoring_of(["accuracy", "f1"]).all_digest != scoring_of(["accuracy"]).all_digest


def test_a_scorers_name_shows_its_options_but_no_label():
    assert scoring_of(make_scorer(fbeta_score, beta=2, pos_label="Yes")).name == "fbeta(beta=2)"


def test_a_distribution_keeps_its_shape_and_the_estimators_limits():
    dimension = dimension_of(stats.loguniform(1e-3, 1e3))
    assert (dimension.distribution, dimension.log, dimension.integer) == ("loguniform", True, False)
    assert dimension.quantiles[::50] == pytest.approx((1e-3, 1, 1e3))
    assert (dimension.legal_low, dimension.legal_high) == (0, math.inf)


@pytest.mark.parametrize(
    ("values", "text", "log"),
    [
        (stats.randint(2, 10), "randint from 2 to 9", False),
        (int_loguniform(10, 1000), "int_loguniform from 10 to 1000", True),
        (range(1, 10**12), "999,999,999,999 values from 1 to 999999999999", False),
        ([None, 1, 10, 100], "[None, 1, 10, 100]", True),
        ([10, 50, 100, 150], "[10, 50, 100, 150]", False),
    ],
)
def test_whole_numbers_are_described_by_their_real_ends(values, text, log):
    dimension = dimension_of(values)
    assert (dimension.text, dimension.log, dimension.integer) == (text, log, True)


def test_limits_come_from_the_estimator_that_is_swapped_in():
    space = {"model": [DecisionTreeClassifier()], "model__max_depth": [2, 3]}
    assert setup_of(GridSearchCV(PIPE, space)).space[0]["model__max_depth"].legal_low == 1


@pytest.mark.parametrize(
    ("estimator", "name", "values", "limits"),
    [
        (DecisionTreeClassifier(), "max_features", stats.uniform(0.2, 0.8), (0, 1)),
        (DecisionTreeClassifier(), "max_features", [1, 5], (1, math.inf)),
        (LGBMClassifier(), "subsample", [0.5, 1.0], (0, 1)),
    ],
)
def test_a_share_ends_at_one_and_a_count_does_not(estimator, name, values, limits):
    dimension = setup_of(RandomizedSearchCV(estimator, {name: values})).space[0][name]
    assert (dimension.legal_low, dimension.legal_high) == limits
