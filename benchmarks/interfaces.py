"""The same job through Python, the command line and `mlflow run`, and the quick answers.

python -m benchmarks.interfaces

Each is a new process against a copy of one empty SQLite store, timed from its start to its end:
two searches, their comparison and the winner's registration. Python gets its searches from the
same config, and every side must report the same best scores.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd
from mlflow import MlflowClient
from sklearn.datasets import make_classification

ROOT = Path(__file__).parents[1]
CLI = [sys.executable, "-m", "mlflow_tune"]

IN_PYTHON = """
import sys
from mlflow_tune import TrackedSearch, compare
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.plan import make_plan

plan = make_plan(load_config(sys.argv[1]))
searches = [
    TrackedSearch(search, name=name, seed=plan.config.seed).fit(plan.train.X, plan.train.y)
    for name, search in plan.searches.items()
]
compare(*searches).winner.register("model")
"""


def interfaces(config):
    launcher = [sys.executable, "-m", "mlflow", "run", ROOT, "--env-manager", "local"]
    return {
        "Python": [sys.executable, "-c", IN_PYTHON, config],
        "CLI": [*CLI, "run", config],
        "mlflow run": [*launcher, "-P", f"config={config}"],
    }


def large_config(folder, rows):
    X, y = make_classification(rows, 30, n_informative=10, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(folder / "large.parquet")
    config = folder / "large.yaml"
    config.write_text("data: {path: large.parquet, target: y}\nmodel: linear\nholdout: 0\nseed: 0")
    return config


def seconds(command, folder, exit_code=0):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
    environment = os.environ | store | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"}
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != exit_code:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started


def timed_job(command, empty_store):
    folder = Path(tempfile.mkdtemp(dir=empty_store.parent))
    shutil.copy(empty_store, folder)
    spent = seconds(command, folder)
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    everywhere = [each.experiment_id for each in client.search_experiments()]
    searches = client.search_runs(everywhere, "tags.`tune.role` = 'search'")
    assert not any(run.data.metrics["n_reused"] for run in searches)
    return spent, tuple(sorted(run.data.metrics["best_score"] for run in searches))


@click.command()
@click.option("--rows", default=100_000, show_default=True, help="Of the large job's table.")
@click.option("--repeats", default=1, show_default=True, help="The fastest counts.")
def main(rows, repeats):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds([*CLI, "compare", "nothing"], folder, exit_code=2)  # makes the empty store
        jobs = {
            "small: breast cancer, 16 candidates": ROOT / "examples" / "cancer.yaml",
            f"large: {rows:,} x 30, 24 candidates": large_config(folder, rows),
        }
        print("| job | interface | seconds | against Python |\n|---|---|---|---|")
        for job, config in jobs.items():
            results = {
                interface: min(timed_job(command, folder / "mlflow.db") for _ in range(repeats))
                for interface, command in interfaces(config).items()
            }
            if len({scores for _, scores in results.values()}) != 1:
                raise SystemExit(f"The scores differ: {results}")
            for interface, (spent, _) in results.items():
                print(
                    f"| {job} | {interface} | {spent:.1f} | {spent / results['Python'][0]:.2f}x |"
                )

        (folder / "misspelt.yaml").write_text("data: a.csv\nscorring: f1")
        quick = {"`--help`": (["--help"], 0), "a misspelt key": (["run", "misspelt.yaml"], 2)}
        for job, (arguments, code) in quick.items():
            spent = min(seconds([*CLI, *arguments], folder, code) for _ in range(5))
            print(f"| {job} | CLI | {spent:.2f} | |")


if __name__ == "__main__":
    main()
