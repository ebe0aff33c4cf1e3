"""TPE beside random search at equal budgets, on the KEEL sets: scores, no timings.

MLFLOW_TUNE_TEST_DATA=FOLDER python -m benchmarks.tpe
"""

import click
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.workloads import data_folder, keel
from mlflow_tune import TPESearchCV

BUDGETS, SEEDS, MOST_ROWS, TIE = (20, 50), range(3), 300, 0.001
SPACE = {
    "C": stats.loguniform(1e-2, 1e3),
    "gamma": stats.loguniform(1e-4, 1e1),
    "class_weight": [None, "balanced"],
}


def split(X, y, seed):
    rows = min(MOST_ROWS, len(y) * 2 // 3)
    X, X_test, y, y_test = train_test_split(X, y, train_size=rows, stratify=y, random_state=seed)
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(X)
    return scaler.transform(X), y, scaler.transform(X_test), y_test


def outcomes(kind, seed, X, y, X_test, y_test):
    """A smaller budget proposes the first candidates of a larger one, so one search serves both."""
    cv = StratifiedKFold(3, shuffle=True, random_state=seed)
    options = {"cv": cv, "scoring": "f1", "refit": False, "random_state": seed}
    results = kind(SVC(), SPACE, n_iter=max(BUDGETS), **options).fit(X, y).cv_results_
    for budget in BUDGETS:
        best = results["mean_test_score"][:budget].argmax()
        model = SVC(**results["params"][best]).fit(X, y)
        yield budget, "cross-validated", results["mean_test_score"][best]
        yield budget, "held out", f1_score(y_test, model.predict(X_test))


def measure(paths):
    for path in paths:
        X, y = keel(path)
        for seed in SEEDS:
            for name, kind in (("random", RandomizedSearchCV), ("tpe", TPESearchCV)):
                for outcome in outcomes(kind, seed, *split(X, y, seed)):
                    yield path.stem, name, *outcome
        click.echo(path.stem, err=True)


def summary(by_set):
    gain = by_set["tpe"] - by_set["random"]
    low, high = stats.ttest_1samp(gain, 0).confidence_interval()
    counts = [np.sum(gain > TIE), np.sum(gain.abs() <= TIE), np.sum(gain < -TIE)]
    return (
        f"{by_set['random'].mean():.4f} | {by_set['tpe'].mean():.4f} | "
        f"{gain.mean():+.4f} ({low:+.4f} to {high:+.4f}) | {' / '.join(map(str, counts))}"
    )


@click.command(help=__doc__)
def main():
    if data_folder() is None:
        raise click.UsageError("Set MLFLOW_TUNE_TEST_DATA to the folder that holds keel/.")
    rows = measure(sorted((data_folder() / "keel").glob("*.dat")))
    table = pd.DataFrame(rows, columns=["set", "search", "budget", "measure", "f1"])
    print(
        "| candidates | winner's F1 | random | TPE | gain (95% interval) | wins / ties / losses |"
    )
    print("|--:|---|--:|--:|---|---|")
    for (budget, measured), part in table.groupby(["budget", "measure"]):
        print(f"| {budget} | {measured} | {summary(part.pivot_table('f1', 'set', 'search'))} |")


if __name__ == "__main__":
    main()
