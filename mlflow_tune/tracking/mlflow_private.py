"""The one home of MLflow's private names. Where one has moved, a public call stands in for it."""

import getpass
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

from mlflow import MlflowClient
from mlflow.entities import RunStatus
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES as MAX_RETRIES
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT as TIMEOUT
from mlflow.utils import autologging_utils

from mlflow_tune.shared_context import shared

_MOVED = (AttributeError, ImportError, TypeError)

_request_seconds: ContextVar[int | None] = ContextVar("request_seconds", default=None)
_joined_session: ContextVar[Callable[[], Any] | None] = ContextVar("session", default=None)
_patch_lock = threading.Lock()


@contextmanager
def single_attempt(seconds: int) -> Iterator[None]:
    """Turn off this thread's HTTP retries, which block for minutes and create runs twice."""
    token = _request_seconds.set(seconds)
    try:
        with _settings_by_thread():
            yield
    finally:
        _request_seconds.reset(token)


@shared
@contextmanager
def _settings_by_thread() -> Iterator[None]:
    """Let each thread have its own values of two settings, for as long as a call of ours lasts.

    MLflow takes them from the environment alone, which all threads share.
    """
    retries, timeout = MAX_RETRIES.get, TIMEOUT.get
    MAX_RETRIES.get = lambda: 0 if _request_seconds.get() else retries()
    TIMEOUT.get = lambda: _request_seconds.get() or timeout()
    try:
        yield
    finally:
        del MAX_RETRIES.get, TIMEOUT.get


@shared
def autologging_paused() -> AbstractContextManager[Any]:
    """Keep `mlflow.autolog` out of the fits. Unlike MLflow's own switch, this one nests."""
    is_off = getattr(autologging_utils, "_AUTOLOGGING_GLOBALLY_DISABLED", False)
    return nullcontext() if is_off else autologging_utils.disable_autologging()


@contextmanager
def one_transaction(client: MlflowClient) -> Iterator[None]:
    """Make this thread's calls to a SQLite store all or nothing.

    MLflow commits five times per child run, and each commit waits for the disk. If this raises,
    the courier delivers the children one by one.
    """
    from sqlalchemy.orm import Session

    store = client._tracking_client.store
    with _patch_lock:
        if not isinstance(store.ManagedSessionMaker, _Sessions):
            store.ManagedSessionMaker = _Sessions(store.ManagedSessionMaker)
    with store.engine.connect() as connection, connection.begin():
        for setting in ("foreign_keys = ON", "busy_timeout = 20000"):
            connection.exec_driver_sql(f"PRAGMA {setting}")
        token = _joined_session.set(partial(Session, connection, expire_on_commit=False))
        try:
            yield
        finally:
            _joined_session.reset(token)


class _Sessions:
    """MLflow's own sessions, except inside `one_transaction`."""

    def __init__(self, usual: Callable[..., Any]) -> None:
        self._usual = usual

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._joined() if _joined_session.get() else self._usual(*args, **kwargs)

    @contextmanager
    def _joined(self) -> Iterator[Any]:
        with cast(Callable[[], Any], _joined_session.get())() as session:
            yield session
            session.commit()  # only flushes: the transaction is the connection's


def try_database(uri: str) -> None:
    """Connect once. MLflow would retry for minutes, under a lock that blocks every SQL store."""
    try:
        from mlflow.store.db.utils import create_sqlalchemy_engine as create_engine
    except ImportError:
        from sqlalchemy import create_engine

    engine = create_engine(uri)
    engine.connect().close()
    engine.dispose()


def set_status(client: MlflowClient, run_id: str, status: str, end_ms: int | None) -> None:
    """Set a run's status as `set_terminated` does, without its extra request to print two URLs."""
    try:
        store = client._tracking_client.store
        store.update_run_info(run_id, RunStatus.from_string(status), end_ms, run_name=None)
    except _MOVED:
        client.set_terminated(run_id, status, end_ms)


def active_experiment_id() -> str | None:
    """Return the id chosen with `mlflow.set_experiment` or MLFLOW_EXPERIMENT_ID, if any."""
    chosen = getattr(sys.modules.get("mlflow.tracking.fluent"), "_active_experiment_id", None)
    return chosen or os.environ.get("MLFLOW_EXPERIMENT_ID")


def context_tags() -> dict[str, str]:
    """Return the user and source tags that `start_run` would set, without the Git tags.

    MLflow would take the commit from the launching script.
    """
    with suppress(*_MOVED):
        from mlflow.tracking.context.git_context import GitRunContext
        from mlflow.tracking.context.registry import resolve_tags

        return dict(resolve_tags(ignore=[GitRunContext]))
    return {"mlflow.user": getpass.getuser(), "mlflow.source.name": sys.argv[0]}


def is_made_up(run_name: str) -> bool:
    """Return whether a name is one that MLflow gives an unnamed run, such as `bold-owl-123`."""
    with suppress(*_MOVED, ValueError):
        from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

        predicate, noun, number = run_name.split("-")
        return predicate in _GENERATOR_PREDICATES and noun in _GENERATOR_NOUNS and number.isdigit()
    return False
