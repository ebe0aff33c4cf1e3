import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import mlflow
import pytest
from ruamel.yaml import YAML

from mlflow_tune.cli import main
from tests.support.commands import facts_of, invoke, numbers, write_config
from tests.support.needs import ROOT, need
from tests.support.searches import runs


def launch(project, *parameters, options=(), manager="local", **environment):
    command = [sys.executable, "-m", "mlflow", "run", str(project), "--env-manager", manager]
    command += [*options, *(word for each in parameters for word in ("-P", each))]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | ({"PATH": path} if manager == "local" else {}) | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1500)


def succeeded(done):
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def assert_case_1(client, experiment_id):
    (outer,) = runs(client, "comparison", [experiment_id])
    assert (outer.info.status, outer.data.tags["mlflow.source.type"]) == ("FINISHED", "PROJECT")
    searches = runs(client, "search", [experiment_id])
    assert [each.data.tags["mlflow.parentRunId"] for each in searches] == [outer.info.run_id] * 2
    assert [round(each.data.metrics["best_score"], 4) for each in searches] == [0.9754] * 2
    assert len(runs(client, None, [experiment_id])) == 1 + 2 + 16
    return searches


def test_conda_yaml_lists_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    conda = YAML(typ="safe").load(ROOT / "conda.yaml")
    assert conda["channels"] == ["conda-forge"]
    wanted = project["dependencies"] + project["optional-dependencies"]["tpe"]
    assert conda["dependencies"][-1] == {"pip": wanted}


def test_a_launchers_parameters_mean_what_they_would_by_hand(monkeypatch):
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    words = ["'my file.csv'", "--seed", "", "--data", "''", "--promote", "True", "--race", "false"]
    words += ["--register_as", "it's", "--drop", "a,b c"]
    params = main.commands["run"].make_context("run", words).params
    assert {name: value for name, value in params.items() if value} == {
        "source": "my file.csv",
        "promote": True,
        "register_as": "it's",
        "drop": ("a", "b c"),
    }
    assert main.commands["compare"].make_context("", ["a,b c"]).params["runs"] == ("a", "b", "c")


def test_a_launchers_run_in_another_store_is_refused(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    result = invoke("run", write_config())
    assert (result.exit_code, "one store" in result.stderr, runs(client)) == (2, True, [])


@pytest.mark.slow
def test_a_table_with_relative_paths_gives_the_direct_result_and_can_be_compared(client):
    numbers().rename(columns={"churned": "it's gone"}).to_csv("my table.csv", index=False)
    options = {"target": "it's gone", "model": "tree", "budget": 2, "seed": 3}
    parameters = ["data=my table.csv", "groups=", *(f"{k}={v}" for k, v in options.items())]
    relative = {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    done = succeeded(launch(ROOT, *parameters, options=["-e", "table"], **relative))
    assert "launcher's experiment 'Default' in place of the config's 'my table'" in done.stderr
    launched = runs(client, "search", ["0"])[::-1]

    direct = facts_of(
        "run", "my table.csv", *(w for k, v in options.items() for w in (f"--{k}", v))
    )
    scores = [each["best_score"] for each in direct["searches"]]
    assert [each.data.metrics["best_score"] for each in launched] == scores

    ids = ",".join(each.info.run_id for each in launched)
    succeeded(launch(ROOT, f"runs={ids}", options=["-e", "compare"], **relative))
    launchers = [
        each for each in runs(client, None, ["0"]) if "mlflow.parentRunId" not in each.data.tags
    ]
    assert [each.data.tags["tune.verdict"] for each in launchers] == [direct["verdict"]] * 2


@pytest.mark.slow
def test_another_project_shares_the_launchers_relative_database(client):
    write_config(name="team/tune.yaml", searches={"grid": {}})
    Path("team/MLproject").write_text("entry_points: {main: {command: mlflow-tune run tune.yaml}}")
    succeeded(launch("team", MLFLOW_TRACKING_URI="sqlite:///mlflow.db"))
    assert len(runs(client, "candidate")) == 2
    assert not Path("team/mlflow.db").exists()


@pytest.fixture
def repository(tmp_path):
    """The work tree as it is now, committed to a repository of its own."""
    folder = tmp_path / "project.git"
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("mlflow_tune", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=ignored)
    for name in ("MLproject", "conda.yaml", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *arguments], check=True)
    return folder


@pytest.mark.slow
def test_the_example_runs_from_a_git_url_against_a_server(server, repository):
    options = ["--experiment-name", "launched from git"]
    succeeded(launch(repository.as_uri(), options=options, MLFLOW_TRACKING_URI=server))
    client = mlflow.MlflowClient(server, server)
    searches = assert_case_1(client, client.get_experiment_by_name(options[1]).experiment_id)
    commit = subprocess.check_output(["git", "-C", repository, "rev-parse", "HEAD"], text=True)
    assert searches[0].data.tags["mlflow.source.git.commit"] == commit.strip()
    version = client.get_model_version_by_alias("cancer", "challenger")
    assert version.run_id in [each.info.run_id for each in searches]


@pytest.mark.slow
def test_the_example_runs_in_the_conda_environment(client):
    need(
        os.environ.get("MLFLOW_CONDA_HOME"), "MLFLOW_CONDA_HOME does not name a conda installation"
    )
    succeeded(launch(ROOT, manager="conda"))
    assert_case_1(client, "0")
    assert runs(client, "comparison")[0].data.tags["mlflow.project.env"] == "conda"
