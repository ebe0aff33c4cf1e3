"""Chromium on a real `mlflow server`, which lies behind a path prefix as a team's often does."""

import mlflow
import pytest

from tests.support.browser import chromium
from tests.support.servers import mlflow_server
from tests.support.ui import UiTab


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("site"), prefix="/team/mlflow") as running:
        yield running.uri


@pytest.fixture
def store(site, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", site)
    return mlflow.MlflowClient(site, site)


@pytest.fixture
def tab(site):
    with chromium() as browser:
        yield UiTab(browser, site)
