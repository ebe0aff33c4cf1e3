import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, train_test_split

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.splits import in_keyed_holdout, make_folds, split_holdout
from mlflow_tune.project.plan import make_plan
from tests.support.commands import churn, numbers, plan_for


def sides(train, holdout, folds):
    """Each pair of rows of which the first trains a model and the second tests it."""
    yield train, holdout
    for fit, test in folds.split(train.X, train.y):
        yield train.take(fit), train.take(test)


def sides_of(plan):
    return list(sides(plan.train, plan.holdout, plan.folds))


def test_plain_splits_are_scikit_learns_with_the_seed():
    frame = numbers()
    plan = plan_for(frame, seed=7, cv=5)
    train, test = train_test_split(frame, test_size=0.2, stratify=frame.churned, random_state=7)
    assert plan.train.X.index.equals(train.index)
    assert plan.holdout.X.index.equals(test.index)
    assert repr(plan.folds) == repr(StratifiedKFold(5, shuffle=True, random_state=7))


def test_one_validation_split_gives_60_20_20():
    plan = plan_for(numbers(400), cv={"validation": 0.25})
    (_, test), (train, validation) = sides_of(plan)
    assert (len(train), len(validation), len(test)) == (240, 80, 80)
    assert np.ptp([(rows.y == "yes").mean() for rows in (train, validation, test)]) < 0.02


@pytest.mark.parametrize("cv", [{"folds": 3, "repeats": 2}, {"validation": 0.3}])
@pytest.mark.parametrize("target", ["churned", "spend"])
def test_no_group_is_on_both_sides(cv, target):
    frame = numbers().assign(shop=[f"s{n % 17}" for n in range(120)])
    plan = plan_for(frame, data={"target": target}, cv={"groups": "shop", **cv})
    assert "shop" not in plan.data.X
    for train, test in sides_of(plan):
        assert not set(train.groups) & set(test.groups)
    tests = {frozenset(test.groups) for _, test in sides_of(plan)[1:]}
    assert len(tests) > 3 if "repeats" in cv else len(tests) == 1


@given(st.lists(st.integers(1, 6), min_size=40, max_size=60), st.integers(0, 2), st.integers(2, 4))
def test_time_splits_keep_order_gap_and_equal_times(rows_per_day, gap, folds):
    days = pd.date_range("2024-01-01", periods=len(rows_per_day)).repeat(rows_per_day)
    times = pd.Series(days, name="day")
    rows = Rows(pd.DataFrame({"x": range(len(days))}), pd.Series(1.0, times.index), times=times)
    cv = {"time": "day", "gap": f"{gap}d", "folds": folds}
    config = Config(data={"path": "x.csv", "task": "regression"}, cv=cv)
    train, holdout = split_holdout(rows, config)
    assert abs(len(holdout) - 0.2 * len(rows)) <= 3
    assert holdout.X.index[-1] == len(rows) - 1
    for earlier, later in sides(train, holdout, make_folds(train, config)):
        assert later.times.min() - earlier.times.max() == pd.Timedelta(days=gap + 1)
        assert len(later) == times.between(later.times.min(), later.times.max()).sum()


def test_an_unsorted_table_is_split_by_its_times():
    frame = numbers().assign(week=np.random.default_rng(0).integers(0, 30, 120))
    for train, test in sides_of(plan_for(frame, cv={"time": "week", "gap": 2, "folds": 2})):
        assert test.times.min() - train.times.max() > 2


def test_a_keyed_holdout_ignores_seed_order_and_growth():
    def held(frame, seed):
        return set(plan_for(frame, holdout={"key": "customer"}, seed=seed).holdout.keys)

    later = churn(400)[["customer", "spend", "churned"]]
    first = held(later[:200], seed=1)
    assert first == held(later.sample(frac=1, random_state=0), seed=2) & set(later.customer[:200])
    assert 25 < len(first) < 55


@pytest.mark.parametrize("dtype", ["float64", "Int64", "uint32", "str", "category", "padded"])
def test_a_keyed_holdout_ignores_the_type_of_the_key(dtype):
    keys = pd.Series(range(500))
    other = keys.map("{:06d}".format) if dtype == "padded" else keys.astype(dtype)
    assert (in_keyed_holdout(other, 0.2) == in_keyed_holdout(keys, 0.2)).all()


def test_the_hash_of_keys_is_pinned():
    # The SHA-256 of these keys starts with 6b, d4, 4e, 4b and ca.
    held = in_keyed_holdout(pd.Series(["1", "2", "3", "4", "a"]), 0x4D / 256)
    assert held.tolist() == [False, False, False, True, False]


def test_a_key_that_repeats_groups_the_folds():
    plan = plan_for(numbers().assign(person=np.arange(120) // 3), holdout={"key": "person"})
    for train, test in sides_of(plan):
        assert not set(train.keys) & set(test.keys)


DAYS = pd.date_range("2024-01-01", periods=120)


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"g": [1, 2, 3] * 40}, {"cv": {"groups": "g"}}, "too few different values of 'g'"),
        ({"t": DAYS}, {"cv": {"time": "t", "gap": "12w"}}, "leaves no rows"),
        ({"t": DAYS}, {"cv": {"time": "t", "gap": 3}}, "give the gap a unit"),
        ({"t": range(120)}, {"cv": {"time": "t", "gap": "3d"}}, "as a number"),
        ({"t": DAYS, "churned": [0] * 60 + [1] * 60}, {"cv": {"time": "t"}}, "one class alone"),
        ({"k": "same"}, {"holdout": {"key": "k"}}, "too few values"),
        (
            {"k": range(120), "g": np.arange(120) % 10},
            {"holdout": {"key": "k"}, "cv": {"groups": "g"}},
            "on both sides",
        ),
    ],
)
def test_a_split_that_cannot_be_fair_is_refused(columns, keys, message):
    with pytest.raises(InputError, match=message):
        plan_for(numbers().assign(**columns), **keys)


def test_bike_rentals_by_time_leak_nothing(shared_data):
    path = shared_data / "tables" / "day.csv"
    options = {"data.target": "cnt", "data.drop": ["casual", "registered"], "cv.time": "dteday"}
    plan = make_plan(load_config(path, options | {"cv.gap": "30d"}))
    days = pd.read_csv(path, parse_dates=["dteday"]).dteday
    assert len(sides_of(plan)) == 6
    assert not {"casual", "registered", "instant", "cnt"} & set(plan.data.X)
    for train, test in sides_of(plan):
        assert days[test.X.index].min() - days[train.X.index].max() > pd.Timedelta(days=30)


def test_patients_by_subject_leak_nothing(shared_data):
    path = shared_data / "tables" / "parkinsons_updrs.data"
    plan = make_plan(load_config(path, {"data.target": "total_UPDRS", "cv.groups": "subject#"}))
    subjects = pd.read_csv(path)["subject#"]
    assert len(sides_of(plan)) == 6
    assert "subject#" not in plan.data.X
    for train, test in sides_of(plan):
        assert not set(subjects[train.X.index]) & set(subjects[test.X.index])
