"""Every figure of the report is scikit-learn's on the same rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mlflow_tune import evaluate
from mlflow_tune.evaluation.answers import Answers
from mlflow_tune.evaluation.labelled_rows import last_known_values
from mlflow_tune.evaluation.usual_scores import by_plain_sums, usual_scores
from tests.support.evaluated import customers, encoded, regressor, tracked, two_classes

X, NUMBER = customers(900)
TRAIN, TEST = slice(500), slice(500, None)
WEIGHTS = np.random.default_rng(1).integers(0, 4, 400) * 0.7
both_weightings = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])


def with_words():
    words = np.where(X["spend"] > 0, "gone quit ", "fine glad ")
    notes = [
        f"{word}{region} {n % 17}x"
        for n, (word, region) in enumerate(zip(words, X["region"], strict=True))
    ]
    return X[["visits"]].assign(note=notes)


def text_pipeline():
    columns = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression())


def tuned():
    return TunedThresholdClassifierCV(encoded(), scoring="balanced_accuracy", cv=2, thresholds=20)


TWO_CLASSES = {
    "numbers": (encoded, X, (NUMBER > 0.8).astype(int), 1),
    "truths": (encoded, X, NUMBER > 0.8, True),
    "text labels": (encoded, X, two_classes(NUMBER), "left"),
    "tuned threshold": (tuned, X, two_classes(NUMBER - 2), "left"),
    "text pipeline": (text_pipeline, with_words(), two_classes(NUMBER), "left"),
}


def assert_importance(report, model, X, y, scoring, weights):
    found = permutation_importance(
        model, X, y, scoring=scoring, n_repeats=5, random_state=0, sample_weight=weights
    )
    columns = getattr(X, "columns", range(X.shape[1]))
    expected = np.column_stack([found.importances_mean, found.importances_std])
    np.testing.assert_allclose(report.importance.loc[columns], expected, atol=1e-12)
    assert report.importance["importance"].is_monotonic_decreasing


@both_weightings
@pytest.mark.parametrize("case", TWO_CLASSES)
def test_two_classes(client, case, weights):
    make, X, y, positive = TWO_CLASSES[case]
    search = tracked(make(), X[TRAIN], y[TRAIN], ["roc_auc", "matthews_corrcoef"], "roc_auc")
    X, y, model = X[TEST], y[TEST], search.best_estimator_
    report = evaluate(search, X, y, sample_weight=weights)

    labels, by = model.predict(X), {"sample_weight": weights}
    chance, is_true = model.predict_proba(X)[:, [*model.classes_].index(positive)], y == positive
    assert report.metrics == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(is_true, chance, **by),
            "matthews_corrcoef": metrics.matthews_corrcoef(y, labels, **by),
            "accuracy": metrics.accuracy_score(y, labels, **by),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, labels, **by),
            "precision": metrics.precision_score(y, labels, pos_label=positive, **by),
            "recall": metrics.recall_score(y, labels, pos_label=positive, **by),
            "f1": metrics.f1_score(y, labels, pos_label=positive, **by),
            "average_precision": metrics.average_precision_score(is_true, chance, **by),
            "brier_score": metrics.brier_score_loss(is_true, chance, **by),
            "log_loss": metrics.log_loss(y, model.predict_proba(X), **by),
        },
        rel=1e-12,
    )
    frames = report.frames
    np.testing.assert_allclose(frames["confusion"], metrics.confusion_matrix(y, labels, **by))
    roc = metrics.roc_curve(is_true, chance, **by)[:2]
    np.testing.assert_allclose(frames["roc"].iloc[:, :2].T, roc)
    curve = metrics.precision_recall_curve(is_true, chance, **by)[:2]
    np.testing.assert_allclose(frames["precision_recall"][["precision", "recall"]].T, curve)
    if weights is None:
        shown = frames["calibration"][["observed_share", "predicted_probability"]].T
        np.testing.assert_allclose(
            shown, calibration_curve(is_true, chance, n_bins=10, strategy="quantile")
        )
    for row in frames["thresholds"].itertuples():
        assert row.f1 == pytest.approx(metrics.f1_score(is_true, chance >= row.threshold, **by))
    # The model's threshold is for its second class, which is not the positive one.
    ships = 1 - model.best_threshold_ if case == "tuned threshold" else 0.5
    assert report.to_json()["threshold"] == ships and ships in [*frames["thresholds"]["threshold"]]
    assert_importance(report, model, X, y, "roc_auc", weights)
    constant = DummyClassifier().fit(X, y, **by)
    expected = metrics.log_loss(y, constant.predict_proba(X), **by)
    assert report.to_json()["constant"]["log_loss"] == pytest.approx(expected)


@both_weightings
def test_many_classes(client, weights):
    y = pd.cut(NUMBER, [-99, -2, 0, 2, 99], labels=[*"dbca"]).astype(str)
    search = tracked(encoded(), X[TRAIN], y[TRAIN], "neg_log_loss")
    rows, y, model, by = X[TEST], y[TEST], search.best_estimator_, {"sample_weight": weights}
    report = evaluate(search, rows, y, sample_weight=weights, segments="region")

    labels, chances = model.predict(rows), model.predict_proba(rows)
    assert report.metrics == pytest.approx(
        {
            "log_loss": metrics.log_loss(y, chances, **by),
            "accuracy": metrics.accuracy_score(y, labels, **by),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, labels, **by),
            "f1_macro": metrics.f1_score(y, labels, average="macro", **by),
            "roc_auc_ovr": metrics.roc_auc_score(y, chances, multi_class="ovr", **by),
        }
    )
    np.testing.assert_allclose(
        report.frames["confusion"], metrics.confusion_matrix(y, labels, **by)
    )
    of_b = report.frames["roc"].query("`class` == 'b'").iloc[:, :2].T
    np.testing.assert_allclose(of_b, metrics.roc_curve(y == "b", chances[:, 1], **by)[:2])
    assert len(report.segments) == 5 and report.segments["score"].is_monotonic_decreasing
    for segment in report.segments.itertuples():
        inside = (rows["region"] == segment.value).to_numpy()
        own = None if weights is None else weights[inside]
        expected = metrics.log_loss(y[inside], chances[inside], sample_weight=own)
        assert (segment.rows, segment.score) == (inside.sum(), pytest.approx(expected))
    assert_importance(report, model, rows, y, "neg_log_loss", weights)


@both_weightings
def test_regression(client, weights):
    search = tracked(regressor(), X[TRAIN], NUMBER[TRAIN])
    rows, y, by = X[TEST], NUMBER[TEST], {"sample_weight": weights}
    report, predicted = evaluate(search, rows, y, sample_weight=weights), search.predict(rows)
    assert report.metrics == pytest.approx(
        {
            "r2": metrics.r2_score(y, predicted, **by),
            "root_mean_squared_error": metrics.root_mean_squared_error(y, predicted, **by),
            "mean_absolute_error": metrics.mean_absolute_error(y, predicted, **by),
        }
    )
    assert report.frames["predicted_against_actual"].sum(axis=None) == 400
    assert report.frames["residuals"]["rows"].sum() == 400
    assert_importance(report, search.best_estimator_, rows, y, "r2", weights)


def test_a_list_of_texts_and_a_model_without_probabilities(client):
    texts, y = with_words()["note"].tolist(), two_classes(NUMBER).tolist()
    texts = [f"{text} w{number}" for number, text in enumerate(texts)]
    search = tracked(make_pipeline(TfidfVectorizer(), RidgeClassifier()), texts[TRAIN], y[TRAIN])
    report = evaluate(search, texts[TEST], y[TEST])
    expected = metrics.roc_auc_score(y[TEST], search.decision_function(texts[TEST]))
    assert report.metrics["roc_auc"] == pytest.approx(expected)
    assert "log_loss" not in report.metrics and "calibration" not in report.frames
    assert report.importance.empty and "That was not measured" in report.to_html()


def test_a_step_that_looks_at_other_rows_gets_the_plain_shuffles(client):
    rows = X[["spend", "visits"]].to_numpy()
    lagged = FunctionTransformer(lambda X: np.hstack([X, np.roll(X, 1, axis=0)]))
    y = NUMBER + np.roll(rows[:, 0], 1)
    search = tracked(make_pipeline(lagged, Ridge()), rows[TRAIN], y[TRAIN])
    report = evaluate(search, rows[TEST], y[TEST])
    assert_importance(report, search.best_estimator_, rows[TEST], y[TEST], "r2", None)


def test_a_usual_score_has_the_interval_that_it_would_have_if_it_selected(client):
    y = (NUMBER > 0.8).astype(int)
    searches = (tracked(encoded(), X[TRAIN], y[TRAIN], name) for name in ("f1", "roc_auc"))
    first, second = (evaluate(each, X[TEST], y[TEST]).to_json()["intervals"] for each in searches)
    for name in ("f1", "roc_auc"):
        assert first[name] == pytest.approx(second[name]) and first[name][0] < first[name][1]


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 10**6), st.sampled_from([0, 2, 4]), st.integers(12, 60))
def test_the_plain_sums_are_scikit_learns_scores(seed, classes, rows):
    random = np.random.default_rng(seed)
    weights = random.choice([0.2, 1, 3], rows)
    if classes:
        chances = random.integers(0, 4, (rows, classes)) + np.eye(classes)[0]  # ties and zeros
        chances /= chances.sum(axis=1, keepdims=True)
        truth, names = random.permutation(rows) % classes, tuple(range(classes))
        positive = seed % 2 if classes == 2 else None
        answers = Answers(truth, chances.argmax(axis=1), weights, names, positive, chances, True)
    else:
        answers = Answers(*random.normal(size=(2, rows)), weights)
    expected, found = usual_scores(answers), by_plain_sums(answers)
    assert len(expected) == {0: 3, 2: 9, 4: 5}[classes]
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 50)), min_size=1), st.integers(0, 3))
def test_the_last_known_value_is_the_mean_at_the_latest_time_before_the_gap(rows, gap):
    times, y = (pd.Series(each) for each in zip(*rows, strict=True))
    latest = [times[times < time - gap].max() for time in times]
    expected = [y[times == each].mean() for each in latest]
    np.testing.assert_allclose(last_known_values(y, times, gap, False), expected)
