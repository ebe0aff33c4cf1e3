"""Opens runs, nests them where the caller is, and always ends each with the right status."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NoReturn

import mlflow
from mlflow.entities import Run

from mlflow_tune.tracking import mlflow_private, names
from mlflow_tune.tracking.delivery.messages import DescribeExperiment, StartRun
from mlflow_tune.tracking.delivery.tokens import new_token
from mlflow_tune.tracking.delivery.writer import Writer
from mlflow_tune.tracking.experiments import experiment_id_for
from mlflow_tune.tracking.open_run import Entries, OpenRun, now_ms, tag_texts
from mlflow_tune.tracking.queries import find_run, get_run
from mlflow_tune.tracking.source import only_source, source_tags
from mlflow_tune.tracking.store import Store

_log = logging.getLogger("mlflow_tune")
_innermost: ContextVar[OpenRun | None] = ContextVar("innermost_run", default=None)


class Terminated(KeyboardInterrupt):
    """SIGTERM, raised so that it takes the same way out as Ctrl-C."""


def connect(tracking_uri: str | Store | None = None) -> Store:
    """Return a store that answers or, inside an open run, that run's, which may be down by now."""
    if isinstance(tracking_uri, Store):
        return tracking_uri
    enclosing = _innermost.get()
    if enclosing and (tracking_uri is None or Store(tracking_uri).uri == enclosing.store.uri):
        return enclosing.store
    return Store.open(tracking_uri)


def enclosing_run(store: Store) -> OpenRun | None:
    """Return the innermost run that `open_run` has open here, if it is in `store`."""
    run = _innermost.get()
    return run if run and run.store.uri == store.uri else None


def callers_run(store: Store) -> Run | None:
    """Return the caller's active run, or else that of `mlflow run`, if `store` holds it."""
    active = mlflow.active_run()
    run_id = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")
    return get_run(store, run_id) if run_id else None


@contextmanager
def open_run(
    name: str,
    *,
    role: str,
    tracking_uri: str | Store | None = None,
    experiment: str | None = None,
    experiment_id: str | None = None,
    tags: Entries | None = None,
    launcher: bool = False,
    reopen: str | None = None,
    code_folder: Path | None = None,
) -> Iterator[OpenRun]:
    """Open a run for the block: a new one, nested where the caller is, or one that exists.

    `reopen` names a run to continue, and `launcher` continues the one that `mlflow run` made. The
    commit that is recorded is that of `code_folder`, or of the running script.
    """
    store = connect(tracking_uri)
    own_tags = {**(tags or {}), names.ROLE: role, names.SCHEMA: names.SCHEMA_VERSION}
    enclosing = enclosing_run(store)
    source = enclosing.source if enclosing else source_tags(code_folder)
    adopted = reopen or (os.environ.get("MLFLOW_RUN_ID") if launcher else None)
    if stored := (find_run(store, adopted) if adopted else None):
        parent, experiment_id = None, stored.info.experiment_id
    else:
        parent, experiment_id = _placement(store, experiment, experiment_id)
    if not enclosing:
        store.experiment_name(experiment_id)  # for reports, which may be made during an outage
    with _writer_for(store) as writer:
        if stored:
            run = _continued(writer, stored, source, own_tags, None if reopen else name)
        else:
            run = _started(writer, name, experiment_id, parent, source, own_tags)
        run.is_listed = enclosing is None
        with _as_innermost(run):
            yield run


@contextmanager
def amend_run(
    store: Store, run_id: str, experiment_id: str, is_listed: bool = False
) -> Iterator[OpenRun]:
    """Add to a run that has ended, and leave its status alone."""
    with _writer_for(store) as writer:
        run = OpenRun(writer, run_id, experiment_id, {})
        run.is_listed = is_listed
        yield run
        if is_listed and not enclosing_run(store):
            run.send(DescribeExperiment())


def _placement(store: Store, name: str | None, chosen_id: str | None) -> tuple[str | None, str]:
    """Return the ids of a new run's parent and experiment.

    A parent decides the experiment, since the UI shows a child only in its parent's.
    """
    if enclosing := enclosing_run(store):
        return enclosing.id, enclosing.experiment_id
    if callers := callers_run(store):
        experiment = store.client.get_experiment(callers.info.experiment_id)
        if name not in (None, experiment.name):
            message = "Using the experiment of the active run, %r, in place of %r."
            _log.warning(message, experiment.name, name)
        return callers.info.run_id, experiment.experiment_id
    return None, chosen_id or experiment_id_for(store, name)


def _started(
    writer: Writer,
    name: str,
    experiment_id: str,
    parent: str | None,
    source: Entries,
    tags: Entries,
) -> OpenRun:
    token = new_token()
    run = OpenRun(writer, token, experiment_id, source)
    nesting = {names.PARENT: parent} if parent else {}
    run.send(
        StartRun(
            token=token,
            experiment_id=experiment_id,
            name=names.storable(name, 250),
            start=now_ms(),
            tags=tag_texts({**source, **tags, **nesting}),
        )
    )
    return run


def _continued(
    writer: Writer, stored: Run, source: Entries, tags: Entries, name: str | None
) -> OpenRun:
    source = {**source, **only_source(stored.data.tags)}
    run = OpenRun(writer, stored.info.run_id, stored.info.experiment_id, source)
    missing = {
        key: value for key, value in {**source, **tags}.items() if key not in stored.data.tags
    }
    run.set_status("RUNNING")
    is_unnamed = name and mlflow_private.is_made_up(stored.info.run_name or "")
    run.log(tags=missing | ({names.RUN_NAME: name} if is_unnamed else {}))
    return run


@contextmanager
def _as_innermost(run: OpenRun) -> Iterator[None]:
    token = _innermost.set(run)
    try:
        yield
    except BaseException as error:
        run.status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        raise
    finally:
        _innermost.reset(token)
        run.set_status(run.status)
        if run.is_listed:
            run.send(DescribeExperiment())


@contextmanager
def _writer_for(store: Store) -> Iterator[Writer]:
    if enclosing := enclosing_run(store):
        yield enclosing.writer
        return
    writer = Writer(store)
    with _sigterm_raises():
        try:
            yield writer
        finally:
            _finish(writer)


def _finish(writer: Writer) -> None:
    try:
        writer.settle()
    finally:
        writer.close()
        if writer.undelivered:
            _log.warning(
                "%d records have not reached %s (%s). They are safe in %s. "
                "To deliver them, run this in the same folder: mlflow-tune sync",
                *(writer.undelivered, writer.store.public_uri, writer.problem),
                writer.outbox.folder.parent,
            )


@contextmanager
def _sigterm_raises() -> Iterator[None]:
    """Make SIGTERM raise `Terminated` where it would kill outright. A caller's handler stays."""

    def terminate(*_: object) -> NoReturn:
        raise Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
