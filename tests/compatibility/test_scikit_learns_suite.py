"""scikit-learn's own tests of its searches, run with `autolog()` on."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.compatibility.autolog_plugin import REPORT
from tests.support.needs import ROOT
from tests.support.searches import runs

EXCEPTIONS = {
    "test_custom_run_search": "It needs every attribute of two searches equal, and so run_id_ too.",
}


def run_suite():
    Path("pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings"]
    command += ["-p", "tests.compatibility.autolog_plugin"]
    command += ["--pyargs", "sklearn.model_selection.tests.test_search"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert Path(REPORT).exists(), done.stdout + done.stderr
    return json.loads(Path(REPORT).read_text()), done.stdout


@pytest.mark.slow
def test_it_passes_and_every_fitted_search_is_stored(client):
    tests, output = run_suite()
    ran = {name: test for name, test in tests.items() if test["outcome"] != "skipped"}
    failed = {name for name, test in ran.items() if test["outcome"] == "failed"}
    assert failed == EXCEPTIONS.keys(), output
    assert len(failed) <= 0.05 * len(ran)

    fits = [(name, fit) for name, test in ran.items() for fit in test["fits"]]
    assert len(fits) > 100
    statuses = {run.info.run_id: run.info.status for run in runs(client, "search")}
    children = Counter(run.data.tags["mlflow.parentRunId"] for run in runs(client, "candidate"))
    for name, fit in fits:
        stored = statuses.get(fit["run_id"]), children[fit["run_id"]]
        assert stored == ("FINISHED", fit["rows"]), name
    assert "RUNNING" not in statuses.values()
