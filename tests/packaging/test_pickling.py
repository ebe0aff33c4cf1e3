"""Local code travels inside the model, and nothing else from its folder does."""

import importlib
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mlflow_tune import TuneError
from mlflow_tune.packaging.folder import read_model, save_model

X = np.arange(24.0).reshape(12, 2)
y = X[:, 0] ** 2

STEPS = """
import dataclasses, enum, functools, threading, typing
from sklearn.base import BaseEstimator, TransformerMixin
import team_settings
from mlflow_tune import int_loguniform

T = typing.TypeVar("T")
LOCK = threading.Lock()

class Way(enum.Enum):
    UP = 1

@dataclasses.dataclass
class Shift:
    by: float

@functools.lru_cache
def one():
    return Way.UP.value

class Scale(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.shift_ = Shift(0.0)
        return self

    @functools.cached_property
    def factor(self):
        return team_settings.FACTOR * one()

    def transform(self, X: T) -> T:
        from team_tools.late import offset
        with LOCK:
            return X * self.factor + offset() + self.shift_.by

def error(truth, predicted):
    return team_settings.FACTOR
"""


@pytest.fixture
def team(tmp_path, monkeypatch):
    """Imports the team's code at one of its versions, having removed the previous one."""

    def forget():
        for name in [name for name in sys.modules if name.startswith("team_")]:
            del sys.modules[name]
        shutil.rmtree(tmp_path / "repo", ignore_errors=True)

    def at(version):
        forget()
        if version is None:
            return None
        repo = tmp_path / "repo"
        (repo / "team_tools").mkdir(parents=True)
        (repo / "team_steps.py").write_text(STEPS)
        (repo / "team_settings.py").write_text(f"FACTOR = {version}\nTOKEN = 'hush-hush'\n")
        (repo / "team_tools" / "__init__.py").write_text(f"BASE = {100 * version}\n")
        (repo / "team_tools" / "late.py").write_text(
            "def offset():\n    from . import BASE\n    return BASE\n"
        )
        (repo / "rows.csv").write_text("hush-hush")
        monkeypatch.syspath_prepend(repo)
        return importlib.import_module("team_steps")

    yield at
    forget()


def requirements(folder):
    lines = Path(folder, "requirements.txt").read_text().split()
    return {line.partition("==")[0] for line in lines}


def test_two_versions_of_one_module_each_load_with_their_own_code(team):
    for version in (1, 2):
        steps = team(version)
        save_model(steps.Scale().fit(X), X, Path(f"v{version}"), scorer=make_scorer(steps.error))
    team(None)
    first, second = read_model(Path("v1")), read_model(Path("v2"))
    np.testing.assert_array_equal(first.estimator.transform(X), X + 100)
    np.testing.assert_array_equal(second.estimator.transform(X), 2 * X + 200)
    assert second.scorer(LinearRegression().fit(X, y), X, y) == 2
    assert [name for name in sys.modules if name.startswith("team_")] == []


def test_nothing_else_travels_and_nothing_changes_for_the_caller(team):
    steps = team(1)
    method, generator = vars(steps.Scale)["fit"], np.random.get_state()[1].copy()
    save_model(steps.Scale().fit(X), X, Path("model"))
    stored = b"".join(path.read_bytes() for path in Path("model").rglob("*") if path.is_file())
    assert b"hush-hush" not in stored
    assert b"team_settings" in stored
    assert vars(steps.Scale)["fit"] is method
    assert cloudpickle.list_registry_pickle_by_value() == set()
    np.testing.assert_array_equal(np.random.get_state()[1], generator)


def test_requirements_are_those_that_the_model_and_its_code_use():
    def imports_late(X):
        import lightgbm

        return X + len(lightgbm.__name__)

    save_model(Ridge().fit(X, y), X, Path("plain"))
    save_model(FunctionTransformer(imports_late).fit(X), X, Path("late"))
    serving = {"mlflow", "cloudpickle", "numpy", "pandas", "scikit-learn", "scipy"}
    assert requirements("plain") == serving
    assert requirements("late") == serving | {"lightgbm"}


@pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")
def test_our_own_searches_inside_a_model_become_plain_ones(client):
    from mlflow_tune import TPESearchCV, TrackedSearch, int_loguniform

    space = {"alpha": int_loguniform(1, 100)}
    inner = {
        GridSearchCV: TrackedSearch(GridSearchCV(Ridge(), {"alpha": [1]}, cv=2), progress=False),
        RandomizedSearchCV: TPESearchCV(Ridge(), space, n_iter=2, cv=2, random_state=0),
    }
    for plain, search in inner.items():
        estimator = make_pipeline(search).fit(X, y)
        save_model(estimator, X, Path(plain.__name__))
        loaded = read_model(Path(plain.__name__)).estimator
        assert type(loaded[-1]) is plain
        np.testing.assert_array_equal(loaded.predict(X), estimator.predict(X))
        assert not requirements(plain.__name__) & {"mlflow-tune", "optuna"}


def test_a_model_that_cannot_be_saved_says_why_but_a_scorer_does_not_stop_it():
    estimator = Ridge().fit(X, y)
    save_model(estimator, X, Path("fine"), scorer=threading.Lock())
    assert read_model(Path("fine")).scorer is None
    estimator.lock_ = threading.Lock()
    with pytest.raises(TuneError, match=r"could not be saved.*lock"):
        save_model(estimator, X, Path("locked"))


PROGRESS = (step for step in range(100))


class Reporting(Ridge):
    gate = threading.Semaphore()

    def fit(self, X, y, sample_weight=None):
        with self.gate:
            next(PROGRESS)
        return super().fit(X, y, sample_weight)


class Talkative(Reporting):
    def predict(self, X):
        return super().predict(X) + next(PROGRESS)


def test_a_global_that_cannot_be_pickled_stays_behind_unless_predicting_needs_it():
    estimator = Reporting().fit(X, y)
    save_model(estimator, X, Path("fine"))
    loaded = read_model(Path("fine")).estimator
    np.testing.assert_array_equal(loaded.predict(X), estimator.predict(X))
    with pytest.raises(TuneError, match="predict needs PROGRESS"):
        save_model(Talkative().fit(X, y), X, Path("broken"))


def test_carried_code_is_never_run_by_another_python(monkeypatch):
    save_model(FunctionTransformer(lambda X: X).fit(X), X, Path("code"))
    save_model(Ridge().fit(X, y), X, Path("plain"))
    monkeypatch.setattr("platform.python_version_tuple", lambda: ("3", "99", "0"))
    assert isinstance(read_model(Path("plain")).estimator, Ridge)
    with pytest.raises(RuntimeError, match="needs Python"):
        read_model(Path("code"))


ELSEWHERE = """
import sys
sys.modules["mlflow_tune"] = None
import mlflow.pyfunc, numpy as np
for name in sys.argv[1:]:
    answer = mlflow.pyfunc.load_model(name).predict(np.arange(24.0).reshape(12, 2))
    np.save(name + ".npy", answer)
"""


def test_models_load_in_a_new_process_from_another_folder(team, tmp_path):
    """skops-dev/skops#498, mlflow/mlflow#5178"""
    from mlflow_tune import int_loguniform

    estimators = {
        "neighbours": KNeighborsRegressor(2),
        "forest": RandomForestRegressor(5),
        "local": make_pipeline(team(3).Scale(), FunctionTransformer(lambda X: X**2), Ridge()),
        "search": RandomizedSearchCV(Ridge(), {"alpha": int_loguniform(1, 99)}, n_iter=2, cv=2),
    }
    for name, estimator in estimators.items():
        save_model(estimator.fit(X, y), X, tmp_path / "elsewhere" / name)
    command = [sys.executable, "-c", ELSEWHERE, *estimators]
    subprocess.run(command, cwd=tmp_path / "elsewhere", check=True)
    for name, estimator in estimators.items():
        answer = np.load(tmp_path / "elsewhere" / f"{name}.npy")
        np.testing.assert_array_equal(answer, estimator.predict(X))
