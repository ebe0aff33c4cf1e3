"""The parent run while its search goes on: it takes each candidate, and shows the progress."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from mlflow_tune.credentials import redact
from mlflow_tune.errors import reason_of
from mlflow_tune.records import Candidate, SearchRecord, Setup
from mlflow_tune.report.page import Code
from mlflow_tune.report.search_words import model_of
from mlflow_tune.search.progress import Progress, progress_display
from mlflow_tune.search.request import FitRequest
from mlflow_tune.search.resuming import check_same_search
from mlflow_tune.search.standing import Standing, current_command
from mlflow_tune.search.unfinished_pages import count_of, ended_page, running_page
from mlflow_tune.tracking import layout, names
from mlflow_tune.tracking.delivery.messages import DeleteRun
from mlflow_tune.tracking.descriptions import RESUME
from mlflow_tune.tracking.open_run import LiveState, OpenRun
from mlflow_tune.tracking.reader import StoredSearch
from mlflow_tune.tracking.scope import connect, open_run

BRIEF_WAIT_SECONDS = 2.0  # for the store, where fitting is still to come

_log = logging.getLogger("mlflow_tune")


class Parent:
    """Stores each candidate of a running search as a child run, and keeps its standing."""

    def __init__(self, run: OpenRun, progress: Progress, resumed: StoredSearch | None) -> None:
        self.run = run
        self.progress, self.standing = progress, progress.standing
        self.is_resumed = resumed is not None
        self._record = self.standing.record
        self._command = current_command.get()
        self._candidates: dict[int, Candidate] = {}
        self._unclosed = dict(resumed.unclosed) if resumed else {}
        for candidate in self._record.candidates:
            # A crash may have come between a child's record and its closing.
            (self.add if candidate.index in self._unclosed else self._count)(candidate)
        self.standing.restart_clock()
        if self._command:
            self._command.searches.append(self.standing)

    def add(self, candidate: Candidate) -> None:
        if candidate.index in self._candidates:  # such as one whose error ended the search
            self.remove(candidate.index)
        is_begun = self._unclosed.pop(candidate.index, None) is not None
        token = layout.write_candidate(self.run, self._record.setup, candidate, again=is_begun)
        self._count(replace(candidate, run_id=token))
        if self.standing.leader:
            layout.write_best_so_far(self.run, self.standing.best, step=self.standing.done)

    def remove(self, index: int) -> None:
        """Delete a candidate's child, and count the rest again."""
        self.run.other(str(self._candidates.pop(index).run_id)).send(DeleteRun())
        self.standing.recount(self._candidates.values())

    def _count(self, candidate: Candidate) -> None:
        self._candidates[candidate.index] = candidate
        self.standing.count(candidate)
        self.progress.update()

    def record(self) -> SearchRecord:
        candidates = tuple(self._candidates[index] for index in sorted(self._candidates))
        return replace(self._record, candidates=candidates)

    def live_state(self) -> LiveState | None:
        if self.standing.is_over:  # the outcome is written, or about to be
            return None
        left, searches = self.standing.seconds_left, [self.standing]
        page = running_page(self._count_text(), left, searches, self._how_to_resume())
        return LiveState(
            page, f"A {self._record.setup.strategy} search of {model_of(self._record)}."
        )

    def end_early(self, error: BaseException) -> None:
        """Say on the run what has ended it, what is stored, and how to go on."""
        self.progress.close()
        if not isinstance(error, KeyboardInterrupt):
            self.run.status = "FAILED"
            self.run.log(tags={names.ERROR: reason_of(error)})
        page = ended_page(error, self._count_text(), [self.standing], self._how_to_resume())
        self.run.describe(*page)

    def _count_text(self) -> str:
        return count_of(self.standing.done, self._record.setup.budget)

    def _how_to_resume(self) -> Code:
        if self._command:
            return self._command.how_to_resume()
        call = f"TrackedSearch(search, resume={self.run.id!r}).fit(X, y)"
        return Code(call, RESUME)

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
    tags = {key: redact(str(value)) for key, value in (request.tags or {}).items()}
    setup = replace(setup, data=replace(setup.data, name=tags.get(names.DATA_NAME, "")))
    with open_run(
        name,
        role="search",
        tracking_uri=connect(request.tracking_uri),
        experiment=request.experiment,
        tags=tags | layout.setup_tags(setup),
        reopen=resumed.record.run_id if resumed else None,
    ) as run:
        address = _announce(run, setup, resumed)
        if resumed:
            limited = replace(resumed.record.setup, time_budget=setup.time_budget)
            record = replace(resumed.record, setup=limited)
        else:
            record = SearchRecord(name, run.id, run.experiment_id, setup, ())
        with progress_display(request.progress, Standing(record), address) as progress:
            parent = Parent(run, progress, resumed)
            with run.live(parent.live_state), _ending_recorded(parent):
                yield parent


@contextmanager
def _ending_recorded(parent: Parent) -> Iterator[None]:
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        parent.end_early(error)
        if isinstance(error, KeyboardInterrupt) and parent.run.is_listed:
            hint = "Stopped. To fit the rest, use TrackedSearch(..., resume=%r)."
            _log.warning(hint, parent.run.id)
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
    layout.write_view(run, setup)
    return run.store.run_url(run.experiment_id, run.id) or run.store.ui_command()
