"""Cuts the planned candidates into blocks, each of which runs over all its folds.

Small blocks make candidates finish steadily. Large ones spread the cost of sending a task, and of
shared steps too big to keep. So blocks start at one fit and follow the timings that come back.
"""

import itertools
from collections.abc import Iterable, Iterator

from mlflow_tune.engine.sharing.plan import Group
from mlflow_tune.engine.work import Fit, Report

_TASK_SECONDS = 0.05
_WORK_PER_REPEAT = 4  # a task should fit for this many times as long as it repeats shared steps
_MOST_GROUPS = 32


class Blocks:
    def __init__(self, *, in_plain_order: bool) -> None:
        """`in_plain_order`: one worker runs it all, so the order of global draws is fixed."""
        self._in_plain_order = in_plain_order
        self._size = 1

    def cut(self, groups: Iterable[Group]) -> Iterator[tuple[Fit, ...]]:
        for alone, run in itertools.groupby(groups, self._must_run_alone):
            while block := list(itertools.islice(run, 1 if alone else self._size)):
                yield tuple(fit for group in block for fit in group.fits)

    def _must_run_alone(self, group: Group) -> bool:
        return self._in_plain_order and group.may_draw

    def learn(self, report: Report) -> None:
        seconds = report.trials[-1].ended - report.trials[0].started - report.repeated_seconds
        wanted = max(_TASK_SECONDS, _WORK_PER_REPEAT * report.repeated_seconds)
        # Candidates that came almost free with another say nothing about the next group's cost.
        slowest = max(trial.ended - trial.started for trial in report.trials)
        each = max(seconds / len(report.trials), slowest - report.repeated_seconds, 1e-6)
        self._size = max(1, min(_MOST_GROUPS, int(wanted / each)))
