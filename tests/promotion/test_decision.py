import math

import pytest

from mlflow_tune.promotion.decision import Evidence, Rules, Version, decide
from mlflow_tune.records import Estimate, Scoring

OLD, NEW = Version("churn", 1), Version("churn", 2)
ERROR = Scoring("score", "neg_mean_absolute_error", True, "", "")


@pytest.mark.parametrize(
    ("champion", "gain", "margin", "min_gain", "outcome"),
    [
        (OLD, 0.0, math.nan, 0, "promoted"),
        (OLD, 0.1, 1, 0, "promoted"),
        (OLD, -0.1, 1, 0, "kept"),
        (OLD, -0.1, 1, -0.2, "promoted"),
        (OLD, 0.1, 0.01, 0.2, "kept"),
        (OLD, math.nan, math.nan, 0, "refused"),
        (None, 0.0, math.nan, 0, "kept"),
        (None, 0.8, 1, 0, "kept"),
        (None, 0.9, 1, 0, "promoted"),
        (None, 0.1, math.nan, 0, "promoted"),
        (None, 2.0, 1, 3, "kept"),
    ],
)
def test_the_rule(champion, gain, margin, min_gain, outcome):
    estimate = Estimate(gain, gain - margin, gain + margin)
    evidence = Evidence("data", "some rows", ERROR, gain - 5, -5, estimate)
    assert decide(NEW, champion, evidence, Rules(min_gain)).outcome == outcome
