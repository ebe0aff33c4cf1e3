"""The dataclasses that the engine's parts hand each other, and send to and from workers."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mlflow_tune.engine.sharing.recipe import Recipe
from mlflow_tune.engine.sharing.verdicts import Use, Verdicts
from mlflow_tune.options import SearchOptions
from mlflow_tune.records import FoldResult


@dataclass(frozen=True, kw_only=True)
class EngineOptions(SearchOptions):
    """The user's options, and what the tracked fit tells the engine besides."""

    shuffle_seed: int | None = None  # orders the candidates under a time budget
    echo_warnings: bool = False  # show the fits' warnings, besides recording them
    full_folds: tuple[FoldResult, ...] = ()  # halving's winner on the full folds, if it is known


@dataclass(frozen=True)
class Terms:
    """What a search's candidates are fitted on and scored by."""

    X: Any
    y: Any
    folds: Sequence[tuple[Any, Any]]  # of the search's own cv
    scorer: Any
    fit_params: Mapping[str, Any]
    score_params: Mapping[str, Any]


@dataclass(frozen=True)
class SearchInputs:
    """All that is the same for every fit of a search."""

    token: str  # names the search in a worker's cache of shared results
    estimator: Any
    X: Any
    y: Any
    arguments: Mapping[str, Any]  # for scikit-learn's `fit_and_score`
    config: Mapping[str, Any]  # scikit-learn's
    warning_filters: tuple[Any, ...]
    echo_warnings: bool
    with_checksums: bool = False  # of each candidate's first fold, for the audit of a later search


@dataclass(frozen=True)
class Fold:
    """The row numbers of one fold's train and test sides."""

    train: Any
    test: Any

    @cached_property
    def key(self) -> str:
        """A hash that is equal for the same rows in the same order, also in another round."""
        sides = [np.ascontiguousarray(rows).data for rows in (self.train, self.test)]
        return "".join(hashlib.sha256(side).hexdigest()[:24] for side in sides)

    def has_rows_of(self, other: "Fold") -> bool:
        sides = (self.train, other.train), (self.test, other.test)
        return all(np.array_equal(np.sort(ours), np.sort(theirs)) for ours, theirs in sides)


@dataclass(frozen=True)
class PlannedFit:
    """One candidate, ready to be sent out."""

    candidate: int  # its position in the batch
    params: Mapping[str, Any]
    recipe: Recipe | None = None  # None takes the ordinary path


@dataclass(frozen=True)
class Task:
    """A block of candidates on one fold."""

    fits: tuple[PlannedFit, ...]
    fold: int
    n_folds: int
    n_candidates: int
    callbacks: Mapping[int, Mapping[str, Any]]  # by candidate
    verdicts: Verdicts


@dataclass(frozen=True)
class FoldOutcome:
    """One candidate's result on one fold, with its times and the shortcuts that it took."""

    candidate: int
    result: FoldResult
    started: float
    ended: float
    uses: tuple[Use, ...] = ()  # the shortcuts that it took
    saved_seconds: float = 0.0
    scorer_gave_dict: bool = False
    raised: Exception | None = None  # an error that ends the search


@dataclass(frozen=True)
class TaskResult:
    """The answer to a task."""

    fold: int
    outcomes: list[FoldOutcome]
    repeated_seconds: float = 0.0  # spent on shared steps that did not fit in memory
    drew_globally: bool = False
    verdicts: Verdicts = field(default_factory=Verdicts)
