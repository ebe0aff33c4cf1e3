"""Real processes: killed, signalled, or racing each other for one store."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import numpy as np
import psutil
import pytest

from mlflow_tune import TrackedSearch
from mlflow_tune.tracking.delivery.sync import sync
from tests.support import victim
from tests.support.needs import ROOT
from tests.support.searches import (
    X,
    assert_same_results,
    assert_stored_whole,
    children,
    fitted_levels,
    runs,
    y,
)

pytestmark = pytest.mark.slow

draw = random.Random(0).randint
MOMENTS = [
    *[("fit", draw(10 * n + 1, 10 * n + 10)) for n in range(6)],
    ("after:create_run", 1),
    ("after:create_run", draw(2, 21)),
    ("before:log_batch", draw(2, 20)),
    ("after:log_batch", draw(2, 20)),
    ("refit", 1),
    ("before:log_artifact", draw(1, 2)),
    ("after:create_logged_model", 1),
    ("after:log_model_artifacts", 1),
    ("after:finalize_logged_model", 1),
    ("after:log_outputs", 1),
    ("before:create_registered_model", 1),
    ("before:create_model_version", 1),
    ("after:create_model_version", 1),
    ("after:set_registered_model_alias", 1),
]


def python(*arguments, **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


@pytest.mark.parametrize(("moment", "n"), MOMENTS)
def test_a_search_killed_at_any_moment_resumes_to_the_same_end(
    client, tmp_path, monkeypatch, moment, n
):
    log = tmp_path / "fits.log"
    assert python("-m", "tests.support.victim", moment, n, log).wait() == -signal.SIGKILL
    (parent,) = runs(client, "search")
    stored = [c for c in children(client, parent.info.run_id) if "tune.record" in c.data.tags]
    log.unlink(missing_ok=True)
    if MOMENTS.index((moment, n)) % 2:  # as from another machine, without the records on disk
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir(tmp_path / "elsewhere")

    resumed = TrackedSearch(victim.search(log), register_as="m", resume="last").fit(X, y)
    assert not {int(child.data.params["level"]) for child in stored} & {*fitted_levels(log)}
    monkeypatch.chdir(tmp_path)
    assert sync().remaining == 0

    plain = victim.search(log, seconds=0, random_state=resumed.seed_)
    plain.cv.random_state = plain.estimator.random_state = resumed.seed_
    assert_same_results(resumed.cv_results_, plain.fit(X, y).cv_results_)
    assert_stored_whole(client, parent.info.run_id, plain.cv_results_)
    assert len(runs(client)) == 21
    assert [int(each.version) for each in client.search_model_versions()] == [1]
    assert len(client.search_logged_models(["0"])) == 1
    np.testing.assert_array_equal(
        mlflow.sklearn.load_model("models:/m@challenger").predict(X), plain.predict(X)
    )


def test_sync_after_a_kill_delivers_what_finished_and_closes_the_run(client, tmp_path):
    python("-m", "tests.support.victim", "fit", 32, tmp_path / "fits.log").wait()
    sync()
    (parent,) = runs(client, "search")
    assert parent.info.status == "KILLED"
    assert [child.info.status for child in children(client, parent.info.run_id)] == [
        "FINISHED"
    ] * 10


LONG_SEARCH = """
import signal
from mlflow_tune import TrackedSearch
from tests.support.searches import X, scripted_grid, y
signal.signal(signal.SIGINT, signal.default_int_handler)
TrackedSearch(scripted_grid(500, seconds=0.2, log="fits.log", n_jobs=2), register_as="m").fit(X, y)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_worker_and_no_running_run(client, number):
    process = python("-c", LONG_SEARCH, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 120
    while not runs(client, "candidate") and time.monotonic() < deadline:
        time.sleep(0.2)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    errors = process.communicate(timeout=120)[1]
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert workers and not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    (parent,) = runs(client, "search")
    assert parent.info.status == "KILLED" and parent.info.run_id in errors
    assert {run.info.status for run in runs(client, "candidate")} == {"FINISHED"}
    assert not client.search_registered_models()


RACER = """
import pathlib, sys, time
from mlflow_tune import TrackedSearch
from tests.support.searches import X, scripted_grid, y
pathlib.Path(f"ready-{sys.argv[1]}").touch()
while len(list(pathlib.Path().glob("ready-*"))) < 4:
    time.sleep(0.01)
TrackedSearch(scripted_grid(10), experiment="shared", register_as="m").fit(X, y)
"""


def test_four_processes_search_at_once_on_one_new_store():
    racers = [python("-c", RACER, n) for n in range(4)]
    assert [racer.wait(timeout=300) for racer in racers] == [0] * 4
    client = mlflow.MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
    assert [run.info.status for run in runs(client)] == ["FINISHED"] * 44
    assert sorted(int(each.version) for each in client.search_model_versions()) == [1, 2, 3, 4]
    assert not list(Path(".mlflow-tune").glob("outbox-*"))
