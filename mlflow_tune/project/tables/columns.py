"""Turns columns of text into a DataFrame of numbers, dates, Booleans and text."""

import unicodedata
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import MISSING, Cells, Column, among, matches, sample, without
from mlflow_tune.project.tables.column_names import matching
from mlflow_tune.project.tables.dates import date_readings
from mlflow_tune.project.tables.notes import Notes
from mlflow_tune.project.tables.numbers import FEW_VALUES, number_readings
from mlflow_tune.project.tables.readings import Readings, only
from mlflow_tune.project.tables.table import ReadOptions

_TRUE, _FALSE = ("True", "TRUE", "true"), ("False", "FALSE", "false")
_QUANTITY = r"-?\d[\d.,]* ?[\pL°/²³]{1,8}"
_PLACE_CODE = "[A-Z]{2}|AMER|APAC|EMEA|LATAM"


def typed_frame(
    columns: list[Column], options: ReadOptions, notes: Notes
) -> tuple[pd.DataFrame, dict[str, dict[str, str]]]:
    """Return the typed table, and the decimal mark and unit of each column of numbers."""
    names = [column.name for column in columns]
    as_written = {name for typed in options.text for name in matching(typed, names)}
    readings = {
        column.name: (
            only(_text(column.cells)) if column.name in as_written else _readings(column, options)
        )
        for column in _with_missing(columns, as_written, options, notes)
    }
    proven_by = {each: name for name, ways in readings.items() for each in ways.evidence}
    if {".", ","} <= proven_by.keys() and columns[0].separator == "," and not options.decimal:
        # Here "1,2" is as likely to be a list.
        raise _mixed_marks(proven_by[","], proven_by["."])
    chosen = {options.decimal, options.date_order}
    settled, spellings = {}, {}
    for name, ways in readings.items():
        convention, reading = ways.settle(chosen, proven_by.keys(), usual=options.usual)
        settled[name] = reading
        if reading.values.dtype.kind in "iuf":
            decimal = convention if convention in (".", ",") else ""
            spellings[name] = {"decimal": decimal, "unit": reading.unit}
        for note in reading.notes:
            notes.add(note, name)
    frame = pd.DataFrame({name: reading.values for name, reading in settled.items()})
    if formats := {name: each.date_format for name, each in settled.items() if each.date_format}:
        frame.attrs["date_formats"] = formats
    return frame, spellings


def _with_missing(
    columns: list[Column], as_written: set[str], options: ReadOptions, notes: Notes
) -> list[Column]:
    places = _with_na_as_a_place(columns)
    notes.add("Kept NA as a value, like the other codes in", *places)
    usual = MISSING.union(options.missing)
    marks = dict.fromkeys(places, (MISSING - {"NA"}).union(options.missing))
    marks |= dict.fromkeys(as_written, frozenset([""]))
    return [
        replace(column, cells=without(column.cells, marks.get(column.name, usual)))
        for column in columns
    ]


def _with_na_as_a_place(columns: list[Column]) -> list[str]:
    """Return the columns in which NA means Namibia or North America, and not a missing cell.

    That holds if NA occurs only among such codes, in a column or two.
    """
    names: list[str] = []
    for column in columns:
        if pc.any(pc.equal(column.cells, "NA")).as_py():
            others = sample(without(column.cells, MISSING))
            if len(names) == 2 or not len(others) or not matches(others, _PLACE_CODE).all():
                return []
            names.append(column.name)
    return names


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
    distinct = pc.unique(some)
    if len(distinct) > FEW_VALUES and matches(some, _QUANTITY).mean() > 0.5:
        notes.append("Kept as text, since the numbers come with units")
    return only(_text(cells), *notes)


def _text(cells: Cells) -> pd.Series:
    """Return the cells as text in Unicode's composed form.

    An accent can be stored with its letter or after it; both must give one category.
    """
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells.to_pandas()
    # Not Arrow's own NFC, which takes accents apart before version 26.
    distinct = pc.drop_null(pc.unique(cells))
    joined = [unicodedata.normalize("NFC", text) for text in distinct.to_pylist()]
    return pa.array(joined, cells.type).take(pc.index_in(cells, distinct)).to_pandas()


def _mixed_marks(with_comma: str, with_point: str) -> InputError:
    return InputError(
        f"Column {with_comma!r} has decimal commas, but {with_point!r} has decimal points. If one "
        "of them is not a number, keep it as text with --text COLUMN. If both are, name the "
        "file's usual mark with --decimal (data.text and data.decimal in a config)."
    )
