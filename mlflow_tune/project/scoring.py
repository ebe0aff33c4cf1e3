"""How a run is scored: the scorers, the positive label, and whether every split can be scored."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer_names

from mlflow_tune.engine.sklearn_private import scorer_parts
from mlflow_tune.errors import InputError
from mlflow_tune.project.config import Config
from mlflow_tune.project.presets import Task
from mlflow_tune.project.rows import Rows
from mlflow_tune.project.scorers import build_scorer, counts_positive, fitting_scorer, scorer_key
from mlflow_tune.project.target import Label, positive_label
from mlflow_tune.project.weights import weighted_scorer

_NEED_EVERY_CLASS = ("roc_auc", "neg_log_loss", "d2_log_loss", "top_k_accuracy")


@dataclass(frozen=True)
class ScoringPlan:
    scorers: dict[str, Any]  # by their key in `cv_results_`; the first selects
    threshold: Any | None  # what the decision threshold is tuned for
    notes: tuple[str, ...]


def choose_scoring(config: Config, y: pd.Series) -> tuple[Config, ScoringPlan]:
    task, notes = config.data.task, []
    assert task
    if task == "regression" and config.data.positive is not None:
        raise InputError("positive names a class, but the task is regression. Leave it out.")
    positive = positive_label(y, config.data.positive) if task == "classification" else None
    if not config.scoring:
        name, reason = fitting_scorer(y, task, positive)
        notes.append(f"Scoring by {name}: {reason}. To choose another, pass --scoring.")
        config = config.but(scoring=[name])
    scorers = {scorer_key(name): _scorer(name, positive, y, config) for name in config.scoring}
    for name in set(config.scoring) & set(get_scorer_names()):
        _try_on_a_constant(name, scorers[name], y, task)
    threshold = (
        _threshold_scorer(config.threshold, positive, y, config) if config.threshold else None
    )
    named = {name: scorers[scorer_key(name)] for name in config.scoring}
    for name, scorer in (named | {str(config.threshold): threshold}).items():
        if ":" in name and (parts := scorer_parts(scorer)):
            notes.append(f"For {name}, {'higher' if parts[1] > 0 else 'lower'} is better.")
    counted = any(map(counts_positive, [*scorers.values(), threshold]))
    if counted and positive is not None and config.data.positive is None:
        notes.append(f"The positive label is {positive!r}. To choose the other, pass --positive.")
        config = config.but(data=config.data.but(positive=str(positive)))
    return config, ScoringPlan(scorers, threshold, tuple(notes))


def _scorer(name: str, positive: Label | None, y: pd.Series, config: Config) -> Any:
    assert config.data.task
    scorer = build_scorer(name, config.data.task, positive, y)
    return weighted_scorer(name, scorer) if config.data.weight else scorer


def _try_on_a_constant(name: str, scorer: Any, y: pd.Series, task: Task) -> None:
    """Some scorers refuse some targets, as the Poisson deviance does negative numbers."""
    y = y.drop_duplicates()
    constant = DummyClassifier() if task == "classification" else DummyRegressor()
    try:
        with warnings.catch_warnings(action="ignore"):
            scorer(constant.fit(y.to_frame(), y), y.to_frame(), y)
    except ValueError as error:
        raise InputError(
            f"{name} cannot score {y.name!r}. Choose another scorer. {error}"
        ) from None


def _threshold_scorer(name: str, positive: Label | None, y: pd.Series, config: Config) -> Any:
    if positive is None:
        raise InputError("threshold needs a target with two classes. Leave it out.")
    scorer = _scorer(name, positive, y, config)
    parts = scorer_parts(scorer)
    if parts is None or parts[3] != "predict":
        raise InputError(
            f"No threshold can be tuned for {name}. Choose a score of predicted labels, such as "
            "f1, balanced_accuracy or your own function of (y_true, y_pred)."
        )
    return scorer


def check_splits(train: Rows, holdout: Rows | None, folds: Any, config: Config) -> None:
    """Groups and times can leave a side without a class, and every candidate would then fail."""
    if config.data.task != "classification":
        return
    labels = pd.factorize(train.y)[0]
    splits = [(labels[fit], labels[test]) for fit, test in folds.split(train.X, train.y)]
    fixes = "Use fewer --folds, or more rows of the rare class"
    if any(len(pd.unique(fit)) < 2 for fit, _ in splits):
        raise InputError(f"A fold would train on one class alone. {fixes}.")
    sides = [side for split in splits for side in split] + ([holdout.y] if holdout else [])
    classes = len({*train.y.unique(), *(holdout.y.unique() if holdout else ())})
    selecting = config.scoring[0]
    if selecting.startswith(_NEED_EVERY_CLASS) and min(len(pd.unique(s)) for s in sides) < classes:
        raise InputError(
            f"{selecting} needs every class on each side of every split, and one side lacks a "
            f"class. {fixes}, or --scoring balanced_accuracy."
        )
