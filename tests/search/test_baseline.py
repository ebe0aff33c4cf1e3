import pickle
import warnings

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from mlflow_tune.engine.work import Terms
from mlflow_tune.search.baseline import baseline_scores

X, y = load_breast_cancer(return_X_y=True)
FOLDS = list(StratifiedKFold(3).split(X, y))


def baseline(estimator, scoring, y=y, params=None, metric="score"):
    search = GridSearchCV(estimator, {}, scoring=scoring)
    terms = Terms(X, y, FOLDS, check_scoring(estimator, scoring), {}, params or {})
    return baseline_scores(search, terms, metric)


@pytest.mark.parametrize(
    ("estimator", "scoring", "target", "constant"),
    [
        (LogisticRegression(), None, y, DummyClassifier()),
        (LogisticRegression(), "neg_log_loss", y, DummyClassifier()),
        (LogisticRegression(), "f1", 1 - y, DummyClassifier(strategy="constant", constant=1)),
        (LogisticRegression(), lambda m, X, y: m.score(X, y), y.astype(str), DummyClassifier()),
        (Ridge(), None, X[:, 3], DummyRegressor()),
        (Ridge(), "neg_mean_absolute_error", X[:, 3], DummyRegressor(strategy="median")),
    ],
)
def test_it_is_the_best_constants_cross_validated_score(estimator, scoring, target, constant):
    expected = cross_val_score(constant, X, target, cv=FOLDS, scoring=scoring)
    assert baseline(estimator, scoring, target) == tuple(expected)


def test_it_takes_the_selecting_metric_and_the_weights():
    assert baseline(LogisticRegression(), ["f1", "roc_auc"], metric="roc_auc") == (0.5,) * 3
    assert baseline(LogisticRegression(), "accuracy", params={"sample_weight": y}) == (1.0,) * 3


def test_there_is_none_where_a_constant_makes_no_sense():
    assert baseline(KMeans(), None, y=None) == ()
    assert baseline(PoissonRegressor(), None) == ()
    assert baseline(Ridge(), lambda model, X, y: model.coef_.sum()) == ()


def test_a_scorer_that_warns_and_draws_leaves_no_trace(recwarn):
    def noisy(model, X, y):
        warnings.warn("noise", stacklevel=1)
        return np.random.rand()

    before = pickle.dumps(np.random.get_state())
    assert len(baseline(Ridge(), noisy)) == 3
    assert pickle.dumps(np.random.get_state()) == before
    assert not recwarn


def test_a_weighted_score_is_set_against_the_constant_that_suits_its_weights():
    weights = {"sample_weight": 1.0 + 3 * y}
    search = GridSearchCV(DummyClassifier(), {}, scoring="neg_log_loss", cv=FOLDS)
    results = search.fit(X, y, **weights).cv_results_
    expected = [results[f"split{fold}_test_score"][0] for fold in range(3)]
    assert baseline(LogisticRegression(), "neg_log_loss", params=weights) == tuple(expected)
