"""The tutorial's commands and Python run as they stand, and print what the page shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn

from tests.support.needs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.reuses]

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
SHOWN_WITH = re.search(r"from scikit-learn (\d+\.\d+)", PAGE)[1]

RUN_ID = r"\b[0-9a-f]{32}\b"
TIMING = r"\b[\d.]+ m?s\b"
FOLDER = r"/\S*/tutorial/"
COMMENT = r" +# .*"


def words_of(text):
    """Return the text without its layout, a config's comments, and what differs between runs."""
    text = re.sub(f"{RUN_ID}|{TIMING}|{FOLDER}|{COMMENT}|─+", "_", text)
    return " ".join(text.split())


def assert_shows(printed, shown):
    """The shown passages are there in order, with other text only where a line says `...`."""
    passages = re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
    pattern = ".*".join(re.escape(words_of(passage)) for passage in passages)
    assert re.fullmatch(pattern, words_of(printed)), f"Shown:\n{shown}\nPrinted:\n{printed}"


def output_of(*command):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def edit(path, diff):
    old, new = (line[1:] for line in diff.splitlines())
    text = path.read_text()
    assert text.count(old) == 1
    path.write_text(text.replace(old, new))


def test_the_tutorial_runs_and_prints_what_it_shows(monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "100")

    printed, outputs = None, []
    for language, text in BLOCKS:
        if text == "mlflow ui\n":
            continue  # it never ends; tests/report/test_in_browser.py looks at the UI
        if language == "sh":
            printed = output_of("sh", "-ec", text)
            for folder in re.findall(r"^cd (.*)", text, re.MULTILINE):
                monkeypatch.chdir(folder)
        elif language == "python":
            printed = output_of(sys.executable, "-c", text)
        elif language == "diff":
            edit(Path("tune.yaml"), text)
        else:
            assert language == "text"
            outputs.append((printed, text))

    assert len(outputs) == 7
    # Another release of scikit-learn may fit other trees, and so promote other versions.
    same_release = sklearn.__version__.startswith(f"{SHOWN_WITH}.")
    for printed, shown in outputs:
        if same_release:
            assert_shows(printed, shown)
        else:
            for label in re.findall(
                r"^(?:Best model|Holdout|Registered|Reason|Evidence):", shown, re.M
            ):
                assert label in printed
