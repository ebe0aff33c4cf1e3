"""The one home of scikit-learn's private names.

Any of them may move in a new release, so none is needed to import this module. Using one that has
moved raises, and the check of the seam or the audit then switches off whatever needed it.
"""

import functools
import inspect
import math
import time
import types
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.metrics import check_scoring, make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_validate

BaseSearchCV: Any = next(
    base for base in GridSearchCV.__mro__[1:] if base in RandomizedSearchCV.mro()
)

_VALIDATION = inspect.unwrap(cross_validate).__globals__  # wherever that module lies


def fit_and_score(*arguments: Any, **keywords: Any) -> Any:
    return _VALIDATION["_fit_and_score"](*arguments, **keywords)


def split_rows(*arguments: Any) -> Any:
    return _VALIDATION["_safe_split"](*arguments)


# Methods of a search that the seam shadows on one instance, for one fit.
RUN_SEARCH = "_run_search"
FORMAT_RESULTS = "_format_results"
SELECT_BEST_INDEX = "_select_best_index"

HISTOGRAM_TREES = "_predictors"  # where histogram boosting keeps its trees, by iteration


def rebound(function: Any, **names: Any) -> Callable[..., Any]:
    """Return a copy of `function` with `names` in place of its globals or enclosing variables.

    scikit-learn's code thus runs with one part exchanged, and nothing changes for anyone else.
    """
    code = function.__code__
    if unused := names.keys() - _names_in(code):
        raise NameError(f"{function.__name__} no longer uses {', '.join(sorted(unused))}")
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(types.CellType(names[name]) if name in names else cell for name, cell in cells)
    scope = function.__globals__ | names
    copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@functools.cache
def _names_in(code: types.CodeType) -> frozenset[str]:
    inner = [_names_in(each) for each in code.co_consts if inspect.iscode(each)]
    return frozenset([*code.co_names, *code.co_freevars]).union(*inner)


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
    """Read the state of `BaseSearchCV.fit` from the closure of its `evaluate_candidates`."""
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
    """Return a copy of `evaluate_candidates` that leaves its fits to `run_fits`.

    `run_fits` gets the keywords of each `fit_and_score` call. Only results that `was_run` accepts
    count in the report of failures.
    """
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
    """Return a `fit_and_score` that takes the fold's sides from `split` and scores `fitted()`."""
    return rebound(
        _VALIDATION["_fit_and_score"],
        clone=lambda parameters, safe: parameters,
        _safe_split=split,
        _score=lambda _, *arguments: _VALIDATION["_score"](fitted(), *arguments),
    )


def fit_in_rounds(check_cv: Callable[..., Any]) -> Any:
    """Return a `BaseSearchCV.fit` that uses `check_cv` and lets a whole round fail.

    It is for searches whose rounds are small. `settle_failures` reports the failures at the end.
    """
    plain = inspect.unwrap(BaseSearchCV.fit)
    exchanged = rebound(plain, check_cv=check_cv)
    with suppress(NameError):  # each round then reports its own failures
        exchanged = rebound(exchanged, _warn_or_raise_about_fit_failures=lambda *_: None)

    @functools.wraps(plain)
    def fit(self: Any, *arguments: Any, **keywords: Any) -> Any:
        validate_params(self)
        return exchanged(self, *arguments, **keywords)

    return fit


def settle_failures(search: Any, results: list[dict[str, Any]]) -> None:
    """Warn if some fits failed and raise if all did, as `fit` does after a batch."""
    steps = [
        "_warn_or_raise_about_fit_failures",
        *["_insert_error_scores"] * callable(search.scoring),
    ]
    for name in steps:
        if name in _VALIDATION:
            _VALIDATION[name](results, search.error_score)


def callback_arguments(call: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of a `fit_and_score` call that serve callbacks, if any listen."""
    context = call.get("callback_ctx")
    if context is None or not context._callbacks:
        return {}
    return {"caller": call["caller"], "callback_ctx": context}


def has_callbacks(estimator: Any) -> bool:
    return hasattr(estimator, "_skl_callbacks")


def validate_params(estimator: Any) -> None:
    """Raise as `fit` would for a bad parameter, where the estimator declares what it accepts."""
    if hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params"):
        estimator._validate_params()


def validate_pipeline(pipeline: Any) -> None:
    validate_params(pipeline)
    if hasattr(pipeline, "_validate_steps"):
        pipeline._validate_steps()


def legal_bounds(estimator: Any, param_path: str, example: Any = None) -> tuple[float, float]:
    """Return the lowest and highest number that a parameter accepts, infinite where unknown.

    A count and a share often have different ranges: `example` says which of them is meant.
    """
    owner_path, _, name = param_path.rpartition("__")
    owner = estimator.get_params().get(owner_path) if owner_path else estimator
    constraints = getattr(owner, "_parameter_constraints", {}).get(name, ())
    intervals = [each for each in constraints if hasattr(each, "left")]
    intervals = [each for each in intervals if isinstance(example, each.type)] or intervals
    lows = [-math.inf if each.left is None else float(each.left) for each in intervals]
    highs = [math.inf if each.right is None else float(each.right) for each in intervals]
    return min(lows, default=-math.inf), max(highs, default=math.inf)


def _holder_of(example: Any, value: Any) -> str:
    """Return the attribute in which `example` keeps `value`, whatever this release calls it."""
    return str(next(name for name, held in vars(example).items() if held == value))


_METRIC = make_scorer(max, greater_is_better=False, response_method="predict_proba", default=0)
_METRIC_PARTS = [_holder_of(_METRIC, each) for each in (max, -1, {"default": 0}, "predict_proba")]
_SEVERAL = check_scoring(DummyRegressor(), {"key": max})
_SCORERS = _holder_of(_SEVERAL, {"key": max})
_DEFAULT = check_scoring(DummyRegressor())


def is_multimetric(scorer: Any) -> bool:
    return isinstance(scorer, type(_SEVERAL))


def scorers_by_key(scorer: Any) -> dict[str, Any]:
    """Return each scorer under its key in `cv_results_`."""
    return dict(getattr(scorer, _SCORERS)) if is_multimetric(scorer) else {"score": scorer}


def scorer_parts(scorer: Any) -> tuple[Callable[..., Any], int, dict[str, Any], Any] | None:
    """Return the metric, sign, keywords and response method of a `make_scorer`, or else None."""
    if type(scorer) is not type(_METRIC):
        return None
    metric, sign, keywords, response = (getattr(scorer, name) for name in _METRIC_PARTS)
    return metric, sign, keywords, response


def is_default_scorer(scorer: Any) -> bool:
    """Return whether it calls the estimator's own `score`."""
    return isinstance(scorer, type(_DEFAULT))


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
    """Return the module that holds the tree builders, splitters and criteria."""
    from sklearn.tree import _classes

    return _classes


def forest_input(forest: Any, X: Any) -> Any:
    """Validate and convert `X` as the forest does before it predicts."""
    return forest._validate_X_predict(X)
