"""What racing saves and what it costs, on the KEEL sets: counts and scores, no timings.

MLFLOW_TUNE_TEST_DATA=FOLDER python -m benchmarks.racing
"""

import statistics
import sys

import click
import numpy as np
from sklearn import clone
from sklearn.utils import resample

from benchmarks.workloads import data_folder, forest_search, keel
from mlflow_tune.engine.run_search import run_search
from mlflow_tune.engine.work import EngineOptions

CANDIDATES, MOST_TREES, MOST_ROWS = 64, 100, 1000
FEWER_FITS, MOST_LOSS = 2.5, 0.002


class FitCounter:
    fits = 0

    def started(self, *_):
        pass

    def withdrawn(self, index):
        pass

    def finished(self, candidate):
        self.fits += len(candidate.folds)


def run(search, X, y, race):
    search, counter = clone(search), FitCounter()
    run_search(search, X, y, {}, EngineOptions(race=race), counter)
    return counter.fits, search.best_score_


@click.command(help=__doc__)
def main():
    if data_folder() is None:
        raise click.UsageError("Set MLFLOW_TUNE_TEST_DATA to the folder that holds keel/.")
    search = forest_search(CANDIDATES, MOST_TREES).set_params(refit=False)
    savings, losses = [], []
    print("| data set | fits | raced | best F1 | lost |\n|---|--:|--:|--:|--:|")
    for path in sorted((data_folder() / "keel").glob("*.dat")):
        X, y = keel(path)
        rows = min(len(y), MOST_ROWS)
        X, y = resample(X, y, n_samples=rows, replace=False, stratify=y, random_state=0)
        (fits, best), (raced_fits, raced_best) = (run(search, X, y, race) for race in (False, True))
        savings.append(fits / raced_fits)
        losses.append(best - raced_best)
        print(f"| {path.stem} | {fits} | {raced_fits} | {best:.4f} | {losses[-1]:.4f} |")
        sys.stdout.flush()
    saving, loss = statistics.mean(savings), statistics.mean(losses)
    print(f"\n{saving:.2f}× fewer fits (target {FEWER_FITS}×: {_verdict(saving >= FEWER_FITS)}).")
    print(f"Mean F1 lost: {loss:.4f} (target {MOST_LOSS}: {_verdict(loss <= MOST_LOSS)}).")
    print(
        f"Worst set: {max(losses):.4f}. No loss on {np.sum(np.equal(losses, 0))} of {len(losses)}."
    )


def _verdict(met):
    return "met" if met else "MISSED"


if __name__ == "__main__":
    main()
