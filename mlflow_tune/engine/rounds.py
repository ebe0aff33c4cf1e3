"""scikit-learn's `fit` for a search whose rounds are so small that a whole one may fail."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from sklearn.base import _fit_context
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)

from mlflow_tune.engine.sklearn_private import BaseSearchCV, rebound


def fit_in_rounds(check_cv: Callable[..., Any]) -> Any:
    """`BaseSearchCV.fit`, silent about each round's failures: see `settle_failures`."""
    plain = inspect.unwrap(BaseSearchCV.fit)
    fit = rebound(plain, check_cv=check_cv, _warn_or_raise_about_fit_failures=lambda *_: None)
    return _fit_context(prefer_skip_nested_validation=False)(functools.wraps(plain)(fit))


def settle_failures(search: Any, results: list[dict[str, Any]]) -> None:
    """What `fit` does after a batch: warn if some fits failed, and raise if all did."""
    _warn_or_raise_about_fit_failures(results, search.error_score)
    if callable(search.scoring):
        _insert_error_scores(results, search.error_score)
