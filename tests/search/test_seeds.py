import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from xgboost import XGBClassifier

from mlflow_tune.errors import InputError
from mlflow_tune.search.seeds import seeded, unseeded
from mlflow_tune.values import plain

X, y = load_iris(return_X_y=True)


def unseeded_search():
    pipe = Pipeline([("pca", PCA()), ("model", ExtraTreeClassifier())])
    space = {"model": [ExtraTreeClassifier(), GaussianNB()], "pca__n_components": [1, 2, 3]}
    return RandomizedSearchCV(pipe, space, n_iter=4, cv=KFold(3, shuffle=True))


def scores(search):
    return search.fit(X, y).cv_results_["mean_test_score"].tolist()


def test_a_seed_repeats_the_search_and_leaves_the_global_generator_alone():
    before = pickle.dumps(np.random.get_state())
    first, again, other = (scores(seeded(unseeded_search(), seed).search) for seed in (1, 1, 2))
    assert first == again != other
    assert pickle.dumps(np.random.get_state()) == before


def test_the_users_search_is_unchanged():
    search = unseeded_search()
    before = pickle.dumps(search)
    seeded(search, 1).search.fit(X, y)
    assert pickle.dumps(search) == before


def test_the_global_generator_gives_the_seed():
    def drawn(global_seed):
        np.random.seed(global_seed)
        return seeded(unseeded_search(), None).seed

    assert drawn(0) == drawn(0) != drawn(1)


def test_each_seed_is_listed_by_its_path_and_the_users_own_are_kept():
    columns = ColumnTransformer([("pca", PCA(random_state=7), [0, 1])])
    model = CalibratedClassifierCV(DecisionTreeClassifier(), cv=ShuffleSplit())
    search = GridSearchCV(Pipeline([("prep", columns), ("model", model)]), {}, cv=KFold())
    assert seeded(search, 3).seeds == {
        "prep__pca__random_state": 7,
        "model__cv__random_state": 3,
        "model__estimator__random_state": 3,
    }


def test_a_candidate_has_the_seeds_of_what_it_swaps_in():
    search = unseeded_search()
    search.param_distributions["model"].append(RandomForestClassifier(random_state=9))
    ready = seeded(search, 3)
    tree, bayes, forest = map(plain, ready.search.param_distributions["model"])
    shared = {"search": 3, "cv": 3, "pca__random_state": 3}
    assert ready.of_candidate({"model": tree}) == shared | {"model__random_state": 3}
    assert ready.of_candidate({"model": forest}) == shared | {"model__random_state": 9}
    assert ready.of_candidate({"model": bayes}) == shared
    searched = {"model__random_state": 5, "model": forest}
    assert ready.of_candidate(searched) == shared | {"model__random_state": 5}


@pytest.mark.parametrize("booster", [LGBMClassifier, XGBClassifier])
def test_boosters_keep_their_own_fixed_seed(booster):
    ready = seeded(GridSearchCV(booster(), {}), 3)
    assert ready.search.estimator.random_state is None
    assert ready.repeatable


def test_a_frozen_estimator_is_left_alone():
    fitted = LogisticRegression(max_iter=500).fit(X, y)
    assert seeded(GridSearchCV(CalibratedClassifierCV(FrozenEstimator(fitted)), {}), 3).seeds == {}
    assert fitted.random_state is None


def test_a_generator_serves_as_cv():
    search = GridSearchCV(GaussianNB(), {}, cv=KFold(4).split(X))
    assert seeded(search, 0).search.fit(X, y).n_splits_ == 4


def test_a_subclass_keeps_the_arguments_that_clone_would_lose():
    class Terse(GridSearchCV):
        def __init__(self, estimator, param_grid, **kwargs):
            super().__init__(estimator, param_grid, **kwargs)
            self._history = []

    search = Terse(GaussianNB(), {}, cv=2)
    twin = seeded(search, 0).search
    twin._history.append("fitted")
    assert (twin.cv, search._history) == (2, [])


def test_a_fitted_search_is_copied_unfitted():
    assert not hasattr(seeded(GridSearchCV(GaussianNB(), {}).fit(X, y), 0).search, "cv_results_")


@pytest.mark.parametrize("path", ["random_state", "estimator__pca__random_state"])
def test_a_generator_instance_is_not_repeatable(path):
    search = unseeded_search().set_params(**{path: np.random.RandomState(0)})
    assert not seeded(search, 0).repeatable
    assert seeded(unseeded_search(), 0).repeatable


def test_unseeded_touches_nothing():
    search = unseeded_search()
    before = pickle.dumps((search, np.random.get_state()))
    ready = unseeded(search)
    assert (ready.search, ready.seed, ready.seeds, ready.repeatable) == (search, None, {}, False)
    assert pickle.dumps((search, np.random.get_state())) == before


@pytest.mark.parametrize("seed", [-1, 2**32, 1.5, "1", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="whole number"):
        seeded(unseeded_search(), seed)
