"""Questions to a model of a space: shares of variance, curves and interactions."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.stats import qmc

from mlflow_tune.importance.axes import Floats
from mlflow_tune.importance.sampled_space import Space

DRAWS = 1024
CURVE_DRAWS = 128
AT_ONCE = 64  # levels, so that hundreds of categories need little memory


class Sensitivity:
    """Estimates how a model's prediction depends on each parameter of a space.

    It uses quasi-random draws, always the same ones, so that results repeat.
    """

    def __init__(self, space: Space, predict: Callable[[Floats], Floats]) -> None:
        self._space, self._predict = space, predict
        self._first, self._second = np.hsplit(_chance(2 * (len(space.axes) + 1)), 2)
        self._redrawn: dict[tuple[int, ...], Floats] = {}

    @cached_property
    def variance(self) -> float:
        return float(self._redraw().var())

    def total_share(self, column: int) -> float:
        """Return the share of variance that redrawing this parameter alone changes.

        That is Sobol's total effect, by Jansen's estimator.
        """
        return self._share((self._redraw() - self._redraw(column)) ** 2 / 2)

    def joint_share(self, one: int, other: int) -> float:
        """Return the share that needs both: how far the effect of one depends on the other."""
        effect = self._redraw() - self._redraw(one)
        effect_elsewhere = self._redraw(other) - self._redraw(one, other)
        return self._share((effect - effect_elsewhere) ** 2 / 4)

    def curve(self, column: int) -> Floats:
        """Return the mean prediction at each level, over all values of the other parameters."""
        levels = range(len(self._space.axes[column].levels))
        return self.averages([{column: level} for level in levels])

    def averages(self, holds: Sequence[dict[int, int]], draws: int = CURVE_DRAWS) -> Floats:
        """Return the mean prediction for each of `holds`, which fixes some columns at levels."""
        scores = []
        for start in range(0, len(holds), AT_ONCE):
            some = holds[start : start + AT_ONCE]
            points = [self._space.draw(self._first[:draws], held) for held in some]
            scores.append(self._predict(np.concatenate(points)))
        return np.asarray(np.concatenate(scores).reshape(len(holds), draws).mean(axis=1))

    def _redraw(self, *columns: int) -> Floats:
        if columns not in self._redrawn:
            sources = [source for column in columns for source in self._space.sources(column)]
            chance = self._first.copy()
            chance[:, sources] = self._second[:, sources]
            self._redrawn[columns] = self._predict(self._space.draw(chance))
        return self._redrawn[columns]

    def _share(self, squares: Floats) -> float:
        return min(float(squares.mean() / self.variance), 1.0) if self.variance else 0.0


def _chance(columns: int) -> Floats:
    return np.asarray(qmc.Sobol(columns, seed=0).random(DRAWS))
