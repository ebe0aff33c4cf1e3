from pathlib import Path

import pytest

from mlflow_tune.project.tables import ReadOptions, read_table


@pytest.fixture
def read():
    """Saves text or bytes as a file, and reads it."""

    def read(content, name="data.csv", **options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(Path(name), ReadOptions(**options))

    return read


@pytest.fixture
def read_column(read):
    """Reads cells as column "a" of a file, beside a column of labels."""

    def read_column(cells, separator=",", **options):
        rows = "".join(f'"{cell}"{separator}label\n' for cell in cells)
        return read(f"a{separator}y\n{rows}", **options)

    return read_column
