"""The parent run while its search goes on: it takes each candidate, and shows the progress."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from mlflow_tune.credentials import redact
from mlflow_tune.records import Candidate, SearchRecord, Setup
from mlflow_tune.search.progress import Progress, progress_display
from mlflow_tune.search.request import FitRequest
from mlflow_tune.search.resuming import check_same_search
from mlflow_tune.tracking import layout, names
from mlflow_tune.tracking.delivery.messages import DeleteRun
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.reader import StoredSearch
from mlflow_tune.tracking.scope import connect, enclosing_run, open_run

BRIEF_WAIT_SECONDS = 2.0  # for the store, where fitting is still to come

_log = logging.getLogger("mlflow_tune")


class Parent:
    """Stores each candidate of a running search as a child run, and tracks the best score."""

    def __init__(
        self, run: OpenRun, record: SearchRecord, progress: Progress, resumed: StoredSearch | None
    ) -> None:
        self.run = run
        self.progress = progress
        self.is_resumed = resumed is not None
        self._record = record
        self._candidates: dict[int, Candidate] = {}
        self._unclosed = dict(resumed.unclosed) if resumed else {}
        self._round, self._best_so_far = 0, -math.inf
        for candidate in record.candidates:
            # A crash may have come between a child's record and its closing.
            (self.add if candidate.index in self._unclosed else self._count)(candidate)
        progress.restart_clock()

    def add(self, candidate: Candidate) -> None:
        if candidate.index in self._candidates:  # such as one whose error ended the search
            self.remove(candidate.index)
        is_begun = self._unclosed.pop(candidate.index, None) is not None
        token = layout.write_candidate(self.run, self._record.setup, candidate, again=is_begun)
        self._count(replace(candidate, run_id=token))
        if math.isfinite(self._best_so_far):
            layout.write_best_so_far(self.run, self._best_so_far, step=len(self._candidates))

    def remove(self, index: int) -> None:
        """Delete a candidate's child, and count the rest again."""
        self.run.other(str(self._candidates.pop(index).run_id)).send(DeleteRun())
        self._best_so_far = -math.inf
        if rest := [
            each for each in self._candidates.values() if each.is_sound(self._record.metric)
        ]:
            self._count(max(rest, key=lambda each: (each.round, each.mean(self._record.metric))))

    def _count(self, candidate: Candidate) -> None:
        self._candidates[candidate.index] = candidate
        # Halving's rounds use different amounts of data, so each starts its own count.
        if candidate.resources is not None and candidate.round != self._round:
            self._round, self._best_so_far = candidate.round, -math.inf
        if candidate.is_sound(self._record.metric):
            self._best_so_far = max(self._best_so_far, candidate.mean(self._record.metric))
        self.progress.update(len(self._candidates), self._best_so_far)

    def record(self) -> SearchRecord:
        candidates = tuple(self._candidates[index] for index in sorted(self._candidates))
        return replace(self._record, candidates=candidates)

    def fail(self, error: BaseException) -> None:
        self.run.status = "FAILED"
        self.run.log(tags={names.ERROR: redact(f"{type(error).__name__}: {error}")})

    def close_leftovers(self) -> None:
        """Mark as killed the children that an earlier attempt left open, if they still are."""
        for run_id in self._unclosed.values():
            self.run.other(run_id).set_status("KILLED")


@contextmanager
def open_parent(
    setup: Setup, request: FitRequest, resumed: StoredSearch | None
) -> Iterator[Parent]:
    """Open a search's parent run, or reopen a resumed one, and record how the search ends."""
    if resumed:
        check_same_search(resumed.record.run_id, resumed.record.setup, setup)
    name = resumed.record.name if resumed else request.name or setup.strategy
    store = connect(request.tracking_uri)
    tags = (request.tags or {}).items()
    stands_alone = enclosing_run(store) is None
    with (
        open_run(
            name,
            role="search",
            tracking_uri=store,
            experiment=request.experiment,
            tags={**{key: redact(str(value)) for key, value in tags}, **layout.setup_tags(setup)},
            reopen=resumed.record.run_id if resumed else None,
        ) as run,
        progress_display(request.progress, name, setup, _announce(run, setup, resumed)) as progress,
    ):
        if resumed:
            limited = replace(resumed.record.setup, time_budget=setup.time_budget)
            record = replace(resumed.record, setup=limited)
        else:
            record = SearchRecord(name, run.id, run.experiment_id, setup, ())
        parent = Parent(run, record, progress, resumed)
        try:
            yield parent
        except KeyboardInterrupt:
            if stands_alone:
                _log.warning("Stopped. To fit the rest, use TrackedSearch(..., resume=%r).", run.id)
            raise
        except Exception as error:
            parent.fail(error)
            raise
        finally:
            parent.close_leftovers()


def _announce(run: OpenRun, setup: Setup, resumed: StoredSearch | None) -> str:
    """Store what is known before the first fit, and say where to watch."""
    stored = resumed.run.data.params if resumed else {}
    params = layout.setup_params(setup)
    run.log(params={key: params[key] for key in params if names.key(key) not in stored})
    if resumed and names.ERROR in resumed.run.data.tags:
        run.log(tags={names.ERROR: ""})
    run.writer.settle(BRIEF_WAIT_SECONDS)
    layout.write_dataset(run, setup)
    return run.store.run_url(run.experiment_id, run.id) or run.store.ui_command()
