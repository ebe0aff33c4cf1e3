"""Processor time and peak memory of reading a large CSV file, against pandas.read_csv.

python -m benchmarks.tables

pandas is told the separator, the decimal mark and the date format; `read_table` finds them.
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

import mlflow_tune.project.tables.formats  # noqa: F401  (so that neither side is timed importing)
from mlflow_tune.project.tables import read_table

PLAIN = {"date_format": "%Y-%m-%d %H:%M:%S"}
CONTINENTAL = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
# Each file's dialect, the end of a text cell in each row, and the end of the file.
FILES = {
    "plain": (PLAIN, "", ""),
    "decimal commas, day first": (CONTINENTAL, "", ""),
    "line breaks in cells": (PLAIN, "\nsecond line", ""),
    "an uneven line": (PLAIN, "", "  \n"),
}


def write(path, rows, dialect, ending, footer):
    random = np.random.default_rng(0)
    seconds = pd.to_timedelta(random.integers(0, 10**8, rows), unit="s")
    columns = {
        "id": np.arange(rows),
        "count": random.integers(0, 5000, rows),
        **{f"x{n}": random.normal(size=rows).round(5) for n in range(4)},
        "colour": random.choice(["red", "green", "blue", "NA"], rows),
        "customer": [f"C-{n:08d}{ending}" for n in range(rows)],
        "when": pd.Timestamp("2020-01-01") + seconds,
        "churned": random.choice(["Yes", "No"], rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False, **dialect)
    with path.open("a") as file:
        file.write(footer)


def measure(path, dialect):
    """With a dialect, pandas; without, ours. Returns seconds, peak memory and a checksum."""
    started = time.process_time()
    if dialect:
        frame = pd.read_csv(path, parse_dates=["when"], **dialect)
    else:
        frame = read_table(path).frame
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak, pd.util.hash_pandas_object(frame).sum()


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000)
def main(rows):
    print("| file | MB | pandas, s | ours, s | time | peak memory | same values |")
    print("|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (dialect, ending, footer) in FILES.items():
            in_new_process(write, path, rows, dialect, ending, footer)
            theirs, ours = (in_new_process(measure, path, told) for told in (dialect, None))
            print(
                f"| {name} | {path.stat().st_size / 1e6:.0f} | {theirs[0]:.1f} | {ours[0]:.1f} "
                f"| {ours[0] / theirs[0]:.1f}× | {ours[1] / theirs[1]:.1f}× "
                f"| {'yes' if ours[2] == theirs[2] else 'NO'} |"
            )


if __name__ == "__main__":
    main()
