"""What the model report and `predict` cost, each beside what it should stay close to.

python -m benchmarks.model_report TELCO.csv

The large tables are Telco's rows drawn again, with new ids and a little noise in the charges.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
import pandas as pd

RUN_WITHOUT_REPORT = """
from mlflow_tune.__main__ import main
from mlflow_tune.run import tuning
tuning.report_on = lambda *_: None
main()
"""
BARE = """
import sys, mlflow, pandas
rows = pandas.read_csv(sys.argv[1], na_values=" ").drop(columns=["customerID", "Churn"])
mlflow.sklearn.load_model("models:/telco/1").predict(rows)
"""
IN_PYTHON = """
import sys, time, pandas
from mlflow_tune import evaluate
rows = pandas.read_csv(sys.argv[1], na_values=" ")
started = time.perf_counter()
evaluate("telco/1", rows.drop(columns="Churn"), rows["Churn"])
print(time.perf_counter() - started)
"""
OURS = "-m", "mlflow_tune"
PROJECT = Path(__file__).parents[1]


def python(*arguments):
    """Returns the process's seconds, and what it printed."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, done.stdout


def drawn(telco, rows):
    random = np.random.default_rng(rows)
    table = pd.read_csv(telco).sample(rows, replace=True, random_state=rows)
    table["customerID"] = [f"N{number:08d}" for number in range(rows)]
    table["MonthlyCharges"] = (table["MonthlyCharges"] + random.normal(size=rows)).round(3)
    table.to_csv(path := f"{rows}.csv", index=False)
    return path


def show(what, beside, ours, theirs, repeats):
    """Runs the two in turn, and prints their median seconds."""
    first, second = np.median([(ours(), theirs()) for _ in range(repeats)], axis=0)
    print(f"| {what} | {first:.1f} | {beside} | {second:.1f} | {first / second:.2f}× |", flush=True)


@click.command(help=__doc__)
@click.argument("telco", type=click.Path(exists=True, resolve_path=True))
@click.option("--repeats", default=3)
def main(telco, repeats):
    def seconds(*arguments):
        return lambda: python(*arguments)[0]

    def inside(path):
        return lambda: float(python("-c", IN_PYTHON, path)[1])

    print("| what | seconds | beside | seconds | ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        run = "run", telco, "--target", "Churn", "--seed", 1, "--register-as", "telco", "--no-reuse"
        python(*OURS, *run)
        small, large = drawn(telco, 10_000), drawn(telco, 1_000_000)
        evaluate, predict = (*OURS, "evaluate", "telco/1", "--data"), (*OURS, "predict", "telco/1")
        launched = "-m", "mlflow", "run", PROJECT, "--env-manager", "local", "-e", "evaluate"
        launched += "-P", "model=telco/1", "-P", f"data={small}"
        bare = "`read_csv` and the bare `predict`"
        for row in (
            (
                "`run` on Telco",
                "without the report",
                seconds(*OURS, *run),
                seconds("-c", RUN_WITHOUT_REPORT, *run),
            ),
            ("`evaluate()`, a million rows", "10,000 rows", inside(large), inside(small)),
            (
                "`evaluate`, a million rows",
                "10,000 rows",
                seconds(*evaluate, large),
                seconds(*evaluate, small),
            ),
            (
                "`mlflow run`, 10,000 rows",
                "`evaluate`",
                seconds(*launched),
                seconds(*evaluate, small),
            ),
            (
                "`predict`, a million rows",
                bare,
                seconds(*predict, large, "-o", "out.csv"),
                seconds("-c", BARE, large),
            ),
            (
                "`predict`, 10,000 rows",
                bare,
                seconds(*predict, small, "-o", "out.csv"),
                seconds("-c", BARE, small),
            ),
        ):
            show(*row, repeats)


if __name__ == "__main__":
    main()
