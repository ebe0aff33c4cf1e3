"""What a Dask cluster needs beyond joblib's backend for it."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import joblib

from mlflow_tune.errors import InputError, TuneError, redact

_CONNECT_SECONDS = 10


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Run the searches inside this block on the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("Dask is not installed: pip install 'mlflow-tune[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            redact(f"No Dask scheduler answers at {address} ({error}). Check the address.")
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            message = f"The Dask scheduler at {address} has no workers. Start one: dask worker"
            raise TuneError(redact(f"{message} {address}")) from None
        with joblib.parallel_config(backend="dask"):
            yield


class Courier:
    """Sends data to a Dask cluster once. For any other backend, the data is its own handle."""

    def __init__(self, backend: Any) -> None:
        is_dask = type(backend).__name__ == "DaskDistributedBackend"
        self._client = backend.client if is_dask else None
        self._sent: dict[str, Any] = {}

    def send(self, key: str, data: Any) -> Any:
        if self._client is None:
            return data
        if key not in self._sent:
            import dask

            # Scattered data dies with the last worker that holds it. The result of a task does
            # not: the scheduler keeps the task, and runs it again. That is worth a large graph.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
                packed = cloudpickle.dumps(data)
                self._sent[key] = self._client.submit(
                    pickle.loads, packed, key=f"mlflow-tune-{key}"
                )
        return self._sent[key]


def received(handle: Any) -> Any:
    """Dask fills in its handles, but joblib bypasses a cluster that is down to one thread."""
    return handle.result() if hasattr(handle, "result") else handle
