"""Reads an experiment's attempts: each `run`, and each search that was fitted from Python."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from mlflow.entities import Run

from mlflow_tune.errors import InputError
from mlflow_tune.records import Candidate, SearchRecord
from mlflow_tune.tracking import names, reader
from mlflow_tune.tracking.queries import NO_CANDIDATES, every_page

_PAGE = 200


@dataclass(frozen=True)
class Attempt:
    run: Run
    searches: Sequence[Run]
    records: Sequence[SearchRecord]  # one for each search, with no candidate but its best
    winner: SearchRecord | None
    version: tuple[str, int] | None  # the name and number that its winner was last registered as

    @property
    def name(self) -> str:
        return str(self.run.info.run_name)

    @property
    def note(self) -> str:
        return str(self.run.data.tags.get(names.NOTE, ""))

    @property
    def lead(self) -> SearchRecord | None:
        """The search that stands for it: the winner, or else the first."""
        return self.winner or next(iter(self.records), None)

    @property
    def seconds(self) -> float | None:
        info = self.run.info
        return (info.end_time - info.start_time) / 1000 if info.end_time else None

    def count(self, metric: str) -> int:
        return int(sum(each.data.metrics.get(metric, 0) for each in self.searches))


def recent_runs(client: Any, experiment_id: str, most: int | None = None) -> list[Run]:
    """Return an experiment's runs but for the candidates, newest first: all, or the `most`."""
    search = partial(client.search_runs, [experiment_id], NO_CANDIDATES, max_results=most or 1000)
    return list(islice(every_page(search), most))


def attempts_among(client: Any, runs: Sequence[Run]) -> list[Attempt]:
    """Return the attempts among some runs that are given newest first, oldest first."""
    under: dict[str, list[Run]] = {}
    for search in filter(reader.is_search, reversed(runs)):
        under.setdefault(search.data.tags.get(names.PARENT, ""), []).append(search)
    outer = {run.info.run_id for run in runs if names.SEED in run.data.tags}
    groups = [
        (run, under.get(run.info.run_id, []) if names.SEED in run.data.tags else [run])
        for run in reversed(runs)
        if _is_attempt(run, outer)
    ]
    best = dict(_best_candidates(client, [search for _, own in groups for search in own]))
    return [_attempt(run, searches, best) for run, searches in groups]


def _is_attempt(run: Run, outer_runs: set[str]) -> bool:
    tags = run.data.tags
    if reader.is_search(run):
        # `run` gives its searches notes, which tell them even where their outer run is not at hand.
        return names.NOTES not in tags and tags.get(names.PARENT) not in outer_runs
    return names.SEED in tags and tags.get(names.ROLE) == "comparison"  # a study is no attempt


def _best_candidates(client: Any, searches: Sequence[Run]) -> Iterator[tuple[str, Candidate]]:
    ids = [it for each in searches if (it := each.data.tags.get(names.BEST_RUN_ID, "")).isalnum()]
    for start in range(0, len(ids), _PAGE):
        listed = ", ".join(f"'{each}'" for each in ids[start : start + _PAGE])
        where = f"attributes.run_id IN ({listed})"
        for child in client.search_runs([searches[0].info.experiment_id], where):
            if candidate := reader.candidate_of(child):
                yield child.info.run_id, candidate


def _attempt(run: Run, searches: Sequence[Run], best: dict[str, Candidate]) -> Attempt:
    records = []
    for search in searches:
        found = best.get(search.data.tags.get(names.BEST_RUN_ID, ""))
        with suppress(InputError):  # it has lost its setup, or is of a newer format
            records.append(reader.with_candidates(search, (found,) if found else ())[0])
    won = run.data.tags.get(names.WINNER_RUN_ID, run.info.run_id)
    winner = next((each for each in records if each.run_id == won and each.winner), None)
    uris = (it.data.tags.get(names.MODEL_VERSION) for it in searches if it.info.run_id == won)
    name, _, number = (next(uris, None) or "").removeprefix("models:/").rpartition("/")
    return Attempt(run, searches, records, winner, (name, int(number)) if number else None)
