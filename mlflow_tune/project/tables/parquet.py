"""Reads Parquet files, and the folders that Spark, Dask and pandas write, keeping their types."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.files import check_cells, first_bytes
from mlflow_tune.project.tables.notes import Notes


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq") or first_bytes(path).startswith(b"PAR1")


def read(path: Path, notes: Notes) -> pd.DataFrame:
    root = path.absolute()
    parts = _parts(root, notes) if root.is_dir() else [root]
    try:
        dataset = _dataset(parts, root if root.is_dir() else root.parent, notes)
        check_cells(dataset.count_rows() * len(dataset.schema))
        frame = _to_frame(dataset.to_table(), notes)
    except pa.ArrowException as error:
        raise InputError(f"It cannot be read as Parquet: {str(error).splitlines()[0]}") from error
    if frame.empty:
        raise InputError("The table has no rows.")
    return frame


def _parts(folder: Path, notes: Notes) -> list[Path]:
    """Return the Parquet files of a folder, without the hidden ones.

    Writers hide their bookkeeping and unfinished parts behind a leading _ or dot.
    """
    if any((folder / name).is_dir() for name in ("_delta_log", ".hoodie")):
        raise InputError(
            "This is a Delta or Hudi table, whose files also hold deleted rows. "
            "Export its current version as Parquet."
        )
    visible = sorted(
        (
            file
            for file in folder.rglob("*")
            if file.is_file() and not any(map(_is_hidden, file.relative_to(folder).parts))
        ),
        key=str,
    )
    parts = list(filter(is_parquet, visible))
    if not parts:
        raise InputError("The folder holds no Parquet files. Name a file, or a Parquet folder.")
    others = sorted(set(visible).difference(parts))
    notes.add("Left out files that are not Parquet", *(file.name for file in others))
    return parts


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name


def _dataset(parts: list[Path], root: Path, notes: Notes) -> ds.Dataset:
    """Open the parts with the columns of them all. By itself, Arrow takes those of the first."""
    dataset = ds.dataset(
        [part.as_posix() for part in parts],
        format="parquet",
        filesystem=LocalFileSystem(),
        partitioning="hive",
        partition_base_dir=root.as_posix(),
    )
    schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    everywhere = set.intersection(*(set(schema.names) for schema in schemas))
    notes.add("Missing in some of the files", *(n for n in stored.names if n not in everywhere))
    partitions = [field for field in dataset.schema if field.name not in stored.names]
    # A part's pandas types hold only if none of its columns had to be widened.
    metadata = next((schema.metadata for schema in schemas if set(schema) <= set(stored)), None)
    schema = pa.schema([*stored, *partitions], metadata)
    return ds.FileSystemDataset(
        list(dataset.get_fragments()), schema, dataset.format, dataset.filesystem
    )


def _to_frame(table: pa.Table, notes: Notes) -> pd.DataFrame:
    nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
    notes.add("Left out columns of lists or records", *nested)
    unnamed_index = [name for name in table.column_names if name.startswith("__index_level_")]
    table = table.drop_columns(nested + unnamed_index)
    for position, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            # Through text, since Arrow's direct cast can miss the nearest float.
            floats = table[position].cast(pa.string()).cast(pa.float64())
            table = table.set_column(position, field.name, floats)
    frame = table.to_pandas(date_as_object=False)
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame.set_axis([str(name) for name in frame.columns], axis="columns")
