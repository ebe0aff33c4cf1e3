"""Where tables come from: a file, a data set bundled with scikit-learn, or a study's patterns."""

import glob
import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn import datasets

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.project.config.loading import BUNDLED
from mlflow_tune.project.config.schema import DataKeys
from mlflow_tune.project.tables import ReadOptions, Table, read_table

_BUNDLED_NAMES = ("breast_cancer", "diabetes", "digits", "iris", "wine")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")


def read_source(data: DataKeys, **more_options: Any) -> Table:
    assert data.path
    if data.path.startswith(BUNDLED):
        return _bundled(data.path)
    return read_table(Path(data.path), replace(read_options(data), **more_options))


def read_options(data: DataKeys) -> ReadOptions:
    # Dropped columns are read as written, so that a dirty one cannot block the rest.
    as_written = (*data.text, *data.drop)
    answers = data.encoding, data.decimal, data.date_order, data.sheet
    return ReadOptions(*answers, text=as_written, missing=tuple(data.missing))


def _bundled(source: str) -> Table:
    name = source.removeprefix(BUNDLED)
    if name not in _BUNDLED_NAMES:
        raise unknown("data set", source, [BUNDLED + each for each in _BUNDLED_NAMES])
    return Table(getattr(datasets, f"load_{name}")(as_frame=True).frame, target="target")


def source_name(source: str) -> str:
    """Return a source's name without folder or suffixes: `churn` for `exports/churn.csv.gz`."""
    path = Path(source.removeprefix(BUNDLED))
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).stem


def study_sources(patterns: Sequence[str]) -> dict[str, str]:
    """Return the sources that match a study's patterns, by name.

    The name is the file's stem or, where two files share that, their paths from where they part.
    """
    sources: list[str] = []
    for pattern in patterns:
        is_bundled = pattern.startswith(BUNDLED)
        matches = [pattern] if is_bundled else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"No file matches {pattern}. Check data.each, or pass --data PATTERN.")
        sources += [match for match in matches if match not in sources]
    by_stem: dict[str, list[str]] = {}
    for source in sources:
        by_stem.setdefault(source_name(source), []).append(source)
    return {_study_name(source, by_stem[source_name(source)]): source for source in sources}


def _study_name(source: str, namesakes: list[str]) -> str:
    if len(namesakes) == 1:
        return source_name(source)
    if source.startswith(BUNDLED):
        return source
    folders = [Path(each).parent for each in namesakes if not each.startswith(BUNDLED)]
    return "-".join(Path(source).relative_to(os.path.commonpath(folders)).parts)


def source_checksum(source: str) -> str:
    """Return the SHA-256 of a file, or of a folder's files one after another."""
    checksum = hashlib.sha256()
    path = Path(source)
    if source.startswith(BUNDLED):
        checksum.update(source.encode())
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and os.access(file, os.R_OK):
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: checksum)
    return checksum.hexdigest()
