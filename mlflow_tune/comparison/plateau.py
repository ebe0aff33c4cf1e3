"""The candidates that are as good as the winner, as far as the folds can tell."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlflow_tune.comparison.entries import Entry, is_slower, is_tie
from mlflow_tune.records import Candidate
from mlflow_tune.stats.intervals import corrected_difference
from mlflow_tune.values import is_number

# By scikit-learn's conventions, these make a model more complex as they rise (1) or fall (-1).
_COMPLEXITY = {
    **dict.fromkeys(["C", "degree", "max_depth", "max_leaf_nodes", "num_leaves"], 1),
    **dict.fromkeys(["n_components", "n_estimators"], 1),
    **dict.fromkeys(["alpha", "ccp_alpha", "l2_regularization", "n_neighbors"], -1),
    **dict.fromkeys(["min_samples_leaf", "min_samples_split"], -1),
}


@dataclass(frozen=True)
class Plateau:
    """Holds each search's candidates that the folds cannot tell from the winner."""

    winner: Entry
    members: dict[Entry, dict[int, Candidate]]  # by index

    def holds(self, entry: Entry, candidate: Candidate) -> bool:
        return candidate.index in self.members[entry]

    def __iter__(self) -> Iterator[tuple[Entry, Candidate]]:
        return ((entry, each) for entry, held in self.members.items() for each in held.values())

    def __len__(self) -> int:
        return sum(map(len, self.members.values()))

    @property
    def scores(self) -> list[float]:
        return [entry.means[candidate.index] for entry, candidate in self]


def find_plateau(entries: Sequence[Entry], winner: Entry) -> Plateau:
    """Find the best candidates, down to the first that the folds can tell from the winner.

    That one is more than a standard error behind, or clearly behind fold by fold. So the plateau is
    a range of scores, and holds every candidate in it.
    """
    floor, setup = winner.score - standard_error(winner), winner.record.setup

    def is_behind(entry: Entry, candidate: Candidate) -> bool:
        mean = entry.means[candidate.index]
        if mean < floor:
            return not is_tie(mean, floor)
        scores = candidate.scores(entry.record.metric)
        lead = corrected_difference(
            winner.winner_folds, scores, setup.fold_sizes, scoring=setup.scoring
        )
        return lead.low > 0

    behind = (it.means[each.index] for it in entries for each in it.scored if is_behind(it, each))
    edge = max(behind, default=-math.inf)
    members = {
        entry: {
            each.index: each
            for each in entry.scored
            if (mean := entry.means[each.index]) > edge and not is_tie(mean, edge)
        }
        for entry in entries
    }
    return Plateau(winner, members)


def standard_error(entry: Entry) -> float:
    """Return the standard error of the winner's mean.

    A single split has no spread and gives 0, except for accuracy, which is a binomial share.
    """
    scores, setup = entry.winner_folds, entry.record.setup
    if len(scores) > 1:
        return float(np.std(scores, ddof=1)) / math.sqrt(len(scores))
    if setup.scoring.name == "accuracy" and 0 <= entry.score <= 1:
        return math.sqrt(entry.score * (1 - entry.score) / setup.fold_sizes[0][1])
    return 0.0


def cheapest(plateau: Plateau, best: Candidate) -> tuple[Entry, Candidate] | None:
    """Return the plateau's quickest candidate to fit, if the winner is markedly slower."""
    entry, quickest = min(plateau, key=lambda member: member[1].fit_seconds)
    saves_time = is_slower(best.fit_seconds, quickest.fit_seconds, len(best.folds))
    return (entry, quickest) if saves_time else None


def simplest(plateau: Plateau, best: Candidate) -> tuple[Entry, Candidate] | None:
    """Return a candidate of the plateau that is simpler than the winner, if there is one.

    It must be of the winner's model, simpler in some known way and more complex in none.
    """
    estimator = plateau.winner.record.setup.estimator_digest
    found, bound = None, _complexity(best)
    for entry, candidate in plateau:
        own = _complexity(candidate)
        is_alike = entry.record.setup.estimator_digest == estimator and own.keys() == bound.keys()
        if is_alike and own != bound and all(own[name] <= bound[name] for name in own):
            found, bound = (entry, candidate), own
    return found


def _complexity(candidate: Candidate) -> dict[str, float]:
    return {
        name: sign * (math.inf if value is None else value)
        for name, value in candidate.params.items()
        if (sign := _COMPLEXITY.get(name.rpartition("__")[2]))
        and (value is None or is_number(value))
    }
