"""What each parameter did in one search, and whether the candidates can tell."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np
from scipy import stats

from mlflow_tune.importance.axes import Axis, Floats
from mlflow_tune.importance.observations import Observations, observe
from mlflow_tune.importance.sampled_space import Space
from mlflow_tune.importance.sensitivity import Sensitivity
from mlflow_tune.importance.surrogate import SmoothSum, Surrogate
from mlflow_tune.records import SearchRecord

Verdict: TypeAlias = Literal["measured", "within_noise", "too_few"]

FEWEST_TO_FIT = 4
FEWEST_TO_ADVISE = 10
PER_PARAMETER = 3
AMPLE_PER_PARAMETER = 10  # with these, a surrogate that finds nothing is evidence of nothing
SIGNIFICANCE = 0.002  # strict, since candidates that predict each other are not independent
NOTABLE_SHARE = 0.02
COSTLY = 1.5  # times the fit time, from a parameter's cheapest value to its dearest


@dataclass(frozen=True)
class Effect:
    """Holds what one parameter does, with the others averaged out.

    `scores` and `seconds` have a value for each level.
    """

    axis: Axis
    share: float
    scores: Floats
    seconds: Floats  # of one fit; flat where differences are lost in the timings' noise
    matters: bool
    codes: Floats  # of each candidate that has the parameter
    adjusted: Floats  # their scores, less what the other parameters explain

    @property
    def rise(self) -> float:
        return float(np.ptp(self.scores))

    @property
    def cost_ratio(self) -> float:
        return float(self.seconds.max() / self.seconds.min())

    @property
    def costly(self) -> bool:
        return self.cost_ratio >= COSTLY

    def at(self, axis: Axis, by_level: Floats) -> Floats:
        """Interpolate `by_level` at the levels of another search's axis, with NaN for no value."""
        codes = [self.axis.code(value) for value in axis.levels]
        return np.asarray(np.interp(codes, range(len(by_level)), by_level))


@dataclass(frozen=True)
class Interaction:
    first: Axis
    second: Axis
    share: float
    levels: tuple[list[int], list[int]]
    scores: Floats  # by those levels of the first and the second


@dataclass(frozen=True)
class SearchEffects:
    """Holds all that was measured of one search's parameters, and whether to trust it."""

    record: SearchRecord
    seen: Observations
    space: Space
    verdict: Verdict
    effects: Mapping[str, Effect] = field(default_factory=dict)  # largest share first
    interaction: Interaction | None = None
    unseen: Floats = field(default_factory=lambda: np.empty(0))  # see `Surrogate.unseen`
    noise: float = math.nan  # differences in score below this are not to be trusted

    @property
    def shares(self) -> dict[str, float]:
        """Return each parameter's share of the variance: 0 where scores differ only by noise."""
        real = self.verdict != "within_noise"
        return {name: effect.share * real for name, effect in self.effects.items()}

    @property
    def leading(self) -> str | None:
        """Return the parameter that matters most, if the candidates can tell."""
        return next(iter(self.effects)) if self.verdict == "measured" else None

    @property
    def quality(self) -> float:
        """Return the R² of the surrogate on candidates that it did not see."""
        if not (self.unseen.size and np.ptp(self.seen.scores)):
            return math.nan
        return float(1 - np.mean((self.seen.scores - self.unseen) ** 2) / self.seen.scores.var())


def candidates_needed(space: Space) -> int:
    return max(FEWEST_TO_ADVISE, PER_PARAMETER * len(space.varied))


def measure(record: SearchRecord) -> SearchEffects:
    """Fit a surrogate to a search's scores, and measure each parameter's effect on it."""
    seen = observe(record)
    space = Space.of(record.setup, seen)
    if len(seen.scores) < FEWEST_TO_FIT or not space.varied:
        return SearchEffects(record, seen, space, "too_few")

    models = _Models(space, seen)
    effects = sorted(map(models.effect, space.varied), key=lambda effect: -effect.share)
    found = models.predictive and any(effect.matters for effect in effects)
    return SearchEffects(
        record,
        seen,
        space,
        _verdict(space, seen, found, models.predictive),
        {effect.axis.name: effect for effect in effects},
        models.strongest_interaction() if found else None,
        models.surrogate.unseen,
        models.noise,
    )


