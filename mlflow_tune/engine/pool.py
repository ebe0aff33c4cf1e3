"""Runs tasks on joblib's workers, with whichever backend the caller has chosen."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeAlias

import joblib
from joblib.parallel import LokyBackend, get_active_backend

from mlflow_tune.engine import fit_warnings
from mlflow_tune.engine.work import Fold, SearchInputs, Task, TaskResult
from mlflow_tune.engine.worker import run_task

# Takes a key and some data, and gives for each item what a task carries in its place.
Send: TypeAlias = Callable[[str, Sequence[Any]], Sequence[Any]]


class Pool:
    """The workers of one search. `open_pool` makes it."""

    def __init__(self, parallel: Any, backend: Any, inputs: SearchInputs, send: Send) -> None:
        self.size: int = joblib.effective_n_jobs(parallel.n_jobs)
        self._parallel = parallel
        self._send = send
        self._inputs = inputs
        # Loky's workers would outlive a killed parent by minutes. Windows cannot tell them.
        watched = isinstance(backend, LokyBackend) and os.name == "posix"
        self._parent = os.getpid() if watched else None

    def run(
        self, tasks: Iterable[Task], folds: Sequence[Fold], receive: Callable[[TaskResult], None]
    ) -> None:
        """Run the tasks, and pass each result to `receive`, in this thread, as it comes in."""
        (inputs,) = self._send("data", [self._inputs])
        sent = self._send("".join(fold.key for fold in folds), folds)
        calls = (
            joblib.delayed(_work)(inputs, sent[task.fold], task, self._parent) for task in tasks
        )
        with fit_warnings.listening(self._inputs.warning_filters):
            if self._parallel.return_generator:
                self._stream(calls, receive)
                return
            while block := list(itertools.islice(calls, self.size * len(folds))):
                for done in self._parallel(block):
                    receive(done)

    def _stream(self, calls: Iterator[Any], receive: Callable[[TaskResult], None]) -> None:
        results = self._parallel(calls)
        try:
            for done in results:
                receive(done)
        except BaseException as error:
            results.throw(error)  # joblib stops its workers, and raises it again
            raise


@contextmanager
def open_pool(search: Any, inputs: SearchInputs) -> Iterator[Pool]:
    backend, _ = get_active_backend()
    parallel = joblib.Parallel(
        n_jobs=search.n_jobs,
        # Tasks are cut to size as timings come in, so they cannot all be made at once.
        pre_dispatch="2*n_jobs" if search.pre_dispatch == "all" else search.pre_dispatch,
        batch_size=1,
        return_as="generator_unordered" if backend.supports_return_generator else "list",
    )
    with _delivery(backend, inputs) as send, parallel:
        yield Pool(parallel, backend, inputs, send)


def _delivery(backend: Any, inputs: SearchInputs) -> AbstractContextManager[Send]:
    if type(backend).__name__ != "DaskDistributedBackend":
        return nullcontext(lambda _, items: items)
    from mlflow_tune.engine.dask_delivery import delivery

    return delivery(backend.client, inputs.token)


def _work(inputs: Any, fold: Any, task: Task, parent: int | None) -> TaskResult:
    if parent not in (None, os.getpid()):
        _exit_with(parent)
    if isinstance(inputs, SearchInputs):
        return run_task(inputs, fold, task)
    return run_task(inputs.redeem(), fold.redeem(), task)


@cache
def _exit_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, name="mlflow-tune-parent-watch", daemon=True).start()
