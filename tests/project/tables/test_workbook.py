import io
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

from mlflow_tune.errors import InputError

TABLE = [["x", "y"], *([n + 0.5, "ab"[n % 2]] for n in range(30))]


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_a_sheet_as_people_lay_it_out(read):
    rows = [
        [],
        [None, "Sales report"],
        [],
        [None, " n ", "x", "when", "ok", "kind"],
        [None, 1, 0.1, date(2024, 1, 2), True, "None"],
        [],
        [None, "2", " 2.5", datetime(2024, 1, 3, 4, 5), False, 7],
        [None, 3, "#DIV/0!", "2024-01-04", True, "b"],
        [None, "Total", 2.6],
    ]
    frame = read(workbook(data=rows), "data.xlsx").frame
    expected = {
        "n": [1, 2, 3],
        "x": [0.1, 2.5, None],
        "when": pd.to_datetime(["2024-01-02", "2024-01-03 04:05", "2024-01-04"], format="ISO8601"),
        "ok": [True, False, True],
        "kind": ["None", "7", "b"],
    }
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected).astype({"when": "datetime64[us]"}))


def test_stored_numbers_ignore_the_decimal_mark_of_text(read):
    content = workbook(data=[["stored", "typed", "grouped"], [1.234, "0,5", "1.234"]])
    assert read(content).frame.iloc[0].tolist() == [1.234, 0.5, 1234]
    assert read(content, decimal=",").frame.iloc[0].tolist() == [1.234, 0.5, 1234]


def test_a_merged_cell_fills_its_rows(read):
    rows = [[], [None, "x", "y"], [None, 1, "a"], [None, 2], [None, 3, "b"], [None, 4]]
    frame = read(workbook(lambda book: book["data"].merge_cells("C3:C4"), data=rows)).frame
    assert frame["y"].fillna("missing").tolist() == ["a", "a", "b", "missing"]


def test_messages_use_the_row_numbers_of_the_sheet(read):
    with pytest.raises(InputError, match="'x' holds numbers, but not in row 34"):
        read(workbook(data=[[], [], *TABLE, ["oops", "a"]]))


def test_the_data_sheet_is_told_from_notes(read):
    table = read(workbook(about=[["x", "a length"], ["y", "a label"]], empty=[], data=TABLE))
    assert len(table.frame) == 30
    assert table.notes == ("Read the largest sheet (--sheet names another): data.",)


def test_two_tables_are_a_question(read):
    content = workbook(train=TABLE, test=TABLE[:11])
    with pytest.raises(InputError, match=r"train, test\. Name one with --sheet"):
        read(content)
    assert len(read(content, sheet="Test").frame) == 10
    with pytest.raises(InputError, match="did you mean train"):
        read(content, sheet="trian")


def test_hidden_sheets_are_passed_over(read):
    content = workbook(
        lambda book: setattr(book["old"], "sheet_state", "hidden"), new=TABLE[:11], old=TABLE
    )
    assert len(read(content).frame) == 10


def test_an_empty_workbook(read):
    with pytest.raises(InputError, match="is empty"):
        read(workbook(data=[]))


def test_a_cell_in_the_far_corner_is_refused_without_filling_memory(read):
    with pytest.raises(InputError, match="limit exceeded"):
        read(workbook(lambda book: book["data"].cell(1_048_576, 16_384, 1), data=TABLE))
