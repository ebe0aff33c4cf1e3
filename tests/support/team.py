"""A copy of examples/team as a git repository, launched as its team would launch it."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import ROOT

EXAMPLE = ROOT / "examples" / "team"


def environment(bin_folder=None):
    """With that folder's commands first on the PATH, as if its environment were active."""
    folder = bin_folder or Path(sys.executable).parent
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


class Team:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("__pycache__"))
        self.git("init")
        self.commit((EXAMPLE / "features.py").read_text())

    def git(self, *arguments):
        author = ["-c", "user.name=Team", "-c", "user.email=team@example.com"]
        return self.shell("git", *author, *arguments).strip()

    def shell(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=environment(), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, features):
        (self.folder / "features.py").write_text(features)
        self.git("add", "*.py", "*.yaml", "MLproject")
        self.git("commit", "--allow-empty", "-m", "Change the features")

    def export(self, week):
        """Always to the same file, as a weekly export overwrites the last."""
        path = self.folder / "exports" / "customers.csv"
        path.parent.mkdir(exist_ok=True)
        runpy.run_path(str(EXAMPLE / "make_export.py"))["export"](week).to_csv(path, index=False)
        return path

    def launch(self, week, config="tune.yaml"):
        options = ["--env-manager", "local", "--experiment-name", "churn"]
        parameters = ["-P", f"data={self.export(week)}", "-P", f"config={config}"]
        return self.shell("mlflow", "run", ".", *options, *parameters)
