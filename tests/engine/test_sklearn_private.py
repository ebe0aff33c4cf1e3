"""Fails when scikit-learn moves a private name that the engine relies on.

Names that are imported fail on import. These are the others, some of which would only make the
engine slower without a word.
"""

import inspect
import math

import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import check_scoring, get_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline

from mlflow_tune.engine.compat import sklearn_private as private

X, y = load_iris(return_X_y=True)


def names_used(code):
    inner = [names_used(each) for each in code.co_consts if inspect.iscode(each)]
    return {*code.co_names, *code.co_freevars}.union(*inner)


def test_every_name_that_is_rebound_is_one_that_the_function_uses(monkeypatch):
    rebound, seen = private.rebound, []

    def checked(function, **names):
        assert names.keys() <= names_used(function.__code__)
        seen.append(function.__name__)
        return rebound(function, **names)

    class Spy(GridSearchCV):
        def _run_search(self, evaluate_candidates):
            private.evaluating_with(evaluate_candidates, list, bool)
            self.state = private.fit_state(evaluate_candidates)
            evaluate_candidates([{}])

    monkeypatch.setattr(private, "rebound", checked)
    private.fit_and_score_with(print, print)
    private.fit_first_tree(RandomForestClassifier(), X, y, {})
    private.fit_in_rounds(print)
    state = Spy(Ridge(), {}, cv=(cv := KFold(2))).fit(X, y).state
    assert seen == ["_fit_and_score", "fit", "fit", "fit", "evaluate_candidates"]
    assert (state.cv, state.rows) == (cv, [{}])
    assert {"scorer", "fit_params", "score_params", "error_score"} <= state.arguments.keys()


def test_the_shadowed_methods_are_those_that_fit_calls():
    shadowed = {private.RUN_SEARCH, private.FORMAT_RESULTS, private.SELECT_BEST_INDEX}
    assert shadowed <= names_used(inspect.unwrap(private.BaseSearchCV.fit).__code__)


def test_histogram_boosting_keeps_a_list_of_trees():
    model = HistGradientBoostingClassifier(max_iter=2).fit(X, y)
    assert len(vars(model)[private.HISTOGRAM_TREES]) == 2


def test_estimators_and_pipelines_can_be_validated_unfitted():
    with pytest.raises(ValueError, match="'alpha' parameter"):
        private.validate_params(Ridge(alpha=-1))
    private.validate_params(object())
    private.validate_pipeline(make_pipeline(Ridge()))
    with pytest.raises(TypeError, match="intermediate steps"):
        private.validate_pipeline(Pipeline([("a", Ridge()), ("b", Ridge())]))


def test_scorers_come_apart():
    scorer = get_scorer("neg_mean_squared_error")
    assert private.scorer_parts(scorer) == (mean_squared_error, -1, {}, "predict")
    assert private.scorer_parts(print) is None
    assert private.is_default_scorer(check_scoring(Ridge()))
    assert list(private.scorers_by_key(check_scoring(Ridge(), ["r2", "f1"]))) == ["r2", "f1"]


@pytest.mark.parametrize(
    ("name", "example", "bounds"),
    [
        ("max_features", 0.5, (0, 1)),
        ("max_features", 1, (1, math.inf)),
        ("max_features", None, (0, math.inf)),
        ("criterion", None, (-math.inf, math.inf)),
    ],
)
def test_legal_bounds_tell_a_count_from_a_share(name, example, bounds):
    model = Pipeline([("model", RandomForestClassifier())])
    assert private.legal_bounds(model, f"model__{name}", example) == bounds
