"""Picks the candidates of a race that go on to the next fold."""

import math
from collections.abc import Mapping, Sequence

import numpy as np


def better_half(scores: Mapping[int, Sequence[float]]) -> set[int]:
    """Return the half of the candidates, rounded up, with the best mean score so far.

    NaN is worst, and the earlier row wins a tie.
    """

    def standing(candidate: int) -> tuple[bool, float, int]:
        with np.errstate(invalid="ignore"):
            mean = float(np.mean(scores[candidate]))
        return math.isnan(mean), 0.0 if math.isnan(mean) else -mean, candidate

    return set(sorted(scores, key=standing)[: math.ceil(len(scores) / 2)])
