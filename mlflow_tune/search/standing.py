"""How far a running search has got. The fitting thread writes it, and the live pages read it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from mlflow_tune.records import Candidate, SearchRecord
from mlflow_tune.report.page import Code
from mlflow_tune.report.reasons import Reasons


class Standing:
    """Counts a search's finished candidates, and knows its leader and its pace."""

    def __init__(self, record: SearchRecord) -> None:
        self.record = record  # for its name, run and setup
        self.is_over = False  # no more candidates will come
        self.recount(())
        self.restart_clock()

    def recount(self, candidates: Iterable[Candidate]) -> None:
        self.done, self.round, self.best = 0, 0, -math.inf
        self.leader: Candidate | None = None
        self.failures = Reasons()
        self.reused: list[Candidate] = []
        for candidate in candidates:
            self.count(candidate)

    def count(self, candidate: Candidate) -> None:
        self.done += 1
        if candidate.reused_from:
            self.reused.append(candidate)
            self._done_before += 1  # it says nothing about the pace
        # Halving's rounds use different amounts of data, so each has its own leader.
        if candidate.resources is not None and candidate.round != self.round:
            self.round, self.leader, self.best = candidate.round, None, -math.inf
        if candidate.error:
            self.failures.add(candidate, [candidate.error])
        elif self.best < (mean := candidate.mean(self.record.metric)) < math.inf:
            self.leader, self.best = candidate, mean

    def restart_clock(self) -> None:
        """Start timing anew, as candidates from before a resume say nothing about the pace."""
        self._began, self._done_before = time.monotonic(), self.done

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def pace(self) -> float | None:
        """The seconds that a candidate takes, once one has finished."""
        fitted = self.done - self._done_before
        return self.seconds / fitted if fitted > 0 else None

    @property
    def seconds_left(self) -> float | None:
        setup, pace = self.record.setup, self.pace
        if not (setup.budget and pace):
            return None
        left = pace * (setup.budget - self.done)
        return max(1, min(left, (setup.time_budget or math.inf) - self.seconds))


@dataclass
class Command:
    """A command that runs several searches. It follows them, and says how to take them up again."""

    how_to_resume: Callable[[], Code]
    searches: list[Standing] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator[None]:
        token = current_command.set(self)
        try:
            yield
        finally:
            current_command.reset(token)


current_command: ContextVar[Command | None] = ContextVar("current_command", default=None)
