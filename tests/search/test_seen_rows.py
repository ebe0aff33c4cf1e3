"""`score_holdout` scores only rows that never reached `fit`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from mlflow_tune import InputError, TrackedSearch, score_holdout
from mlflow_tune.seen.fingerprints import of_rows

X, y = make_classification(300, 5, flip_y=0.3, random_state=0)


def tracked(estimator, X, y, **params):
    return TrackedSearch(GridSearchCV(estimator, {}, cv=2), seed=0).fit(X, y, **params)


def test_a_quarter_of_the_training_rows_is_refused_live_stored_and_unpickled(client):
    frame = pd.DataFrame(X, columns=list("abcde"))
    search = tracked(DecisionTreeClassifier(), frame, y)
    quarter = frame[::4].astype("float32")
    for reference in (search, search.run_id_, pickle.loads(pickle.dumps(search))):
        with pytest.raises(InputError, match="trained on 75 of these 75 rows"):
            score_holdout(reference, quarter, y[::4])
    assert "holdout_score" not in client.get_run(search.run_id_).data.metrics


def test_seen_rows_are_left_out_and_counted(client, caplog):
    search, weights = tracked(DecisionTreeClassifier(), X[:200], y[:200]), np.arange(1.0, 301)
    score = search.score_holdout(X[150:], y[150:], sample_weight=weights[150:])
    assert score == search.best_estimator_.score(X[200:], y[200:], sample_weight=weights[200:])
    assert "Left out 50 of these 150 rows" in caplog.text
    description = client.get_run(search.run_id_).data.tags["mlflow.note.content"]
    assert "on 100 rows. Another 50 were left out" in description


def test_rows_that_reached_fit_in_an_evaluation_set_count_as_seen(client):
    stopping, scaled = (X[200:250], y[200:250]), StandardScaler().fit(X[:200]).transform(X[200:250])
    booster = XGBClassifier(n_estimators=5, early_stopping_rounds=2, n_jobs=1)
    histogram = HistGradientBoostingClassifier(max_iter=5, early_stopping=True)
    behind_a_step = {"xgbclassifier__eval_set": [(scaled, stopping[1])]}
    for estimator, params in [
        (booster, {"eval_set": [stopping]}),
        (histogram, {"X_val": stopping[0], "y_val": stopping[1]}),
        (make_pipeline(StandardScaler(), booster), behind_a_step),
    ]:
        search = tracked(estimator, X[:200], y[:200], **params)
        with pytest.raises(InputError, match="trained on 50 of these 50 rows"):
            search.score_holdout(*stopping)
        assert search.score_holdout(X[200:], y[200:]) == search.score(X[250:], y[250:])


@pytest.mark.parametrize(
    ("step", "row"),
    [
        (CountVectorizer(), "word{0} and word{1}".format),
        (DictVectorizer(), lambda a, b: {"a": a, "b": b}),
    ],
)
def test_texts_and_dicts_are_recognised_too(client, step, row):
    rows = [row(number, number % 7) for number in range(100)]
    search = tracked(make_pipeline(step, LogisticRegression()), rows[:60], y[:60])
    assert search.score_holdout(rows[40:], y[40:100]) == search.score(rows[60:], y[60:100])


def test_new_rows_of_a_few_categories_are_all_scored(client):
    few = (X > 0).astype(int)[:, :3]
    search = tracked(DecisionTreeClassifier(), few[:200], y[:200])
    assert search.score_holdout(few[200:], y[200:]) == search.score(few[200:], y[200:])


def test_the_hashes_lie_with_the_run_and_not_with_the_model(client):
    search = tracked(DecisionTreeClassifier(), X, y)
    one_hash = of_rows(X[:1]).tobytes()
    holders = [
        path for path in Path().rglob("*") if path.is_file() and one_hash in path.read_bytes()
    ]
    assert [path.parts[-4:] for path in holders] == [
        (search.run_id_, "artifacts", "seen_rows", "model.npz")
    ]
    assert one_hash not in pickle.dumps(search)


def test_a_training_row_is_seen_under_a_new_id_or_none(client):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(row=range(300))
    columns = make_column_transformer(("passthrough", list("abcde")))
    search = tracked(make_pipeline(columns, DecisionTreeClassifier()), frame, y)
    for rows in (frame.assign(row=frame["row"] + 1000), frame.drop(columns="row")):
        with pytest.raises(InputError, match="trained on 100 of these 100 rows"):
            score_holdout(search.run_id_, rows[:100], y[:100])


def test_the_stored_model_is_scored_even_if_the_one_in_memory_was_fitted_again(client):
    search = tracked(DecisionTreeClassifier(), X[:200], y[:200])
    expected = search.score(X[200:], y[200:])
    search.best_estimator_.fit(X, y)
    assert search.score_holdout(X[200:], y[200:]) == expected < 1
