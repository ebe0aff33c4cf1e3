"""Time to analyse a stored search of 5,000 candidates, against a tenth as many.

python -m benchmarks.analysis
"""

import os
import tempfile
import time
from contextlib import chdir

import click
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch, analyze

TARGET_CANDIDATES, MOST_SECONDS = 5000, 20
SPACE = {
    "min_samples_leaf": stats.randint(1, 100),
    "ccp_alpha": stats.loguniform(1e-4, 0.3),
    "max_depth": [1, 2, 4, 8, None],
    "max_features": stats.uniform(0.05, 0.3),
    "criterion": ["gini", "entropy"],
    "splitter": ["best", "random"],
}


def measure(candidates):
    """From a run id until the analysis's run, with its pictures and report, is stored."""
    uri = f"sqlite:///{candidates}.db"
    tree = DecisionTreeClassifier(random_state=0)
    search = RandomizedSearchCV(tree, SPACE, n_iter=candidates, random_state=0)
    tracked = TrackedSearch(search, tracking_uri=uri, progress=False)
    run_id = tracked.fit(*load_breast_cancer(return_X_y=True)).run_id_
    started = time.perf_counter()
    analysis = analyze(run_id, tracking_uri=uri)
    return time.perf_counter() - started, len(analysis.pictures)


@click.command(help=__doc__)
@click.option("--candidates", default=TARGET_CANDIDATES)
def main(candidates):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    # The large one first, so that it is the one to pay for importing matplotlib.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        results = {count: measure(count) for count in (candidates, candidates // 10)}
    print("| candidates | seconds | ms per candidate | pictures |\n|--:|--:|--:|--:|")
    for count, (seconds, pictures) in results.items():
        print(f"| {count:,} | {seconds:.2f} | {1000 * seconds / count:.2f} | {pictures} |")
    if candidates == TARGET_CANDIDATES:
        met = results[candidates][0] < MOST_SECONDS
        print(f"\nUnder {MOST_SECONDS} s: {'met' if met else 'MISSED'}.")


if __name__ == "__main__":
    main()
