import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import ParameterGrid, ParameterSampler

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.config.printing import config_text
from mlflow_tune.project.config_spaces import grid_over, grid_size
from mlflow_tune.project.plan import make_plan
from mlflow_tune.project.presets import PRESETS
from mlflow_tune.search.seeds import seeded
from tests.support.commands import churn, numbers, plan_for


def one_search(model, space, frame=None, **keys):
    return plan_for(frame, model=model, searches={"one": {"space": space, **keys}}).searches["one"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("target", ["churned", "spend"])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_fits_a_raw_table(preset, target):
    frame = churn(80).assign(tenure=lambda table: table.tenure.mask(table.index % 9 == 0))
    plan = plan_for(frame, model=preset, budget=12, data={"target": target})
    grid, random = plan.searches.values()
    assert len(ParameterGrid(grid.param_grid)) == random.n_iter == 12
    assert grid.param_grid.keys() == random.param_distributions.keys()
    model = clone(grid.estimator).set_params(**ParameterGrid(grid.param_grid)[0])
    assert len(model.fit(plan.train.X, plan.train.y).predict(plan.holdout.X)) == 16


@given(st.sampled_from(list(PRESETS)), st.integers(1, 400))
def test_a_presets_grid_has_distinct_points_within_the_budget_and_the_ranges(preset, budget):
    ranges = PRESETS[preset]["classification"].space
    grid = grid_over(ranges, budget)
    assert grid_size(grid) == budget or (budget > 100 and budget - 6 < grid_size(grid) < budget)
    for name, values in grid.items():
        assert len(set(values)) == len(values)
        if isinstance(ranges[name], dict):
            ((low, high),) = ranges[name].values()
            assert low <= min(values) <= max(values) <= high


@pytest.mark.filterwarnings("error")
def test_a_category_that_training_lacked_gives_no_warning():
    plan = plan_for(churn(), model="linear")
    model = plan.searches["grid"].estimator.fit(plan.train.X, plan.train.y)
    assert len(model.predict(plan.holdout.X.assign(plan="week"))) == 40


def test_every_random_state_of_the_preprocessing_gets_the_seed():
    search = seeded(plan_for(churn()).searches["grid"], 5).search
    states = {k: v for k, v in search.estimator.get_params().items() if k.endswith("random_state")}
    assert "vectorize__high_cardinality__random_state" in states
    assert set(states.values()) == {5}


@pytest.mark.parametrize(
    ("kind", "ends"), [("randint", [1, 3]), ("int_loguniform", [1, 3]), ("uniform", [0.5, 0.75])]
)
def test_ranges_include_both_ends(kind, ends):
    space = one_search("tree", {"min_samples_leaf": {kind: ends}}).param_distributions
    drawn = [
        each["model__min_samples_leaf"] for each in ParameterSampler(space, 300, random_state=0)
    ]
    assert [min(drawn), max(drawn)] == pytest.approx(ends, abs=0.01)


def test_each_strategy_is_the_search_of_that_name():
    strategies = ["grid", "random", "halving_grid", "halving_random", "tpe"]
    searches = plan_for(searches={name: {} for name in strategies}).searches.values()
    names = [type(search).__name__.removesuffix("SearchCV") for search in searches]
    assert names == ["Grid", "Randomized", "HalvingGrid", "HalvingRandom", "TPE"]
    assert all(search.return_train_score for search in searches)


def test_several_models_get_each_search():
    searches = plan_for(model=["linear", "tree"]).searches
    assert list(searches) == ["linear-grid", "linear-random", "tree-grid", "tree-random"]


def test_a_space_may_hold_estimators_and_tuples():
    steps = {"scale": "MinMaxScaler", "model": "LogisticRegression"}
    space = {"scale__feature_range": [[-1, 1]], "model": [{"class": "SVC", "params": {"C": 3}}]}
    grid = one_search({"steps": steps}, space).param_grid
    assert grid["scale__feature_range"] == [(-1, 1)]
    assert repr(grid["model"]) == "[SVC(C=3)]"


def test_a_class_is_preprocessed_only_where_it_would_fail():
    bare = one_search("LogisticRegression", {"C": [1]})
    assert (type(bare.estimator).__name__, bare.param_grid) == ("LogisticRegression", {"C": [1]})
    prepared = one_search("LogisticRegression", {"C": [1]}, churn())
    assert list(prepared.estimator.named_steps) == ["vectorize", "impute", "scale", "model"]
    assert prepared.param_grid == {"model__C": [1]}
    own = {"steps": {"encode": "OneHotEncoder", "model": "LogisticRegression"}}
    assert len(one_search(own, {"model__C": [1]}, churn()).estimator) == 2


def test_the_resolved_config_resolves_to_itself():
    first = plan_for(churn(), model=["linear", "mlp"], scoring=["f1", "roc_auc"], seed=None).config
    Path("again.yaml").write_text(config_text(first))
    assert config_text(make_plan(load_config("again.yaml")).config) == config_text(first)


STEPS = {"steps": {"model": "LogisticRegression"}}


@pytest.mark.parametrize(
    ("model", "space", "keys", "message"),
    [
        ("LogisticRegresion", {"C": [1]}, {}, "did you mean LogisticRegression"),
        ("sklearn.svm.SVX", {"C": [1]}, {}, "did you mean sklearn.svm.SV"),
        ("nowhere.Model", {"C": [1]}, {}, "Cannot import the class"),
        ({"class": "SVC", "params": {"kernal": "rbf"}}, {"C": [1]}, {}, "did you mean kernel"),
        ({"factory": "builtins:dict"}, {"C": [1]}, {}, "must return an estimator"),
        (STEPS, {"C": [1]}, {}, "did you mean model__C"),
        ({"steps": {"a__b": "SVC"}}, {"C": [1]}, {}, "must not contain __"),
        ({"steps": {"a": "SVC", "b": "SVC"}}, {"b__C": [1]}, {}, "should be transformers"),
        ({"class": "SVC", "params": {"kernel": "rfb"}}, {"C": [1]}, {}, "Check the params of SVC"),
        (STEPS, None, {}, "The space is empty"),
        ("tree", {"max_dept": [1]}, {}, "did you mean model__max_depth"),
        ("tree", {"max_depth": {"randint": [1, 5]}}, {"strategy": "grid"}, "list its values"),
        ("tree", {"max_depth": [1]}, {"strategy": "grid", "n_iter": 3}, "no n_iter"),
        ("tree", None, {"factor": 2}, "only for halving"),
        ("tree", None, {"n_iter": 10**12}, "above the limit"),
        (
            "tree",
            {"max_depth": [*range(400)], "max_features": [*range(400)]},
            {},
            "above the limit",
        ),
        ("forest", None, {"strategy": "halving_grid", "resource": "n_estimators"}, "max_resources"),
        ("StandardScaler", {"with_mean": [True]}, {}, "cannot predict"),
    ],
)
def test_a_bad_search_is_named_with_its_fix(model, space, keys, message):
    with pytest.raises(InputError, match=message):
        one_search(model, space, **keys)


@pytest.mark.parametrize("where", ["model", "space"])
def test_class_constructs_nothing_but_estimators(where):
    writes = {"class": "logging.FileHandler", "params": {"filename": "made.txt"}}
    with pytest.raises(InputError, match="not an estimator class"):
        one_search(*((writes, {"C": [1]}) if where == "model" else (STEPS, {"model": [writes]})))
    assert not Path("made.txt").exists()


def test_a_model_without_what_the_scorer_reads_is_refused():
    with pytest.raises(InputError, match="predict_proba"):
        plan_for(model="LinearSVC", scoring="neg_log_loss", searches={"a": {"space": {"C": [1]}}})


def test_a_model_that_takes_no_weights_is_refused():
    searches = {"a": {"space": {"n_neighbors": [1]}}}
    with pytest.raises(InputError, match="takes no sample weights"):
        plan_for(model="KNeighborsClassifier", data={"weight": "spend"}, searches=searches)


def test_a_metric_beside_the_config_that_names_an_error_is_minimised(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_metrics.py").write_text(
        "def gap_error(y_true, y_pred): return abs(y_true - y_pred).mean()"
    )
    plan = plan_for(numbers(), data={"target": "spend"}, scoring="my_metrics:gap_error")
    X, y = plan.data.X, plan.data.y
    score = plan.scoring.scorers["gap_error"](DummyRegressor().fit(X, y), X, y)
    assert score == pytest.approx(-mean_absolute_error(y, np.full(len(y), y.mean())))
