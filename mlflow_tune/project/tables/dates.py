"""Reads dates in any common spelling. Day and month are never told apart by a guess."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import (
    MISSING,
    TEXT,
    Cells,
    Column,
    Places,
    among,
    matches,
    per_value,
    present,
    sample,
    trimmed,
    without,
    without_placeholders,
)
from mlflow_tune.project.tables.readings import ANY, Reading, Readings, only, stray_cells

_NUMERIC_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
)
_NAMED_DAY = r"\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d\d(?:\d\d)?|[A-Za-z]{3,9} \d\d?,? \d{4}"
_DATE = rf"(?P<day>{_NUMERIC_DAY}|{_NAMED_DAY})(?P<time>(?:T|,? )\d\d?:\d\d.*)?"

_CLEAR_FORMATS = [
    *(mark.join(["%Y", "%m", "%d"]) for mark in "-/."),
    *(
        mark.join(["%d", month, year])
        for mark in (" ", "-", "")
        for month in ("%b", "%B")
        for year in ("%y", "%Y")
    ),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
]
_ORDERED_FORMATS = {
    "dmy": [mark.join(["%d", "%m", year]) for mark in "/.-" for year in ("%y", "%Y")],
    "mdy": [mark.join(["%m", "%d", year]) for mark in "/.-" for year in ("%y", "%Y")],
    "ymd": [mark.join(["%y", "%m", "%d"]) for mark in "/.-"],
}
_TIME_FORMATS = [
    lead + clock
    for lead in (" ", "T", ", ")
    for clock in (
        *(
            time + zone
            for zone in ("", "%z", " %z", " UTC")
            for time in ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M")
        ),
        *(time + half for half in (" %p", "%p") for time in ("%I:%M:%S", "%I:%M")),
    )
]
_MONTH_FORMATS = ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y"]
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_UNIT = "datetime64[us]"


def date_readings(column: Column, some: Cells, order: str | None) -> Readings | None:
    """Return the ways to read a column as dates, or None. `some` is a sample of its cells."""
    some = without_placeholders(some)
    if matches(some, _DATE).sum() <= len(some) / 2:
        return None
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            some.cast(pa.timestamp("us", zone))
            return only(column.cells.cast(pa.timestamp("us", zone)).to_pandas())
    return _spelled_readings(column, order)


def order_of(date_format: str) -> str | None:
    """Return the order of day and month that a format settles, if it could be read another way."""
    fits = (it for it, days in _ORDERED_FORMATS.items() if date_format.startswith(tuple(days)))
    return next(fits, None)


def to_dates(values: pd.Series, order: str | None) -> pd.Series:
    if values.dtype.kind in "iufmM":
        return values
    cells = trimmed(pa.chunked_array([pa.array(values.astype("string"))]).cast(TEXT))
    cells = without(cells, MISSING)
    column = Column(str(values.name), cells, Places("row", np.arange(len(cells)) + 1))
    if readings := date_readings(column, sample(cells), order):
        dates = readings.settle({order})[1].values
    else:
        dates, _ = _parse(cells, _MONTH_FORMATS)
        if (strays := present(cells) & dates.isna().to_numpy()).any():
            raise InputError(
                f"Column {column.name!r} must hold dates or numbers to order the rows by time, "
                f"but does not in {column.places.first(strays)}. Write dates like 2024-01-31."
            )
    return dates.set_axis(values.index).rename(values.name)


def _spelled_readings(column: Column, order: str | None) -> Readings | None:
    """Return the readings of dates that Arrow cannot parse, or None if they are no dates.

    Days and times are parsed apart, since each has few distinct values.
    """
    cells = without_placeholders(column.cells)
    parts = pc.extract_regex(cells, f"^{_DATE}$")
    days, times = (pc.struct_field(parts, name) for name in ("day", "time"))
    clock, time_format = _time_of_day(times)
    readings = {}
    for convention in _conventions(days, order):
        dates, day_format = _parse(days, _CLEAR_FORMATS + _ORDERED_FORMATS.get(convention, []))
        dates += clock
        notes = (f"Read as dates, {_ORDER_NAMES[convention]}",) if convention != ANY else ()
        zoned = dates.dt.tz_localize("UTC") if time_format.endswith(("%z", "UTC")) else dates
        readings[convention] = Reading(zoned, notes, day_format + time_format)
    filled = present(cells)
    strays = {key: filled & each.values.isna().to_numpy() for key, each in readings.items()}
    fewest = min(strays.values(), key=lambda rows: rows.sum())
    if fewest.sum() > filled.sum() / 2:
        return None  # Codes that only have the shape of dates.
    if fewest.any():
        raise stray_cells(column, "dates of one kind", fewest)
    return _choice(column, {key: readings[key] for key in readings if not strays[key].any()})


def _conventions(days: Cells, order: str | None) -> list[str]:
    distinct = pc.unique(days).drop_null()
    open_days = distinct.filter(matches(distinct, r"\d\d?[-/.]\d\d?[-/.]\d+")).to_pylist()
    if not open_days:
        return [ANY]
    # 24/01/31 can be read with the year last too. Years vary less than days, though.
    year_may_lead = len({day[:2] for day in open_days}) < len({day[-2:] for day in open_days})
    return ["dmy", "mdy"] + ["ymd"] * (order == "ymd" or year_may_lead)


def _choice(column: Column, readings: dict[str, Reading]) -> Readings:
    first, *others = readings.values()
    if others and all(first.values.equals(other.values) for other in others):
        return Readings({ANY: first})
    # Dates with points are day first wherever they are in use.
    with_points = "ymd" not in readings and (first.date_format or "").startswith("%d.")
    return Readings(
        readings,
        usual="dmy" if with_points else None,
        question=(
            f"The dates in column {column.name!r} could be "
            f"{' or '.join(_ORDER_NAMES.get(key, key) for key in readings)}. Say which with "
            f"--date-order {' or '.join(readings)} (data.date_order in a config)."
        ),
    )


def _time_of_day(times: Cells) -> tuple[pd.Series, str]:
    instants, time_format = _parse(times, _TIME_FORMATS)
    since_midnight = instants - np.datetime64("1900-01-01", "us")
    return since_midnight.mask(among(times, [""]), np.timedelta64(0, "us")), time_format


def _parse(cells: Cells, formats: list[str]) -> tuple[pd.Series, str]:
    """Return the cells as dates, and the format that fitted most of the distinct cells.

    Each cell is parsed by the first format that fits it, or else becomes NaT.
    """
    fitted = {"": 0}

    def parse_distinct(texts: pd.Series) -> pd.Series:
        dates = pd.Series(pd.NaT, texts.index, _UNIT)
        texts = texts[texts.notna() & (texts != "")]
        for each in formats:
            if texts.empty:
                break
            found = pd.to_datetime(texts, format=each, errors="coerce", utc=True).dropna()
            dates[found.index] = found.dt.tz_localize(None).astype(_UNIT)
            fitted[each] = len(found)
            texts = texts.drop(found.index)
        return dates

    return per_value(cells, parse_distinct), max(fitted, key=fitted.__getitem__)
