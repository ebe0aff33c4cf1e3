import math

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import check_scoring, f1_score, get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlflow_tune.search.resampling import score_resampled
from mlflow_tune.stats.intervals import percentile_interval

X, numbers = make_classification(300, flip_y=0.3, random_state=0)
y = pd.Series(np.where(numbers, "yes", "no"), index=range(300, 0, -1))
ACCURACY = get_scorer("accuracy")


class Counting(LogisticRegression):
    calls = 0

    def decision_function(self, X):
        self.calls += 1
        return super().decision_function(X)


def interval(*arguments, **options):
    return percentile_interval(*score_resampled(*arguments, **options))


def profit(model, X, y, sample_weight):
    return np.average((model.predict(X) == y) * np.abs(X[:, 0]), weights=sample_weight)


@pytest.mark.parametrize(
    "scoring", [None, "roc_auc", "neg_log_loss", make_scorer(f1_score, pos_label="yes"), profit]
)
def test_the_value_is_the_scorers_own_and_resampling_predicts_only_once(scoring):
    model = make_pipeline(StandardScaler(), Counting()).fit(X, y)
    scorer, weights = check_scoring(model, scoring), np.linspace(1, 2, 300)
    score = interval(model, scorer, X, y, sample_weight=weights)
    assert model[-1].calls == 2
    assert score.low < score.value == scorer(model, X, y, sample_weight=weights) < score.high


@pytest.mark.parametrize("rows", [400, 60_000])
def test_the_width_is_the_binomial_one_also_where_resamples_are_smaller(rows):
    labels = np.arange(rows) % 5 > 0
    blank = np.zeros((rows, 1))
    score = interval(DummyClassifier().fit(blank, labels), ACCURACY, blank, labels)
    assert score.high - score.low == pytest.approx(3.92 * math.sqrt(0.16 / rows), rel=0.2)


def test_copies_within_a_group_add_no_certainty():
    model = LogisticRegression().fit(X, y)
    rows = np.repeat(np.arange(300), 4)
    copied = interval(model, ACCURACY, X[rows], y.iloc[rows], groups=rows)
    assert copied == interval(model, ACCURACY, X, y)


def test_a_perfect_score_claims_no_interval_and_no_target_is_needed():
    blank, same = np.zeros((20, 1)), np.ones(20)
    perfect = interval(DummyClassifier().fit(blank, same), ACCURACY, blank, same)
    assert (perfect.value, math.isnan(perfect.low)) == (1, True)
    clusters = KMeans(2, random_state=0).fit(X)
    score = interval(clusters, check_scoring(clusters), X, None)
    assert score.low < score.value == clusters.score(X) < score.high
