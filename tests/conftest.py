"""Every test runs in a folder of its own, against a SQLite store of its own."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

from tests.support.needs import need
from tests.support.servers import mlflow_server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws on constants in whichever of our modules happen to be imported, so a
# test's examples would depend on which tests ran before it.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copied for each test, since creating MLflow's tables takes two seconds."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    uri = f"sqlite:///{path}"
    client = MlflowClient(uri, uri)
    client.search_experiments()
    return path


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MLFLOW_EXPERIMENT")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("MLFLOW_RUN_ID", raising=False)
    monkeypatch.setenv("COLUMNS", "100")  # printed reports follow the terminal's width
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")


@pytest.fixture
def client(tmp_path, own_folder, empty_database):
    """A client of the store that MLFLOW_TRACKING_URI names, in this process and its children."""
    import mlflow
    import mlflow.tracking.fluent

    shutil.copy(empty_database, tmp_path / "mlflow.db")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        location = str(tmp_path / "mlruns" / "0")
        database.execute("UPDATE experiments SET artifact_location = ?", [location])
    uri = os.environ["MLFLOW_TRACKING_URI"]
    yield mlflow.MlflowClient(uri, uri)
    while mlflow.active_run():
        mlflow.end_run()
    mlflow.set_tracking_uri(None)
    mlflow.tracking.fluent._active_experiment_id = None


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The URI of a real `mlflow server`, shared by all tests: use experiment names of your own."""
    with mlflow_server(tmp_path_factory.mktemp("server")) as running:
        yield running.uri


@pytest.fixture(scope="session")
def shared_data():
    from pathlib import Path

    folder = os.environ.get("MLFLOW_TUNE_TEST_DATA")
    need(folder, "MLFLOW_TUNE_TEST_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(autouse=True)
def no_reuse_unless_expected(request, tmp_path):
    """A test of exactness or repeatability would pass on reused scores, and prove nothing."""
    yield
    if request.node.get_closest_marker("reuses"):
        return
    for path in tmp_path.rglob("*.db"):
        with closing(sqlite3.connect(path)) as database, suppress(sqlite3.DatabaseError):
            found = database.execute("SELECT 1 FROM tags WHERE key = 'tune.reused_from'").fetchone()
            assert not found, "It reused candidates. Turn reuse off, or mark the test `reuses`."
