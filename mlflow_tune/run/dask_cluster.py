"""Connects a run to a Dask cluster, and sends its workers the code beside the config."""

import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError, TuneError
from mlflow_tune.project.config.named_code import names_code
from mlflow_tune.project.config.schema import Config


@contextmanager
def cluster_for(address: str, config: Config) -> Iterator[None]:
    """Use the Dask cluster at `address` inside this block, with the config's code uploaded."""
    with dask_cluster(address):
        if names_code(config) and (files := _imported_files(config.code)):
            _upload(files)
        yield


def _imported_files(folders: list[str]) -> dict[str, Path]:
    """Return the modules that were imported from one of `folders`, by their archive name."""
    files = {}
    for name, module in list(sys.modules.items()):
        file = Path(vars(module).get("__file__") or "") if hasattr(module, "__dict__") else Path()
        stem = name.replace(".", "/")
        for entry in (f"{stem}.py", f"{stem}/__init__.py"):
            if any(file == Path(folder, entry) for folder in folders):
                files[entry] = file
    return {entry: file for entry, file in files.items() if not entry.startswith("mlflow_tune/")}


def _upload(files: dict[str, Path]) -> None:
    from distributed import default_client

    with tempfile.TemporaryDirectory() as folder:
        # A name of its own each time, since workers cache an archive's contents by its path.
        path = Path(folder, f"{Path(folder).name}.zip")
        with zipfile.ZipFile(path, "w") as archive:
            for entry, file in files.items():
                archive.write(file, entry)
        default_client().upload_file(str(path))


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
