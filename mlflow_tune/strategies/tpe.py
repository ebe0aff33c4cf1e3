"""`TPESearchCV`: a random search that learns where to look, with Optuna's TPE proposing.

Optuna sees only positions: an index into each list, and a quantile of each distribution. So it
can search any values and any distribution, and that distribution is its prior.
"""

import importlib.util
import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn.model_selection import ParameterSampler, RandomizedSearchCV, check_cv
from sklearn.utils import check_random_state

from mlflow_tune.engine.compat.sklearn_private import fit_in_rounds, settle_failures
from mlflow_tune.errors import InputError
from mlflow_tune.spaces import (
    SubSpace,
    has_quantiles,
    is_discrete,
    is_listed,
    ordered_numbers,
    sub_spaces,
)
from mlflow_tune.strategies import Strategy, random


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


class _SameFolds:
    """Wraps a splitter, so that every round gets the same folds.

    A shuffling splitter without a seed would give each round other folds.
    """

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
    """Search a space at random at first, and then where the scores have been good.

    It has `RandomizedSearchCV`'s arguments, spaces and results. Optuna's tree-structured Parzen
    estimator (TPE) proposes the candidates, so it needs `pip install "mlflow-tune[tpe]"`. It
    stores nothing unless it is wrapped in a `TrackedSearch` or fitted under `autolog`.

    The first candidates are random; the rest come in small rounds, each placed by the scores
    before it. The proposals depend on `random_state` and the scores, and never on `n_jobs`.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to tune.
    param_distributions : dict or list of dict
        A distribution or a list of values for each parameter. A list of dicts holds sub-spaces.
    n_iter : int, default=10
        How many candidates to try. A space of lists with fewer is tried in full, with a warning.
    scoring : str, callable, list, tuple or dict, default=None
        The metric or metrics; by default the estimator's own `score`. With several, TPE follows
        the one that `refit` names, or else the first.
    n_jobs : int, default=None
        How many workers share the fits of a round. -1 is one for each core.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows, or the metric or function that picks it.
    cv : int, splitter or iterable, default=None
        The folds; by default 5. The rows are split once, so all rounds get the same folds.
    verbose : int, default=0
        How much scikit-learn prints.
    pre_dispatch : int or str, default="2*n_jobs"
        How many fits are handed to the workers ahead of time.
    random_state : int or RandomState, default=None
        The seed of the proposals.
    error_score : "raise" or float, default=np.nan
        The score of a fit that fails. TPE counts such a candidate as the worst, whatever this is.
    return_train_score : bool, default=False
        Whether `cv_results_` also holds the scores on the training rows.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        A row for each candidate, in the order in which they were proposed.
    best_params_ : dict
        The settings of the best candidate.
    best_score_ : float
        Its mean score over the folds.
    best_estimator_ : estimator
        That candidate, refit on all rows. The other attributes are `RandomizedSearchCV`'s too.

    Raises
    ------
    InputError
        From `fit`, if Optuna is not installed. That error is an `ImportError` too.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TPESearchCV, int_loguniform
    >>> tree = DecisionTreeClassifier(random_state=0)
    >>> space = {"min_samples_leaf": int_loguniform(1, 60)}
    >>> search = TPESearchCV(tree, space, n_iter=8, random_state=0)
    >>> search = search.fit(*load_iris(return_X_y=True))
    >>> len(search.cv_results_["params"])
    8
    >>> print(search.best_score_ > 0.9)
    True
    """

    fit = fit_in_rounds(check_cv=_SameFolds)

    def _run_search(self, evaluate_candidates: Any) -> None:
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
        """Return only the mean scores until the last round, and then the whole `cv_results_`.

        Failures are also reported only then, as they would be for one batch.
        """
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


Point = dict[str, Any]  # a sub-space's index, and a position on each of its axes

_STUDY = "mlflow_tune TPE"
_SUB_SPACE = "sub-space"
_EDGE = 1e-6  # the quantiles 0 and 1 may be infinite
# A proposal takes time in proportion to the trials in its study. So a study holds only the best
# trials, the latest, and a few that wait for their score.
_BEST, _LATEST, _PENDING = 25, 175, 32
_SPARES_PER_CANDIDATE = 10


def _optuna() -> Any:
    """Import Optuna, which is optional, without its log line for each of our studies."""
    if importlib.util.find_spec("optuna") is None:
        raise MissingExtraError('A TPE search needs Optuna: pip install "mlflow-tune[tpe]"')
    logging.getLogger("optuna.storages._in_memory").addFilter(_is_not_ours)
    return importlib.import_module("optuna")


def _is_not_ours(record: logging.LogRecord) -> bool:
    return _STUDY not in record.getMessage()


