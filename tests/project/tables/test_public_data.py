"""The public data sets, clean and as people would save them. pandas is the oracle."""

import csv
import gzip
import io
import re

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlflow_tune.project.tables import read_table

# rows, separator, date columns
TEXT_TABLES = {
    "Telco-Customer-Churn.csv": (7043, ",", []),
    "penguins.csv": (344, ",", []),
    "winequality-red.csv": (1599, ";", []),
    "AmesHousing.txt": (2930, "\t", []),
    "day.csv": (731, ",", ["dteday"]),
    "parkinsons_updrs.data": (5875, ",", []),
}


@pytest.mark.parametrize("name", TEXT_TABLES)
def test_text_tables(shared_data, name):
    rows, separator, dates = TEXT_TABLES[name]
    path = shared_data / "tables" / name
    expected = pd.read_csv(
        path,
        sep=separator,
        keep_default_na=False,
        na_values=["", " ", "NA"],
    )
    for column in expected.select_dtypes(exclude="number"):
        expected[column] = expected[column].str.strip()
    expected = expected.astype(dict.fromkeys(dates, "datetime64[us]"))
    frame = read_table(path).frame
    assert len(frame) == rows
    assert_frame_equal(frame, expected, check_exact=True)


def test_a_space_is_missing_but_none_is_a_category(shared_data):
    charges = read_table(shared_data / "tables/Telco-Customer-Churn.csv").frame["TotalCharges"]
    veneer = read_table(shared_data / "tables/AmesHousing.txt").frame["Mas Vnr Type"]
    assert (charges.dtype, charges.isna().sum()) == ("float64", 11)
    assert ((veneer == "None").sum(), veneer.isna().sum()) == (1752, 23)


def test_the_workbook(shared_data):
    path = shared_data / "tables/Real estate valuation data set.xlsx"
    frame = read_table(path).frame
    assert len(frame) == 414
    assert_frame_equal(frame, pd.read_excel(path, engine="openpyxl"), check_exact=True)


def test_keel_sets(shared_data):
    paths = sorted((shared_data / "keel").glob("*.dat"))
    assert len(paths) == 26
    for path in paths:
        header, rows = path.read_text().split("@data")
        nominal = ["{" in line for line in header.splitlines() if line.startswith("@attribute")]
        cells = [[cell.strip() for cell in row.split(",")] for row in rows.strip().splitlines()]
        expected = pd.DataFrame(cells).replace({"?": None, "<null>": None})
        table = read_table(path)
        assert table.frame.shape == expected.shape, path.name
        assert table.frame[table.target].cat.categories.size == 2, path.name
        for position, (_, column) in enumerate(table.frame.items()):
            assert (column.dtype == "category") == nominal[position], (path.name, column.name)
            convert = str if nominal[position] else float
            assert column.dropna().tolist() == list(map(convert, expected[position].dropna()))


def written(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def respelled(rows, pattern, replacement):
    return [rows[0], *([re.sub(pattern, replacement, cell) for cell in row] for row in rows[1:])]


def decimal_commas(rows):
    return respelled(rows, r"^(\d+)\.(\d+)$", r"\1,\2")


def thousands(rows, mark):
    return respelled(rows, r"^(\d)(\d{3}([.,]\d+)?)$", rf"\1{mark}\2")


def dates(spelling):
    return lambda rows: written(respelled(rows, r"^(\d{4})-(\d\d)-(\d\d)$", spelling))


def lone(cell, rows):
    return [cell] + [""] * (len(rows[0]) - 1)


VARIANTS = {
    "byte-order mark": lambda rows: "\ufeff" + written(rows),
    "CRLF": lambda rows: written(rows, lineterminator="\r\n"),
    "CR": lambda rows: written(rows, lineterminator="\r"),
    "double spacing": lambda rows: written(rows, lineterminator="\r\r\n"),
    "no last line end": lambda rows: written(rows).rstrip("\n"),
    "tabs": lambda rows: written(rows, "\t"),
    "bars": lambda rows: written(rows, "|"),
    "all quoted": lambda rows: written(rows, quoting=csv.QUOTE_ALL),
    "space before quotes": lambda rows: written(rows, quoting=csv.QUOTE_ALL).replace('",', '", '),
    "decimal commas": lambda rows: written(decimal_commas(rows), ";"),
    "thousands commas": lambda rows: written(thousands(rows, ",")),
    "thousands points": lambda rows: written(thousands(decimal_commas(rows), "."), ";"),
    "thousands spaces": lambda rows: written(thousands(decimal_commas(rows), "\u202f"), ";"),
    "sep line": lambda rows: "sep=;\n" + written(rows, ";"),
    "title": lambda rows: "Report, final\n\n" + written(rows),
    "padded title": lambda rows: written([lone("Report", rows), lone("", rows), *rows]),
    "export details": lambda rows: "Exported,2024-05-01\nRows,344\n\n" + written(rows),
    "group names": lambda rows: written([["group"] * len(rows[0]), *rows]),
    "units": lambda rows: written([rows[0], ["(unit)"] * len(rows[0]), *rows[1:]]),
    "empty rows": lambda rows: written([*rows[:5], [], ["  "], lone("", rows), *rows[5:], []]),
    "empty columns": lambda rows: written([["", *row[:2], "", *row[2:], ""] for row in rows]),
    "trailing separator": lambda rows: written([rows[0], *([*row, ""] for row in rows[1:])]),
    "padding": lambda rows: written([[f" {cell}\xa0 " for cell in row] for row in rows]),
    "question marks": lambda rows: written(respelled(rows, "^(NA| )$", "?")),
    "pandas index": lambda rows: written([[n - 1 if n else "", *r] for n, r in enumerate(rows)]),
    "R row names": lambda rows: written([rows[0], *([n, *r] for n, r in enumerate(rows[1:], 1))]),
    "joined files": lambda rows: written([*rows[:50], rows[0], *rows[50:]]),
    "source line": lambda rows: written(rows) + "\nSource: a survey\n",
    "day first": dates(r"\3/\2/\1"),
    "month first": dates(r"\2/\3/\1"),
    "day first with points": dates(r"\3.\2.\1"),
    "gzip": lambda rows: gzip.compress(written(rows).encode()),
}


@pytest.mark.parametrize("name", ["Telco-Customer-Churn.csv", "penguins.csv", "day.csv"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(shared_data, read, name, variant):
    rows = list(csv.reader((shared_data / "tables" / name).read_text().splitlines()))[:500]
    clean = read(written(rows)).frame
    assert len(clean) == len(rows) - 1
    assert_frame_equal(read(VARIANTS[variant](rows)).frame, clean, check_exact=True)
