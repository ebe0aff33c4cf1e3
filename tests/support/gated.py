"""A search that a test can hold midway: some candidates finish, some fail, and one waits."""

import os
import subprocess
import sys
import time
from pathlib import Path

from sklearn.tree import DecisionTreeClassifier

from tests.support.commands import write_config
from tests.support.needs import ROOT

GATE = Path("gate")
WAITS_AT = 9


class GatedTree(DecisionTreeClassifier):
    def fit(self, X, y):
        while self.max_depth == WAITS_AT and not GATE.exists():
            time.sleep(0.05)
        if self.max_depth >= 100:
            raise ValueError(f"A depth of {self.max_depth} is too much")
        return super().fit(X, y)


def gated_config(depths=(1, 2, 100, 200, WAITS_AT, 3), **keys):
    """Its first search waits after four candidates, until `GATE` exists. Two more come later."""
    searches = {
        "first": {"strategy": "grid", "space": {"max_depth": [*depths]}},
        "second": {"strategy": "grid", "space": {"max_depth": [4, 5]}},
    }
    model = {"class": f"{__name__}.GatedTree", "preprocess": False}
    return write_config(model=model, searches=searches, budget=None, scoring="accuracy", **keys)


def environment(**more):
    return os.environ | {"PYTHONPATH": str(ROOT), **more}


def start_run(config):
    """Start the command so that it hears Ctrl-C, which a test run in the background ignores."""
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code += "; from mlflow_tune.cli import main; main()"
    return subprocess.Popen([sys.executable, "-c", code, "run", config], env=environment())


def until(look, seconds=120):
    """Return what `look` returns, once that is anything."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "It did not come about."
        time.sleep(0.2)
    return found
