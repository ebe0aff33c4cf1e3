"""How often the best candidate on pure noise becomes the first champion, and a real one does.

python -m benchmarks.first_champion [--tries 100]
"""

import logging
import tempfile
from contextlib import chdir
from unittest import mock

import click
import numpy as np
import pandas as pd

from mlflow_tune.project.config.loading import load_config
from mlflow_tune.run.one_table import run_table
from mlflow_tune.run.run_request import RunRequest

ROWS = 300
CASES = {
    "40 trees, no holdout": {"model": "tree", "budget": 20, "holdout.size": 0},
    "30 linear models, no holdout": {"model": "linear", "budget": 15, "holdout.size": 0},
    "12 trees, a holdout": {"model": "tree", "budget": 6, "holdout.size": 0.2},
}


def is_promoted(seed, signal, options, name):
    random = np.random.default_rng(seed)
    X = random.normal(size=(ROWS, 5))
    labels = signal * X[:, 0] + random.logistic(size=ROWS) > 0
    pd.DataFrame(X).add_prefix("x").assign(y=labels).to_csv("table.csv", index=False)
    options = options | {"data.target": "y", "scoring": "roc_auc", "seed": seed}
    config = load_config("table.csv", options | {"register_as": f"{name}-{signal}-{seed}"})
    with mock.patch("mlflow_tune.comparison.compare.publish"):  # nobody looks at the pictures
        return run_table(RunRequest(config, "sqlite:///mlflow.db", promote=True)).facts["promoted"]


def share_promoted(case, signal, tries):
    name = [*CASES].index(case)
    return np.mean([is_promoted(seed, signal, CASES[case], name) for seed in range(tries)])


@click.command()
@click.option("--tries", default=100)
def main(tries):
    logging.disable(logging.WARNING)
    click.echo("| search | on noise | where one column has a ROC AUC of 0.8 |\n|---|--:|--:|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            shares = share_promoted(case, 0, tries), share_promoted(case, 1.4, tries // 4)
        click.echo(f"| {case} | {shares[0]:.0%} | {shares[1]:.0%} |")


if __name__ == "__main__":
    main()
