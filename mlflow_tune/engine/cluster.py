"""Connecting to a Dask cluster by its address."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError, TuneError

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
