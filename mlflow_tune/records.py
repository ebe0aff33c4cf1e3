"""The frozen dataclasses that the engine, the store and the reports hand each other.

They are also the lossless part of the storage format. A new field needs a default, and a field
is never renamed, so that old runs still open.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Opaque:
    """A parameter value that JSON cannot hold, such as an estimator or a function."""

    text: str = field(compare=False)
    digest: str

    def __repr__(self) -> str:
        return self.text


# None, bool, int, float, str, Opaque, or a tuple, list or dict of these: see `values.plain`.
Value: TypeAlias = Any


@dataclass(frozen=True)
class Dimension:
    """What a search may try for one parameter: listed values, or a distribution."""

    text: str
    values: tuple[Value, ...] = ()
    distribution: str | None = None  # "loguniform", "randint", "int_loguniform", …
    quantiles: tuple[float, ...] = ()  # at 0, 1, …, 100%, so the first and last are its ends
    log: bool = False
    integer: bool = False
    # What the estimator accepts, where it says: tells an edge that can move from one that cannot.
    legal_low: float = -math.inf
    legal_high: float = math.inf


@dataclass(frozen=True)
class Scoring:
    """The metric that selects the winner."""

    metric: str  # its key in `cv_results_`: "score" unless there are several
    name: str  # as scikit-learn spells it: "roc_auc", "neg_mean_squared_error"
    negated: bool  # an error, stored with a minus sign: people read it as positive
    digest: str  # of this metric alone
    all_digest: str  # of every metric that the search computes
    code: Mapping[str, str] = field(default_factory=dict)  # see `search/code_digests.py`

    @property
    def as_listed(self) -> str:
        """The stand-in for `digest` where only the whole list of metrics has a digest."""
        return self.all_digest + self.metric

    def is_same(self, other: "Scoring") -> bool:
        """Return whether both give any model the same score."""
        is_alike = self.digest in (other.digest, other.as_listed) or self.as_listed == other.digest
        return is_alike and not changed_code(self.code, other.code)


def changed_code(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Return the names of the pieces of a user's code that differ between two digests of it.

    A piece that only one side has is left out: the piece that calls it has changed too.
    """
    return [name for name in before if now.get(name, before[name]) != before[name]]


@dataclass(frozen=True)
class DataSummary:
    """Identifies the data that a search saw, by its digests and its size. It holds no cell."""

    digest: str  # of all of X and y
    rows: int
    columns: int
    fit_params_digest: str = ""  # of weights, groups and other routed data; "" without any
    score_params_digest: str = ""  # of the part of those that reaches the scorer
    name: str = field(default="", compare=False)  # of its file, where known
    target: str = field(default="", compare=False)  # the name of y, if it has one


@dataclass(frozen=True)
class Setup:
    """All that is known of a search before its first fit."""

    strategy: str  # grid, random, halving_grid, halving_random, tpe, or the search's class name
    estimator: str  # for people: "Pipeline(StandardScaler, LogisticRegression)"
    estimator_digest: str
    space: tuple[Mapping[str, Dimension], ...]  # one mapping per sub-space
    space_digest: str  # also covers the search's own settings, such as n_iter and factor
    scoring: Scoring
    cv: str
    fold_sizes: tuple[tuple[int, int], ...]  # train and test rows of the search's own cv
    folds_digest: str
    data: DataSummary
    budget: int | None  # the rows that `cv_results_` will have, where known
    seed: int | None
    seeds: Mapping[str, int]  # "search", "cv" and the path of each random_state
    repeatable: bool
    versions: Mapping[str, str]
    race: bool = False
    time_budget: float | None = None
    code: Mapping[str, str] = field(default_factory=dict)  # of the estimator, space and scorers
    other_scorings: tuple[Scoring, ...] = ()  # the metrics that are logged but do not select
    threshold_scoring: Scoring | None = None  # of an estimator that tunes its own threshold
    reuse_key: str = ""  # equal for searches whose candidates may stand in for each other


