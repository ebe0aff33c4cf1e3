"""A tracking store: reaching it quickly or saying why not, and reading from it."""

import os
import re
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import mlflow
import requests
from filelock import FileLock
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.tracking import mlflow_private, names
from mlflow_tune.tracking.tokens import key_of

T = TypeVar("T")

_CONNECT_SECONDS = 8
_READ_SECONDS = 30
_SQLITE = "sqlite:///"
_CREDENTIALS = re.compile(r"(?<=://)[^/].*@", re.DOTALL)
_NETWORK_CAUSE = (
    r"Connection (refused|reset|aborted)|Failed to resolve|(Read|Connection) timed out"
    r"|(?<=too many )\d+ error responses"
)


def is_transient(error: BaseException) -> bool:
    """Whether the same call may succeed later."""
    if isinstance(error, MlflowException):
        status = error.get_http_status_code()
    elif isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
    else:
        return isinstance(error, requests.RequestException | ConnectionError | TimeoutError)
    return bool(status in (408, 429) or status >= 500)


def is_missing(error: MlflowException) -> bool:
    return bool(error.error_code == "RESOURCE_DOES_NOT_EXIST")


def without_credentials(uri: str) -> str:
    return redact(_CREDENTIALS.sub("", uri))


class Store:
    """One tracking URI. Only `uri` holds credentials, and it is never shown or pickled."""

    def __init__(self, tracking_uri: str | os.PathLike[str] | None = None) -> None:
        uri = os.fspath(tracking_uri or mlflow.get_tracking_uri())
        if uri.startswith(_SQLITE) and ":memory:" not in uri:
            # Absolute, since the caller may change folder, and MLflow caches stores by URI.
            uri = _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute())
        self.uri = uri
        self.public_uri = without_credentials(uri)
        self.is_sqlite = uri.startswith(_SQLITE)
        self.is_server = uri.startswith(("http://", "https://", "databricks"))

    @classmethod
    def open(cls, tracking_uri: str | os.PathLike[str] | None = None) -> "Store":
        return cls(tracking_uri).checked()

    def __repr__(self) -> str:
        return f"Store({self.public_uri!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return with_known_credentials, (self.public_uri,)

    @cached_property
    def raw_client(self) -> Any:
        """For the writer, which decides for itself what may be tried again."""
        return mlflow.MlflowClient(self.uri)

    @property
    def client(self) -> Any:
        """An `MlflowClient` for calls that are safe to repeat. An outage is a `StoreError`."""
        return _PatientClient(self)

    def checked(self) -> "Store":
        try:
            if self.is_sqlite:
                self._check_file()
            elif self.uri.startswith(("postgresql", "mysql", "mssql")):
                _in_time(partial(mlflow_private.try_database, self.uri))
                self.probe()
            else:
                _in_time(partial(_retried, self.probe, _CONNECT_SECONDS / 2))
        except Exception as error:  # noqa: BLE001 - each kind of store fails in its own way
            raise self.unreachable(error) from None
        return self

    def probe(self) -> None:
        with mlflow_private.single_attempt(_CONNECT_SECONDS // 2):
            self.raw_client.search_experiments(max_results=1)

    def _check_file(self) -> None:
        # MLflow creates its tables without a lock, so two processes can wreck a new store.
        database = Path(self.uri.removeprefix(_SQLITE).partition("?")[0])
        lock = database.with_name(f"{database.name}.lock")
        if database.exists() and database.stat().st_size and not lock.exists():
            return self.probe()
        with FileLock(lock):
            self.probe()
        return lock.unlink(missing_ok=True)

    def reason(self, error: BaseException) -> str:
        """An error's text without credentials, even those that no URI parser would recognise."""
        text = str(error) or "no answer"
        if credentials := _CREDENTIALS.search(self.uri):
            text = text.replace(credentials[0], "")
            for secret in re.split(r"[/#?@\s]", credentials[0].partition(":")[2]):
                text = re.sub(rf"\b{re.escape(secret)}\b", "***", text) if secret else text
        # The network's own word, such as "Connection refused", lies under three wrappers.
        cause = re.search(_NETWORK_CAUSE, text)
        return redact(cause[0] if cause else " ".join(text.split()))[:500]

    def unreachable(self, error: BaseException) -> StoreError:
        return StoreError(
            f"Cannot reach the tracking store at {self.public_uri} ({self.reason(error)}). "
            "Check that it is running, and that MLFLOW_TRACKING_URI or --tracking-uri names it."
        )

    def ui_command(self) -> str:
        """What opens the UI: a server's address, or the command that starts one."""
        if self.is_server:
            return self.public_uri
        return f"mlflow ui --backend-store-uri {shlex.quote(self.public_uri)}"

    def run_url(self, experiment_id: str, run_id: str) -> str | None:
        """None for a database, which has no address until someone starts a UI on it."""
        if not self.uri.startswith(("http://", "https://")):
            return None
        page = f"experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
        return f"{self.public_uri.rstrip('/')}/#/{page}"

    def get_run(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id)
        except MlflowException as error:
            if is_missing(error):
                return None
            raise

    def runs(
        self, experiment_ids: Sequence[str], where: str, *, deleted_too: bool = False
    ) -> Iterator[Run]:
        """Every page of matching runs, newest first. `where` must hold no text of a user's."""
        view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
        return _pages(partial(self.client.search_runs, list(experiment_ids), where, view))

    def experiments(self) -> list[Experiment]:
        return list(_pages(self.client.search_experiments))

    def find_run(self, reference: str) -> Run:
        """The run with this id, unique id prefix or name, unless it is deleted."""
        is_id = re.fullmatch(r"[0-9a-f]{32}", reference)
        run = self.get_run(reference) if is_id else None
        run = run or self._only_match(reference)
        if run.info.lifecycle_stage == "deleted":
            raise InputError(
                f"Run {run.info.run_id} has been deleted. Bring it back with: "
                f"mlflow runs restore --run-id {run.info.run_id}"
            )
        return run

    def _only_match(self, reference: str) -> Run:
        everywhere = [experiment.experiment_id for experiment in self.experiments()]
        ours = self.runs(everywhere, f"tags.`{names.ROLE}` != 'candidate'", deleted_too=True)
        matches = [run for run in ours if _answers_to(run, reference)]
        matches = [run for run in matches if run.info.lifecycle_stage != "deleted"] or matches
        if not matches:
            raise InputError(
                f"No run in {self.public_uri} has the id or name {reference!r}. "
                "Copy the id from the MLflow UI, and check the tracking URI."
            )
        if len(matches) > 1:
            newest = ", ".join(run.info.run_id[:8] for run in matches[:5])
            raise InputError(
                f"{reference!r} fits {len(matches)} runs. Give one's id (newest first: {newest})."
            )
        return matches[0]


def with_known_credentials(public_uri: str) -> Store:
    """The store at `public_uri`, with the credentials of the current URI if that is the same."""
    current = Store()
    return current if current.public_uri == public_uri else Store(public_uri)


def _answers_to(run: Run, reference: str) -> bool:
    is_prefix = len(reference) >= 4 and run.info.run_id.startswith(reference.lower())
    is_key = key_of(reference) == run.data.tags.get(names.KEY)
    return bool(is_prefix or is_key or reference == run.info.run_name)


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def _in_time(call: Callable[[], object]) -> None:
    """In a thread, since a database driver or a name look-up takes no deadline from us."""
    answer: Future[object] = Future()

    def attempt() -> None:
        try:
            answer.set_result(call())
        except Exception as error:  # noqa: BLE001 - raised again by answer.result
            answer.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    answer.result(timeout=_CONNECT_SECONDS)


def _retried(call: Callable[[], T], seconds: float) -> T:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except Exception as error:
            if not is_transient(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.25)


class _PatientClient:
    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._store.raw_client, name))

    def _call(self, method: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        try:
            with mlflow_private.single_attempt(_READ_SECONDS):
                return _retried(partial(method, *args, **kwargs), _CONNECT_SECONDS)
        except Exception as error:
            if is_transient(error):
                raise self._store.unreachable(error) from None
            raise
