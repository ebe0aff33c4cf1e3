from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables import files, read_table

FRAME = pd.DataFrame(
    {
        "n": pd.array([1, None, 3, 4], "Int64"),
        "x": pd.array([0.5, 1.5, 2.5, 3.5], "float32"),
        "size": pd.Categorical(["S", "L", "S", "L"], ["S", "L"], ordered=True),
        "when": pd.date_range("2024-01-01", periods=4, tz="Europe/Paris"),
        "code": ["01", "NA", " 3", "?"],
        "week": [1, 1, 2, 2],
    }
)


@pytest.fixture
def folder():
    path = Path("export [1] %20")
    path.mkdir()
    return path


def test_a_file_keeps_its_types_whatever_its_name(read):
    assert_frame_equal(read(FRAME.to_parquet(), "export.bin").frame, FRAME)


def test_a_folder_is_one_table(folder):
    (folder / "part-1.parquet").write_bytes(FRAME[2:].to_parquet())
    (folder / "part-0.parquet").write_bytes(FRAME[:2].to_parquet())
    (folder / "_temporary").mkdir()
    (folder / "_temporary/part-2.parquet").write_bytes(FRAME.to_parquet())
    for name in ("_SUCCESS", ".part-0.parquet.crc", "README.md"):
        (folder / name).write_text("not data")
    table = read_table(folder)
    assert_frame_equal(table.frame, FRAME)
    assert table.notes == ("Left out files that are not Parquet: README.md.",)


def test_the_row_numbers_of_a_filtered_part_are_no_column(folder):
    (folder / "1.parquet").write_bytes(FRAME.to_parquet())
    (folder / "2.parquet").write_bytes(FRAME.iloc[[0, 1, 3]].to_parquet())
    assert list(read_table(folder).frame) == list(FRAME)


def test_partitions_become_columns():
    FRAME.to_parquet("export", partition_cols=["week"])
    assert_frame_equal(read_table(Path("export")).frame, FRAME.astype({"week": "int32"}))
    assert "week" not in read_table(Path("export/week=1")).frame


def test_parts_whose_columns_grew(folder):
    (folder / "1.parquet").write_bytes(pd.DataFrame({"x": [1], "y": [None]}).to_parquet())
    (folder / "2.parquet").write_bytes(
        pd.DataFrame({"z": [7], "x": [2.5], "y": ["a"]}).to_parquet()
    )
    table = read_table(folder)
    assert table.frame.fillna({"y": "-", "z": 0}).to_dict("list") == {
        "x": [1, 2.5],
        "y": ["-", "a"],
        "z": [0, 7],
    }
    assert table.notes == ("Missing in some of the files: z.",)


def test_a_nullable_column_that_later_holds_fractions(folder):
    (folder / "1.parquet").write_bytes(FRAME[["n", "week"]][:1].to_parquet())
    (folder / "2.parquet").write_bytes(pd.DataFrame({"n": [2.5], "week": [2]}).to_parquet())
    assert read_table(folder).frame["n"].tolist() == [1, 2.5]


def test_database_types_become_ordinary_ones(read):
    frame = pd.DataFrame(
        {"price": [Decimal("19.99")], "day": [date(2024, 1, 2)], "tags": [["a"]]},
        pd.Index(["k"], name="key"),
    )
    table = read(frame.to_parquet())
    assert table.frame.to_dict("records") == [
        {"key": "k", "price": 19.99, "day": pd.Timestamp("2024-01-02")}
    ]
    assert table.notes == ("Left out columns of lists or records: tags.",)


def test_folders_that_are_not_one_table(folder):
    with pytest.raises(InputError, match="holds no Parquet files"):
        read_table(folder)
    (folder / "1.parquet").write_bytes(pd.DataFrame({"x": [1]}).to_parquet())
    (folder / "2.parquet").write_bytes(pd.DataFrame({"x": ["a"]}).to_parquet())
    with pytest.raises(InputError, match="x has incompatible types"):
        read_table(folder)
    (folder / "2.parquet").write_bytes(FRAME.to_parquet()[:-20])
    with pytest.raises(InputError, match=r"cannot be read as Parquet.*2\.parquet"):
        read_table(folder)
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="also hold deleted rows"):
        read_table(folder)


def test_the_limit_on_cells(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 23)
    with pytest.raises(InputError, match="has 24 cells, and the limit is 23"):
        read(FRAME.to_parquet())
