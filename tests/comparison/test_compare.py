import json
import math
import pickle
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, KFold, cross_val_score

from mlflow_tune import InputError, TPESearchCV, TrackedSearch, compare
from mlflow_tune.tracking.delivery import writer
from mlflow_tune.tracking.delivery.sync import sync
from mlflow_tune.tracking.queries import find_run
from mlflow_tune.tracking.store import Store
from tests.support.comparisons import case_1
from tests.support.proxy import faulty_proxy
from tests.support.searches import X, runs, small_grid, y


def fit(search, name, **params):
    return TrackedSearch(search, name=name, experiment="compared").fit(X, y, **params)


def test_grid_and_random_compare_alike_live_and_stored(client):
    grid, random = case_1(experiment="cancer")
    result = compare(grid, random)
    assert (result.verdict, result.page.tone) == ("no_clear_difference", "neutral")
    assert result.table.best_score.round(4).tolist() == [0.9754, 0.9754]
    text = " ".join(str(result).split())
    assert "No clear difference" in text and "Best model: LogisticRegression with C=0.1" in text
    assert "569 rows; in the experiment cancer; 20" in text and "decades" not in text
    report = result.to_html()
    assert "A plateau: 8 of 16" in report and "grid tried 4 values over 3.0 decades" in report
    assert "random tried 8 values over 3.9 decades" in report

    run = client.get_run(result.run_id)
    assert run.info.experiment_id == client.get_run(grid.run_id_).info.experiment_id
    assert (run.info.status, run.data.tags["tune.role"]) == ("FINISHED", "comparison")
    assert run.data.tags["tune.winner_run_id"] == result.winner.run_id_
    for search in (grid, random):
        child = client.get_run(search.run_id_).data.tags["tune.best_run_id"]
        assert search.run_id_ in run.data.tags["mlflow.note.content"]
        assert child in run.data.tags["mlflow.note.content"]
    report = Path(client.download_artifacts(result.run_id, "report.html", "."))
    assert report.read_text(encoding="utf-8") == result.to_html()
    assert len(client.list_artifacts(result.run_id, "pictures")) == len(result.pictures) == 5

    stored = compare(grid.run_id_[:10], "random")
    assert str(stored) == str(result)
    pd.testing.assert_frame_equal(stored.table, result.table)
    assert stored.winner.best_params_ == result.winner.best_params_
    assert stored.winner.register("cancer") == 1
    assert str(pickle.loads(pickle.dumps(stored))) == str(result)


def test_a_tuned_model_clearly_beats_a_crippled_one_and_its_holdout_is_shown(client):
    X, y = load_diabetes(return_X_y=True)

    def lasso(name, alphas):
        search = GridSearchCV(Lasso(), {"alpha": alphas}, scoring="neg_root_mean_squared_error")
        return TrackedSearch(search, name=name).fit(X[:360], y[:360])

    crippled, tuned = lasso("crippled", [50, 100]), lasso("tuned", [0.01, 0.1])
    tuned.score_holdout(X[360:], y[360:])
    score = tuned.score_holdout(X[360:], y[360:])
    result = compare(crippled, tuned)
    assert (result.verdict, result.winner.name) == ("clear_winner", "tuned")
    assert result.table.best_score.tolist() == [-crippled.best_score_, -tuned.best_score_]
    text = " ".join(str(result).split())
    assert f"(lower is better) {-score:.4g} (95% interval" in text and "scored 2 times" in text
    assert "constant prediction" not in text
    facts = json.loads(json.dumps(result.to_json(), allow_nan=False))
    assert (facts["holdout_score"], facts["searches"][1]["best_score"]) == (
        score,
        tuned.best_score_,
    )


def test_two_unseeded_shuffles_and_other_weights_are_not_comparable(client):
    first, second = (fit(small_grid([1.0], cv=KFold(3, shuffle=True)), "s") for _ in range(2))
    result = compare(first, second)
    assert (result.verdict, result.winner) == ("not_comparable", None)
    assert f"different seeds ({first.seed_} and {second.seed_})" in result.reason
    assert result.table.name.tolist() == ["s (1)", "s (2)"]

    weighted = fit(small_grid([1.0]), "weighted", sample_weight=np.arange(1, len(y) + 1))
    assert "differently weighted" in compare(fit(small_grid([1.0]), "even"), weighted).reason


def test_grid_halving_and_tpe_meet_on_the_full_folds(client):
    grid = small_grid([0.01, 0.1, 1.0, 10.0])
    model, space = grid.estimator, grid.param_grid
    halving = fit(HalvingGridSearchCV(model, space, cv=3, min_resources=30), "halving")
    tpe = fit(TPESearchCV(model, space, n_iter=3, cv=3), "tpe")
    with mlflow.start_run() as mine:
        result = compare(fit(grid, "grid"), halving, tpe)
        assert mlflow.active_run() is mine
    assert result.verdict == "no_clear_difference"
    assert result.table.best_score[1] == cross_val_score(halving.best_estimator_, X, y, cv=3).mean()
    assert math.isnan(result.table.behind[result.table.winner].item())
    assert client.get_run(result.run_id).data.tags["mlflow.parentRunId"] == mine.info.run_id


def test_fewer_than_two_searches_are_refused_before_a_run_exists(client):
    only = fit(small_grid([1.0]), "only")
    for searches in ([], [only], [only, only.run_id_]):
        with pytest.raises(InputError, match="two or more different searches"):
            compare(*searches)
    assert not runs(client, "comparison")


@pytest.mark.slow
def test_a_comparison_whose_store_is_down_still_returns(server, monkeypatch, caplog):
    monkeypatch.setattr(writer, "PATIENCE_SECONDS", 2.0)
    with faulty_proxy(server) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
        first, second = fit(small_grid(), "first"), fit(small_grid([1e-9]), "second")
        proxy.fault = lambda path: "down"
        waiting = compare(first, second)
        assert waiting.winner.name == "first" and "mlflow-tune sync" in caplog.text
        proxy.fault = lambda path: None
        assert sync().remaining == 0
        run = find_run(Store(server), waiting.run_id)
        assert f"run_uuid={run.info.run_id}" in run.data.tags["mlflow.note.content"]

        def go_down(*_):
            proxy.fault = lambda path: "down"
            return 0.5

        undelivered = fit(small_grid(scoring=go_down), "undelivered")
        unstored = compare(first, undelivered)
        assert unstored.run_id is None and "The comparison is not stored" in caplog.text
        assert "different scoring" in unstored.reason and "<table" in unstored.to_html()
