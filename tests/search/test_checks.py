import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy.stats import uniform
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from mlflow_tune.errors import InputError
from mlflow_tune.search.checks import check_search

PIPE = Pipeline([("scaler", StandardScaler()), ("model", LogisticRegression())])
HUGE = {"model__C": range(1, 10**9), "model__tol": range(1, 10**9), "model__max_iter": range(10**9)}


class OwnSpace(GridSearchCV):
    def _run_search(self, evaluate_candidates):
        evaluate_candidates([{"model__C": self.param_grid["strength"]}])


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(PIPE, {}),
        GridSearchCV(PIPE, {"model__C": np.logspace(-1, 1, 3), "scaler": ["passthrough", None]}),
        GridSearchCV(PIPE, [{"model": [SVC()], "model__gamma": (1, 2)}, {"model__C": [1]}]),
        GridSearchCV(
            PIPE, {"steps": [[("tree", DecisionTreeClassifier())]], "tree__splitter": [1]}
        ),
        GridSearchCV(PIPE, {"model__C": [-1]}),
        GridSearchCV(XGBClassifier(), {"eta": [0.1]}),
        GridSearchCV(LGBMClassifier(), {"feature_fraction": [0.5]}),
        GridSearchCV(PIPE, {}, scoring={"a": "f1", "b": len}, refit="b"),
        GridSearchCV(PIPE, {}, scoring="f1", refit="anything"),
        RandomizedSearchCV(PIPE, {"model__C": uniform()}),
        RandomizedSearchCV(PIPE, HUGE),
        RandomizedSearchCV(PIPE, {"model__C": [1, 2]}, n_iter=10**9),
        OwnSpace(PIPE, {"strength": 3}),
    ],
    ids=lambda search: type(search).__name__,
)
def test_what_scikit_learn_takes_passes_unchanged(search):
    before = repr(search.get_params())
    check_search(search)
    assert repr(search.get_params()) == before


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("accuracy_score", "accuracy"),
        ("f1_score", "f1"),
        ("RMSE", "neg_root_mean_squared_error"),
        ("mean_squared_error", "neg_mean_squared_error"),
        ("brier_score_loss", "neg_brier_score"),
        ("rocauc", "roc_auc"),
    ],
)
@pytest.mark.parametrize("spell", [str, lambda name: [name], lambda name: {"a": name}])
def test_an_unknown_scorer_gets_the_nearest(typed, meant, spell):
    with pytest.raises(InputError, match=rf"did you mean {meant}\?"):
        check_search(GridSearchCV(PIPE, {}, scoring=spell(typed), refit=False))


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (PIPE, "Expected a search .* not Pipeline"),
        (GridSearchCV, "not the class GridSearchCV"),
        (GridSearchCV(PIPE, {"C": [1]}), r"did you mean model__C\?"),
        (GridSearchCV(PIPE, {"clf__C": [1]}), r"did you mean model__C\?"),
        (GridSearchCV(PIPE, [{}, {"model__max_itr": [1]}]), r"did you mean model__max_iter\?"),
        (RandomizedSearchCV(PIPE, {"model__c": uniform()}), r"did you mean model__C\?"),
        (
            GridSearchCV(PIPE, {"model": [SVC(), DecisionTreeClassifier()], "model__C": [1]}),
            "DecisionTreeClassifier, which has no 'C'.*list of spaces",
        ),
        (GridSearchCV(PIPE, []), "empty"),
        (GridSearchCV(PIPE, {"model__C": []}), "empty for 'model__C'"),
        (GridSearchCV(PIPE, {"model__C": 1}), "must be a list"),
        (GridSearchCV(PIPE, {"model__solver": "saga"}), "must be a list"),
        (GridSearchCV(PIPE, {"model__C": uniform()}), "use a random search"),
        (GridSearchCV(PIPE, ["model__C"]), "must be a dict"),
        (GridSearchCV(PIPE, {}, scoring=["f1", "recall"]), "refit='f1'"),
        (GridSearchCV(PIPE, {}, scoring=["f1", "recall"], refit="recal"), "did you mean recall"),
        (GridSearchCV(PIPE, HUGE), "limit of 100,000.*MLFLOW_TUNE_MAX_CANDIDATES"),
        (HalvingGridSearchCV(PIPE, HUGE), "limit of 100,000"),
        (RandomizedSearchCV(PIPE, {"model__C": uniform()}, n_iter=100_001), "100,001 candidates"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_is_refused_with_its_fix(search, message):
    with pytest.raises(InputError, match=message):
        check_search(search)


def test_the_limit_can_be_raised(monkeypatch):
    search = GridSearchCV(PIPE, {"model__C": range(200_000)})
    monkeypatch.setenv("MLFLOW_TUNE_MAX_CANDIDATES", "200000")
    check_search(search)
    monkeypatch.setenv("MLFLOW_TUNE_MAX_CANDIDATES", "199999")
    with pytest.raises(InputError, match="199,999"):
        check_search(search)
    monkeypatch.setenv("MLFLOW_TUNE_MAX_CANDIDATES", "many")
    with pytest.raises(InputError, match="must be a whole number"):
        check_search(search)
