"""Refuses a search that cannot work, before any run exists. It passes all that would work."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.metrics import get_scorer_names

from mlflow_tune import strategies
from mlflow_tune.engine.compat.sklearn_private import BaseSearchCV
from mlflow_tune.errors import InputError, unknown
from mlflow_tune.options import SearchOptions
from mlflow_tune.spaces import (
    SubSpace,
    declared_space,
    first_round_size,
    is_listed,
    object_choices,
    sub_spaces,
)

_LIMIT_VARIABLE = "MLFLOW_TUNE_MAX_CANDIDATES"
_DEFAULT_LIMIT = 100_000

_NICKNAMES = {
    "acc": "accuracy",
    "auc": "roc_auc",
    "logloss": "neg_log_loss",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "mcc": "matthews_corrcoef",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
}


def check_search(search: Any) -> None:
    """Refuse anything but a search, and one whose scoring, space, size or names are wrong."""
    if not isinstance(search, BaseSearchCV):
        given = (
            f"the class {search.__name__}" if isinstance(search, type) else type(search).__name__
        )
        raise InputError(
            f"Expected a search such as GridSearchCV(estimator, param_grid), not {given}."
        )
    _check_scoring(search.scoring, search.refit)
    if strategy := strategies.of(search):
        _check_space(search, is_grid=strategy.is_grid)
        _check_size(first_round_size(search, strategy.draws) or 0)
        for space in sub_spaces(search):
            for candidate in _probes(space):
                _check_names(search.estimator, candidate)


def check_scorer(name: str) -> None:
    """Refuse a name that is none of scikit-learn's scorers."""
    names = get_scorer_names()
    if name not in names:
        stem = name.casefold().removesuffix("_score").removesuffix("_score_loss")
        spellings = {stem, f"neg_{stem}", f"neg_{stem}_score", _NICKNAMES.get(stem)}
        raise _unknown("scorer", name, names, [each for each in names if each in spellings])


def _unknown(kind: str, word: str, choices: Collection[str], likely: list[str]) -> InputError:
    """Build the error for an unknown name, suggesting a `likely` choice before a look-alike."""
    if likely:
        return InputError(f"Unknown {kind} {word!r}: did you mean {' or '.join(likely[:3])}?")
    return unknown(kind, word, choices)


def _check_scoring(scoring: Any, refit: Any) -> None:
    if isinstance(scoring, str):
        check_scorer(scoring)
    elif isinstance(scoring, list | tuple | dict) and scoring:
        for scorer in scoring.values() if isinstance(scoring, dict) else scoring:
            if isinstance(scorer, str):
                check_scorer(scorer)
        if isinstance(refit, str) and refit not in scoring:
            raise unknown("metric to refit by", refit, scoring)
        if refit is True:
            raise InputError(
                "With several metrics, refit must name the one that picks the winner: "
                f"pass refit={next(iter(scoring))!r}, or refit=False."
            )


def _check_space(search: Any, *, is_grid: bool) -> None:
    space, parts = declared_space(search), sub_spaces(search)
    if len(parts) != (len(space) if isinstance(space, list) else 1):
        raise InputError(
            "The space must be a dict from parameter names to values, or a list of them."
        )
    if not parts:
        raise InputError("The space is empty: give at least one parameter and its values.")
    for part in parts:
        for name, dimension in part.items():
            _check_dimension(name, dimension, is_grid=is_grid)


def _check_dimension(name: str, dimension: Any, *, is_grid: bool) -> None:
    if hasattr(dimension, "rvs"):
        if is_grid:
            raise InputError(
                f"A grid cannot try the distribution given for {name!r}: "
                "list its values, or use a random search."
            )
    elif not is_listed(dimension) or (is_grid and isinstance(dimension, str | set | dict)):
        raise InputError(
            f"The values of {name!r} must be a list, not {type(dimension).__name__}. "
            "Put a single value in a list of its own."
        )
    elif len(dimension) == 0:
        raise InputError(f"The space is empty for {name!r}: give it at least one value.")


def _check_size(candidates: int) -> None:
    limit = os.environ.get(_LIMIT_VARIABLE) or str(_DEFAULT_LIMIT)
    if not limit.isdecimal():
        raise InputError(f"{_LIMIT_VARIABLE} must be a whole number, not {limit!r}.")
    if candidates > int(limit):
        raise InputError(
            f"This search has {candidates:,} candidates, above the limit of {int(limit):,}. "
            "Try fewer (a random search covers a large space with few), or raise the limit "
            f"with the environment variable {_LIMIT_VARIABLE}={candidates}."
        )


def _probes(space: SubSpace) -> Iterator[dict[str, Any]]:
    """Yield a few points of the space: enough to swap in each estimator with parameters in it."""
    drawn = tuple(f"{name}__" for name, dimension in space.items() if not is_listed(dimension))
    first = {
        name: next(iter(dimension)) if is_listed(dimension) else None
        for name, dimension in space.items()
        if not name.startswith(drawn)  # what a distribution swaps in cannot be known
    }
    yield first
    for name, dimension in space.items():
        if any(other.startswith(f"{name}__") for other in first):
            yield from ({**first, name: choice} for choice in object_choices(dimension)[1:])


def _check_names(estimator: Any, candidate: Mapping[str, Any]) -> None:
    """Refuse a parameter name that the estimator does not take.

    Only `set_params` can tell, since some estimators take names that `get_params` does not list.
    """
    estimator = clone(estimator)
    listed = estimator.get_params()
    for name in sorted(candidate, key=lambda name: (name.count("__"), name not in listed)):
        try:
            estimator.set_params(**{name: clone(candidate[name], safe=False)})
        except (AttributeError, TypeError, ValueError):
            if name not in estimator.get_params():
                raise _unknown_parameter(name, estimator.get_params(), candidate) from None


def _unknown_parameter(
    name: str, params: Mapping[str, Any], candidate: Mapping[str, Any]
) -> InputError:
    step, _, tail = name.rpartition("__")
    likely = [each for each in params if each.rpartition("__")[2].casefold() == tail.casefold()]
    error = _unknown("parameter", name, params, likely)
    if step not in candidate:
        return error
    choice = candidate[step]
    shown = type(choice).__name__ if hasattr(choice, "get_params") else repr(choice)
    return InputError(
        f"{error} The space sets {step!r} to {shown}, which has no {tail!r}. To give each choice "
        "its own parameters, use a list of spaces."
    )


def check_options(search: Any, options: SearchOptions) -> None:
    """Refuse options that cannot work with this search."""
    strategy = strategies.of(search)
    options.check_for(search, proposes_at_once=bool(strategy and strategy.proposes_at_once))
