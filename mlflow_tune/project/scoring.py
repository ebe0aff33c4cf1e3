"""How a run is scored: the scorers, the positive label, and whether every split can be scored."""

import functools
import inspect
import re
import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from mlflow_tune.engine.compat.sklearn_private import scorer_parts
from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.target import Label, positive_label
from mlflow_tune.project.metric_direction import higher_is_better
from mlflow_tune.project.presets import Task
from mlflow_tune.project.user_code import imported
from mlflow_tune.project.weights import weighted_scorer
from mlflow_tune.search.checks import check_scorer

_NEED_EVERY_CLASS = ("roc_auc", "neg_log_loss", "d2_log_loss", "top_k_accuracy")


@dataclass(frozen=True)
class ScoringPlan:
    scorers: dict[str, Any]  # by their key in `cv_results_`; the first selects
    threshold: Any | None  # what the decision threshold is tuned for
    notes: tuple[str, ...]


def choose_scoring(config: Config, y: pd.Series) -> tuple[Config, ScoringPlan]:
    """Build the run's scorers, and return them with a config that spells out each choice made."""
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
    """Raise if a scorer refuses the target, as the Poisson deviance does negative numbers."""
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
    """Raise if a side of some split lacks a class that fitting or scoring needs.

    Groups and times can leave a side without a class, and every candidate would then fail.
    """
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


_FOR_REGRESSION = re.compile(r"r2|explained_variance|.*_error|.*_deviance|d2_absolute_error_score")
_FOR_MANY_CLASSES = {
    "average_precision": "balanced_accuracy",
    "f1": "f1_macro",
    "jaccard": "jaccard_macro",
    "neg_negative_likelihood_ratio": "balanced_accuracy",
    "positive_likelihood_ratio": "balanced_accuracy",
    "precision": "precision_macro",
    "recall": "recall_macro",
    "roc_auc": "roc_auc_ovr",
}


def task_of_scorer(name: str) -> Task | None:
    """Return the task that a scorer is for, or None for the user's own.

    An unknown name is refused here, before any data is read.
    """
    if ":" in name:
        imported(name, "scorer")
        return None
    check_scorer(name)
    return "regression" if _FOR_REGRESSION.fullmatch(name) else "classification"


def fitting_scorer(y: pd.Series, task: Task, positive: Label | None) -> tuple[str, str]:
    """Choose a scorer that suits the target, and return its name and the reason.

    Accuracy is only for classes of similar size: it would reward a model for ignoring a rare one.
    """
    if task == "regression":
        return "neg_root_mean_squared_error", "the typical error, in the target's units"
    shares = y.value_counts(normalize=True)
    if shares.min() >= shares.max() * 2 / 3:
        return "accuracy", "the classes are of similar size"
    reason = f"the rarest class is {shares.min():.1%} of the rows"
    if positive is None:
        return "balanced_accuracy", reason
    return ("average_precision" if shares.loc[positive] < 0.1 else "roc_auc"), reason


def build_scorer(name: str, task: Task, positive: Label | None, y: pd.Series) -> Any:
    if ":" in name:
        return _users_scorer(name, task, positive, y)
    if task_of_scorer(name) != task:
        example = "r2" if task == "regression" else "balanced_accuracy"
        raise InputError(
            f"{name} does not score {task}. Use a scorer such as {example}, or change --task."
        )
    if task == "classification" and positive is None and name in _FOR_MANY_CLASSES:
        raise InputError(
            f"{name} scores two classes, and the target has more: did you mean "
            f"{_FOR_MANY_CLASSES[name]}?"
        )
    return _with_positive(get_scorer(name), positive)


def scorer_key(name: str) -> str:
    """Return a scorer's name in `cv_results_`."""
    return name.rpartition(":")[2]


def counts_positive(scorer: Any) -> bool:
    """Return whether a scorer's value depends on which label is the positive one."""
    parts = scorer_parts(scorer)
    if parts is None or parts[2].get("average") not in (None, "binary"):
        return False
    return "pos_label" in inspect.signature(parts[0]).parameters


def _with_positive(scorer: Any, positive: Label | None) -> Any:
    parts = scorer_parts(scorer)
    if parts is None or positive is None or not counts_positive(scorer):
        return scorer
    metric, sign, options, response = parts
    options = {"pos_label": positive, **options}
    return make_scorer(metric, greater_is_better=sign > 0, response_method=response, **options)


def _taking_pos_label(metric: Any) -> Any:
    signature = inspect.signature(metric)
    if "pos_label" in signature.parameters:
        return metric

    @functools.wraps(metric)
    def with_pos_label(*arguments: Any, pos_label: Any = None, **keywords: Any) -> Any:
        return metric(*arguments, **keywords)

    added = inspect.Parameter("pos_label", inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted([*signature.parameters.values(), added], key=lambda each: each.kind)
    vars(with_pos_label)["__signature__"] = signature.replace(parameters=parameters)
    return with_pos_label


def _users_scorer(reference: str, task: Task, positive: Label | None, y: pd.Series) -> Any:
    """Import a user's scorer. A metric of `(y_true, y_pred)` is made into one."""
    function = imported(reference, "scorer")
    if scorer_parts(function):
        return _with_positive(function, positive)
    parameters = inspect.signature(function).parameters.values() if callable(function) else []
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    required = [each for each in positional if each.default is each.empty]
    if len(required) == 3 or (len(positional) >= 3 and positional[1].name in ("X", "x")):
        return function
    if len(required) != 2:
        raise InputError(
            f"The scorer {reference} must be a function of (estimator, X, y) or of "
            "(y_true, y_pred), or come from make_scorer."
        )
    wants_probabilities = re.search("prob|score", required[1].name)
    response = "predict_proba" if wants_probabilities and task == "classification" else "predict"

    if response == "predict_proba" and positive not in (None, max(y.unique())):
        function = _taking_pos_label(function)  # or it would get the last class's probability

    def made(higher: bool) -> Any:
        scorer = make_scorer(function, greater_is_better=higher, response_method=response)
        return _with_positive(scorer, positive)

    return made(higher_is_better(reference, made(True), y, task))
