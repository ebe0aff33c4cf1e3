"""The package as a user gets it: in a new environment, far from this checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import churn, write_config
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    source = folder / "source"
    shutil.copytree(ROOT / "mlflow_tune", source / "mlflow_tune")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if request.param == "wheel":
        run(*UV, "build", "--wheel", source, "--out-dir", folder, check=True)
        (package,) = folder.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=t", "-c", "user.email=t@example.com"]
        for words in (["init"], ["add", "."], ["commit", "-m", "release"]):
            run(*git, *words, check=True)
        package = f"git+{source.as_uri()}"
    run(*UV, "venv", "--python", sys.executable, folder / "env", check=True)
    run(*UV, "pip", "install", "--python", folder / "env/bin/python", package, check=True)
    shutil.rmtree(source)
    return folder / "env/bin/mlflow-tune"


def test_it_runs_the_main_job_with_its_presets_and_templates(program, client):
    churn().to_csv("churn.csv", index=False)
    done = run(program, "run", "churn.csv", "--target", "churned", "--budget", 4, "--json")
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert [search["strategy"] for search in facts["searches"]] == ["grid", "random"]
    assert client.get_model_version_by_alias("churn", "challenger").version == 1
    report = Path(client.download_artifacts(facts["run_id"], "report.html", ".")).read_text()
    assert "<style>" in report and "<table" in report


def test_a_missing_extra_is_named(program, client):
    tpe = write_config(searches={"tpe": {"strategy": "tpe"}})
    for arguments, extra in [
        ([tpe], "mlflow-tune[tpe]"),
        ([write_config(name="plain.yaml"), "--dask", "tcp://127.0.0.1:1"], "mlflow-tune[dask]"),
    ]:
        done = run(program, "run", *arguments)
        assert done.returncode == 2 and extra in done.stderr, done.stderr
