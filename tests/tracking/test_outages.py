"""A real server, with SQLite and with PostgreSQL behind it, that misbehaves."""

import itertools
import json
import random
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import mlflow
import numpy as np
import pytest

from mlflow_tune import StoreError, TrackedSearch, compare
from mlflow_tune.tracking.delivery import attempts, live, writer
from mlflow_tune.tracking.delivery.sync import sync
from tests.support.postgres import postgres_uri
from tests.support.proxy import faulty_proxy
from tests.support.searches import (
    OUTSIDE,
    X,
    assert_stored_whole,
    children,
    runs,
    scripted_grid,
    y,
)
from tests.support.servers import free_port, mlflow_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def real_server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    if request.param == "sqlite":
        with mlflow_server(folder) as server:
            yield server
    else:
        with postgres_uri() as backend, mlflow_server(folder, backend) as server:
            yield server


@pytest.fixture
def proxy(real_server, monkeypatch):
    with faulty_proxy(real_server.uri) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri.replace("//", "//me:hunter2@"))
        yield proxy


@pytest.fixture
def direct(real_server):
    return mlflow.MlflowClient(real_server.uri)


@pytest.fixture
def name():
    return f"outage-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def at_fit(monkeypatch):
    """`at_fit(n, action)` does something during the nth fit."""
    actions, fits = {}, itertools.count(1)

    class Hook:
        def __call__(self, estimator, X):
            actions.get(next(fits), lambda: None)()

        def __reduce__(self):  # the model carries its class, but must not carry our servers
            return bool, ()

    monkeypatch.setattr(OUTSIDE, "hook", Hook())
    return actions.__setitem__


def search(name, **options):
    return TrackedSearch(scripted_grid(12), experiment=name, register_as=name, **options).fit(X, y)


def assert_all_there_once(direct, name, tracked):
    version = direct.get_model_version_by_alias(name, "challenger")
    assert len(direct.search_model_versions(f"name = '{name}'")) == 1
    assert_stored_whole(direct, version.run_id, tracked.cv_results_)
    experiment_ids = [direct.get_experiment_by_name(name).experiment_id]
    assert len(runs(direct, experiment_ids=experiment_ids)) == 13
    assert len(direct.search_logged_models(experiment_ids)) == 1
    assert len(direct.get_metric_history(version.run_id, "best_so_far")) == 12
    parent = direct.get_run(version.run_id)
    assert len(parent.outputs.model_outputs) == len(parent.inputs.dataset_inputs) == 1
    record = Path(direct.download_artifacts(version.run_id, "search.json", ".")).read_text()
    assert "pending-" not in f"{parent.data.tags}{version.tags}{version.description}{record}"
    model = mlflow.pyfunc.load_model(f"models:/{name}@challenger")
    np.testing.assert_array_equal(model.predict(X), tracked.predict(X))
    assert not list(Path(".mlflow-tune").glob("outbox-*"))


@pytest.mark.parametrize(
    ("fault", "share"), [(0.2, 1.0), (429, 0.15), (503, 0.15), ("drop reply", 0.15)], ids=str
)
def test_a_slow_or_flaky_server_loses_and_doubles_nothing(proxy, direct, name, fault, share):
    chance = random.Random(0)
    proxy.fault = lambda path: fault if chance.random() < share else None
    tracked = search(name)
    proxy.fault = lambda path: None
    assert tracked.model_version_ == 1
    assert_all_there_once(direct, name, tracked)


def test_the_first_reply_to_every_kind_of_request_is_lost(proxy, direct, name):
    seen = set()
    proxy.fault = lambda path: (
        None if (p := path.split("?")[0]) in seen else seen.add(p) or "drop reply"
    )
    tracked = search(name)
    proxy.fault = lambda path: None
    assert any("model-versions/create" in path for path in seen)
    assert_all_there_once(direct, name, tracked)


def test_fitting_goes_on_while_the_server_stalls(proxy, direct, name, at_fit):
    last_fit_began, stalled = threading.Event(), threading.Event()

    def stall(path):
        stalled.set()
        stalls.append(last_fit_began.wait(60))

    stalls = []
    at_fit(2, lambda: setattr(proxy, "fault", stall))
    at_fit(10, lambda: stalled.wait(60))
    at_fit(36, last_fit_began.set)
    assert_all_there_once(direct, name, search(name))
    assert stalls and all(stalls)


def test_a_request_carried_out_after_its_timeout_leaves_no_double(
    proxy, direct, name, at_fit, monkeypatch
):
    monkeypatch.setattr(attempts, "_REQUEST_SECONDS", 2)
    delays = [4.0]
    late = lambda path: delays.pop() if "runs/create" in path and delays else None  # noqa: E731
    at_fit(1, lambda: setattr(proxy, "fault", late))
    at_fit(37, lambda: time.sleep(7))
    assert_all_there_once(direct, name, search(name))


def test_the_server_is_killed_and_restarted_mid_search(real_server, proxy, direct, name, at_fit):
    at_fit(10, lambda: (time.sleep(0.55), real_server.stop()))
    at_fit(30, real_server.start)
    assert_all_there_once(direct, name, search(name))


