"""Models of the score and the fit time, cheap enough to ask about any setting."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.linear_model import RidgeCV
from sklearn.tree import ExtraTreeRegressor

from mlflow_tune.importance.axes import ABSENT, Axis, Floats

FOLDS = 10
TREES_PER_FOLD = 12
DEGREE = 5
MOST_TWISTED = 16  # parameters, whose pairs grow as the square


class SmoothSum:
    """Models values as a smooth curve for each parameter plus a twist for each pair.

    It stays flat where the data shows no effect.
    """

    def __init__(self, axes: Sequence[Axis], points: Floats, values: Floats) -> None:
        self._axes = axes
        self._ridge = RidgeCV(np.logspace(-3, 5, 17)).fit(self._terms(points), values)

    def predict(self, points: Floats) -> Floats:
        return np.asarray(self._terms(points) @ self._ridge.coef_ + self._ridge.intercept_)

    def _terms(self, points: Floats) -> Floats:
        terms, slopes = [_categories(self._axes, points)], []
        damping = np.arange(1, DEGREE + 1) ** -1.5  # so that the ridge prefers gentle curves
        for axis, codes in zip(self._axes, points.T, strict=True):
            # Two values of any kind are as good as a scale.
            last = 1 if len(axis.levels) == 2 else len(axis.numbers) - 1
            if last > 0:
                on_scale = (codes != ABSENT) & (codes <= last)
                curves = legvander(2 * codes / last - 1, DEGREE)[:, 1:] * damping
                terms.append(curves * on_scale[:, None])
                slopes.append(terms[-1][:, :1])
        twists = [one * other for one, other in combinations(slopes[:MOST_TWISTED], 2)]
        return np.hstack(terms + twists)


class Surrogate:
    """Predicts the score of any setting, with extra trees and a correction of their bias.

    Each tree is blind to one fold of the candidates. Trees flatten weak effects, interactions and
    the ends of every range, which is where advice is decided. What they miss on candidates that
    they did not see is smoothed and added back.
    """

    def __init__(self, axes: Sequence[Axis], points: Floats, scores: Floats, dense: bool) -> None:
        """Fit the model. `dense` says that most of the space was tried, leaving little to guess."""
        self._axes = axes
        # Trees treat tiny differences as none, whatever the score's unit.
        self._centre, self._scale = scores.mean(), scores.std() or 1.0
        self._trees: list[ExtraTreeRegressor] = []
        self.unseen = self._grow(self._features(points), (scores - self._centre) / self._scale)
        missed = scores - (self._from_trees(points) if dense else self.unseen)
        self._correction = SmoothSum(axes, points, missed)
        # The correction has seen every candidate, so only `unseen` is a fair test.
        self.residuals = scores - self.unseen - self._correction.predict(points)

    def predict(self, points: Floats) -> Floats:
        """Predict each point's score. A point of NaN, which the space does not hold, gets NaN."""
        known = np.nan_to_num(points)
        scores = self._from_trees(known) + self._correction.predict(known)
        return np.where(np.isnan(points[:, 0]), np.nan, scores)

    def _grow(self, features: NDArray[np.float32], scores: Floats) -> Floats:
        """Grow the trees, and return each candidate's prediction by those that did not see it."""
        chance = np.random.RandomState(0)
        fold_of = chance.permutation(len(scores)) % FOLDS
        unseen = np.zeros(len(scores))
        with config_context(skip_parameter_validation=True):
            for fold in np.unique(fold_of):
                out = fold_of == fold
                for _ in range(TREES_PER_FOLD):
                    tree = ExtraTreeRegressor(random_state=chance)
                    self._trees.append(tree.fit(features[~out], scores[~out], check_input=False))
                    unseen[out] += tree.predict(features[out], check_input=False) / TREES_PER_FOLD
        return np.asarray(unseen * self._scale + self._centre)

    def _from_trees(self, points: Floats) -> Floats:
        features = self._features(points)
        total = sum(tree.predict(features, check_input=False) for tree in self._trees)
        return np.asarray(total / len(self._trees) * self._scale + self._centre)

    def _features(self, points: Floats) -> NDArray[np.float32]:
        numeric = [column for column, axis in enumerate(self._axes) if axis.numbers]
        return np.hstack([points[:, numeric], _categories(self._axes, points)], dtype=np.float32)


def _categories(axes: Sequence[Axis], points: Floats) -> Floats:
    """Return a column of ones and zeros for each category, and for each parameter's absence."""
    columns = [
        codes[:, None] == [ABSENT, *range(len(axis.numbers), len(axis.levels))]
        for axis, codes in zip(axes, points.T, strict=True)
    ]
    return np.hstack(columns, dtype=np.float64)
