"""From a config's `scoring` to scorers that fit the target."""

import functools
import inspect
import re
from typing import Any

import pandas as pd
from sklearn.metrics import get_scorer, make_scorer

from mlflow_tune.engine.checks import check_scorer
from mlflow_tune.engine.sklearn_private import scorer_parts
from mlflow_tune.errors import InputError
from mlflow_tune.project.direction import higher_is_better
from mlflow_tune.project.presets import Task
from mlflow_tune.project.target import Label
from mlflow_tune.project.user_code import imported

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
    """None for the user's own. An unknown name is refused here, before any data is read."""
    if ":" in name:
        imported(name, "scorer")
        return None
    check_scorer(name)
    return "regression" if _FOR_REGRESSION.fullmatch(name) else "classification"


def fitting_scorer(y: pd.Series, task: Task, positive: Label | None) -> tuple[str, str]:
    """A scorer's name, and why. Accuracy would reward a model for ignoring a rare class."""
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
    """Its name in `cv_results_`."""
    return name.rpartition(":")[2]


def counts_positive(scorer: Any) -> bool:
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
    """A scorer `(estimator, X, y)` as it is; a metric `(y_true, y_pred)` made into one."""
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
