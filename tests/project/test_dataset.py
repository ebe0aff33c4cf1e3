import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.data.column_kinds import is_identifier
from mlflow_tune.project.plan import make_plan
from mlflow_tune.project.plan_summary import plan_notes
from tests.support.commands import churn, numbers, plan_for

RANDOM = np.random.default_rng(0)


def said(plan):
    return " ".join(plan_notes(plan))


def with_target(labels):
    return numbers(len(labels)).assign(churned=labels)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("customer", [f"C-{n}" for n in range(100)], True),
        ("Order", range(1, 101), True),
        ("PID", RANDOM.choice(10**9, 100), True),
        ("userId", RANDOM.choice(10**9, 100), True),
        ("Account No.", RANDOM.choice(10**9, 100), True),
        ("price index", RANDOM.choice(1000, 100), False),
        ("price", RANDOM.choice(10**9, 100), False),
        ("amount paid", RANDOM.choice(10**9, 100), False),
        ("year", range(1900, 2000), False),
        ("store_id", [1, 2, 3, 4] * 25, False),
        ("review", [f"it was {n} out of ten" for n in range(100)], False),
        ("signed up", pd.date_range("2020-01-01", periods=100), False),
        ("body mass index", RANDOM.normal(25, 3, 100), False),
    ],
)
def test_identifiers_are_told_from_features(name, values, expected):
    assert is_identifier(pd.Series(values, name=name)) is expected


def test_identifiers_and_empty_columns_are_set_aside_unless_kept():
    frame = churn().assign(note=np.nan)
    plan = plan_for(frame)
    assert list(plan.data.X) == ["tenure", "spend", "plan"]
    assert "identifiers: customer" in said(plan)
    assert "empty: note" in said(plan)
    assert "customer" in plan_for(frame, data={"keep": "Customer"}).data.X


def test_rows_with_no_target_and_rare_classes_are_left_out():
    plan = plan_for(with_target(["a", "b"] * 50 + [None] * 3 + ["secret"] * 2))
    assert len(plan.data) == 100
    assert "3 rows with no target" in said(plan)
    assert "2 rows of 1 class too rare" in said(plan)
    assert "secret" not in said(plan)


@pytest.mark.parametrize(
    ("labels", "keys", "task", "scorer"),
    [
        (["a", "b"] * 50, {}, "classification", "accuracy"),
        ([0, 0, 0, 1] * 25, {}, "classification", "roc_auc"),
        (([0] * 19 + [1]) * 10, {}, "classification", "average_precision"),
        (([1] * 19 + [0]) * 10, {}, "classification", "roc_auc"),
        ([3, 4, 4, 4, 5] * 20, {}, "classification", "balanced_accuracy"),
        ([3, 4, 4, 4, 5] * 20, {"data": {"task": "regression"}}, "regression", None),
        ([3, 4, 4, 4, 5] * 20, {"scoring": "r2"}, "regression", "r2"),
        (range(100), {}, "regression", None),
        ([0.5, 1.5, 2.25] * 30, {}, "regression", None),
    ],
)
def test_the_task_and_a_fitting_scorer_are_worked_out(labels, keys, task, scorer):
    config = plan_for(with_target(list(labels)), **keys).config
    assert (config.data.task, config.scoring) == (task, [scorer or "neg_root_mean_squared_error"])


@pytest.mark.parametrize(
    ("labels", "chosen", "positive"),
    [
        (["No", "Yes", "Yes"], None, "Yes"),
        (["ok", "ok", "fraud"], None, "fraud"),
        (["ok", "ok", "fraud"], "OK", "ok"),
        ([0, 1, 1], None, 1),
        ([0, 1, 1], 0, 0),
        ([True, False, False], False, False),
    ],
)
def test_f1_counts_the_positive_label(labels, chosen, positive):
    plan = plan_for(with_target(labels * 30), scoring="f1", data={"positive": chosen})
    X, y = plan.data.X, plan.data.y
    model = DummyClassifier(strategy="uniform", random_state=0).fit(X, y)
    assert plan.scoring.scorers["f1"](model, X, y) == f1_score(
        y, model.predict(X), pos_label=positive
    )


def test_max_rows_keeps_the_shares_of_the_classes():
    frame = with_target(["a"] * 900 + ["b"] * 100)
    first, again = (plan_for(frame, data={"max_rows": 100}).data.y for _ in range(2))
    assert first.value_counts().to_dict() == {"a": 90, "b": 10}
    assert first.index.equals(again.index)


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (None, {"data": {"target": "churn"}}, "did you mean churned"),
        (None, {"data": {"target": None}}, "Name the column to predict"),
        (None, {"data": {"drop": "tenur"}}, "did you mean tenure"),
        (None, {"data": {"drop": ["tenure", "spend"]}}, "No column is left"),
        (None, {"data": {"drop": "churned"}}, "is the target"),
        (None, {"data": {"path": "sklearn:irs"}}, "did you mean sklearn:iris"),
        (None, {"data": {"positive": "yess"}}, "did you mean yes"),
        (None, {"scoring": "accuracy_score"}, "did you mean accuracy"),
        (None, {"scoring": "r2"}, "Regression needs numbers"),
        (None, {"threshold": "roc_auc"}, "No threshold can be tuned"),
        (with_target(["a", "b", "c"] * 30), {"scoring": "f1"}, "did you mean f1_macro"),
        (with_target(["a", "b", "c"] * 30), {"threshold": "accuracy"}, "two classes"),
        (with_target(["a"] * 50), {}, "only one value"),
        (with_target(["a"] * 50 + ["b"] * 2), {}, "fewer --folds"),
        (with_target([0.5, 1.25] * 30), {"scoring": "accuracy"}, "decimals"),
        (with_target([-0.5, 1.25] * 30), {"scoring": "neg_mean_poisson_deviance"}, "cannot score"),
        (numbers().assign(w=-1.5), {"data": {"weight": "w"}}, "from 0 up"),
        (numbers().assign(spend=np.inf), {}, "infinite"),
    ],
)
def test_bad_input_is_named_with_its_fix(frame, keys, message):
    with pytest.raises(InputError, match=message):
        plan_for(frame, **keys)


@pytest.mark.parametrize(
    ("file", "target", "task", "rows", "unused"),
    [
        ("Telco-Customer-Churn.csv", "churn", "classification", 7043, ["customerID"]),
        ("penguins.csv", "species", "classification", 344, []),
        ("winequality-red.csv", "quality", "classification", 1599, []),
        ("AmesHousing.txt", "SalePrice", "regression", 2930, ["Order", "PID"]),
        ("day.csv", "cnt", "regression", 731, ["instant", "casual", "registered"]),
        ("parkinsons_updrs.data", "total_UPDRS", "regression", 5875, []),
        (
            "Real estate valuation data set.xlsx",
            "Y house price of unit area",
            "regression",
            414,
            ["No"],
        ),
    ],
)
def test_public_tables_are_understood(shared_data, file, target, task, rows, unused):
    plan = make_plan(load_config(shared_data / "tables" / file, {"data.target": target}))
    assert (plan.config.data.task, len(plan.data), plan.config.data.drop) == (task, rows, unused)
    assert ("--task regression" in said(plan)) == (target == "quality")
    assert ("exactly: casual, registered." in said(plan)) == (target == "cnt")
    assert ("exactly" in said(plan)) == (target == "cnt")
