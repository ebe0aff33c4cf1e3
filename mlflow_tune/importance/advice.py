"""What to do with each parameter next time, from one search's effects."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from mlflow_tune.importance.axes import Axis, Floats
from mlflow_tune.importance.effects import Effect, SearchEffects
from mlflow_tune.report.wording import gap
from mlflow_tune.values import is_number, label

Action: TypeAlias = Literal["fix", "tune", "widen"]

TIE = 0.5  # of the noise: a value that is fixed loses this on every later candidate
NEAR_BEST = 0.1  # of a curve's rise: where there is little noise, a range must still be a range
STILL_RISING = 0.05  # of a curve's rise, over the last third of the range


@dataclass(frozen=True)
class Advice:
    """Says whether to fix, tune or widen one parameter, at which values, and why."""

    axis: Axis
    action: Action
    levels: tuple[int, ...]  # those worth keeping, in order: one for "fix"
    evidence: str
    rise: float  # in score, from the worst value to the best
    direction: int = 0  # for "widen": -1 below the lowest number, 1 above the highest


def advise(search: SearchEffects) -> dict[str, Advice]:
    """Return the advice for each parameter, largest share first.

    It is empty where the candidates cannot support any advice.
    """
    if search.verdict != "measured":
        return {}
    return {name: _Adviser(search, effect).advice() for name, effect in search.effects.items()}


def good_enough(effect: Effect, noise: float) -> float:
    """Return how far below the best a value may score and still be worth trying."""
    return max(noise, NEAR_BEST * effect.rise)


def cheapest(axis: Axis, tied: Iterable[int], losses: Floats, seconds: Floats) -> int:
    """Pick the quickest to fit among levels that score alike.

    Where they also cost alike, pick the safest: the middle number, or else the best score.
    """
    levels = list(tied)
    if np.ptp(seconds[levels]) > 0.05 * seconds[levels].min():
        return min(levels, key=lambda level: seconds[level])
    numbers = [level for level in levels if level < len(axis.numbers)]
    if len(numbers) >= 3:
        return numbers[len(numbers) // 2]
    return min(levels, key=lambda level: losses[level])


def without_gaps(axis: Axis, levels: Iterable[int]) -> tuple[int, ...]:
    """Return the levels with all numbers between them and, for a lone number, its neighbours."""
    kept = set(levels)
    numbers = [level for level in kept if level < len(axis.numbers)]
    if axis.ordered and numbers:
        margin = int(len(numbers) == 1)
        last = min(max(numbers) + margin, len(axis.numbers) - 1)
        kept.update(range(max(min(numbers) - margin, 0), last + 1))
    return tuple(sorted(kept))


class _Adviser:
    def __init__(self, search: SearchEffects, effect: Effect) -> None:
        self.search, self.effect, self.axis = search, effect, effect.axis
        self.losses = effect.scores.max() - effect.scores
        self.good = np.flatnonzero(self.losses <= good_enough(effect, search.noise)).tolist()
        self.tied = np.flatnonzero(self.losses <= TIE * search.noise).tolist()
        self.column = search.space.axes.index(effect.axis)
        codes = search.space.encode(search.seen.leaders)[:, self.column]
        self.leaders = [float(code) for code in codes if code >= 0]

    def advice(self) -> Advice:
        if not self.effect.matters:
            return self._fix(f"Moves the score by {gap(self.effect.rise)}, within the noise.")
        if widened := self._widen(1) or self._widen(-1):
            return widened
        if self._levels_off():
            return self._fix(f"Gains {gap(self.effect.rise)}, then levels off.")
        kept = self._kept()
        if len(kept) == 1:
            lead = gap(np.sort(self.losses)[1])
            return self._advice("fix", kept, f"Leads the next best value by {lead}.")
        return self._advice("tune", kept, self._reason_to_tune())

    def _advice(
        self, action: Action, levels: tuple[int, ...], evidence: str, direction: int = 0
    ) -> Advice:
        return Advice(self.axis, action, levels, evidence, self.effect.rise, direction)

    def _fix(self, evidence: str) -> Advice:
        seconds = self.effect.seconds
        level = cheapest(self.axis, self.tied, self.losses, seconds)
        # Values that are each harmless may still not work together. The winner's do.
        entangled = self.search.seen.failed or self.search.space.chooses_branch(self.column)
        if entangled and self.leaders and not self.axis.ordered:
            level = round(self.leaders[0])
        if (saving := seconds.max() / seconds[level]) > 1.15:
            evidence += f" The dearest value takes {saving:.1f}× the fit time."
        return self._advice("fix", (level,), evidence)

    def _kept(self) -> tuple[int, ...]:
        """Return the levels worth keeping: the good ones, and those of the leading candidates.

        An average can hide a value that is best together with certain others.
        """
        around = [side(code) for code in self.leaders for side in (math.floor, math.ceil)]
        return without_gaps(self.axis, [*self.good, *around])

    def _levels_off(self) -> bool:
        """Tell whether more than enough only costs time, as with the number of trees."""
        seconds = self.effect.seconds
        enough_is_good = seconds.argmax() in self.good and seconds.argmin() not in self.good
        flat_at_the_end = any(level != seconds.argmax() for level in self.tied)
        return self.effect.costly and enough_is_good and flat_at_the_end

    def _widen(self, direction: int) -> Advice | None:
        gain = self._gain_at_edge(direction)
        if gain is None or not self.axis.can_move(direction):
            return None
        edge = self.axis.edge(direction)
        tried = [
            each[self.axis.name] for each in self.search.seen.settings if self.axis.name in each
        ]
        numbers = sorted(filter(is_number, tried))
        furthest, word = (numbers[-1], "highest") if direction > 0 else (numbers[0], "lowest")
        evidence = (
            f"Still improving at {label(furthest)}, the {word} value scored: by {gap(gain)} over "
            f"the last third of its range, and {gap(self.effect.rise)} in all."
        )
        return self._advice(
            "widen", without_gaps(self.axis, [*self._kept(), edge]), evidence, direction
        )

    def _gain_at_edge(self, direction: int) -> float | None:
        """Return the gain over the range's last third, if that edge is best and still rising."""
        axis, noise = self.axis, self.search.noise
        others = range(len(axis.numbers), len(axis.levels))  # None may be the limit itself
        if not axis.ordered or axis.edge(direction) not in self.tied or set(others) & {*self.tied}:
            return None
        last = len(axis.numbers) - 1
        on_scale = self.effect.codes <= last
        distances = np.abs(self.effect.codes[on_scale] - axis.edge(direction))
        scores, third = self.effect.adjusted[on_scale], math.ceil(last / 3)
        near = distances <= third
        slope, certainty = _slope(-distances[near], scores[near], noise)
        # A weak effect is unsure over a third of the range, but not if it is straight throughout.
        overall, overall_certainty = _slope(-distances, scores, noise)
        straight = overall_certainty > 4 and slope > 0.6 * overall
        large = slope * third > max(TIE * noise, STILL_RISING * self.effect.rise)
        return slope * third if large and (certainty > 2 or straight) else None

    def _reason_to_tune(self) -> str:
        if len(self.good) == len(self.losses):
            return "Its best value depends on the other parameters."
        reason = f"Moves the score by {gap(self.effect.rise)}."
        if any(self._gain_at_edge(direction) for direction in (-1, 1)):
            return f"{reason} It is best at a limit that the estimator sets."
        return reason


def _slope(positions: Floats, scores: Floats, noise: float) -> tuple[float, float]:
    """Return the slope of a straight line through the scores, and the same in standard errors."""
    if len(np.unique(positions)) < 2:
        return 0.0, 0.0
    centred = positions - positions.mean()
    slope = float(centred @ scores / (centred @ centred))
    return slope, slope * math.sqrt(centred @ centred) / max(noise, math.ulp(1))
