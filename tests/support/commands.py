"""Small tables and configs, and the command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from mlflow_tune.cli import main
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.plan import make_plan


def churn(rows=200, seed=0):
    random = np.random.default_rng(seed)
    tenure, plan = random.integers(1, 72, rows), random.choice(["month", "year"], rows)
    risk = 1.0 - tenure / 15 + 1.2 * (plan == "month") + random.logistic(size=rows)
    return pd.DataFrame(
        {
            "customer": [f"C{number:05d}" for number in range(rows)],
            "tenure": tenure,
            "spend": random.gamma(4, 15, rows).round(2),
            "plan": plan,
            "churned": np.where(risk > 0, "yes", "no"),
        }
    )


def numbers(rows=120, seed=0):
    """With no text column, so that nothing is encoded and fits are quick."""
    return churn(rows, seed)[["tenure", "spend", "churned"]]


def write_config(frame=None, *, data=None, name="tune.yaml", **keys):
    """JSON is YAML too. `frame` is saved as the config's table."""
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    (numbers() if frame is None else frame).to_csv(path.with_name("table.csv"), index=False)
    data = {"path": "table.csv", "target": "churned", **(data or {})}
    keys = {"data": data, "seed": 1, "model": "tree", "budget": 2, "cv": 3, **keys}
    path.write_text(json.dumps({key: value for key, value in keys.items() if value is not None}))
    return str(path)


def plan_for(frame=None, **keys):
    return make_plan(load_config(write_config(frame, **keys)))


def invoke(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def facts_of(*arguments):
    result = invoke(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def command(*arguments):
    return [sys.executable, "-m", "mlflow_tune", *map(str, arguments)]


def in_a_process(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600)


def scores_of(facts):
    """What must be equal when a run is repeated."""
    searches = [
        (each["name"], each["best_score"], each["best_params"]) for each in facts["searches"]
    ]
    return searches, facts["holdout_score"]