def _verdict(space: Space, seen: Observations, found: bool, predictive: bool) -> Verdict:
    count = len(seen.scores)
    if count < candidates_needed(space):
        return "too_few"
    if found:
        return "measured"
    ample = count >= AMPLE_PER_PARAMETER * (len(space.varied) + 1)
    return "too_few" if seen.differ and not (ample or predictive) else "within_noise"


class _Models:
    """Holds the surrogates of one search's scores and fit times."""

    def __init__(self, space: Space, seen: Observations) -> None:
        self.space, self.points = space, space.encode(seen.settings)
        dense = len(seen.scores) >= space.size / 2
        self.surrogate = Surrogate(space.axes, self.points, seen.scores, dense)
        self.score = Sensitivity(space, self.surrogate.predict)
        self.predictive = _predicts(self.surrogate.unseen, seen.scores)
        self.noise = _noise(seen, self.surrogate)

        log_seconds = np.log(np.maximum(seen.seconds, 1e-6))
        timing = SmoothSum(space.axes, self.points, log_seconds)
        self.time = Sensitivity(space, timing.predict)
        self.time_noise = max(_spread(log_seconds - timing.predict(self.points)), math.log(1.15))

    def effect(self, column: int) -> Effect:
        scores, share = self.score.curve(column), self.score.total_share(column)
        log_seconds = self.time.curve(column)
        if np.ptp(log_seconds) < self.time_noise:
            log_seconds[:] = log_seconds.mean()
        present = self.points[:, column] >= 0
        codes = self.points[present, column]
        adjusted = np.interp(codes, range(len(scores)), scores) + self.surrogate.residuals[present]
        matters = self._matters(scores, share)
        axis = self.space.axes[column]
        return Effect(axis, share, scores, np.exp(log_seconds), matters, codes, adjusted)

    def _matters(self, scores: Floats, share: float) -> bool:
        """Tell whether a parameter moves the score, by its own curve or through the others."""
        wiggle = 4 * self.noise / math.sqrt(len(self.points))  # of a curve that is truly flat
        least = max(self.noise + wiggle, NOTABLE_SHARE * math.sqrt(self.score.variance))
        alone = np.ptp(scores) > least
        typical_change = math.sqrt(2 * share * self.score.variance)
        return bool(alone or (share > NOTABLE_SHARE and typical_change > 2 * self.noise))

    def strongest_interaction(self) -> Interaction | None:
        space = self.space
        # A parameter that picks the sub-space "interacts" with all that exist only there.
        free = [column for column in space.varied if not space.chooses_branch(column)]
        leading = sorted(free, key=self.score.total_share, reverse=True)[:4]
        shares = {pair: self.score.joint_share(*pair) for pair in combinations(leading, 2)}
        if not shares:
            return None
        one, other = max(shares, key=lambda pair: shares[pair])
        rows, columns = _some_levels(space.axes[one]), _some_levels(space.axes[other])
        holds = [{one: row, other: column} for row in rows for column in columns]
        scores = self.score.averages(holds, draws=32).reshape(len(rows), len(columns))
        return Interaction(
            space.axes[one], space.axes[other], shares[one, other], (rows, columns), scores
        )


def _some_levels(axis: Axis) -> list[int]:
    step = 2 if len(axis.numbers) > 11 else 1
    categories = range(len(axis.numbers), len(axis.levels))
    return [*range(0, len(axis.numbers), step), *categories[:12]]


def _predicts(unseen: Floats, scores: Floats) -> bool:
    """Tell whether the surrogate ranks unseen candidates better than chance."""
    if not (np.ptp(unseen) and np.ptp(scores)):
        return False
    return bool(stats.spearmanr(unseen, scores, alternative="greater").pvalue < SIGNIFICANCE)


def _noise(seen: Observations, surrogate: Surrogate) -> float:
    promising = surrogate.unseen >= np.median(surrogate.unseen)
    # Where most candidates tie, both of the others are 0, yet a single row still makes a step.
    step = min(np.diff(np.unique(seen.scores.astype(np.float32))), default=0.0)
    coarseness = float(min(step, surrogate.residuals.std()))
    return max(seen.fold_noise, _spread(surrogate.residuals[promising]), coarseness)


def _spread(residuals: Floats) -> float:
    """Return a standard deviation that a few wild values do not move."""
    return float(stats.median_abs_deviation(residuals, scale="normal"))
