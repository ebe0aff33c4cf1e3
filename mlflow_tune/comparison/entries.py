"""A search as it enters a comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mlflow_tune.records import Candidate, SearchRecord, Value
from mlflow_tune.report.wording import readable
from mlflow_tune.stats.fairness import with_distinct_names
from mlflow_tune.values import distinct


@dataclass(frozen=True, eq=False)
class Entry:
    """Holds one search of a comparison, and the figures that follow from its record."""

    name: str  # unique in the comparison
    position: int  # among the searches as they were given
    record: SearchRecord

    @cached_property
    def winner(self) -> Candidate | None:
        return self.record.winner

    @cached_property
    def score(self) -> float:
        """Return the winner's mean on the full folds, with scikit-learn's sign."""
        return self.winner.mean(self.record.metric) if self.winner else math.nan

    @cached_property
    def winner_folds(self) -> list[float]:
        return self.winner.scores(self.record.metric).tolist() if self.winner else []

    @cached_property
    def is_halving(self) -> bool:
        return self.record.is_halving

    @property
    def tried(self) -> list[Candidate]:
        return self.record.tried

    @cached_property
    def scored(self) -> list[Candidate]:
        """List the candidates that can be compared across searches: sound, on the full folds."""
        if self.is_halving:
            return [self.winner] if self.winner else []
        return [each for each in self.record.candidates if each.is_sound(self.record.metric)]

    @cached_property
    def means(self) -> dict[int, float]:
        """Return the mean score of each scored candidate, by its index."""
        return {each.index: each.mean(self.record.metric) for each in self.scored}

    @cached_property
    def tied(self) -> list[Candidate]:
        """List the candidates that score just what the winner does, the winner included."""
        return [each for each in self.scored if is_tie(self.means[each.index], self.score)]

    @cached_property
    def varied(self) -> dict[str, list[Value]]:
        """Return the values tried, in order, of each parameter that took more than one."""
        names = dict.fromkeys(name for each in self.tried for name in each.params)
        values = {
            name: distinct(each.params[name] for each in self.tried if name in each.params)
            for name in names
        }
        return {name: tried for name, tried in values.items() if len(tried) > 1}

    @cached_property
    def fit_seconds(self) -> float:
        return sum(each.fit_seconds for each in self.record.candidates)

    @property
    def n_fits(self) -> int:
        return sum(len(each.folds) for each in self.record.candidates)

    def readable(self, score: float) -> float:
        return readable(score, self.record.setup.scoring)


def enter(records: Sequence[SearchRecord]) -> list[Entry]:
    """Give each search its entry, under a name that no other has."""
    named = zip(with_distinct_names(records), records, strict=True)
    return [Entry(each.name, at, record) for at, (each, record) in enumerate(named)]


def is_tie(a: float, b: float) -> bool:
    """Tell whether two scores differ only by rounding, as when folds are added in another order."""
    return math.isclose(a, b, rel_tol=1e-12)


def is_slower(seconds: float, other: float, fits: int) -> bool:
    """Tell whether `seconds` exceeds `other` by more than timings vary by chance."""
    return seconds > max(1.5 * other, other + 0.005 * fits)
