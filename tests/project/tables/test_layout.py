import csv
from unittest import mock

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables import delimited, find_column
from mlflow_tune.project.tables.notes import Notes
from mlflow_tune.project.tables.tidy import tidy_columns

ROWS = "1,2\n3,4\n5,6\n7,8\n"


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n" + ROWS,
        "Source,CRM\nDate,2024-01-01\n\nx,y\n" + ROWS,
        "# made by a, b\nx,y\n" + ROWS,
        "Sales, north, south, final\nx,y\n" + ROWS,
        "x,y,\n" + ROWS,
        "x,y\n" + ROWS + "Total,20\n",
        "x,y\n" + ROWS + "(4 rows)\n",
        "```csv\nx,y\n" + ROWS + "```\n",
        "Unnamed: 0,x,y\n0,1,2\n1,3,4\n0,5,6\n1,7,8\n",
        ",x,y\nAnn,1,2\nBo,3,4\nCy,5,6\nDi,7,8\n",
        "  x   y\n" + ROWS.replace(",", "   "),
        "sep=:\nx:y\n" + ROWS.replace(",", ":"),
    ],
)
def test_the_table_is_found(read, text):
    assert read(text).frame.to_dict("list") == {"x": [1, 3, 5, 7], "y": [2, 4, 6, 8]}


def test_what_was_skipped_is_said(read):
    assert read("Title\n\nx,y\nkg,m\n" + ROWS + "Total,20\n").notes == (
        "Skipped above the column names: line 1.",
        "Skipped units or more names below the column names: line 4.",
        "Skipped totals or remarks below the table: line 9.",
    )


def test_rows_that_only_resemble_units_or_totals_stay(read):
    frame = read("kind,x,y\nTotal,unknown,unknown\npart,1,2\nTotal,3,4\n").frame
    assert frame["kind"].tolist() == ["Total", "part", "Total"]


def test_group_names_above_a_table_of_text(read):
    frame = read("g,g,h\na,b,c\n" + "red,big,yes\nblue,big,no\n" * 2).frame
    assert (list(frame), len(frame)) == (["a", "b", "c"], 4)


@pytest.mark.parametrize("names", ["0,1,2", "2019,2020,2024", "x,2019,7"])
def test_numbers_as_names(read, names):
    assert list(read(f"{names}\n5,3,4\n6,2,1\n").frame) == names.split(",")


def test_repeated_and_missing_names_are_those_of_pandas(read):
    frame = read("a,a,,a.1,y\n1,2,3,4,5\n6,7,8,9,0\n").frame
    assert_frame_equal(frame, pd.read_csv("data.csv"))


def test_a_copy_of_a_column_does_not_become_a_feature(read):
    assert list(read("y,x,y\n1,2,1\n3,4,3\n").frame) == ["y", "x"]


def test_an_unnamed_index_of_dates_is_data(read):
    assert read(",x\n2024-01-01,1\n2024-01-02,2\n").frame["Unnamed: 0"].dtype.kind == "M"


def test_a_long_cell_is_read_and_the_global_limit_put_back(read):
    before = csv.field_size_limit()
    assert len(read(f"x,y\n1,{'word ' * 50_000}.\n").frame["y"][0]) == 250_001
    assert csv.field_size_limit() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows below"),
        ("x\n1\n2\n", "Only one column"),
        ("5.1,3.5,1.4,0.2,a\n4.9,3.0,1.4,0.2,b\n", "Line 1 holds data, not column names"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 fields, but the table has 2"),
        ("x,y\n5,2,3\n4,5,6\n", "Line 2 has 3 fields"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 fields"),
        ("x,y,z\n1,2,3\nword\n6,7,8\n", "Line 3 has 1 field,"),
        ("x,y,z\n1,2,3\n4,5,6\n7", "Line 4 has 1 field,"),
        pytest.param("x," * 200_001, "more than 200,000 fields", id="one endless line"),
        ("x,y\n" + "1,a\n" * 300 + '2,"b\n3,c\n', "Line 302 opens a quote"),
        ('x,y\n1,"a\nb"\n\n2,c\noops,d\n3,e\n', "'x' holds numbers, but not in line 6"),
        ("x,y\n1,a\n\n2,c\noops,d\n3,e\n", "'x' holds numbers, but not in line 5"),
        ('{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n', "JSON is not read"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=f"^data.csv: .*{message}"):
        read(text)


def test_columns_are_found_as_typed():
    frame = pd.DataFrame(columns=["Churn", "Café size", "id", "ID"])
    assert find_column(frame, " churn") == "Churn"
    assert find_column(frame, "cafe\u0301  SIZE") == "Café size"
    assert find_column(frame, "ID") == "ID"
    with pytest.raises(InputError, match="could be 'id' or 'ID'"):
        find_column(frame, "Id")
    with pytest.raises(InputError, match="did you mean Churn"):
        find_column(frame, "churned")


@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(2**62), 2**62),
            st.floats(allow_nan=False, allow_infinity=False) | st.none(),
            st.text("ab ,;|\t\"\né'", max_size=8).map("w{}w".format),
            st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2200")),
        ),
        min_size=1,
        max_size=12,
    ),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    footer=st.sampled_from(["", "Source: a survey\n"]),
)
def test_a_frame_survives_any_dialect(read, rows, separator, decimal, line_end, footer):
    frame = pd.DataFrame(rows, columns=["n", "x", "text", "when"])
    frame = frame.astype({"x": float, "when": "datetime64[us]"})
    text = frame.to_csv(index=False, sep=separator, decimal=decimal, lineterminator=line_end)
    assert_frame_equal(read(text + footer, decimal=decimal).frame, frame, check_exact=True)


@given(st.text('a1 ,;\t"\n\r.-/#', max_size=40))
def test_any_text_gives_a_table_or_a_message(read, text):
    try:
        frame = read(text).frame
    except InputError as error:
        assert str(error).startswith("data.csv: ")
    else:
        assert frame.columns.is_unique and len(frame) > 0


@settings(max_examples=300)
@given(st.lists(st.tuples(*[st.text('a "\n,', max_size=3)] * 2), min_size=1, max_size=3))
@example([(' "', "a")])
def test_the_quick_reader_agrees_with_the_careful_one(rows):
    def outcome():
        try:
            grid = delimited.read(text.encode(), Notes())
            columns = tidy_columns(grid, Notes())
        except InputError as error:
            return str(error)
        return [(column.cells.to_pylist(), list(column.places.numbers)) for column in columns]

    text = "x,y\n" + "1,2\n" * 200 + "".join(f"{first},{second}\n" for first, second in rows)
    with mock.patch.object(delimited, "_regular_body", return_value=None):
        careful = outcome()
    assert outcome() == careful
