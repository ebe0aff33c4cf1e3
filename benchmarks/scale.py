"""Time and memory per candidate to store, compare and resume 5,000, against 500.

python -m benchmarks.scale
"""

import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir

from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV

from mlflow_tune import TrackedSearch, compare

SIZES, MOST_GROWTH = (500, 5000), 1.5
X, y = load_diabetes(return_X_y=True)


def fit(candidates, **options):
    space = {"alpha": stats.loguniform(1e-4, 1e2), "fit_intercept": [True, False]}
    search = RandomizedSearchCV(Ridge(), space, n_iter=candidates, cv=3)
    tracked = TrackedSearch(search, seed=0, progress=False, reuse=False, **options)
    return tracked.fit(X, y).run_id_


def peak_kilobytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure(candidates):
    """In a process of its own, after a small round that pays for imports and the new store."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rival = fit(20, name="rival")
        compare(rival, fit(20))
        before, clock = peak_kilobytes(), [time.perf_counter()]
        run_id = fit(candidates)
        clock.append(time.perf_counter())
        compare(run_id, rival)
        clock.append(time.perf_counter())
        fit(candidates, resume=run_id)
        clock.append(time.perf_counter())
    steps = zip(("store", "compare", "resume"), clock, clock[1:], strict=False)
    totals = {f"{step}, ms": 1000 * (end - start) for step, start, end in steps}
    totals["added peak memory, kB"] = peak_kilobytes() - before
    return {name: total / candidates for name, total in totals.items()}


def main():
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        small, large = pool.map(measure, SIZES)
    print(f"| per candidate | of {SIZES[0]:,} | of {SIZES[1]:,} | ratio | within {MOST_GROWTH}x |")
    print("|---|--:|--:|--:|---|")
    for name in small:
        ratio = large[name] / small[name]
        verdict = "met" if ratio <= MOST_GROWTH else "MISSED"
        print(f"| {name} | {small[name]:.2f} | {large[name]:.2f} | {ratio:.2f} | {verdict} |")


if __name__ == "__main__":
    main()