def test_still_down_at_the_end_then_sync(proxy, direct, name, at_fit, monkeypatch, caplog):
    monkeypatch.setattr(writer, "PATIENCE_SECONDS", 2.0)
    at_fit(10, lambda: setattr(proxy, "fault", lambda path: "down"))
    tracked = search(name)
    assert tracked.best_score_ > 0.5 and tracked.model_version_ is None
    assert "mlflow-tune sync" in caplog.text and "hunter2" not in caplog.text
    on_disk = [path for path in Path(".mlflow-tune").rglob("*") if path.is_file()]
    assert not [path for path in on_disk if b"hunter2" in path.read_bytes()]
    (journal,) = Path(".mlflow-tune").glob("outbox-*/journal.jsonl")
    assert json.loads(journal.read_text().split()[0])["format"] == 1

    while_down = sync()
    assert while_down.remaining > 0 and "hunter2" not in str(while_down)
    proxy.fault = lambda path: None
    assert sync().delivered == while_down.remaining
    assert sync().delivered == 0
    assert_all_there_once(direct, name, tracked)
    tracked.score_holdout(X[:40] + 1, y[:40])
    assert tracked.model_version_ == 1
    assert "tune.holdout_score" in direct.get_model_version(name, "1").tags


def test_a_live_search_delivers_its_own_leftovers_when_used_again(
    proxy, direct, name, at_fit, monkeypatch
):
    monkeypatch.setattr(writer, "PATIENCE_SECONDS", 2.0)
    at_fit(10, lambda: setattr(proxy, "fault", lambda path: "down"))
    first = search(name)
    proxy.fault = lambda path: None
    assert first.register(name) == 1
    assert_all_there_once(direct, name, first)
    second = TrackedSearch(scripted_grid(3), experiment=name).fit(X, y)
    assert compare(first, second).winner.run_id_ in (first.run_id_, second.run_id_)


def test_a_refused_upload_holds_up_no_candidate_and_leaves_the_parent_failed(proxy, direct, name):
    proxy.fault = lambda path: 403 if "mlflow-artifacts" in path else None
    tracked = search(name)
    assert direct.get_run(tracked.run_id_).info.status == "FAILED"
    assert len(children(direct, tracked.run_id_)) == 12
    assert not direct.search_model_versions(f"name = '{name}'")
    proxy.fault = lambda path: None
    assert sync().remaining == 0
    assert_all_there_once(direct, name, tracked)


def test_a_whole_cli_run_outlives_its_server_and_sync_completes_it(proxy, direct, name):
    creations = itertools.count()
    state = {"down": False}

    def die_in_the_first_search(path):
        state["down"] |= "runs/create" in path and next(creations) == 4
        return "down" if state["down"] else None

    proxy.fault = die_in_the_first_search
    config = Path(__file__).parents[2] / "examples" / "cancer.yaml"
    command = [sys.executable, "-m", "mlflow_tune"]
    options = ["--experiment", name, "--register-as", name]
    run = subprocess.run([*command, "run", config, *options], capture_output=True, text=True)
    assert run.returncode == 1 and "mlflow-tune sync" in run.stderr
    assert "0.9754" in run.stdout and "hunter2" not in run.stdout + run.stderr

    proxy.fault = lambda path: None
    assert [subprocess.run([*command, "sync"]).returncode for _ in range(2)] == [0, 0]
    stored = runs(direct, experiment_ids=[direct.get_experiment_by_name(name).experiment_id])
    assert [run.info.status for run in stored] == ["FINISHED"] * 19
    assert "pending-" not in str([run.data.tags for run in stored])
    assert direct.get_model_version_by_alias(name, "challenger").version == "1"


@pytest.mark.parametrize("kind", ["closed port", "silent server", "closed database port"])
def test_a_store_that_cannot_be_reached_is_an_error_before_any_fit(kind, at_fit, caplog):
    at_fit(1, lambda: pytest.fail("a fit began"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if kind == "silent server" else free_port()
        scheme = "postgresql+psycopg2" if "database" in kind else "http"
        with pytest.raises(StoreError, match=f"Cannot reach .*127.0.0.1:{port}") as raised:
            search("unreachable", tracking_uri=f"{scheme}://me:hunter2@127.0.0.1:{port}")
    assert "hunter2" not in str(raised.value) + caplog.text
    assert raised.value.__suppress_context__


def test_postgresql_as_the_store_itself_after_a_mistyped_port(name):
    with postgres_uri() as uri:
        with pytest.raises(StoreError, match="Connection refused"):
            search(name, tracking_uri=f"postgresql+psycopg2://tester@127.0.0.1:{free_port()}/x")
        tracked = search(name, tracking_uri=uri)
        assert_stored_whole(mlflow.MlflowClient(uri), tracked.run_id_, tracked.cv_results_)
        assert tracked.model_version_ == 1


def test_a_live_update_that_stalls_holds_up_no_fit(proxy, direct, name, at_fit, monkeypatch):
    monkeypatch.setattr(live, "FIRST_SECONDS", 0.1)
    monkeypatch.setattr(live, "EVERY_SECONDS", 0.1)
    stalled, released, fitted_meanwhile = threading.Event(), threading.Event(), []

    def stall(path):
        if "/runs/get" in path:  # which a description's update begins with
            stalled.set()
            released.wait(60)

    at_fit(1, lambda: (setattr(proxy, "fault", stall), stalled.wait(60)))
    at_fit(9, lambda: (fitted_meanwhile.append(stalled.is_set()), released.set()))
    monkeypatch.setattr(live, "_REQUEST_SECONDS", 600)
    timer = threading.Timer(50, lambda: fitted_meanwhile.append("held up"))
    timer.start()
    tracked = TrackedSearch(scripted_grid(), experiment=name).fit(X, y)
    timer.cancel()
    assert fitted_meanwhile == [True]
    assert "Running" not in direct.get_run(tracked.run_id_).data.tags["mlflow.note.content"]
