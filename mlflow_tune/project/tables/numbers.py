"""Reads numbers in any spelling, and parses them exactly."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from mlflow_tune.packaging.loader import number_pattern
from mlflow_tune.project.tables.cells import (
    Cells,
    Column,
    Mask,
    mask,
    matches,
    present,
    sample,
    without_placeholders,
)
from mlflow_tune.project.tables.readings import ANY, Reading, Readings, only, stray_cells

_CURRENCIES = "$€£¥₹₩"


_SPELLINGS = {".": number_pattern(".", ","), ",": number_pattern(",", ".")}
_NUMBER_LIKE = rf"[-+−–( {_CURRENCIES}]*[.,]?\pN[\pN\pZ.,'’]*(?:[eE][-+]?\d+)?[\pZ%){_CURRENCIES}]*"
_UNITS = f"[ %{_CURRENCIES}]*"
FEW_VALUES = 12
_KEEP_AS_TEXT = "(--text COLUMN keeps them)"


def number_readings(column: Column, some: Cells) -> Readings | None:
    """Return the ways to read a column as numbers, or None. `some` is a sample of its cells."""
    if _parse(some) is not None and (plain := _parse(column.cells)) is not None:
        could_be_thousands = pa.types.is_floating(plain.type) and _fits(some, ",")
        if column.stored_numbers or not could_be_thousands:
            return _plain_readings(column, plain)
    some = without_placeholders(some)
    if some.null_count == len(some):
        some = sample(without_placeholders(column.cells))
    if _share_of_numbers(some) < 0.3:
        return None
    cells = without_placeholders(column.cells)
    notes = []
    if cells.null_count > column.cells.null_count:
        notes.append(f"Read words such as None among numbers as missing {_KEEP_AS_TEXT}")
    bare, unit = _without_signs(cells)
    if unit:
        notes.append("Read amounts without their currency or percent sign")
    if (readings := _spelled_readings(column, bare, tuple(notes))) is None:
        return _with_words(column, bare)
    with_unit = {mark: replace(each, unit=unit) for mark, each in readings.by_convention.items()}
    return replace(readings, by_convention=with_unit)


def _parse(cells: Cells) -> Cells | None:
    """Parse plain numbers as int64 or float64, or return None if some cell is not one.

    Whole numbers that these types would round stay text.
    """
    try:
        if not _are_whole(cells[:100]) or not _are_whole(cells):
            return cells.cast(pa.float64())
        if (pc.max(pc.binary_length(cells)).as_py() or 0) > 15:
            return _parse_long(cells)
        return pc.ascii_ltrim(cells, "+").cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def _are_whole(cells: Cells) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "+-")), min_count=0).as_py())


def _parse_long(cells: Cells) -> Cells:
    largest = pc.max(pc.abs(cells.cast(pa.float64()))).as_py()
    exact_below = 2**53 if cells.null_count else 2**63
    return pc.ascii_ltrim(cells, "+").cast(pa.int64()) if largest < exact_below else cells


def _share_of_numbers(cells: Cells) -> float:
    numbers = int(matches(cells, f"{_NUMBER_LIKE}|[-+]?(?i:inf)").sum())
    return numbers / max(1, len(cells) - cells.null_count)


def _strays(cells: Cells, mark: str) -> Mask:
    return present(cells) & ~matches(cells, _SPELLINGS[mark])


def _fits(cells: Cells, mark: str) -> bool:
    return not (_strays(cells[:100], mark).any() or _strays(cells, mark).any())


def _marks(column: Column) -> str:
    return "." if column.stored_numbers else ".,"


def _plain_readings(column: Column, numbers: Cells) -> Readings:
    if pa.types.is_floating(numbers.type):
        convention = ANY if column.stored_numbers else "."
        return Readings({convention: Reading(numbers.to_pandas())})
    if not pa.types.is_integer(numbers.type):
        return only(column.cells.to_pandas(), "Kept as text, too long for exact numbers")
    padded = pc.and_(
        pc.starts_with(column.cells, "0"), pc.greater(pc.binary_length(column.cells), 1)
    )
    notes = [f"Read as numbers, without leading zeros {_KEEP_AS_TEXT}"] * bool(mask(padded).any())
    return only(numbers.to_pandas(), *notes)


def _without_signs(cells: Cells) -> tuple[Cells, str]:
    """Return the cells with ASCII digits and signs and no unit, and the unit that they shared."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "^[−–]", "-")
    characters = Counter("".join(sample(cells).to_pylist()))
    unit = max(_CURRENCIES + "%", key=characters.__getitem__)
    # Beside 12%, a bare 0.5 could be half or half a percent.
    has_unit = characters[unit] > 0 and (unit != "%" or pc.all(pc.ends_with(cells, "%")).as_py())
    if has_unit:
        cells = pc.replace_substring_regex(cells, f" ?[{unit}] ?", "")
    if characters["("] and not pc.all(pc.starts_with(cells, "(")).as_py():
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
    return cells, unit if has_unit else ""


