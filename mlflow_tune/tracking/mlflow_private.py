"""The one home of MLflow's private names. A test fails when any of them moves."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

from mlflow import MlflowClient
from mlflow.entities import RunStatus
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES as MAX_RETRIES
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT as TIMEOUT
from mlflow.tracking import fluent
from mlflow.tracking.context.git_context import GitRunContext
from mlflow.tracking.context.registry import resolve_tags
from mlflow.utils import autologging_utils

_request_seconds: ContextVar[int | None] = ContextVar("request_seconds", default=None)
_joined_session: ContextVar[Callable[[], Any] | None] = ContextVar("session", default=None)
_patch_lock = threading.Lock()
_pauses: list[bool] = []


def _max_retries() -> Any:
    return 0 if _request_seconds.get() else type(MAX_RETRIES).get(MAX_RETRIES)


def _timeout() -> Any:
    return _request_seconds.get() or type(TIMEOUT).get(TIMEOUT)


# MLflow takes these two from the environment alone, which all threads share. Outside
# `single_attempt` they answer as before.
MAX_RETRIES.get = _max_retries
TIMEOUT.get = _timeout


@contextmanager
def single_attempt(seconds: int) -> Iterator[None]:
    """Turn off this thread's HTTP retries, which block for minutes and create runs twice."""
    token = _request_seconds.set(seconds)
    try:
        yield
    finally:
        _request_seconds.reset(token)


@contextmanager
def autologging_paused() -> Iterator[None]:
    """Keep `mlflow.autolog` out of the fits. Unlike MLflow's own switch, this one nests."""
    with _patch_lock:
        _pauses.append(autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED)
        autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED = True
    try:
        yield
    finally:
        with _patch_lock:
            autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED = _pauses.pop()


@contextmanager
def one_transaction(client: MlflowClient) -> Iterator[None]:
    """Make this thread's calls to a SQLite store all or nothing.

    MLflow commits five times per child run, and each commit waits for the disk.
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
    from mlflow.store.db.utils import create_sqlalchemy_engine

    engine = create_sqlalchemy_engine(uri)
    engine.connect().close()
    engine.dispose()


def set_status(client: MlflowClient, run_id: str, status: str, end_ms: int | None) -> None:
    """`set_terminated`, without the extra request that it makes to print two URLs."""
    store = client._tracking_client.store
    store.update_run_info(run_id, RunStatus.from_string(status), end_ms, run_name=None)


def active_experiment_id() -> str | None:
    """What the caller chose with `mlflow.set_experiment`."""
    chosen: str | None = fluent._active_experiment_id
    return chosen


def context_tags() -> dict[str, str]:
    """The user and source tags of `start_run`. Its commit is that of the launching script."""
    tags: dict[str, str] = resolve_tags(ignore=[GitRunContext])
    return tags
