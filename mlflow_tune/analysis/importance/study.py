"""Searches sorted by data set: what they say together, and how grid fared against random."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

from mlflow_tune.analysis.comparison.entries import enter
from mlflow_tune.analysis.comparison.verdict import judge
from mlflow_tune.analysis.importance.advice import Advice
from mlflow_tune.analysis.importance.effects import Effect, SearchEffects, measure
from mlflow_tune.analysis.importance.joining import joined
from mlflow_tune.analysis.importance.pooling import pool
from mlflow_tune.analysis.importance.suggestion import Offer, suggest
from mlflow_tune.records import SearchRecord
from mlflow_tune.values import short_names


@dataclass(frozen=True)
class Duel:
    """The winners of a grid and a random search on one data set."""

    lead: float  # of the grid's, in score
    winner: str | None  # "grid" or "random"; None for a difference inside the noise


@dataclass(frozen=True)
class Study:
    """One search is a study of one data set."""

    searches: Mapping[str, SearchEffects]  # by a name that no other has
    failures: Mapping[str, str] = field(default_factory=dict)  # why a data set has no search

    @classmethod
    def of(cls, records: Sequence[SearchRecord], failures: Mapping[str, str]) -> "Study":
        return cls({entry.name: measure(entry.record) for entry in enter(records)}, failures)

    @cached_property
    def data_sets(self) -> dict[str, list[SearchEffects]]:
        """Told apart by their data. A study names its searches "<data set>/<search>"."""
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
        """Each parameter that some search varied, as people read it."""
        spaces = [search.space for search in self.searches.values()]
        return short_names(space.axes[column].name for space in spaces for column in space.varied)

    @cached_property
    def models(self) -> list[str]:
        """First the one that did best on the most data sets."""
        wins = Counter(_model(max(each, key=_standing)) for each in self.data_sets.values())
        models = dict.fromkeys(map(_model, self.searches.values()))
        return sorted(models, key=lambda model: -wins[model])

    @cached_property
    def speakers(self) -> dict[str, SearchEffects]:
        """What the advice rests on, by data set: the searches of one model, read as one."""
        alike = {
            name: [search for search in searches if _model(search) == self.models[0]]
            for name, searches in self.data_sets.items()
        }
        return {name: joined(max(each, key=_breadth), each) for name, each in alike.items() if each}

    @cached_property
    def lead(self) -> SearchEffects:
        """The search whose space the advice is applied to."""
        return max(self.speakers.values(), key=_telling)

    def effects_of(self, name: str) -> list[Effect]:
        return [each.effects[name] for each in self.speakers.values() if name in each.effects]

    @cached_property
    def advice(self) -> dict[str, Advice]:
        return pool(sorted(self.speakers.values(), key=lambda each: each is not self.lead))

    @cached_property
    def suggestion(self) -> list[dict[str, Offer]]:
        return suggest(self.lead.space, self.advice)

    @cached_property
    def duels(self) -> dict[str, Duel]:
        return {name: duel for name, each in self.data_sets.items() if (duel := _duel(each))}


def _model(search: SearchEffects) -> str:
    """The last step alone, since the preprocessing may follow each data set's columns."""
    text = search.record.setup.estimator
    while text.startswith("Pipeline("):
        text = text.removeprefix("Pipeline(").removesuffix(")")
        tails = (text[at + 2 :] for at in range(len(text)) if text.startswith(", ", at))
        # A comma inside a step's brackets leaves a tail that closes more than it opens.
        text = min((t for t in (text, *tails) if t.count("(") == t.count(")")), key=len)
    return text


def _standing(search: SearchEffects) -> tuple[bool, float]:
    winner = search.record.winner
    return (True, winner.mean(search.record.metric)) if winner else (False, 0.0)


def _breadth(search: SearchEffects) -> tuple[int, int]:
    return len(search.seen.scores), sum(len(axis.levels) for axis in search.space.axes)


def _telling(search: SearchEffects) -> tuple[int, int, int]:
    return ("too_few", "within_noise", "measured").index(search.verdict), *_breadth(search)


def _duel(searches: Sequence[SearchEffects]) -> Duel | None:
    """None unless one model has both searches, and they may be compared."""
    ranked = sorted(searches, key=_standing, reverse=True)
    for pair in permutations(ranked, 2):
        strategies = [each.record.setup.strategy for each in pair]
        if strategies == ["grid", "random"] and _model(pair[0]) == _model(pair[1]):
            grid, random = enter([each.record for each in pair])
            verdict = judge([grid, random])
            if verdict.leads and verdict.winner:
                clear = verdict.winner.record.setup.strategy
                return Duel(
                    grid.score - random.score, clear if verdict.kind == "clear_winner" else None
                )
    return None