@dataclass(frozen=True)
class FoldResult:
    """One candidate on one fold, with scikit-learn's signs."""

    test: Mapping[str, float]  # by metric key; `error_score` where the fit or scoring raised
    train: Mapping[str, float]  # empty without `return_train_score`
    fit_seconds: float  # what the fit would cost alone, also where work was shared
    score_seconds: float
    error: str | None = None  # "ValueError: …"
    fit_failed: bool = False  # False where only the scoring raised
    warnings: tuple[str, ...] = ()  # "ConvergenceWarning: …"
    # A weighted sum of the model's raw outputs, which changes even where a coarse score does not.
    checksum: float | None = field(default=None, compare=False)
    traceback: str = field(default="", compare=False)  # kept as an artifact, not in the record


@dataclass(frozen=True)
class Candidate:
    """One row of `cv_results_`."""

    index: int
    params: Mapping[str, Value]
    folds: tuple[FoldResult, ...]  # in order; fewer than the search has if it was dropped
    started: float  # seconds since the epoch
    ended: float
    seeds: Mapping[str, int] = field(default_factory=dict)
    round: int = 0  # which batch of proposals it came in: halving's `iter`
    resources: int | None = None  # halving's `n_resources`
    dropped: bool = False  # by racing
    run_id: str | None = None
    # Shared by candidates that an audit has shown to come from the same surroundings, such as files
    # and machine. It is empty for one that must not be reused.
    lineage: str = field(default="", compare=False)
    reused_from: str | None = None  # the child run that was really fitted

    @property
    def error(self) -> str | None:
        return next((fold.error for fold in self.folds if fold.error), None)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for fold in self.folds for text in fold.warnings))

    @property
    def fit_seconds(self) -> float:
        return sum(fold.fit_seconds for fold in self.folds)

    @property
    def seconds(self) -> float:
        """What fitting and scoring it would take alone."""
        return self.fit_seconds + sum(fold.score_seconds for fold in self.folds)

    def scores(self, metric: str) -> NDArray[np.float64]:
        return np.array([_pick(fold.test, metric) for fold in self.folds], dtype=np.float64)

    def train_scores(self, metric: str) -> NDArray[np.float64]:
        return np.array([_pick(fold.train, metric) for fold in self.folds], dtype=np.float64)

    def mean(self, metric: str) -> float:
        """Return the mean test score over the folds, or NaN if racing dropped the candidate."""
        with np.errstate(invalid="ignore"):
            return math.nan if self.dropped else float(self.scores(metric).mean())

    def is_like(self, other: "Candidate") -> bool:
        """Return whether both have the same test scores on the same number of folds."""
        return str([fold.test for fold in self.folds]) == str([fold.test for fold in other.folds])

    def is_sound(self, metric: str) -> bool:
        """Return whether it may win: it was not dropped, nothing raised, its score is finite."""
        return self.error is None and math.isfinite(self.mean(metric))


def _pick(scores: Mapping[str, float], metric: str) -> float:
    # A callable scorer names its metrics only as it runs. Unless `refit` picks one, the first does.
    return scores.get(metric, next(iter(scores.values()), math.nan))


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. The ends are NaN where the data cannot give one."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class HoldoutScore:
    """One scorer's value on a holdout, and on its seeded resamples."""

    scoring: Scoring
    value: float
    resampled: tuple[float, ...]


@dataclass(frozen=True)
class Holdout:
    """The winner's score on rows that no fold saw."""

    score: Estimate
    rows: int
    digest: str
    times_scored: int = 1  # in this experiment, this time included
    # Its score on seeded resamples of the rows: pairs two models later, with no row stored.
    resampled: tuple[float, ...] = ()
    params_digest: str = ""  # of the weights and groups that it was scored with
    left_out: int = 0  # rows that were given but not scored, since the model had seen them
    others: tuple[HoldoutScore, ...] = ()  # by the other listed scorers
    by_threshold_scorer: HoldoutScore | None = None
    untuned: "Untuned | None" = None


@dataclass(frozen=True)
class Untuned:
    """How a model whose threshold was tuned after its search does on the holdout without it."""

    score: Estimate  # by the scorer that selected it, so the folds' scores compare with this one
    by_threshold_scorer: HoldoutScore | None