class Proposer:
    """Proposes candidates in rounds, each round placed by the scores of those before it.

    The same seed and the same scores give the same candidates, so a search can be replayed.
    """

    def __init__(self, spaces: Sequence[SubSpace], total: int, rng: np.random.RandomState) -> None:
        self._axes = [
            [_axis(index, name, space[name]) for name in sorted(space)]
            for index, space in enumerate(spaces)
        ]
        self._total = total
        self._sampler = _tpe(seed=int(rng.randint(2**31 - 1)))
        self._spares = self._random_points(rng)
        self._tried: set[tuple[Any, ...]] = set()
        self._told: list[Any] = []
        self._pending: list[tuple[Any, Any]] = []

    def ask(self) -> list[dict[str, Any]]:
        """Return the next round of candidates, which is empty at the end.

        Its size depends only on how many came before.
        """
        done = len(self._told)
        size = max(2, done // 8) if done else min(10, max(2, self._total // 2))
        candidates = []
        for position in range(min(size, self._total - done)):
            if position % _PENDING == 0:
                study = self._new_study()
            trial = self._next_trial(study)
            self._pending.append((study, trial))
            point = trial.params
            self._tried.add(self._key(point))
            candidates.append({a.name: a.value(point[a.key]) for a in self._axes_of(point)})
        return candidates

    def tell(self, scores: Sequence[float]) -> None:
        """Record the scores of the last round.

        A score that is not finite counts as the worst, so that TPE steers away from it.
        """
        for (study, trial), score in zip(self._pending, scores, strict=True):
            self._told.append(study.tell(trial, score if math.isfinite(score) else -math.inf))
        self._pending = []

    def _new_study(self) -> Any:
        older, latest = self._told[:-_LATEST], self._told[-_LATEST:]
        best = sorted(older, key=lambda trial: trial.value)[-_BEST:]
        study = _optuna().create_study(
            study_name=_STUDY, direction="maximize", sampler=self._sampler
        )
        study.add_trials(best + latest)
        return study

    def _next_trial(self, study: Any) -> Any:
        """Return TPE's choice, or a random point in the first round and in place of a repeat."""
        if self._told:
            trial = self._suggest(study)
            if self._key(trial.params) not in self._tried:
                return trial
            study.tell(trial, state=_optuna().trial.TrialState.FAIL)
        untried = (point for point in self._spares if self._key(point) not in self._tried)
        if spare := next(untried, None):
            study.enqueue_trial(spare)
        return self._suggest(study)

    def _suggest(self, study: Any) -> Any:
        trial = study.ask()
        for axis in self._axes[trial.suggest_categorical(_SUB_SPACE, range(len(self._axes)))]:
            axis.suggest(trial)
        return trial

    def _random_points(self, rng: np.random.RandomState) -> Iterator[Point]:
        """Yield random points. Where the space has only lists, each comes at most once."""
        positions = [
            {_SUB_SPACE: [index]} | {axis.key: axis.positions for axis in axes}
            for index, axes in enumerate(self._axes)
        ]
        is_finite = all(isinstance(axis, _Choice) for axes in self._axes for axis in axes)
        draws = self._total if is_finite else self._total * _SPARES_PER_CANDIDATE
        yield from ParameterSampler(positions, draws, random_state=rng)

    def _axes_of(self, point: Point) -> list["_Axis"]:
        return self._axes[int(point[_SUB_SPACE])]

    def _key(self, point: Point) -> tuple[Any, ...]:
        return point[_SUB_SPACE], *(axis.identity(point[axis.key]) for axis in self._axes_of(point))


def _tpe(seed: int) -> Any:
    optuna = _optuna()
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.TPESampler(
            n_startup_trials=1, multivariate=True, group=True, constant_liar=True, seed=seed
        )


class _Choice:
    """Maps positions to listed values.

    Numbers are put in order, so that a good one speaks for its neighbours.
    """

    def __init__(self, key: str, name: str, values: Any) -> None:
        self.key, self.name = key, name
        ordered = ordered_numbers(values) if len(values) > 2 else None
        self._is_ordered = ordered is not None
        self._values = values if ordered is None else ordered
        self.positions = range(len(values))

    def suggest(self, trial: Any) -> None:
        if self._is_ordered:
            trial.suggest_int(self.key, 0, self.positions[-1])
        else:
            trial.suggest_categorical(self.key, self.positions)

    def value(self, position: int) -> Any:
        return self._values[position]

    def identity(self, position: int) -> int:
        return position


class _Quantile:
    """Maps positions to the quantiles of a distribution.

    For a distribution that can only be drawn from, the position seeds the draw.
    """

    positions = stats.uniform(_EDGE, 1 - 2 * _EDGE)

    def __init__(self, key: str, name: str, distribution: Any) -> None:
        self.key, self.name, self._distribution = key, name, distribution
        self._has_quantiles = has_quantiles(distribution)

    def suggest(self, trial: Any) -> None:
        trial.suggest_float(self.key, _EDGE, 1 - _EDGE)

    def value(self, position: float) -> Any:
        # Rounded, since the last digits of TPE's arithmetic differ between processors.
        step = round(position / _EDGE)
        if not self._has_quantiles:
            return self._distribution.rvs(random_state=np.random.RandomState(step))
        value = float(self._distribution.ppf(step * _EDGE))
        return int(value) if is_discrete(self._distribution) and value % 1 == 0 else value

    def identity(self, position: float) -> Any:
        return self.value(position) if self._has_quantiles else position


_Axis = _Choice | _Quantile


def _axis(sub_space: int, name: str, dimension: Any) -> _Axis:
    kind = _Choice if is_listed(dimension) else _Quantile
    return kind(f"{sub_space}:{name}", name, dimension)


def _arguments(search: Any, estimator: Any, config: Any) -> dict[str, Any]:
    _optuna()  # so that a config is refused before any work
    return random.STRATEGY.arguments(search, estimator, config)


STRATEGY = Strategy(
    search_class=f"{__name__}:TPESearchCV",
    arguments=_arguments,
    draws="n_iter",
    libraries=("optuna",),
    caveat=(
        "TPE tries good regions more often. Shares and curves are over the whole declared "
        "space, and are least sure where it seldom looked."
    ),
)
