"""Cuts the planned candidates into blocks, each of which runs over all its folds.

Small blocks make candidates finish steadily. Large ones spread the cost of sending a task, and of
shared steps too big to keep. So blocks start at one fit and follow the timings that come back.
"""

import itertools
from collections.abc import Iterable, Iterator

from mlflow_tune.engine.sharing.grouping import Group
from mlflow_tune.engine.work import PlannedFit, TaskResult

_SENT_TASK_SECONDS = 0.04  # long enough for sending it to a worker not to count
_WORK_PER_REPEAT = 4  # a task should fit for this many times as long as it repeats shared steps
_MOST_GROUPS = 16
_MEMORY = 0.9  # how long a slow fit keeps blocks small: the next candidate may be as slow


class Blocks:
    """Cuts groups of candidates into blocks, and learns from the timings how large to make them."""

    def __init__(self, *, one_worker: bool) -> None:
        self._one_worker = one_worker
        self._size = 1
        self._wanted_size = 1
        self._group_seconds = 0.0

    def cut(self, groups: Iterable[Group]) -> Iterator[tuple[PlannedFit, ...]]:
        for alone, run in itertools.groupby(groups, self._must_run_alone):
            while block := list(itertools.islice(run, 1 if alone else self._size)):
                yield tuple(fit for group in block for fit in group.fits)
                self._size = min(2 * self._size, self._wanted_size)

    def _must_run_alone(self, group: Group) -> bool:
        """Return whether a group needs a block of its own to keep global draws in order.

        With one worker, they come in a fixed order: a candidate's folds in turn.
        """
        return self._one_worker and group.may_draw

    def learn(self, done: TaskResult) -> None:
        """Adjust the size of later blocks to the timings of a finished task."""
        # The slowest, since candidates that came almost free with another say nothing.
        slowest = max(outcome.ended - outcome.started for outcome in done.outcomes)
        self._group_seconds = max(
            slowest - done.repeated_seconds, _MEMORY * self._group_seconds, 1e-6
        )
        shortest = 0.0 if self._one_worker else _SENT_TASK_SECONDS
        seconds = max(shortest, _WORK_PER_REPEAT * done.repeated_seconds)
        self._wanted_size = max(1, int(min(_MOST_GROUPS, seconds / self._group_seconds)))
