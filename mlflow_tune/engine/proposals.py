"""Candidates for a scikit-learn space, proposed by Optuna's TPE from the scores so far.

Optuna sees only positions: an index into each list, and a quantile of each distribution. So it
can search any values and any distribution, and that distribution is its prior.
"""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import optuna
from scipy import stats
from sklearn.model_selection import ParameterSampler

from mlflow_tune.engine.spaces import (
    SubSpace,
    has_quantiles,
    is_discrete,
    is_listed,
    ordered_numbers,
)

Point = dict[str, Any]  # a sub-space's index, and a position on each of its axes

_STUDY = "mlflow_tune TPE"
_SUB_SPACE = "sub-space"
_EDGE = 1e-6  # the quantiles 0 and 1 may be infinite
# A proposal takes time in proportion to the trials in its study. So a study holds only the best
# trials, the latest, and a few that wait for their score.
_BEST, _LATEST, _PENDING = 25, 175, 32
_SPARES_PER_CANDIDATE = 10

logging.getLogger("optuna.storages._in_memory").addFilter(
    lambda record: _STUDY not in record.getMessage()
)


class Proposer:
    """The same seed and the same scores give the same candidates, so a search can be replayed."""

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
        """The next round; empty at the end. Its size depends only on how many came before."""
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
        """A score that is not finite counts as the worst, so that TPE steers away from it."""
        for (study, trial), score in zip(self._pending, scores, strict=True):
            self._told.append(study.tell(trial, score if math.isfinite(score) else -math.inf))
        self._pending = []

    def _new_study(self) -> Any:
        older, latest = self._told[:-_LATEST], self._told[-_LATEST:]
        best = sorted(older, key=lambda trial: trial.value)[-_BEST:]
        study = optuna.create_study(study_name=_STUDY, direction="maximize", sampler=self._sampler)
        study.add_trials(best + latest)
        return study

    def _next_trial(self, study: Any) -> Any:
        """TPE's choice; but a random point in the first round, and in place of a repeat."""
        if self._told:
            trial = self._suggest(study)
            if self._key(trial.params) not in self._tried:
                return trial
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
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
        """Of a space of lists alone, scikit-learn draws each point at most once."""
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
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.TPESampler(
            n_startup_trials=1, multivariate=True, group=True, constant_liar=True, seed=seed
        )


class _Choice:
    """Listed values. Numbers are put in order, so that a good one speaks for its neighbours."""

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
    """A distribution. For one that can only be drawn from, the position seeds the draw."""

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
