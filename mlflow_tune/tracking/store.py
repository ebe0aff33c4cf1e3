"""A tracking store: where it is, and reaching it quickly or saying why not."""

import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException

from mlflow_tune.credentials import URI_CREDENTIALS, redact, without_credentials
from mlflow_tune.errors import StoreError
from mlflow_tune.plain_text import program, shortened
from mlflow_tune.report import routes
from mlflow_tune.tracking import mlflow_private
from mlflow_tune.tracking.failures import NETWORK_CAUSE, in_time, is_transient, retried

_CONNECT_SECONDS = 8
_READ_SECONDS = 30
_SQLITE = "sqlite:///"
_LOCAL_UI = "http://127.0.0.1:5000/"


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
        self._experiment_names: dict[str, str] = {}

    @classmethod
    def open(cls, tracking_uri: str | os.PathLike[str] | None = None) -> "Store":
        """Return the store at `tracking_uri`, or raise StoreError if it does not answer."""
        return cls(tracking_uri).checked()

    def __repr__(self) -> str:
        return f"Store({self.public_uri!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return with_known_credentials, (self.public_uri,)

    @cached_property
    def raw_client(self) -> Any:
        """An `MlflowClient` for the writer, which decides for itself what may be tried again."""
        return mlflow.MlflowClient(self.uri)

    @property
    def client(self) -> Any:
        """An `MlflowClient` for calls that are safe to repeat. An outage is a `StoreError`."""
        return _PatientClient(self)

    def checked(self) -> "Store":
        """Return this store once it has answered, or raise StoreError within seconds."""
        try:
            if self.is_sqlite:
                self._check_file()
            elif self.uri.startswith(("postgresql", "mysql", "mssql")):
                in_time(partial(mlflow_private.try_database, self.uri), _CONNECT_SECONDS)
                self.probe()
            else:
                in_time(partial(retried, self.probe, _CONNECT_SECONDS / 2), _CONNECT_SECONDS)
        except Exception as error:  # noqa: BLE001 - each kind of store fails in its own way
            raise self.unreachable(error) from None
        return self

    def probe(self) -> None:
        """Make one small request, without retries, and raise if it fails."""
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
        """Return an error's text without credentials, even those that no URI parser would find."""
        text = str(error) or "no answer"
        if credentials := URI_CREDENTIALS.search(self.uri):
            text = text.replace(credentials[0], "")
            for secret in re.split(r"[/#?@\s]", credentials[0].partition(":")[2]):
                text = re.sub(rf"\b{re.escape(secret)}\b", "***", text) if secret else text
        # The network's own word, such as "Connection refused", lies under three wrappers.
        cause = re.search(NETWORK_CAUSE, text)
        return shortened(redact(cause[0] if cause else " ".join(text.split())), 500)

    def unreachable(self, error: BaseException) -> StoreError:
        return StoreError(
            f"Cannot reach the tracking store at {self.public_uri} ({self.reason(error)}). "
            "Check that it is running, and that MLFLOW_TRACKING_URI or --tracking-uri names it."
        )

    def experiment_name(self, experiment_id: str) -> str:
        """Return an experiment's name, or nothing if the store cannot give it."""
        if experiment_id not in self._experiment_names:
            with suppress(StoreError, MlflowException):
                found = self.client.get_experiment(experiment_id)
                self._experiment_names[experiment_id] = found.name
        return self._experiment_names.get(experiment_id, "")

    def ui_command(self) -> str:
        """Return what opens the UI: a server's address, or the command that starts one."""
        if self.is_server:
            return self.public_uri
        is_hidden = self.public_uri != self.uri == os.environ.get("MLFLOW_TRACKING_URI")
        uri = '"$MLFLOW_TRACKING_URI"' if is_hidden else shlex.quote(self.public_uri)
        return f"{program('mlflow')} ui --backend-store-uri {uri}"

    def as_option(self) -> list[str]:
        """Return what a command of ours needs to reach this store, if it is not the usual one."""
        return [] if self.uri == Store().uri else ["--tracking-uri", self.public_uri]

    def url_of(self, route: str) -> str | None:
        """Return the address of a page in the UI, or None unless the store is an HTTP server.

        A database has no address until someone starts a UI on it.
        """
        is_http = self.uri.startswith(("http://", "https://"))
        return f"{self.public_uri.rstrip('/')}/{route}" if is_http else None

    def run_url(self, experiment_id: str, run_id: str) -> str | None:
        return self.url_of(routes.run(experiment_id, run_id))

    def where_to_look(self, experiment_id: str, run_id: str) -> list[str]:
        """Say how to open a run's page, in lines that can be copied."""
        if url := self.run_url(experiment_id, run_id):
            return [f"Open the run: {url}"]
        if self.is_server:
            return [f"Open the MLflow UI: {self.public_uri}"]
        address = _LOCAL_UI + routes.run(experiment_id, run_id)
        return [f"Start the MLflow UI: {self.ui_command()}", f"Then open the run: {address}"]


def with_known_credentials(public_uri: str) -> Store:
    """Return the store at `public_uri`, with the current URI's credentials if it is the same."""
    current = Store()
    return current if current.public_uri == public_uri else Store(public_uri)


class _PatientClient:
    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._store.raw_client, name))

    def _call(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            with mlflow_private.single_attempt(_READ_SECONDS):
                return retried(partial(method, *args, **kwargs), _CONNECT_SECONDS)
        except Exception as error:
            if is_transient(error):
                raise self._store.unreachable(error) from None
            raise
