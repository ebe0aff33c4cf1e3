"""`TPESearchCV`: a random search that learns where to look."""

import importlib.util
import math
import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler, RandomizedSearchCV, check_cv
from sklearn.utils import check_random_state

from mlflow_tune.engine.sklearn_private import fit_in_rounds, settle_failures
from mlflow_tune.engine.spaces import sub_spaces
from mlflow_tune.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


def require_optuna() -> None:
    if importlib.util.find_spec("optuna") is None:
        raise MissingExtraError('A TPE search needs Optuna: pip install "mlflow-tune[tpe]"')


class _SameFolds:
    """Splits once. A shuffling splitter without a seed would give each round other folds."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._cv = check_cv(*arguments, **keywords)
        self._folds: list[Any] = []

    def get_n_splits(self, *arguments: Any, **params: Any) -> Any:
        return self._cv.get_n_splits(*arguments, **params)

    def split(self, *arguments: Any, **params: Any) -> list[Any]:
        self._folds = self._folds or list(self._cv.split(*arguments, **params))
        return self._folds

    def __getstate__(self) -> dict[str, Any]:
        return {"_cv": self._cv, "_folds": []}


class TPESearchCV(RandomizedSearchCV):
    """`RandomizedSearchCV`'s arguments, spaces and results, with Optuna's TPE proposing.

    The first candidates are random; the rest come in small rounds, each placed by the scores
    before it. The proposals depend on `random_state` and the scores, and never on `n_jobs`.
    With several metrics, TPE follows the one that `refit` names, or else the first.
    """

    fit = fit_in_rounds(check_cv=_SameFolds)

    def _run_search(self, evaluate_candidates: Any) -> None:
        require_optuna()
        from mlflow_tune.engine.proposals import Proposer

        total = self._n_candidates()
        if 0 < total < self.n_iter:
            warnings.warn(
                f"The space has only {total} candidates, fewer than n_iter={self.n_iter}, so all "
                "are tried. GridSearchCV does the same.",
                UserWarning,
                stacklevel=2,
            )
        proposer = Proposer(sub_spaces(self), total, check_random_state(self.random_state))
        results = evaluate_candidates(candidates := proposer.ask())
        while len(results["params"]) < total:
            proposer.tell(self._means(results)[-len(candidates) :])
            results = evaluate_candidates(candidates := proposer.ask())

    def _format_results(self, candidates: Any, n_splits: int, folds: Any, *more: Any) -> Any:
        """Only the last round builds `cv_results_` and speaks of failures, as one batch would."""
        if len(candidates) < self._n_candidates():
            scores = np.reshape([self._fold_score(fold) for fold in folds], (-1, n_splits))
            with np.errstate(invalid="ignore"):
                return {"params": candidates, "mean_test_score": scores.mean(axis=1)}
        settle_failures(self, folds)
        return super()._format_results(candidates, n_splits, folds, *more)

    def _means(self, results: dict[str, Any]) -> list[float]:
        keys = [key for key in results if key.startswith("mean_test_")]
        return list(map(float, results.get(f"mean_test_{self.refit}", results[keys[0]])))

    def _n_candidates(self) -> int:
        return len(ParameterSampler(self.param_distributions, self.n_iter))

    def _fold_score(self, fold: dict[str, Any]) -> float:
        if fold.get("fit_error") is not None:  # its `error_score` might pass for a good score
            return math.nan
        scores = fold["test_scores"]
        if not isinstance(scores, dict):
            return float(scores)
        is_named = isinstance(self.refit, str) and self.refit in scores
        return float(scores[self.refit] if is_named else next(iter(scores.values())))
