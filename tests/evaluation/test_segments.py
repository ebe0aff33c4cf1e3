"""A planted weakness is named first, and chance is not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from mlflow_tune import evaluate
from mlflow_tune.evaluation.answers import Answers
from mlflow_tune.evaluation.segments import segment_table, weak_segments, worse_segments
from mlflow_tune.evaluation.slicing import MISSING, RARE, Slicing
from mlflow_tune.seen.ranges import cut_points, range_numbers
from tests.support.evaluated import customers, encoded, regressor, tracked, two_classes

TRAIN, TEST = slice(1500), slice(1500, None)
MODELS = {
    "linear": encoded,
    "boosting": lambda: encoded(HistGradientBoostingClassifier(max_iter=30, max_depth=3)),
    "regression": regressor,
}
PLANTS = {
    "region": lambda X: X["region"] == "west",
    "age": lambda X: X["age"] > 67,
    None: lambda X: X["age"] < 0,
}


def named_first(kind, planted, seed):
    """In the planted rows, in training too, the target has nothing to do with the features."""
    X, number = customers(3000, seed)
    number = number.mask(PLANTS[planted](X), np.random.default_rng(seed).permutation(number))
    y = number if kind == "regression" else two_classes(number)
    model, positive = MODELS[kind]().fit(X[TRAIN], y[TRAIN]), None if y is number else "left"
    answers = Answers.of(model, X[TEST], y[TEST], None, positive)
    weak, _ = weak_segments(answers, X[TEST], None)
    table = segment_table(weak, X[[]], answers, lambda rows: -answers.errors[rows].mean(), True)
    return table["column"].iloc[0] if len(table) else None


@pytest.mark.parametrize("planted", PLANTS)
@pytest.mark.parametrize("kind", MODELS)
def test_what_is_planted_is_named_first_and_nothing_else_is(kind, planted):
    assert sum(named_first(kind, planted, seed) == planted for seed in range(20)) >= 18


def test_a_segment_that_is_never_found_is_named_though_its_accuracy_is_high(client):
    X, number = customers(4000)
    by_luck = np.random.default_rng(3).random(len(X)) < 0.1
    y = two_classes(number.mask(X["region"] == "east", np.where(by_luck, 9, -9)))
    search = tracked(MODELS["boosting"](), X[TRAIN], y[TRAIN])
    report = evaluate(search, X[TEST], y[TEST])
    first = report.segments.iloc[0]
    assert (first["column"], first["value"], first["recall"] < 0.1) == ("region", "east", True)
    assert first["error"] < first["error_elsewhere"]
    assert report.findings[0].startswith(f"Where region is east ({first['rows']} rows")


def test_a_few_groups_that_differ_by_chance_make_no_weak_segment():
    alarms = {"by rows": 0, "by groups": 0}
    for seed in range(20):
        random, groups = np.random.default_rng(seed), np.repeat(np.arange(24), 50)
        errors = random.normal(size=24)[groups] + random.normal(0, 0.1, len(groups))
        columns = pd.DataFrame(random.integers(0, 3, (24, 4))[groups])
        answers = Answers(errors, np.zeros(len(groups)), np.ones(len(groups)))
        alarms["by rows"] += bool(weak_segments(answers, columns, None)[0])
        alarms["by groups"] += bool(weak_segments(answers, columns, groups)[0])
    assert alarms["by groups"] <= 2 < 10 < alarms["by rows"]


def test_a_challenger_is_worse_only_where_it_is():
    alarms = 0
    for seed in range(20):
        X, number = customers(1500, seed)
        noise = np.random.default_rng(seed + 99).normal(size=(2, len(X)))
        truth, ones = number.to_numpy(), np.ones(len(X))
        champion, alike = (Answers(truth, truth + each, ones) for each in noise)
        worse = Answers(truth, alike.predicted + 2 * (X["region"] == "south").to_numpy(), ones)
        alarms += bool(worse_segments(alike, champion, X, None))
        assert worse_segments(worse, champion, X, None)[0].key == ("region", "south")
    assert alarms <= 2


def test_values_under_thirty_rows_are_only_named_together(client):
    X, number = customers(2100)
    X["town"] = ["Smallville"] * 29 + ["Tinytown"] * 29 + [None] * 42 + ["Bigcity"] * 2000
    number[:58] += 30
    search = tracked(regressor(), X[600:].drop(columns="town"), number[600:])
    report = evaluate(search, X[:600], number[:600], segments=["TOWN"])
    assert [*report.segments["value"]][:1] == [RARE]
    assert dict(report.segments[["value", "rows"]].to_numpy()) == {
        RARE: 58,
        MISSING: 42,
        "Bigcity": 500,
    }
    assert "Smallville" not in report.to_html()


@given(
    st.lists(
        st.floats(-1e9, 1e9).map(lambda it: round(it, 6)) | st.sampled_from([0, 999]), min_size=2
    )
)
def test_cuts_leave_rows_on_both_sides(values):
    values = np.array(values, dtype=float)
    cuts = cut_points(values, 5)
    assert len(cuts) <= 4 and (cuts < values.max()).all()
    assert len(set(range_numbers(values, cuts))) > 1 or len(set(values)) == 1


@pytest.mark.parametrize(
    "dtype", ["float64", "Int64", "datetime64[s]", "datetime64[s, Asia/Tokyo]"]
)
def test_a_range_holds_the_rows_that_its_name_says(dtype):
    numbers = pd.Series(np.random.default_rng(0).integers(0, 4 * 10**7, 500))
    column = numbers.astype(dtype).mask(numbers % 9 == 0)
    slicing, is_date = Slicing.by(column), "date" in dtype
    cells = column.dt.tz_localize(None).dt.floor("D") if is_date else column.astype(float)
    assert slicing.total()[-1] == column.isna().sum() and len(slicing.values) == 6
    for at, name in enumerate(slicing.values[1:4], start=1):
        _, low, _, _, high = name.split()
        low, high = map(pd.Timestamp if is_date else float, (low, high))
        assert ((slicing.segments == at) == cells.between(low, high, "right")).all()
