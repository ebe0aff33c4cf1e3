"""What format version 1 stored must open whole in every later release."""

import os
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from mlflow.store.db.utils import _upgrade_db, create_sqlalchemy_engine
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch, analyze, compare, history
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.search.lookup import find_searches
from mlflow_tune.tracking.delivery.sync import sync
from tests.released.write import FOLDER, TREES
from tests.support.commands import facts_of
from tests.support.searches import (
    OUTSIDE,
    X,
    assert_stored_whole,
    runs,
    scripted_grid,
    small_grid,
    y,
)


@pytest.fixture
def old_store(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as tar:
        for entry in tar:
            path = tmp_path / entry.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                tar.extractfile(entry).read().replace(FOLDER.encode(), bytes(tmp_path))
            )
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript(Path("store.sql").read_text())
    uri = os.environ["MLFLOW_TRACKING_URI"]
    _upgrade_db(create_sqlalchemy_engine(uri))  # as `mlflow db upgrade` does
    return mlflow.MlflowClient(uri)


@pytest.mark.filterwarnings("ignore")
def test_its_searches_read_back_and_compare(old_store):
    plain = GridSearchCV(DecisionTreeClassifier(random_state=0), TREES, cv=3).fit(X, y)
    trees, halving = find_searches(["trees", "halving"])
    assert [dict(each.params) for each in trees.record.candidates] == plain.cv_results_["params"]
    assert (trees.record.best_score, trees.record.n_failed) == (plain.best_score_, 1)
    assert len(halving.record.full_folds) == 3
    today = TrackedSearch(small_grid()).fit(X, y)
    assert compare("trees", "halving", today).verdict != "not_comparable"
    assert "max_depth" in analyze("trees").importance


def test_its_run_has_its_holdout_its_champion_and_a_config_that_loads(old_store):
    (outer,) = runs(old_store, "comparison")
    champion = old_store.get_model_version_by_alias("churn", "champion")
    comparison = compare(outer.info.run_id)
    assert comparison.verdict == outer.data.tags["tune.verdict"]
    (winner,) = find_searches([champion.run_id])
    assert winner.record.holdout.score.value == float(champion.tags["tune.holdout_score"])
    config = old_store.download_artifacts(outer.info.run_id, "config.yaml", ".")
    assert list(load_config(config).searches) == ["grid", "random"]


def test_its_outbox_is_delivered_and_its_stopped_search_resumes(old_store, monkeypatch):
    assert sync().remaining == 0
    late = old_store.get_model_version_by_alias("late", "challenger")
    assert_stored_whole(old_store, late.run_id, small_grid().fit(X, y).cv_results_)
    levels = []
    monkeypatch.setattr(OUTSIDE, "hook", lambda estimator, X: levels.append(estimator.level))
    resumed = TrackedSearch(scripted_grid(6), name="stopped", resume="last").fit(X, y)
    assert set(levels[:-1]) == {3, 4, 5}
    assert_stored_whole(old_store, resumed.run_id_, resumed.cv_results_)


def test_its_run_is_in_the_history_and_its_model_is_evaluated_and_predicts(old_store):
    (outer,) = runs(old_store, "comparison")
    table = history(old_store.get_experiment(outer.info.experiment_id).name)
    assert table[["run_id", "version", "ship"]].to_numpy().tolist() == [
        [outer.info.run_id, 1, True]
    ]
    report = facts_of("evaluate", "churn", "--data", "table.csv")
    assert (report["rows"], report["metrics"]["roc_auc"]) == (24, table["holdout_score"][0])
    assert facts_of("predict", "churn", "table.csv", "-o", "out.csv")["rows"] == 120
