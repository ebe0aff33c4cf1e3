"""Whether a metric is maximised follows from trying it, whatever it is called."""

import mlflow.sklearn
import numpy as np
import pytest

from mlflow_tune.engine.compat.sklearn_private import scorer_parts
from mlflow_tune.errors import InputError
from tests.support.commands import facts_of, numbers, plan_for, write_config

HERE = "tests.project.test_metric_direction"


def smape(y_true, y_pred):
    return np.mean(2 * np.abs(y_pred - y_true) / (np.abs(y_true) + np.abs(y_pred)))


def loss_avoided(y_true, y_pred):
    return -np.sum(np.abs(y_true - y_pred))


def profit_after_call_cost(y_true, y_pred):
    called = np.asarray(y_pred) == "yes"
    return 50 * np.sum(called & (np.asarray(y_true) == "yes")) - 5 * called.sum()


def surprise(y_true, y_prob):
    return -np.mean(np.log(np.where(np.asarray(y_true) == "yes", y_prob, 1 - y_prob)))


def bias(y_true, y_pred):
    return np.mean(y_pred - y_true)


def nothing(y_true, y_pred):
    return 1.0


def broken(y_true, y_pred):
    raise KeyError("price")


def plan_with(name, target):
    return plan_for(numbers(), data={"target": target}, scoring=f"{HERE}:{name}")


@pytest.mark.parametrize(
    ("name", "target", "better"),
    [
        ("smape", "spend", "lower"),
        ("loss_avoided", "spend", "higher"),
        ("profit_after_call_cost", "churned", "higher"),
        ("surprise", "churned", "lower"),
    ],
)
def test_the_direction_is_found_and_said(name, target, better):
    plan = plan_with(name, target)
    assert scorer_parts(plan.scoring.scorers[name])[1] == (1 if better == "higher" else -1)
    assert f"For {HERE}:{name}, {better} is better." in plan.notes


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("bias", "both higher and lower.*make_scorer"),
        ("nothing", "none scored differently.*make_scorer"),
        ("broken", "KeyError"),
    ],
)
def test_a_metric_that_the_trial_does_not_settle_is_refused(name, why):
    with pytest.raises(InputError, match=why):
        plan_with(name, "spend")


def brier(y_true, y_prob):
    return np.mean(((np.asarray(y_true) == "gone") - y_prob) ** 2)


def test_a_metric_of_probabilities_gets_those_of_the_positive_label(client):
    frame = numbers().replace({"churned": {"yes": "gone", "no": "stayed"}})
    keys = {"scoring": f"{HERE}:brier", "model": "linear", "data": {"positive": "gone"}}
    facts = facts_of("run", write_config(frame, **keys))
    assert f"For {HERE}:brier, lower is better." in facts["notes"]
    model, held = mlflow.sklearn.load_model(facts["model_uri"]), plan_for(frame, **keys).holdout
    assert facts["holdout_score"] == -brier(held.y, model.predict_proba(held.X)[:, 0])
