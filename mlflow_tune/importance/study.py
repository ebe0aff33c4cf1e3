"""Searches sorted by data set: what they say together, and how grid fared against random."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

from mlflow_tune.importance.advice import Advice
from mlflow_tune.importance.effects import Effect, SearchEffects, measure
from mlflow_tune.importance.pooling import pool
from mlflow_tune.importance.same_model import joined
from mlflow_tune.importance.suggestion import Offer, suggest
from mlflow_tune.records import SearchRecord
from mlflow_tune.stats.fairness import obstacles, with_distinct_names
from mlflow_tune.stats.intervals import corrected_difference
from mlflow_tune.values import last_step, short_names


@dataclass(frozen=True)
class GridAgainstRandom:
    """Holds how a grid search's winner fared against a random search's on one data set."""

    lead: float  # of the grid's winner, in units of the score
    winner: str | None  # "grid" or "random"; None for a difference inside the noise


@dataclass(frozen=True)
class Study:
    """Holds the measured searches of one or more data sets, and the advice that they give."""

    searches: Mapping[str, SearchEffects]  # by a name that no other has
    failures: Mapping[str, str] = field(default_factory=dict)  # why a data set has no search

    @classmethod
    def of(cls, records: Sequence[SearchRecord], failures: Mapping[str, str]) -> "Study":
        named = zip(with_distinct_names(records), records, strict=True)
        return cls({each.name: measure(record) for each, record in named}, failures)

    @cached_property
    def data_sets(self) -> dict[str, list[SearchEffects]]:
        """Group the searches by their data, under each data set's name.

        A study names its searches "<data set>/<search>".
        """
        by_data: dict[str, list[str]] = defaultdict(list)
        for name, search in self.searches.items():
            by_data[search.record.setup.data.digest].append(name)
        groups: dict[str, list[SearchEffects]] = {}
        for names in by_data.values():
            prefix, *others = {self.searches[name].record.name.rpartition("/")[0] for name in names}
            is_free = prefix and not others and prefix not in groups
            groups[prefix if is_free else names[0]] = [self.searches[name] for name in names]
        return groups

    @cached_property
    def names(self) -> dict[str, str]:
        """Return a short name for people for each parameter that some search varied."""
        spaces = [search.space for search in self.searches.values()]
        return short_names(space.axes[column].name for space in spaces for column in space.varied)

    @cached_property
    def models(self) -> list[str]:
        """List the models that were tuned, first the one that did best on the most data sets."""
        wins = Counter(_model(max(each, key=_standing)) for each in self.data_sets.values())
        models = dict.fromkeys(map(_model, self.searches.values()))
        return sorted(models, key=lambda model: -wins[model])

    @cached_property
    def by_data_set(self) -> dict[str, SearchEffects]:
        """Return what the advice rests on: each data set's searches of one model, read as one."""
        alike = {
            name: [search for search in searches if _model(search) == self.models[0]]
            for name, searches in self.data_sets.items()
        }
        return {name: joined(max(each, key=_breadth), each) for name, each in alike.items() if each}

    @cached_property
    def lead(self) -> SearchEffects:
        """Return the search whose space the advice is applied to."""
        return max(self.by_data_set.values(), key=_telling)

    def effects_of(self, name: str) -> list[Effect]:
        return [each.effects[name] for each in self.by_data_set.values() if name in each.effects]

    @cached_property
    def advice(self) -> dict[str, Advice]:
        return pool(sorted(self.by_data_set.values(), key=lambda each: each is not self.lead))

    @cached_property
    def suggestion(self) -> list[dict[str, Offer]]:
        return suggest(self.lead.space, self.advice)

    @cached_property
    def grid_against_random(self) -> dict[str, GridAgainstRandom]:
        return {
            name: pair
            for name, each in self.data_sets.items()
            if (pair := _grid_against_random(each))
        }


def _model(search: SearchEffects) -> str:
    """Name the last step alone, since the preprocessing may follow each data set's columns."""
    return last_step(search.record.setup.estimator)


def _standing(search: SearchEffects) -> tuple[bool, float]:
    winner = search.record.winner
    return (True, winner.mean(search.record.metric)) if winner else (False, 0.0)


def _breadth(search: SearchEffects) -> tuple[int, int]:
    return len(search.seen.scores), sum(len(axis.levels) for axis in search.space.axes)


def _telling(search: SearchEffects) -> tuple[int, int, int]:
    return ("too_few", "within_noise", "measured").index(search.verdict), *_breadth(search)


def _grid_against_random(searches: Sequence[SearchEffects]) -> GridAgainstRandom | None:
    """Compare a grid and a random search of one model, or return None if no pair is comparable."""
    ranked = sorted(searches, key=_standing, reverse=True)
    for pair in permutations(ranked, 2):
        strategies = [each.record.setup.strategy for each in pair]
        are_rivals = strategies == ["grid", "random"] and _model(pair[0]) == _model(pair[1])
        if are_rivals and (found := _lead_of_grid(*(each.record for each in pair))):
            return found
    return None


def _lead_of_grid(grid: SearchRecord, random: SearchRecord) -> GridAgainstRandom | None:
    if not (grid.winner and random.winner) or obstacles([grid, random]):
        return None
    folds = grid.winner.scores(grid.metric), random.winner.scores(random.metric)
    lead = corrected_difference(*folds, grid.setup.fold_sizes, scoring=grid.setup.scoring)
    clear = "grid" if lead.low > 0 else "random" if lead.high < 0 else None
    return GridAgainstRandom(lead.value, clear)