@dataclass(frozen=True)
class Interface:
    """How a served model is called. It is empty where a model does not say."""

    inputs: Mapping[str, str] = field(default_factory=dict)  # each column's kind, by its name
    offers: tuple[str, ...] = ()  # what it can do beyond predicting from those


@dataclass(frozen=True)
class SearchRecord:
    """A search as it is stored: the same whether it has just run or was read back."""

    name: str
    run_id: str
    experiment_id: str
    setup: Setup
    candidates: tuple[Candidate, ...]  # by index; those never started are absent
    best_index: int | None = None  # None if unfinished, or with several metrics and no `refit`
    n_proposed: int = 0  # the rows of `cv_results_`
    full_folds: tuple[FoldResult, ...] = ()  # halving's winner again, on the search's own cv
    baseline: tuple[float, ...] = ()  # a constant prediction's fold scores, where it has any
    seconds: float = 0.0
    saved_seconds: float = 0.0  # fitting that shared work avoided
    holdout: Holdout | None = None
    best_estimator: str = ""  # like `Setup.estimator`, if the best candidate exchanges a step
    outdates: tuple[str, ...] = ()  # the lineages of earlier candidates that its audit refuted

    @property
    def metric(self) -> str:
        return self.setup.scoring.metric

    @cached_property
    def other_scorings(self) -> tuple[Scoring, ...]:
        """The metrics that were computed but do not select the winner.

        Where the setup cannot know them, as with one function that returns several, they are read
        from the best candidate's scores.
        """
        if self.setup.other_scorings or self.best is None:
            return self.setup.other_scorings
        selecting = self.setup.scoring
        return tuple(
            replace(
                selecting, metric=key, name=key, negated=False, digest=selecting.all_digest + key
            )
            for key in list(self.best.folds[0].test)[self.metric == "score" :]
            if key != self.metric
        )

    @cached_property
    def best(self) -> Candidate | None:
        """The candidate at scikit-learn's `best_index_`, sound or not."""
        return next((each for each in self.candidates if each.index == self.best_index), None)

    @property
    def best_score(self) -> float:
        return self.best.mean(self.metric) if self.best else math.nan

    @property
    def winner(self) -> Candidate | None:
        """The best candidate on the full folds, or None if it may not win or be registered."""
        if self.best is None or not self.best.is_sound(self.metric):
            return None
        winner = replace(self.best, folds=self.full_folds or self.best.folds)
        return winner if winner.is_sound(self.metric) else None

    @cached_property
    def is_halving(self) -> bool:
        return any(each.resources is not None for each in self.candidates)

    @cached_property
    def tried(self) -> list[Candidate]:
        """Each candidate once, though halving's later rounds repeat those of its first."""
        return [each for each in self.candidates if each.round == 0 or not self.is_halving]

    @cached_property
    def failed(self) -> list[Candidate]:
        """For each of `tried` that raised an error, the row in which it did."""
        failed = [each for each in self.candidates if each.error]
        if not self.is_halving:
            return failed
        by_settings = {repr(each.params): each for each in reversed(failed)}
        return [row for each in self.tried if (row := by_settings.get(repr(each.params)))]

    @property
    def n_dropped(self) -> int:
        """Count the candidates that racing dropped for their scores, and not for an error."""
        return sum(each.dropped and not each.error for each in self.candidates)

    @cached_property
    def reused(self) -> list[Candidate]:
        return [each for each in self.candidates if each.reused_from]

    @property
    def n_failed(self) -> int:
        return sum(each.error is not None for each in self.candidates)


@dataclass(frozen=True)
class Training:
    """Says which rows a version from `run` learnt from. The version stores this, and no row."""

    run_id: str  # of the outer run
    config: Mapping[str, Any]  # the keys that decide how the table is read and split
    split_digest: str  # of the file, and of the row numbers on each side of the holdout
    holdout_size: float
    target: str
    key: str | None = None
    groups: str | None = None
    time: str | None = None
    cutoff: str | float | None = None  # the last time before the holdout
    last_time: str | float | None = None  # the last time that the registered model learnt from
    refit_on_all: bool = False
    threshold: float | None = None
    identifiers: Sequence[str] = ()  # the columns that name rows, and that the model does not read
