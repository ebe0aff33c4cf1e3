import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV

from mlflow_tune.engine import budget
from mlflow_tune.errors import InputError
from mlflow_tune.options import SearchOptions
from mlflow_tune.search.checks import check_options
from tests.support.engine import assert_same_results, run_engine

X = np.arange(4).reshape(-1, 1)
FOLDS = [(np.array([0]), np.array([fold])) for fold in range(4)]
FITS = []


class Scripted(BaseEstimator):
    """Its score on each fold is given. One without scores fails."""

    def __init__(self, scores=()):
        self.scores = scores

    def fit(self, X, y=None):
        FITS.append(self.scores)
        self.scores_ = list(self.scores)
        return self

    def score(self, X, y=None):
        return self.scores_[X[0, 0]]


def scripted(rows, **more):
    return GridSearchCV(Scripted(), {"scores": rows}, cv=FOLDS, **more)


def steady(n):
    return [(float(level),) * 4 for level in range(n)]


@pytest.fixture(autouse=True)
def a_fit_takes_a_second(monkeypatch):
    FITS.clear()
    monkeypatch.setattr(budget, "monotonic", lambda: len(FITS))


@pytest.mark.filterwarnings("error")
def test_a_race_keeps_the_better_half_after_each_fold():
    run = run_engine(scripted(steady(8), return_train_score=True), X, race=True)
    assert [len(run.by_row[row].folds) for row in range(8)] == [1, 1, 1, 1, 2, 2, 3, 4]
    assert [each.dropped for each in run.candidates] == [True] * 7 + [False]
    assert len(FITS) == 15 + 1
    results = run.search.cv_results_
    np.testing.assert_array_equal(results["split1_test_score"], [*[np.nan] * 4, 4, 5, 6, 7])
    np.testing.assert_array_equal(results["mean_test_score"], [*[np.nan] * 7, 7])
    assert run.search.best_index_ == 7


SCORES = st.tuples(*[st.sampled_from([-np.inf, np.nan, 0.0, 0.5, 1.0])] * 4)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(SCORES, min_size=1, max_size=9), st.booleans(), st.data())
def test_a_dropped_candidate_never_wins_and_a_resumed_race_ends_alike(rows, own_refit, data):
    refit = (lambda results: int(np.argmax(results["mean_test_score"]))) if own_refit else True
    whole = run_engine(scripted(rows, refit=refit), X, race=True)
    assert not whole.by_row[whole.search.best_index_].dropped
    stored = {each.index: each for each in whole.candidates if data.draw(st.booleans())}
    resumed = run_engine(scripted(rows, refit=refit), X, stored=stored, race=True)
    assert_same_results(resumed.search, whole.search)
    assert resumed.by_row.keys() == whole.by_row.keys() - stored.keys()


def test_a_race_goes_by_the_metric_that_refit_names():
    scoring = {"low": lambda model, X: -model.score(X), "high": lambda model, X: model.score(X)}
    run = run_engine(scripted(steady(4), scoring=scoring, refit="high"), X, race=True)
    assert run.search.best_index_ == 3


@pytest.mark.filterwarnings("error")
def test_a_budget_visits_a_grid_in_seeded_order_and_keeps_every_row():
    runs = [
        run_engine(scripted(steady(20)), X, time_budget=10, shuffle_seed=seed) for seed in (1, 1, 2)
    ]
    first, again, other = (list(run.by_row) for run in runs)
    assert first == again != other
    assert len(first) == 3
    means = runs[0].search.cv_results_["mean_test_score"]
    assert len(means) == 20
    assert list(np.flatnonzero(~np.isnan(means))) == sorted(first)
    assert runs[0].search.best_index_ == max(first)


def test_a_budget_goes_on_until_one_candidate_has_not_failed():
    space = [{"scores": [None, None, *steady(3)]}]
    search = RandomizedSearchCV(Scripted(), space, n_iter=5, cv=FOLDS, random_state=0)
    for seed in range(4):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            run = run_engine(search.set_params(random_state=seed), X, time_budget=0)
        assert list(run.by_row) == list(range(len(run.candidates)))
        assert [each.error is None for each in run.candidates].count(True) == 1
        assert run.search.best_index_ == run.candidates[-1].index


def test_scikit_learn_still_raises_if_every_fit_that_ran_failed():
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        run_engine(scripted([None, None]), X, race=True)


@pytest.mark.parametrize("race", [False, True])
def test_a_spent_budget_with_stored_candidates_only_refits(race):
    search = scripted(steady(40))
    first = run_engine(search, X, time_budget=16, race=race)
    assert 16 <= len(FITS) <= 17
    FITS.clear()
    again = run_engine(search, X, stored=first.by_row, time_budget=0, race=race)
    assert len(FITS) == 1
    assert_same_results(again.search, first.search)


HALVING = HalvingGridSearchCV(Scripted(), {})


@pytest.mark.parametrize(
    ("search", "options", "message"),
    [
        (HALVING, {"race": True}, "race cannot work with HalvingGridSearchCV"),
        (HALVING, {"time_budget": 5}, "time_budget cannot work"),
        (
            scripted([()], scoring=["f1", "r2"], refit=False),
            {"race": True},
            "name it in refit",
        ),
        *((scripted([()]), {"time_budget": bad}, "seconds") for bad in (-1, "5m", np.nan, True)),
    ],
)
def test_options_that_cannot_work_are_refused(search, options, message):
    with pytest.raises(InputError, match=message):
        check_options(search, SearchOptions(**options))
