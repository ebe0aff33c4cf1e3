"""Reads a file with the reader that its content needs, since exports are often misnamed."""

from dataclasses import replace
from pathlib import Path

from mlflow_tune.errors import InputError, nearest
from mlflow_tune.project.tables import arff, delimited, files, parquet, workbook
from mlflow_tune.project.tables.columns import typed_frame
from mlflow_tune.project.tables.notes import Notes
from mlflow_tune.project.tables.spellings import with_one_form
from mlflow_tune.project.tables.table import ReadOptions, Table
from mlflow_tune.project.tables.tidy import tidy_columns

_OTHER_FORMATS = {
    *(".json", ".jsonl", ".ndjson", ".html", ".xml", ".pdf", ".pkl", ".pickle", ".npy", ".npz"),
    *(".feather", ".arrow", ".h5", ".db", ".sqlite", ".sav", ".dta", ".sas7bdat", ".rds"),
    *(".tar", ".tgz", ".7z", ".rar", ".zst", ".ods", ".numbers"),
}


def read_any(path: Path, options: ReadOptions) -> Table:
    _check_readable(path)
    notes = Notes()
    if path.is_dir() or parquet.is_parquet(path):
        frame = with_one_form(parquet.read(path, notes), options, notes, {})
        return Table(frame, notes.sentences())
    content = files.unpacked(path)
    if files.is_workbook(content):
        grid = workbook.read(content, options.sheet, notes)
    else:
        content = files.as_utf8(content, options.encoding)
        if arff.is_arff(content):
            table = arff.read(content, options, notes)
            frame = with_one_form(table.frame, options, notes, {}, are_declared=True)
            return replace(table, frame=frame)
        grid = delimited.read(content, notes, one_column=options.one_column)
    del content
    frame, spellings = typed_frame(
        tidy_columns(grid, notes, one_column=options.one_column), options, notes
    )
    frame = with_one_form(frame, options, notes, spellings)
    return Table(frame, notes.sentences())


def _check_readable(path: Path) -> None:
    if not path.exists():
        beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        match = nearest(path.name, beside)
        raise InputError("No such file or folder" + (f": did you mean {match}?" if match else "."))
    if path.is_dir():
        return
    if not path.is_file():
        raise InputError("This is a pipe or a device. Save the data to a file first.")
    if other := _OTHER_FORMATS.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        raise InputError(
            f"{min(other)} files are not read. Save the table as CSV, xlsx, Parquet or ARFF."
        )
