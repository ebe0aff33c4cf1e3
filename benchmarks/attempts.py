"""What reuse saves on Telco, and whether a large store slows down what builds on earlier runs.

python -m benchmarks.attempts TELCO.csv

The large stores are the small one, with its candidates copied in SQL into the same experiment.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from dataclasses import replace

import click
from mlflow import MlflowClient
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch, compare, history
from mlflow_tune.search.lookup import find_searches
from mlflow_tune.tracking.earlier import EarlierCandidates
from mlflow_tune.tracking.store import Store

RUNS = 30_000
TABLES = ("runs", "tags", "params", "latest_metrics")


def telco_twice(telco):
    """Returns the seconds of each command, and of its searches, with their audits and refits."""
    client, figures, seen = MlflowClient("sqlite:///mlflow.db"), [], set()
    command = [sys.executable, "-m", "mlflow_tune", "run", telco, "--target", "Churn"]
    for _ in range(2):
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        spent = time.perf_counter() - started
        searches = client.search_runs(["1"], "tags.`tune.role` = 'search'")
        new = [each for each in searches if each.info.run_id not in seen]
        seen |= {each.info.run_id for each in new}
        figures.append((spent, sum(each.data.metrics["search_seconds"] for each in new)))
    return figures


def small_store():
    """Five attempts of 19 candidates, which with their parents are 100 runs."""
    for number in range(5):
        space = {"min_samples_leaf": range(1 + 19 * number, 20 + 19 * number)}
        search = GridSearchCV(DecisionTreeClassifier(), space)
        options = {"name": f"attempt {number}", "experiment": "iris", "seed": 0}
        tracked = TrackedSearch(search, tracking_uri="sqlite:///small.db", **options)
        tracked.fit(*load_iris(return_X_y=True))


def grow(path, *, reusable):
    """With `reusable`, the copies are other settings on the same data, model and folds."""
    shutil.copy("small.db", path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TEMP TABLE own AS SELECT run_uuid FROM tags WHERE key = 'tune.candidate'"
        )
        for copy in range(RUNS // 95):
            # A real id has a 4 in the 13th place, so no copy can collide with one.
            fresh = f"substr(run_uuid, 1, 12) || 'f{copy:03x}' || substr(run_uuid, 17)"
            is_reuse = "key LIKE 'tune.reusable.%'"
            for table in TABLES:
                columns = {
                    row[1]: row[1] for row in database.execute(f"PRAGMA table_info({table})")
                }
                columns["run_uuid"] = fresh
                if table == "tags":
                    columns["value"] = (
                        f"IIF(key = 'mlflow.parentRunId' OR {is_reuse}, value || '{copy}', value)"
                    )
                    columns["key"] = (
                        "key" if reusable else f"IIF({is_reuse}, 'tune.reusable.x', key)"
                    )
                chosen = ", ".join(columns.values())
                database.execute(
                    f"INSERT INTO {table} SELECT {chosen} FROM {table} WHERE run_uuid IN own"
                )


def jobs(uri):
    (search,) = find_searches(["attempt 0"], uri)
    record = search.record
    asker = replace(record, run_id="")

    def look_up():
        found = EarlierCandidates(Store(uri), asker)([each.params for each in record.candidates])
        assert all(found)

    return {
        "looking for 19 reusable candidates": look_up,
        "`history`": lambda: history("iris", tracking_uri=uri),
        "finding two searches by name": lambda: find_searches(["attempt 0", "attempt 4"], uri),
        "`compare` by name": lambda: compare("attempt 0", "attempt 4", tracking_uri=uri),
    }


def fastest(job):
    times = []
    for _ in range(5):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


@click.command(help=__doc__)
@click.argument("telco", type=click.Path(exists=True, resolve_path=True), required=False)
def main(telco):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if telco:
            print("| Telco | first | again | ratio |\n|---|--:|--:|--:|")
            for what, first, again in zip(
                ("the command", "its searches"), *telco_twice(telco), strict=True
            ):
                print(f"| {what} | {first:.1f} s | {again:.1f} s | {again / first:.2f}× |")
        small_store()
        grow("other.db", reusable=False)
        grow("same.db", reusable=True)
        stores = [jobs(f"sqlite:///{name}.db") for name in ("small", "other", "same")]
        print(f"\n| job | 100 runs | {RUNS:,} runs | {RUNS:,} reusable runs |\n|---|--:|--:|--:|")
        for name in stores[0]:
            small, *large = (fastest(each[name]) for each in stores)
            ratios = " | ".join(f"{each / small:.2f}×" for each in large)
            print(f"| {name} | {small * 1000:.0f} ms | {ratios} |")


if __name__ == "__main__":
    main()
