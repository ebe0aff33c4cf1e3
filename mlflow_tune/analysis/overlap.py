"""Whether some rows were among a model's training rows, told from the rows' fingerprints."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

_FALSE_ALARMS = 0.001
_COMMON_TWINS = 0.05


@dataclass(frozen=True)
class Overlap:
    rows: NDArray[np.bool_]  # those that the model must not be scored on
    beyond_chance: bool


def overlap(rows: NDArray[np.uint64], trained: NDArray[np.uint64]) -> Overlap:
    """In a table of few distinct rows, new ones often equal old ones, and that is no leak.

    A new row has a twin among the training rows about as often as a training row does.
    """
    distinct, counts = np.unique(trained, return_counts=True)
    matches = np.isin(rows, distinct)
    chance = max(counts[counts > 1].sum(), 1) / (len(trained) + 1)
    too_many = matches.any() and bdtrc(matches.sum() - 1, len(rows), chance) < _FALSE_ALARMS
    _, found = np.unique(rows[matches], return_counts=True)
    contains_all = len(found) == len(distinct) and (found >= counts).all()
    beyond_chance = bool(too_many or contains_all)
    # Where twins are common, leaving them out would leave only the unusual rows.
    ordinary = chance > _COMMON_TWINS and counts.max() > 1 and not beyond_chance
    return Overlap(matches & (not ordinary), beyond_chance)
