"""One piece of advice for each parameter, across data sets."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mlflow_tune.importance.advice import (
    TIE,
    Action,
    Advice,
    advise,
    cheapest,
    good_enough,
    without_gaps,
)
from mlflow_tune.importance.axes import Axis
from mlflow_tune.importance.effects import SearchEffects
from mlflow_tune.report.wording import gap

SERVED = 0.9  # of the data sets: the advice does not bend to every odd one


def pool(searches: Sequence[SearchEffects]) -> dict[str, Advice]:
    """Return one piece of advice for each parameter, given one search for each data set.

    The first search gives the levels that the advice speaks of.
    """
    if len(searches) == 1 or not any(each.verdict == "measured" for each in searches):
        return advise(searches[0])
    witnesses = [(each, advise(each)) for each in searches if each.verdict != "too_few"]
    pools = [_Pool(effect.axis, witnesses) for effect in searches[0].effects.values()]
    return {each.axis.name: each.advice() for each in sorted(pools, key=lambda each: -each.share)}


class _Pool:
    """Weighs what all the data sets say of one parameter.

    Its arrays have a row for each data set and a column for each level.
    """

    def __init__(
        self, axis: Axis, witnesses: Sequence[tuple[SearchEffects, Mapping[str, Advice]]]
    ) -> None:
        self.axis = axis
        searches = [search for search, _ in witnesses if axis.name in search.effects]
        self.effects = [search.effects[axis.name] for search in searches]
        self.votes = [advice[axis.name] for _, advice in witnesses if axis.name in advice]
        self.share = sum(search.shares[axis.name] for search in searches)
        measured = [search.verdict == "measured" for search in searches]
        self.matters = np.array([effect.matters for effect in self.effects]) & measured

        # In each data set's own noise, since scores and their spreads differ between data sets.
        noise = np.array([[max(search.noise, math.ulp(1))] for search in searches])
        losses = np.array([each.at(axis, each.scores.max() - each.scores) for each in self.effects])
        allowed = [[good_enough(e, s.noise)] for e, s in zip(self.effects, searches, strict=True)]
        self.serves = (losses <= allowed) | ~self.matters[:, None]
        # Capped, so that one data set without noise does not decide for all.
        self.mean_losses = np.nanmean(np.minimum(losses / noise, 4), axis=0)
        costs = [each.at(axis, each.seconds / each.seconds.min()) for each in self.effects]
        self.costs = np.nanmedian(costs, axis=0)

    def advice(self) -> Advice:
        count = len(self.effects)
        directions = Counter(vote.direction for vote in self.votes if vote.direction)
        for direction, votes in directions.items():
            if votes > count / 2 and self.axis.ordered and self.axis.can_move(direction):
                kept = without_gaps(self.axis, [*self._cover(), self.axis.edge(direction)])
                return self._advice(
                    "widen", kept, f"Still improving at the edge on {votes}.", direction
                )
        universal = np.flatnonzero(self.serves.mean(axis=0) >= SERVED)
        if universal.size and self._settled():
            return self._fix(universal)
        kept = without_gaps(self.axis, self._cover())
        served = self.serves[:, kept].any(axis=1).sum()
        action: Action = "tune" if len(kept) > 1 else "fix"
        return self._advice(action, kept, f"Holds a near-best value on {served}.")

    def _settled(self) -> bool:
        """Tell whether the parameter may be fixed at one value for all data sets.

        Values that are each near the best still lose together, so what often matters is tuned. That
        leaves choices, and what most data sets fix because more of it only costs time.
        """
        count = len(self.effects)
        if sum(vote.action != "fix" for vote in self.votes) > count / 2:
            return False
        costly = sum(effect.costly for effect in self.effects) > 0.75 * count
        return costly or not self.axis.ordered or self.matters.sum() <= count / 3

    def _fix(self, universal: NDArray[np.intp]) -> Advice:
        tie = TIE / 2  # a mean over data sets is surer than one curve
        losses = self.mean_losses[universal]
        tied = universal[losses <= losses.min() + tie].tolist()
        level = cheapest(self.axis, tied, self.mean_losses, self.costs)
        evidence = f"Near the best on {self.serves[:, level].sum()}."
        if (saving := self.costs.max() / self.costs[level]) > 1.15:
            evidence += f" The dearest takes {saving:.1f}× the fit time."
        return self._advice("fix", (level,), evidence)

    def _cover(self) -> list[int]:
        """Return the levels that suit most data sets where it matters, and enough for the rest."""
        serves = self.serves[self.matters]
        kept = np.flatnonzero(serves.sum(axis=0) > len(serves) / 2).tolist()
        for _ in serves:
            waiting = serves[~serves[:, kept].any(axis=1)]
            if len(waiting) <= (1 - SERVED) * len(serves) or not waiting.any():
                break
            kept.append(int(np.lexsort((self.mean_losses, -waiting.sum(axis=0)))[0]))
        return kept or [int(self.mean_losses.argmin())]

    def _advice(
        self, action: Action, levels: tuple[int, ...], evidence: str, direction: int = 0
    ) -> Advice:
        rises = [effect.rise for effect in self.effects]
        extent = (
            f"Matters on {self.matters.sum()} of {len(rises)} data sets; moves the score by "
            f"{gap(float(np.median(rises)))} at the median and {gap(max(rises))} at most."
        )
        rise = float(np.median(rises))
        return Advice(self.axis, action, levels, f"{extent} {evidence}", rise, direction)
