"""Peak resident memory of a search on 1,000,000 × 50 numbers, tracked and plain.

python -m benchmarks.memory
"""

import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir

TARGET = 1.5


def peak(tracked):
    """Megabytes at the peak, and the scores. It runs in a process of its own."""
    import numpy as np
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    generator = np.random.default_rng(0)
    X = generator.normal(size=(1_000_000, 50))
    y = X @ generator.normal(size=50) + generator.normal(size=len(X))
    grid = {"ridge__alpha": [0.1, 1, 10, 100, 1000]}
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), grid, cv=5)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if tracked:
            from mlflow_tune import TrackedSearch

            store = f"sqlite:///{folder}/mlflow.db"
            search = TrackedSearch(search, tracking_uri=store, register_as="big", progress=False)
        scores = search.fit(X, y).cv_results_["mean_test_score"].tolist()
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6, scores


def main():
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        (plain, expected), (product, scores) = pool.map(peak, [False, True])
    assert scores == expected
    ratio = product / plain
    print("| plain | product | ratio | target | |\n|--:|--:|--:|--:|---|")
    verdict = "met" if ratio <= TARGET else "MISSED"
    print(f"| {plain:.0f} MB | {product:.0f} MB | {ratio:.2f}× | {TARGET}× at most | {verdict} |")


if __name__ == "__main__":
    main()
