"""A search in a process that SIGKILLs itself: `python -m tests.support.victim MOMENT N`.

It dies at the Nth `fit`, `refit`, `before:METHOD` or `after:METHOD` of MlflowClient.
"""

import itertools
import os
import signal
import sys

from mlflow import MlflowClient
from scipy.stats import randint
from sklearn.model_selection import KFold, RandomizedSearchCV

from mlflow_tune import TrackedSearch
from tests.support.searches import OUTSIDE, Scripted, X, y


def search(log, seconds=0.02, **options):
    model, space = Scripted(log=str(log), seconds=seconds), {"level": randint(0, 10**6)}
    return RandomizedSearchCV(model, space, n_iter=20, cv=KFold(3, shuffle=True), **options)


def arm(moment, n):
    calls = itertools.count(1)

    def die_if(is_due):
        if is_due and next(calls) == n:
            os.kill(os.getpid(), signal.SIGKILL)

    when, _, method = moment.partition(":")
    if not method:
        OUTSIDE.hook = lambda model, rows: die_if((len(rows) == len(X)) == (when == "refit"))
        return
    original = getattr(MlflowClient, method)

    def deadly(*args, **kwargs):
        die_if(when == "before")
        result = original(*args, **kwargs)
        die_if(when == "after")
        return result

    setattr(MlflowClient, method, deadly)


if __name__ == "__main__":
    arm(sys.argv[1], int(sys.argv[2]))
    TrackedSearch(search(sys.argv[3]), register_as="m").fit(X, y)
