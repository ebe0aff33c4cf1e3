"""What `mlflow-tune run` ends with, for people and for programs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlflow_tune.report.result import ShownResult
from mlflow_tune.tracking.open_run import OpenRun


@dataclass(frozen=True)
class RunResult:
    pages: Sequence[ShownResult]
    lines: Sequence[str]  # printed after the pages and never wrapped, so that they can be copied
    facts: dict[str, Any]
    failure: str | None = None  # there are results, and still the command has failed

    def unless_waiting(self, run: OpenRun) -> "RunResult":
        """Return this result, marked as a failure if some of its records still wait on disk."""
        if not run.writer.undelivered:
            return self
        return replace(
            self, failure="The run is not in the store yet. To complete it, run: mlflow-tune sync"
        )


def closing_lines(run: OpenRun) -> list[str]:
    return [f"Run: {run.id}", *run.store.where_to_look(run.experiment_id, run.id)]
