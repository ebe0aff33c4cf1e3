"""Columns of text to a DataFrame of numbers, dates, Booleans and text."""

from dataclasses import replace

import pandas as pd
import pyarrow.compute as pc

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import MISSING, Cells, Column, among, blanked, matches, sample
from mlflow_tune.project.tables.dates import date_readings
from mlflow_tune.project.tables.names import matching
from mlflow_tune.project.tables.notes import Notes
from mlflow_tune.project.tables.numbers import number_readings
from mlflow_tune.project.tables.readings import Readings, only
from mlflow_tune.project.tables.table import ReadOptions

_TRUE, _FALSE = ("True", "TRUE", "true"), ("False", "FALSE", "false")
_PLACE_CODE = "[A-Z]{2}|AMER|APAC|EMEA|LATAM"


def typed_frame(columns: list[Column], options: ReadOptions, notes: Notes) -> pd.DataFrame:
    names = [column.name for column in columns]
    as_written = {name for typed in options.text for name in matching(typed, names)}
    readings = {
        column.name: (
            only(_text(blanked(column.cells, among(column.cells, [""]))))
            if column.name in as_written
            else _readings(_with_missing(column, columns, notes), options)
        )
        for column in columns
    }
    proven_by = {each: name for name, ways in readings.items() for each in ways.evidence}
    if options.decimal is None and {".", ","} <= proven_by.keys():
        raise _mixed_marks(proven_by[","], proven_by["."])
    chosen = {options.decimal, options.date_order}
    settled = {name: ways.settle(chosen, proven_by.keys()) for name, ways in readings.items()}
    for name, reading in settled.items():
        for note in reading.notes:
            notes.add(note, name)
    frame = pd.DataFrame({name: reading.values for name, reading in settled.items()}, copy=False)
    if formats := {name: each.date_format for name, each in settled.items() if each.date_format}:
        frame.attrs["date_formats"] = formats
    return frame


def _with_missing(column: Column, table: list[Column], notes: Notes) -> Column:
    cells = blanked(column.cells, among(column.cells, MISSING))
    if cells.null_count and _has_na_as_a_place(column, cells, table):
        notes.add("Kept NA as a value, like the other two-letter codes in", column.name)
        cells = blanked(column.cells, among(column.cells, MISSING - {"NA"}))
    return replace(column, cells=cells)


def _has_na_as_a_place(column: Column, others: Cells, table: list[Column]) -> bool:
    """Namibia or North America: among such codes, in a file whose other columns have no NA."""
    return (
        _are_place_codes(sample(others))
        and among(column.cells, ["NA"]).any()
        and all(
            _are_place_codes(pc.unique(other.cells.filter(~among(other.cells, MISSING))))
            for other in table
            if among(other.cells, ["NA"]).any()
        )
    )


def _are_place_codes(cells: Cells) -> bool:
    return len(cells) > 0 and bool(matches(cells, _PLACE_CODE).all())


def _readings(column: Column, options: ReadOptions) -> Readings:
    some = sample(column.cells)
    if not len(some):
        return only(pd.Series(float("nan"), range(len(column.cells))))
    return (
        date_readings(column, some, options.date_order)
        or number_readings(column, some)
        or _boolean_readings(column.cells, some)
        or _text_readings(column.cells, some)
    )


def _boolean_readings(cells: Cells, some: Cells) -> Readings | None:
    words = _TRUE + _FALSE
    if not among(some, words).all() or among(cells, words).sum() + cells.null_count < len(cells):
        return None
    values = pd.Series(among(cells, _TRUE))
    if cells.null_count:
        values = values.astype(object).mask(pc.is_null(cells).to_pandas())
    return only(values)


def _text_readings(cells: Cells, some: Cells) -> Readings:
    notes = []
    if len(pc.unique(some)) <= len(some) / 2:
        spellings = pc.unique(cells)
        if len(pc.unique(pc.utf8_lower(spellings))) < len(spellings):
            notes.append("Values that differ only in letter case stay apart in")
    return only(_text(cells), *notes)


def _text(cells: Cells) -> pd.Series:
    """An accent can be stored with its letter or after it; both must give one category."""
    is_ascii = pc.all(pc.string_is_ascii(cells), min_count=0).as_py()
    return (cells if is_ascii else pc.utf8_normalize(cells, "NFC")).to_pandas()


def _mixed_marks(with_comma: str, with_point: str) -> InputError:
    return InputError(
        f"Column {with_comma!r} has decimal commas, but {with_point!r} has decimal points. If one "
        "of them is not a number, keep it as text with --text COLUMN. If both are, name the "
        "file's usual mark with --decimal (data.text and data.decimal in a config)."
    )
