"""scikit-learn's estimator checks pass for `TrackedSearch` wherever they do for its search."""

import pytest
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, HalvingRandomSearchCV, RandomizedSearchCV
from sklearn.utils.estimator_checks import check_estimator

from mlflow_tune import TPESearchCV, TrackedSearch

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

OPTIONS = {"cv": 2, "error_score": "raise"}
SAMPLING = {"n_iter": 2, "random_state": 0, **OPTIONS}


def failures(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert sum(each["status"] == "passed" for each in results) > 40
    return {
        each["check_name"]: repr(each["exception"])
        for each in results
        if each["status"] == "failed"
    }


def new_failures(ours, plain):
    known = failures(plain)
    return {check: error for check, error in failures(ours).items() if check not in known}


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(LogisticRegression(), {"C": [1.0]}, **OPTIONS),
        HalvingRandomSearchCV(Ridge(), {"alpha": [1.0]}, random_state=0, **OPTIONS),
    ],
    ids=["classifier", "regressor"],
)
def test_tracked_search(client, search):
    assert new_failures(TrackedSearch(search, progress=False), search) == {}


def test_tpe_search():
    arguments = LogisticRegression(), {"C": [0.1, 1.0, 10.0]}
    ours, plain = (kind(*arguments, **SAMPLING) for kind in (TPESearchCV, RandomizedSearchCV))
    assert new_failures(ours, plain) == {}
