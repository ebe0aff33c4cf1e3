"""The one home of scikit-learn's private names. A test fails when any of them moves."""

import functools
import inspect
import math
import time
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sklearn import config_context
from sklearn.base import _fit_context
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import (
    _fit_and_score,
    _insert_error_scores,
    _score,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils._param_validation import Interval
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

__all__ = ["BaseSearchCV"]

fit_and_score = _fit_and_score
split_rows = _safe_split

# Methods of a search that the seam shadows on one instance, for one fit.
RUN_SEARCH = "_run_search"
FORMAT_RESULTS = "_format_results"
SELECT_BEST_INDEX = "_select_best_index"

HISTOGRAM_TREES = "_predictors"  # where histogram boosting keeps its trees, by iteration


def rebound(function: Any, **names: Any) -> Callable[..., Any]:
    """A copy of `function` that sees `names` in place of its own globals or enclosing variables.

    scikit-learn's code thus runs with one part exchanged, and nothing changes for anyone else.
    """
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(types.CellType(names[name]) if name in names else cell for name, cell in cells)
    scope = function.__globals__ | names
    copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@dataclass(frozen=True)
class FitState:
    """What `BaseSearchCV.fit` has worked out by the time it asks for candidates."""

    estimator: Any
    X: Any
    y: Any
    cv: Any
    split_params: Mapping[str, Any]
    arguments: Mapping[str, Any]  # those of `fit_and_score` that are the same for every fit
    parallel: Any
    rows: list[Any]  # the parameters of each row of `cv_results_` so far


def fit_state(evaluate_candidates: Any) -> FitState:
    seen = inspect.getclosurevars(evaluate_candidates).nonlocals
    return FitState(
        estimator=seen["base_estimator"],
        X=seen["X"],
        y=seen["y"],
        cv=seen["cv_orig"] if "cv_orig" in seen else seen["self"]._checked_cv_orig,  # 1.8, 1.9
        split_params=seen["routed_params"].splitter.split,
        arguments=seen["fit_and_score_kwargs"],
        parallel=seen["parallel"],
        rows=seen["all_candidate_params"],
    )


def evaluating_with(
    evaluate_candidates: Any,
    run_fits: Callable[[Any], list[dict[str, Any]]],
    was_run: Callable[[dict[str, Any]], bool],
) -> Callable[..., Any]:
    """`evaluate_candidates`, handing `run_fits` the keywords of each `fit_and_score` call."""
    report_failures = evaluate_candidates.__globals__["_warn_or_raise_about_fit_failures"]
    return rebound(
        evaluate_candidates,
        parallel=run_fits,
        delayed=lambda _: lambda *_, **keywords: keywords,
        clone=lambda estimator: estimator,
        _warn_or_raise_about_fit_failures=lambda results, error_score: report_failures(
            [result for result in results if was_run(result)], error_score
        ),
    )


def fit_and_score_with(
    split: Callable[..., tuple[Any, Any]], fitted: Callable[[], Any]
) -> Callable[..., Any]:
    """`fit_and_score`, taking each side of the fold from `split` and scoring `fitted()`."""
    return rebound(
        _fit_and_score,
        clone=lambda parameters, safe: parameters,
        _safe_split=split,
        _score=lambda _, *arguments: _score(fitted(), *arguments),
    )


def fit_in_rounds(check_cv: Callable[..., Any]) -> Any:
    """`BaseSearchCV.fit` for rounds so small that a whole one may fail: see `settle_failures`."""
    plain = inspect.unwrap(BaseSearchCV.fit)
    fit = rebound(plain, check_cv=check_cv, _warn_or_raise_about_fit_failures=lambda *_: None)
    return _fit_context(prefer_skip_nested_validation=False)(functools.wraps(plain)(fit))


def settle_failures(search: Any, results: list[dict[str, Any]]) -> None:
    """What `fit` does after a batch: warn if some fits failed, and raise if all did."""
    _warn_or_raise_about_fit_failures(results, search.error_score)
    if callable(search.scoring):
        _insert_error_scores(results, search.error_score)


def callback_arguments(call: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of one `fit_and_score` call that serve callbacks, if any are listening."""
    context = call.get("callback_ctx")
    if context is None or not context._callbacks:
        return {}
    return {"caller": call["caller"], "callback_ctx": context}


def has_callbacks(estimator: Any) -> bool:
    return hasattr(estimator, "_skl_callbacks")


def proposes_at_once(search: Any) -> bool:
    """Whether all candidates are known before the first is scored."""
    return type(search)._run_search in (GridSearchCV._run_search, RandomizedSearchCV._run_search)


def index_params(X: Any, params: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    """`params`, with those that have a value per row of `X` cut down to `rows`."""
    return dict(_check_method_params(X, params=params, indices=rows))


def validate_params(estimator: Any) -> None:
    """Raise as `fit` would for a bad parameter, where the estimator declares what it accepts."""
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()


def validate_pipeline(pipeline: Any) -> None:
    validate_params(pipeline)
    pipeline._validate_steps()


def legal_bounds(estimator: Any, param_path: str, example: Any = None) -> tuple[float, float]:
    """The lowest and highest number that a parameter accepts, infinite where unknown.

    A count and a share often have different ranges: `example` says which of them is meant.
    """
    owner_path, _, name = param_path.rpartition("__")
    owner = estimator.get_params().get(owner_path) if owner_path else estimator
    constraints = getattr(owner, "_parameter_constraints", {}).get(name, ())
    intervals = [each for each in constraints if isinstance(each, Interval)]
    intervals = [each for each in intervals if isinstance(example, each.type)] or intervals
    lows = [-math.inf if each.left is None else float(each.left) for each in intervals]
    highs = [math.inf if each.right is None else float(each.right) for each in intervals]
    return min(lows, default=-math.inf), max(highs, default=math.inf)


def is_multimetric(scorer: Any) -> bool:
    return isinstance(scorer, _MultimetricScorer)


def scorers_by_key(scorer: Any) -> dict[str, Any]:
    """Each scorer under its key in `cv_results_`."""
    return dict(scorer._scorers) if is_multimetric(scorer) else {"score": scorer}


def scorer_parts(scorer: Any) -> tuple[Callable[..., Any], int, dict[str, Any], Any] | None:
    """The metric, sign, keywords and response method of a scorer from `make_scorer`."""
    if type(scorer) is not _Scorer:
        return None
    return scorer._score_func, scorer._sign, scorer._kwargs, scorer._response_method


def is_default_scorer(scorer: Any) -> bool:
    """Whether it calls the estimator's own `score`."""
    return isinstance(scorer, _PassthroughScorer)


@dataclass
class TreeGrower:
    """Draws a tree's bootstrap sample and calls its `_fit`, with all that the forest prepared."""

    build: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    seconds: float = 0.0  # what the first tree took

    def __call__(self, tree: Any) -> Any:
        return self.build(tree, *self.arguments, **self.keywords)


def fit_first_tree(forest: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> TreeGrower:
    """Run the forest's own `fit`, but for one tree only."""
    from sklearn.ensemble._forest import BaseForest, _parallel_build_trees

    growers = []

    def build(tree: Any, *arguments: Any, **keywords: Any) -> Any:
        growers.append(grow := TreeGrower(_parallel_build_trees, arguments, keywords))
        started = time.perf_counter()
        grow(tree)
        grow.seconds = time.perf_counter() - started
        return tree

    fit = inspect.unwrap(BaseForest.fit)
    validate_params(forest)
    size, forest.n_estimators = forest.n_estimators, 1
    try:
        with config_context(skip_parameter_validation=True):
            in_turn = rebound(fit, Parallel=lambda **_: list, delayed=lambda _: build)
            in_turn(forest, X, y, **fit_params)
    finally:
        forest.n_estimators = size
    return growers[0]


def tree_parts() -> Any:
    """The module that holds the tree builders, splitters and criteria."""
    from sklearn.tree import _classes

    return _classes


def forest_input(forest: Any, X: Any) -> Any:
    return forest._validate_X_predict(X)