def _spelled_readings(column: Column, cells: Cells, notes: tuple[str, ...]) -> Readings | None:
    readings = {
        mark: _read(column, cells, mark, notes) for mark in _marks(column) if _fits(cells, mark)
    }
    if not readings:
        return None
    if len(readings) == 1:
        return Readings({ANY: readings["."]} if column.stored_numbers else readings)
    marked = mask(pc.match_substring_regex(cells, "[.,]"))
    if not marked.any():
        return Readings({ANY: readings["."]})
    has_commas = mask(pc.match_substring(cells, ",")).any()
    return Readings(
        readings,
        usual="." if column.separator == "," else None,
        question=(
            f"In column {column.name!r} ({column.places.first(marked)}), the "
            f"{'comma' if has_commas else 'point'} could mark decimals or thousands. Name the "
            "file's decimal mark with --decimal . or --decimal , (data.decimal in a config)."
        ),
    )


def _read(column: Column, cells: Cells, mark: str, notes: tuple[str, ...]) -> Reading:
    ungrouped = pc.replace_substring_regex(cells, "[, '’]" if mark == "." else "[. '’]", "")
    if not ungrouped.equals(cells):
        notes += ("Read without thousands separators",)
    plain = pc.replace_substring(ungrouped, ",", ".")
    if not plain.equals(ungrouped):
        notes += ("Read with a decimal comma",)
    (reading,) = _plain_readings(column, _parse(plain)).by_convention.values()
    return replace(reading, notes=notes + reading.notes)


def _with_words(column: Column, cells: Cells) -> Readings | None:
    """Read a column of mostly numbers as text if its words belong, and raise if they stray.

    They belong in levels such as 1, 2, 3+, or in ticket numbers. Without enough numbers, return
    None.
    """
    filled = len(cells) - cells.null_count
    numbers = matches(cells, f"{_UNITS}(?:{'|'.join(_SPELLINGS.values())}){_UNITS}")
    if numbers.sum() <= filled / 2:
        return None
    words = present(cells) & ~numbers
    if not words.any():
        odd = min((_strays(cells, mark) for mark in _marks(column)), key=lambda rows: rows.sum())
        raise stray_cells(column, "numbers with the same marks and unit", odd)
    counts = pc.value_counts(cells.filter(words)).field("counts").to_numpy()
    distinct = pc.count_distinct(cells).as_py()
    are_levels = distinct <= FEW_VALUES and counts.min() > 1
    are_codes = len(counts) > max(FEW_VALUES, distinct / 10)
    are_common = len(counts) > 2 and counts.sum() > filled / 5
    if not (are_levels or are_codes or are_common):
        raise stray_cells(column, "numbers", words)
    return only(column.cells.to_pandas(), "Kept as text, since numbers and words are mixed")
