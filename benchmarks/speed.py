"""Times the tracked search beside its peers, and prints a Markdown table.

python -m benchmarks.speed [--workload NAME]... [--side NAME]... [--repeats N]
"""

import os

# One thread for each job, on every side. It must be set before NumPy is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MLFLOW_DISABLE_TELEMETRY="true")

import contextlib
import gc
import logging
import platform
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import click
import mlflow
import numpy as np
import sklearn

from benchmarks.sides import SIDES
from benchmarks.workloads import WORKLOADS, cancer, data_folder
from tests.support.servers import mlflow_server

# These two spend seconds in a subprocess that infers requirements, which dwarfs any noise.
TIMED_ONCE = ("autolog", "loop")


def time_side(side, workload, search, X, y):
    fresh = sklearn.clone(search).set_params(n_jobs=workload.jobs)
    gc.collect()
    started = time.perf_counter()
    fitted = SIDES[side](fresh, X, y, f"{workload.name}-{side}")
    return time.perf_counter() - started, fold_scores(fitted)


def fold_scores(search):
    results = search.cv_results_
    keys = sorted(key for key in results if key.startswith("split") and key.endswith("test_score"))
    return np.array([results[key] for key in keys])


def warm_up(workload, sides):
    """Imports, the store's tables and worker processes are paid for once, and by no side."""
    search, X, y = cancer()
    for side in sides:
        if side not in TIMED_ONCE:
            time_side(side, workload, search.set_params(param_grid={"model__C": [1, 2]}), X, y)


def measure(workload, sides, repeats):
    """The best seconds of each side. Sides take turns, so that a slow spell hits them alike."""
    sides = [side for side in sides if side != "dask-ml" or workload.kind == "shared"]
    search, X, y = workload.build()
    mlflow.set_experiment(workload.name)
    warm_up(workload, sides)
    seconds, expected = {}, None
    for turn in range(repeats):
        for side in sides:
            if turn and side in TIMED_ONCE:
                continue
            took, scores = time_side(side, workload, search, X, y)
            expected = scores if expected is None else expected
            np.testing.assert_array_equal(scores, expected, f"{side} on {workload.name}")
            seconds[side] = min(took, seconds.get(side, took))
            print(f"{workload.name} {side}: {took:.2f} s", file=sys.stderr)
    return seconds


def speedup(seconds, *peers):
    """How many times as fast as the fastest of `peers`; None unless all were run."""
    if not {"product", *peers} <= seconds.keys():
        return None
    return min(seconds[peer] for peer in peers) / seconds["product"]


def table(results, sides):
    peers = [side for side in sides if side != "product"]
    yield f"| workload | jobs | store | product | {' | '.join(peers)} |"
    yield f"|---|--:|---|--:|{'--:|' * len(peers)}"
    for workload, seconds in results.items():
        cells = [_cell(seconds, side) for side in ("product", *peers)]
        yield f"| {workload.name} | {workload.jobs} | {workload.store} | {' | '.join(cells)} |"


def _cell(seconds, side):
    if side not in seconds:
        return "–"
    ratio = None if side == "product" else speedup(seconds, side)
    return f"{seconds[side]:.2f} s" + (f" ({ratio:.2f}×)" if ratio else "")


def targets(results):
    """Each as its wording, the speed-up measured, and the least that meets it."""
    tracked = [speedup(seconds, "autolog", "loop") for seconds in results.values()]
    if all(tracked):
        yield "geometric mean, over the faster tracked peer", statistics.geometric_mean(tracked), 3
    for side, cost in (("unaudited", 1.1), ("unwatched", 1.02)):
        if all(ratios := [speedup(seconds, side) for seconds in results.values()]):
            yield f"geometric mean, over {side}", statistics.geometric_mean(ratios), 1 / cost
    by_name = {"cancer": 2, "cheap": 1}
    by_kind = {"shared": 2, "forest": 1.5, "unshared": 1 / 1.1}
    for workload, seconds in results.items():
        wanted = [
            ("the faster tracked peer", ("autolog", "loop"), by_name.get(workload.name)),
            ("loop+pip", ("loop+pip",), 1),
            ("plain", ("plain",), by_kind.get(workload.kind)),
            ("dask-ml", ("dask-ml",), 1.5),
        ]
        for label, peers, least in wanted:
            if least and (measured := speedup(seconds, *peers)):
                yield f"{workload.name}, over {label}", measured, least


def report(results, sides):
    print(f"{platform.processor() or platform.machine()}, {os.cpu_count()} cores, ", end="")
    print(f"scikit-learn {sklearn.__version__}, MLflow {mlflow.__version__}\n")
    print("\n".join(table(results, sides)))
    print("\n| speed-up | measured | target | |\n|---|--:|--:|---|")
    for label, measured, least in targets(results):
        verdict = "met" if measured >= least else "MISSED"
        print(f"| {label} | {measured:.2f}× | {least:.2f}× | {verdict} |")


@click.command(help=__doc__)
@click.option("--workload", "names", multiple=True, type=click.Choice([w.name for w in WORKLOADS]))
@click.option("--side", "sides", multiple=True, type=click.Choice(list(SIDES)), default=list(SIDES))
@click.option("--repeats", default=1, type=click.IntRange(1), help="Keep the best of this many.")
def main(names, sides, repeats):
    chosen = [each for each in WORKLOADS if not names or each.name in names]
    if data_folder() is None:
        skipped = [each.name for each in chosen if each.needs_data]
        print(f"MLFLOW_TUNE_TEST_DATA is unset, so these are skipped: {skipped}", file=sys.stderr)
        chosen = [each for each in chosen if not each.needs_data]
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    results = {}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.chdir(folder))
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # MLflow prints links
        uris = {"sqlite": f"sqlite:///{folder / 'mlflow.db'}"}
        if any(each.store == "server" for each in chosen):
            uris["server"] = stack.enter_context(mlflow_server(folder)).uri
        for workload in chosen:
            mlflow.set_tracking_uri(uris[workload.store])
            results[workload] = measure(workload, sides, repeats)
    report(results, sides)


if __name__ == "__main__":
    main()
