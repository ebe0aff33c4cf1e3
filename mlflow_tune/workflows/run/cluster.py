"""A Dask cluster whose workers can import what lies beside the config."""

import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow_tune.engine.cluster import dask_cluster
from mlflow_tune.project.config import Config
from mlflow_tune.project.named_code import names_code


@contextmanager
def cluster_for(address: str, config: Config) -> Iterator[None]:
    with dask_cluster(address):
        if names_code(config) and (files := _imported_files(config.code)):
            _upload(files)
        yield


def _imported_files(folders: list[str]) -> dict[str, Path]:
    """By archive name: the modules that were found through one of `folders`."""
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
