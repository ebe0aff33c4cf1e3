"""Worker processes: on a Dask cluster, and what becomes of loky's when their parent ends."""

import os
import signal
import subprocess
import sys
import time

import cloudpickle
import numpy as np
import psutil
import pytest
from sklearn import clone
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlflow_tune.errors import InputError
from mlflow_tune.run.dask_cluster import dask_cluster
from tests.support.engine import Run, assert_same_results, run_engine
from tests.support.servers import free_port

X, y = make_regression(300, 8, noise=5, random_state=0)
FOREST = GridSearchCV(
    make_pipeline(StandardScaler(), RandomForestRegressor(random_state=0)),
    {
        "randomforestregressor__n_estimators": [3, 8],
        "randomforestregressor__min_samples_leaf": range(1, 13),
    },
    cv=3,
)


@pytest.fixture(scope="module")
def local():
    return clone(FOREST).fit(X, y)


@pytest.fixture(scope="module")
def local_cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


@pytest.fixture
def dask(local_cluster):
    from distributed import get_client

    with dask_cluster(local_cluster.scheduler_address):
        get_client().wait_for_workers(2, timeout=120)
        yield get_client()


def parcels(client):
    """The names of what the scheduler and the workers hold for us."""
    held = [
        client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins)),
        *client.run(lambda dask_worker: list(dask_worker.plugins)).values(),
    ]
    return [name for names in held for name in names if name.startswith("mlflow-tune")]


def arrive(log):
    with log.open("a") as file:
        print(os.getpid(), file=file)
    return X


class Table:
    """Stands for `X`, and notes each process in which it is unpickled."""

    def __init__(self, log):
        self.log, self.shape = log, X.shape

    def __getitem__(self, rows):
        return X[rows]

    def __reduce__(self):
        return arrive, (self.log,)


@pytest.mark.slow
def test_dask_gives_the_local_results_and_each_worker_gets_the_data_once(local, dask, tmp_path):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    log = tmp_path / "arrivals"
    run = run_engine(clone(FOREST).set_params(refit=False), Table(log), y)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (run.search, local)))
    assert sorted(map(int, log.read_text().split())) == sorted(dask.run(os.getpid).values())
    assert not parcels(dask)


@pytest.mark.slow
def test_dask_survives_the_death_of_every_worker_that_holds_the_data(local, dask):
    doomed = list(dask.run(os.getpid).values())

    class Killer(Run):
        def finished(self, candidate):
            for pid in () if self.candidates else doomed:
                os.kill(pid, signal.SIGKILL)
            super().finished(candidate)

    run = Killer(clone(FOREST)).fit(X, y)
    assert not set(doomed) & set(dask.run(os.getpid).values())
    assert_same_results(run.search, local)
    assert len(run.candidates) == 24


@pytest.mark.slow
def test_data_leaves_the_cluster_with_a_caller_that_never_cleans_up(dask, local_cluster):
    from distributed import Client

    from mlflow_tune.engine.dask_delivery import delivery

    with Client(local_cluster, set_as_default=False) as caller:
        never_left = delivery(caller, "token")
        never_left.__enter__()("data", [X])
        assert len(parcels(dask)) == 3
    assert wait_for(lambda: not parcels(dask), 20)


@pytest.mark.slow
def test_an_error_on_dask_ends_the_search_but_not_the_cluster(dask):
    with pytest.raises(ValueError, match="'alpha' parameter"):
        run_engine(GridSearchCV(Ridge(), {"alpha": [1, -1]}, error_score="raise"), X, y)
    assert len(run_engine(GridSearchCV(Ridge(), {"alpha": [1, 2]}), X, y).candidates) == 2


def test_without_the_extra_dask_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"mlflow-tune\[dask\]"), dask_cluster("127.0.0.1:1"):
        pass


@pytest.mark.slow
def test_an_address_where_nothing_answers_is_bad_input(monkeypatch):
    monkeypatch.setattr("mlflow_tune.run.dask_cluster._CONNECT_SECONDS", 0.5)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(InputError, match="No Dask scheduler answers"), dask_cluster(address):
        pass


SLEEPY_SEARCH = """
import os, pathlib, time
import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV
from mlflow_tune.engine.run_search import run_search
from mlflow_tune.engine.work import EngineOptions

class Sleepy(DummyRegressor):
    def fit(self, X, y):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)

class Deaf:
    started = finished = lambda *_: None

search = GridSearchCV(Sleepy(), {"constant": [1, 2]}, n_jobs=2)
try:
    run_search(search, np.zeros((9, 1)), np.zeros(9), {}, EngineOptions(), Deaf())
except KeyboardInterrupt:
    time.sleep(600)
"""


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_an_interrupted_search(tmp_path, ending):
    def alive(worker):
        return worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE

    restore_ctrl_c = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = subprocess.Popen([sys.executable, "-c", restore_ctrl_c + SLEEPY_SEARCH])
    try:
        assert wait_for(lambda: len(list(tmp_path.glob("*.pid"))) == 2, 120)
        workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid")]
        script.send_signal(ending)
        assert wait_for(lambda: not any(map(alive, workers)), 20)
    finally:
        script.kill()
        script.wait()
