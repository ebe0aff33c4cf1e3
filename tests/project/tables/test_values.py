import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables import as_dates


def values(table):
    return [None if pd.isna(value) else value for value in table.frame["a"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+2", "−3", "４"], [1, 2, -3, 4]),
        (["0.1", "3.38e-005", ".5", "inf"], [0.1, 3.38e-5, 0.5, math.inf]),
        (["1", "?", "NA", "<null>", "None", "-", "#DIV/0!"], [1, *[None] * 6]),
        (["1,234", "5"], [1234, 5]),
        (["12,34,567.5", "1'000"], [1234567.5, 1000]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["$1.50", "$1,200.00", "($3.00)"], [1.5, 1200, -3]),
        (["5%", "7.5 %"], [5, 7.5]),
        (["020", "120"], [20, 120]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["True", "FALSE", ""], [True, False, None]),
        (["None", "Stone", "NA", "?"], ["None", "Stone", None, None]),
        (["Caf\u00e9", "Cafe\u0301"], ["Café", "Café"]),
    ],
)
def test_values(read_column, cells, expected):
    assert values(read_column(cells)) == expected


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["yes", "no"], None),
        (["1.2.10", "1.3.0"], None),
        (["10.0.0.1", "10.0.0.2", "192.168.100.200"], None),
        (["12-34-56", "20-40-60"], None),
        (["NA", "EU", "APAC"], "Kept NA as a value"),
        (["0", "1", "2", "3+", "3+"], "numbers and words are mixed"),
        ([*map(str, range(100)), *(f"C{n}" for n in range(15))], "numbers and words are mixed"),
        (["12345678901234567890", "1"], "too long for exact numbers"),
        ([f"{n} kg" for n in range(20)], "come with units"),
        (["M"] * 5 + ["m"], "differ only in letter case"),
        (["AA", "Aa", "aa", "AaBb", "AABB", "mW", "MW", "Baa", "BBB"], None),
    ],
)
def test_text_stays_text(read_column, cells, note):
    table = read_column(cells)
    assert values(table) == cells
    assert note in table.notes[0] if note else not table.notes


def test_na_is_missing_among_codes_when_the_file_uses_it_so(read):
    assert values(read("a,x\nNA,1\nTA,NA\nPO,3\n")) == [None, "TA", "PO"]


def test_long_whole_numbers_with_gaps_are_not_rounded(read_column):
    assert values(read_column(["9007199254740993", "", "1"])) == ["9007199254740993", None, "1"]


@pytest.mark.parametrize("stray", ["about 12", "0x1f", "2,5", "5%"])
@pytest.mark.parametrize("before", [0, 3000])
def test_a_stray_cell_among_numbers_is_named_but_not_quoted(read_column, stray, before):
    cells = [*["1.5"] * before, stray, "2.5", "3.5"]
    with pytest.raises(
        InputError, match=rf"'a' holds numbers.* line {before + 2}\..*--text"
    ) as error:
        read_column(cells)
    assert stray not in str(error.value)
    assert values(read_column(cells, text=("A",))) == cells


def test_text_keeps_zeros_and_missing_marks(read_column):
    assert values(read_column(["020", "NA", ""], text=("a", "absent"))) == ["020", "NA", None]


@pytest.mark.parametrize("separator", ";\t")
def test_one_point_and_three_digits_is_a_question(read_column, separator):
    with pytest.raises(InputError, match=r"'a' \(line 2\), the point could mark .* --decimal"):
        read_column(["1.234", "56"], separator)
    assert values(read_column(["1.234", "56"], separator, decimal=".")) == [1.234, 56]
    assert values(read_column(["1.234", "56"], separator, decimal=",")) == [1234, 56]


def test_another_column_settles_the_decimal_mark(read):
    assert values(read("a;x\n1.234;0,5\n")) == [1234]
    assert values(read("a;x\n1.234;0.5\n")) == [1.234]


def test_a_possible_list_is_not_taken_for_a_decimal(read):
    with pytest.raises(InputError, match="'a' has decimal commas, but 'x' has decimal points"):
        read('a,x\n"1,2",0.5\n"3,4",0.7\n')


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.booleans())
def test_floats_with_thousands_separators_are_exact(read_column, numbers, continental):
    marks = str.maketrans(".,", ",." if continental else ".,")
    cells = [f"{number:,}".translate(marks) for number in [*numbers, 0.5]]
    assert values(read_column(cells, ";")) == [*numbers, 0.5]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S"),
        *("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %H:%M:%S UTC"),
    ],
)
def test_dates_and_their_format(read_column, spelling):
    cells = list(pd.date_range("2024-01-25 13:05", periods=20, freq="25h").strftime(spelling))
    frame = read_column([*cells, ""]).frame
    expected = pd.to_datetime([*cells, None], format=spelling, utc="UTC" in spelling)
    assert frame["a"].tolist() == expected.tolist()
    if not spelling.startswith("%Y-"):
        assert frame.attrs["date_formats"] == {"a": spelling}


def test_offsets_become_utc(read_column):
    table = read_column(["2024-01-31T10:00:00+01:00", "2024-07-31T10:00:00+02:00"])
    assert values(table) == [pd.Timestamp("2024-01-31 09:00Z"), pd.Timestamp("2024-07-31 08:00Z")]


def test_day_or_month_first_is_never_guessed(read, read_column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"'a' could be day first or month first.*--date-order"):
        read_column(cells)
    assert values(read_column(cells, date_order="dmy"))[0] == pd.Timestamp("2024-02-01")
    assert values(read_column(cells, date_order="mdy"))[0] == pd.Timestamp("2024-01-02")
    assert values(read("a,b\n01/02/2024,13/02/2024\n")) == [pd.Timestamp("2024-02-01")]
    assert values(read_column(["01.02.2024"])) == [pd.Timestamp("2024-02-01")]


def test_a_short_year_may_come_first(read_column):
    cells = ["24/01/30", "24/01/31"]
    with pytest.raises(InputError, match="day first or year first"):
        read_column(cells)
    assert values(read_column(cells, date_order="ymd"))[0] == pd.Timestamp("2024-01-30")


@pytest.mark.parametrize("stray", ["soon", "2024-02-30", "2024-02-01 25:00"])
def test_a_stray_cell_among_dates_is_named(read_column, stray):
    with pytest.raises(InputError, match=r"'a' holds dates.* line 3\."):
        read_column(["2024-01-31", stray, "2024-02-01"])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("cell", ["2024-02-01", "1 Feb 2024", "2024-02", "01/02/2024"])
def test_as_dates_keeps_the_index(cell, dtype):
    dates = as_dates(pd.Series([cell, None], [7, 3], dtype, "when"), "dmy")
    assert (dates.name, dates[7], dates[3]) == ("when", pd.Timestamp("2024-02-01"), pd.NaT)


def test_as_dates_leaves_numbers_and_refuses_words():
    assert as_dates(pd.Series([2013.25, 2012.5])).tolist() == [2013.25, 2012.5]
    with pytest.raises(InputError, match="'when' must hold dates or numbers"):
        as_dates(pd.Series(["spring", "summer"], name="when"))
    with pytest.raises(InputError, match="--date-order"):
        as_dates(pd.Series(["01/02/2024"], name="when"))
