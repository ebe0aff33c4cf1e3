"""Small searches, and ways to look at what they stored."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

X, y = make_classification(120, 6, random_state=0)


def small_grid(values=(0.01, 0.1, 1.0), **options):
    return GridSearchCV(LogisticRegression(), {"C": list(values)}, **{"cv": 3, **options})


class Outside:
    """What a test does to a fit. Like the machine's state, it is no part of the model's code."""

    def __init__(self):
        self.hook = None  # called with the estimator and X at each fit of `Scripted`
        self.stop_after = None  # so many fits of `Counted`

    def __reduce__(self):
        return Outside, ()


OUTSIDE = Outside()


class Scripted(ClassifierMixin, BaseEstimator):
    """A quick classifier that notes each fit in the file `log`, and can be slow or fail."""

    def __init__(self, level=0, log=None, seconds=0.0, random_state=None):
        self.level = level
        self.log = log
        self.seconds = seconds
        self.random_state = random_state

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{self.level} {len(X)} {os.getpid()}\n")
        if OUTSIDE.hook:
            OUTSIDE.hook(self, X)
        time.sleep(self.seconds)
        self.classes_ = np.unique(y)
        noise = np.random.default_rng([self.random_state or 0, self.level]).normal(size=X.shape[1])
        self.weights_ = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0) + noise
        return self

    def predict(self, X):
        return (np.asarray(X) @ self.weights_ > 0).astype(int)


def scripted_grid(n=6, *, log=None, seconds=0.0, **options):
    space = {"level": list(range(n))}
    return GridSearchCV(Scripted(log=log, seconds=seconds), space, **{"cv": 3, **options})


def fitted_levels(log):
    """Those fitted on a fold, which leaves out the refit."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [int(line.split()[0]) for line in lines if int(line.split()[1]) < len(X)]


def runs(client, role=None, experiment_ids=None):
    ids = experiment_ids or [each.experiment_id for each in client.search_experiments()]
    where = f"tags.`tune.role` = '{role}'" if role else ""
    return list(client.search_runs(ids, where, max_results=50_000))


def children(client, run_id):
    experiment_id = client.get_run(run_id).info.experiment_id
    where = f"tags.`mlflow.parentRunId` = '{run_id}'"
    found = client.search_runs([experiment_id], where, max_results=50_000)
    return sorted(found, key=lambda run: int(run.data.tags["tune.candidate"]))


def assert_same_results(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        if not name.endswith("_time"):
            np.testing.assert_equal(list(actual[name]), list(expected[name]), err_msg=name)


def assert_stored_whole(client, run_id, cv_results):
    """A FINISHED parent, and per row one closed child with that row's scores, logged once."""
    assert client.get_run(run_id).info.status == "FINISHED"
    found = children(client, run_id)
    rows = range(len(cv_results["params"]))
    assert [int(child.data.tags["tune.candidate"]) for child in found] == list(rows)
    assert sum("tune.best" in child.data.tags for child in found) <= 1
    scores = [name for name in cv_results if name.startswith(("split", "mean_t", "std_t"))]
    for row, child in zip(rows, found, strict=True):
        assert child.info.status in ("FINISHED", "FAILED")
        for name in scores:
            np.testing.assert_equal(child.data.metrics[name], cv_results[name][row], err_msg=name)
        assert len(client.get_metric_history(child.info.run_id, scores[0])) == 1
