"""Ranks the attempts that can be compared, and picks the one to ship."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mlflow.exceptions import MlflowException

from mlflow_tune.records import SearchRecord
from mlflow_tune.stats.fairness import obstacles
from mlflow_tune.stats.intervals import corrected_difference
from mlflow_tune.tracking import names
from mlflow_tune.tracking.history.attempts import Attempt
from mlflow_tune.tracking.history.changes import changes


@dataclass(frozen=True)
class Entry:
    """An attempt in its history. Only those with the same `group` are ranked together."""

    attempt: Attempt
    changed: str
    group: int | None = None
    rank: int | None = None
    is_within_noise: bool = False  # of its group's best, as that one is itself
    is_to_ship: bool = False
    is_live: bool = False  # known only of the one to ship

    @property
    def score(self) -> float:
        record = self.attempt.winner
        return record.winner.mean(record.metric) if record and record.winner else math.nan


def history_of(client: Any, attempts: Sequence[Attempt]) -> list[Entry]:
    """Return an entry for each attempt. Group 1 is that of the newest with a winner."""
    entries, before = [], None
    for attempt in attempts:
        found = ", ".join(changes(before, attempt)) or "nothing" if before and attempt.lead else ""
        entries.append(Entry(attempt, found))
        before = attempt if attempt.lead else before
    outdated = {it for attempt in attempts for each in attempt.records for it in each.outdates}
    groups: list[tuple[SearchRecord, bool, list[int]]] = []
    for at in reversed(range(len(entries))):
        if record := attempts[at].winner:
            is_stale = any(each.lineage in outdated for each in record.candidates)
            alike = (
                own
                for it, stale, own in groups
                if stale == is_stale and not obstacles([it, record])
            )
            members = next(alike, None)
            if members is None:
                groups.append((record, is_stale, members := []))
            members.append(at)
    for group, (*_, members) in enumerate(groups, start=1):
        for at, entry in _ranked({at: entries[at] for at in members}):
            entries[at] = replace(entry, group=group)
    return _with_one_to_ship(client, entries)


def _with_one_to_ship(client: Any, entries: list[Entry]) -> list[Entry]:
    """Mark the best attempt of group 1: of equals, the newest whose version still exists."""
    best = [at for at, each in enumerate(entries) if (each.group, each.rank) == (1, 1)]
    for at in reversed(best):
        attempt = entries[at].attempt
        if version := _still_registered(client, attempt):
            is_live = names.CHAMPION in version.aliases
            entries[at] = replace(entries[at], is_to_ship=True, is_live=is_live)
            return entries
        entries[at] = replace(entries[at], attempt=replace(attempt, version=None))
    for at in best[-1:]:
        entries[at] = replace(entries[at], is_to_ship=True)
    return entries


def _still_registered(client: Any, attempt: Attempt) -> Any:
    """Return the attempt's version, unless it is deleted or its number now means another model."""
    with suppress(MlflowException):
        if attempt.version and attempt.winner:
            version = client.get_model_version(attempt.version[0], str(attempt.version[1]))
            if version.tags.get(names.SEARCH_RUN_ID) == attempt.winner.run_id:
                return version
    return None


def _ranked(group: dict[int, Entry]) -> Iterator[tuple[int, Entry]]:
    """Rank comparable attempts. Equal scores share a rank."""
    scores = sorted((entry.score for entry in group.values()), reverse=True)
    ranks = {score: rank for rank, score in reversed([*enumerate(scores, start=1)])}
    best = next(entry for entry in group.values() if entry.score == scores[0])
    for at, entry in group.items():
        is_close = not _leads(best.attempt, entry.attempt, max(1, len(ranks) - 1))
        yield at, replace(entry, rank=ranks[entry.score], is_within_noise=is_close)


def _leads(best: Attempt, other: Attempt, comparisons: int) -> bool:
    assert best.winner
    records, setup = (best.winner, other.winner), best.winner.setup
    ours, theirs = (it.winner.scores(it.metric) for it in records if it and it.winner)
    options: dict[str, Any] = {"scoring": setup.scoring, "comparisons": comparisons}
    return corrected_difference(ours, theirs, setup.fold_sizes, **options).low > 0
