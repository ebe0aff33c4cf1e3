"""Writes a small store, and an undelivered outbox, in the current format.

    python -m tests.released.write

Run it once for each new format version, under the lowest MLflow that the package allows. The
archive of a released format is never written again.
"""

import os
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import chdir, closing, suppress
from pathlib import Path
from unittest import mock

from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery import courier, writer
from tests.support.commands import facts_of, write_config
from tests.support.needs import ROOT
from tests.support.searches import OUTSIDE, X, scripted_grid, small_grid, y

FOLDER = "@FOLDER@"  # stands for wherever the archive is unpacked
TREES = {"max_depth": [-1, 2, None], "class_weight": [{0: 1.0, 1: 2.5}]}


def stop_at_level_3(estimator, X):
    if estimator.level == 3:
        raise KeyboardInterrupt


def fill_store():
    facts_of("run", write_config(register_as="churn"), "--promote")
    tree = DecisionTreeClassifier(random_state=0)
    TrackedSearch(GridSearchCV(tree, TREES, cv=3), name="trees", seed=0).fit(X, y)
    halving = HalvingGridSearchCV(tree, {"max_depth": [1, 2, 3]}, cv=3, min_resources=30)
    TrackedSearch(halving, name="halving", seed=0).fit(X, y)
    with mock.patch.object(OUTSIDE, "hook", stop_at_level_3), suppress(KeyboardInterrupt):
        TrackedSearch(scripted_grid(6), name="stopped", seed=0).fit(X, y)
    with (
        mock.patch.object(courier.Courier, "_candidate", side_effect=ConnectionError),
        mock.patch.object(writer, "PATIENCE_SECONDS", 0.5),
    ):
        TrackedSearch(small_grid(), name="undelivered", register_as="late", seed=0).fit(X, y)


def without_places(content, folder):
    """Tracebacks name the folders of the environment and of the checkout."""
    for place, stand_in in [(folder, FOLDER), (sys.prefix, "env"), (str(ROOT), "checkout")]:
        content = content.replace(place.encode(), stand_in.encode())
    return content


def pack(folder, archive):
    with closing(sqlite3.connect("mlflow.db")) as database:
        Path("store.sql").write_text("\n".join(database.iterdump()))
    kept = [Path("store.sql"), Path("tune.yaml"), Path("table.csv")]
    kept += [*Path("mlruns").rglob("*"), *Path(".mlflow-tune").rglob("*")]
    with tarfile.open(archive, "w:xz") as tar:
        for path in kept:
            if path.is_file() and path.suffix not in (".png", ".html"):
                path.write_bytes(without_places(path.read_bytes(), folder))
                tar.add(path, filter=lambda entry: entry.replace(uname="", gname="", deep=False))


def main():
    archive = Path(__file__).with_name(f"format-{names.SCHEMA_VERSION}.tar.xz").absolute()
    source = {"mlflow.user": "someone", "mlflow.source.name": "tune.py"}
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db"),
        mock.patch("mlflow_tune.tracking.scope.source_tags", return_value=source),
    ):
        fill_store()
        pack(folder, archive)


if __name__ == "__main__":
    main()
