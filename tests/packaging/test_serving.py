"""Registered models, in an environment built from their own requirements and nothing of ours."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow.artifacts
import mlflow.sklearn
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from mlflow_tune import TrackedSearch
from mlflow_tune.project.tables import read_table
from tests.support.commands import facts_of
from tests.support.servers import free_port
from tests.support.team import Team, environment

pytestmark = pytest.mark.slow

SERVING = {"mlflow", "cloudpickle", "numpy", "pandas", "scikit-learn", "scipy"}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """Makes one environment hold exactly what a model's requirements bring, and gives its bin."""
    folder = tmp_path_factory.mktemp("bare") / "env"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)

    def for_model(model):
        python = folder / "bin" / "python"
        requirements = ["--exact", "--requirement", model / "requirements.txt"]
        subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
        ours = subprocess.run([python, "-c", "import mlflow_tune"], capture_output=True)
        assert b"ModuleNotFoundError" in ours.stderr
        return python.parent

    return for_model


def downloaded(name):
    uri = f"models:/{name}@challenger"
    return Path(mlflow.artifacts.download_artifacts(uri, dst_path=f"downloads/{name}"))


def extra_requirements(model):
    pins = dict(line.split("==") for line in (model / "requirements.txt").read_text().split())
    return {name.removesuffix("-cpu") for name in pins} - SERVING


def bare_environment(bin_folder):
    variables = environment(bin_folder)
    return {key: value for key, value in variables.items() if not key.startswith("PYTHON")}


@contextmanager
def serving(model, bin_folder):
    port = free_port()
    command = [bin_folder / "mlflow", "models", "serve", "--env-manager", "local"]
    command += ["--model-uri", model, "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(command, env=bare_environment(bin_folder), start_new_session=True)

    def ask(rows, method):
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        body = json.dumps({"dataframe_records": records, "params": {"method": method}}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, headers)
        with urllib.request.urlopen(request, timeout=120) as reply:
            return json.load(reply)["predictions"]

    try:
        wait_for(server, f"http://127.0.0.1:{port}/ping")
        yield ask
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def wait_for(server, address):
    deadline = time.monotonic() + 300
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(address, timeout=5):
            return
        time.sleep(0.3)
    pytest.fail("The model server did not start.")


def assert_serves(name, path, raw, methods, bare):
    """`raw` is the file as its users read it. The estimator gets it as the run read it."""
    model = downloaded(name)
    estimator = mlflow.sklearn.load_model(str(model))
    table = read_table(path).frame
    X = table[list(getattr(estimator, "feature_names_in_", table))]
    with serving(model, bare(model)) as ask:
        for method in methods:
            expected, answer = getattr(estimator, method)(X), ask(raw, method)
            assert answer == expected.tolist()


def test_telco_with_labels_and_probabilities(client, shared_data, bare):
    """mlflow/mlflow#694"""
    path = shared_data / "tables" / "Telco-Customer-Churn.csv"
    options = ["--model", "linear", "--budget", 1, "--folds", 2, "--register-as", "telco"]
    facts_of("run", path, "--target", "Churn", *options)
    assert extra_requirements(downloaded("telco")) == {"skrub"}
    assert_serves("telco", path, pd.read_csv(path), ["predict", "predict_proba"], bare)


def test_ames(client, shared_data, bare):
    path = shared_data / "tables" / "AmesHousing.txt"
    options = ["--model", "tree", "--budget", 1, "--folds", 2, "--register-as", "ames"]
    facts_of("run", path, "--target", "SalePrice", *options)
    raw = pd.read_csv(path, sep="\t", keep_default_na=False)  # "None" is a category here
    assert_serves("ames", path, raw, ["predict"], bare)


def test_the_teams_model_without_its_code(client, tmp_path, bare):
    team = Team(tmp_path / "team")
    team.launch(1)
    path = team.export(2).rename("rows.csv")
    team.git("rm", "*.py")
    assert extra_requirements(downloaded("churn")) == set()
    assert_serves("churn", path, pd.read_csv(path), ["predict", "predict_proba"], bare)


PREDICT = """
import sys, mlflow.pyfunc, numpy, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
rows = pandas.read_parquet("rows.parquet")
numpy.save("answer.npy", model.predict(rows, {"method": "predict_proba"}))
"""


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "imbalanced-learn"])
def test_other_libraries_models_name_their_requirements_and_load_elsewhere(client, bare, library):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    sampled = make_pipeline(SMOTE(), LogisticRegression(solver="liblinear"))
    estimator, space = {
        "xgboost": (XGBClassifier(), {"n_estimators": [3, 6]}),
        "lightgbm": (LGBMClassifier(verbose=-1), {"n_estimators": [3, 6]}),
        "imbalanced-learn": (sampled, {"smote__k_neighbors": [3, 5]}),
    }[library]
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    search = TrackedSearch(GridSearchCV(estimator, space, cv=2), register_as=library).fit(X, y)
    model = downloaded(library)
    assert extra_requirements(model) == {library}
    X.to_parquet("rows.parquet")
    folder = bare(model)
    subprocess.run(
        [folder / "python", "-c", PREDICT, model], env=bare_environment(folder), check=True
    )
    np.testing.assert_array_equal(np.load("answer.npy"), search.predict_proba(X))
