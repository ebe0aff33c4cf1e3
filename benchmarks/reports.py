"""Time and page size of a comparison of two stored searches, against a tenth as many candidates.

python -m benchmarks.reports
"""

import os
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch, compare

TARGET_CANDIDATES, MOST_SECONDS, MOST_MEGABYTES = 1000, 10, 3


def store_searches(candidates, **tracking):
    """A grid and a random search that call for every picture. Returns their run ids."""
    X, y = load_breast_cancer(return_X_y=True)
    tree = DecisionTreeClassifier(random_state=0, max_features=0.2)
    shared = {"cv": StratifiedKFold(5, shuffle=True, random_state=0), "return_train_score": True}
    grid = {"min_samples_leaf": range(1, 21), "ccp_alpha": np.logspace(-4, -1, candidates // 20)}
    space = {
        "min_samples_leaf": stats.randint(1, 60),
        "ccp_alpha": stats.loguniform(1e-4, 0.1),
        "max_depth": stats.randint(1, 12),
        "max_features": stats.uniform(0.05, 0.3),
        "criterion": ["gini", "entropy"],
        "splitter": ["best", "random"],
    }
    searches = {
        "grid": GridSearchCV(tree, grid, **shared),
        "random": RandomizedSearchCV(tree, space, n_iter=candidates, random_state=0, **shared),
    }
    return [
        TrackedSearch(search, name=name, progress=False, **tracking).fit(X, y).run_id_
        for name, search in searches.items()
    ]


def measure(candidates, folder):
    """From run ids until the comparison's run, with its pictures and report, is stored."""
    uri = f"sqlite:///{Path(folder) / f'{candidates}.db'}"
    run_ids = store_searches(candidates, tracking_uri=uri)
    started = time.perf_counter()
    comparison = compare(*run_ids, tracking_uri=uri)
    return time.perf_counter() - started, len(comparison.to_html().encode()) / 1e6


@click.command(help=__doc__)
@click.option("--candidates", default=TARGET_CANDIDATES, help="In each search; a multiple of 200.")
def main(candidates):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    # The large one first, so that it is the one to pay for importing matplotlib.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        results = {count: measure(count, folder) for count in (candidates, candidates // 10)}
    print("| candidates | seconds | ms per candidate | report.html, MB |\n|---|--:|--:|--:|")
    for count, (seconds, megabytes) in results.items():
        print(f"| 2 × {count:,} | {seconds:.2f} | {500 * seconds / count:.2f} | {megabytes:.2f} |")
    if candidates == TARGET_CANDIDATES:
        seconds, megabytes = results[candidates]
        print(f"\nUnder {MOST_SECONDS} s: {'met' if seconds < MOST_SECONDS else 'MISSED'}.")
        print(f"Under {MOST_MEGABYTES} MB: {'met' if megabytes < MOST_MEGABYTES else 'MISSED'}.")


if __name__ == "__main__":
    main()
