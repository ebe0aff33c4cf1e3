"""The usual scores for each task, with their intervals.

The scores are scikit-learn's. Its functions check their input for a millisecond or two, which
would make 200 resamples of nine scores the slowest part of a small run. So the resamples are
scored by the plain sums in this file, which the tests hold equal to scikit-learn's.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from mlflow_tune.evaluation.answers import Answers, Floats
from mlflow_tune.records import Estimate
from mlflow_tune.search.resampling import resamples
from mlflow_tune.stats.intervals import percentile_interval

ERRORS = ("log_loss", "brier_score", "root_mean_squared_error", "mean_absolute_error")
_MOST_RANKED_CLASSES = 30


def usual_scores(answers: Answers) -> dict[str, float]:
    """Return each usual score that these rows and answers allow. Errors are positive."""
    scores = {}
    for name, metric in _metrics(answers):
        with suppress(ValueError):  # such as for a class that the rows lack
            scores[name] = float(metric(sample_weight=answers.weights))
    return {name: value for name, value in scores.items() if math.isfinite(value)}


def _metrics(answers: Answers) -> Iterator[tuple[str, Callable[..., Any]]]:
    both, leanings = (answers.truth, answers.predicted), answers.leanings
    if not answers.classes:
        yield "root_mean_squared_error", partial(metrics.root_mean_squared_error, *both)
        yield "mean_absolute_error", partial(metrics.mean_absolute_error, *both)
        yield "r2", partial(metrics.r2_score, *both)
        return
    yield "accuracy", partial(metrics.accuracy_score, *both)
    yield "balanced_accuracy", partial(metrics.balanced_accuracy_score, *both)
    if answers.positive is not None:
        yield from _metrics_of_one_class(answers, answers.positive)
    else:
        yield "f1_macro", partial(metrics.f1_score, *both, average="macro")
        if leanings is not None and len(answers.classes) <= _MOST_RANKED_CLASSES:
            by_class = partial(metrics.roc_auc_score, multi_class="ovr")
            yield "roc_auc_ovr", partial(by_class, answers.truth, leanings)
    if answers.are_probabilities:
        labels = range(len(answers.classes))
        yield "log_loss", partial(metrics.log_loss, answers.truth, leanings, labels=labels)


def _metrics_of_one_class(answers: Answers, at: int) -> Iterator[tuple[str, Callable[..., Any]]]:
    both = answers.truth == at, answers.predicted == at
    yield "precision", partial(metrics.precision_score, *both)
    yield "recall", partial(metrics.recall_score, *both)
    yield "f1", partial(metrics.f1_score, *both)
    if answers.leanings is not None:
        ranked = both[0], answers.leanings[:, at]
        yield "roc_auc", partial(metrics.roc_auc_score, *ranked)
        yield "average_precision", partial(metrics.average_precision_score, *ranked)
        if answers.are_probabilities:
            yield "brier_score", partial(metrics.brier_score_loss, *ranked)


def with_intervals(answers: Answers, units: Any) -> dict[str, Estimate]:
    """Return the usual scores with their intervals, from the same resamples as a holdout's."""
    scores, resampled = usual_scores(answers), defaultdict(list)
    for rows, share in resamples(len(answers), units):
        again = by_plain_sums(answers.take(rows))
        for name, value in scores.items():
            resampled[name].append(value + (again[name] - value) * math.sqrt(share))
    return {name: percentile_interval(value, resampled[name]) for name, value in scores.items()}


def by_plain_sums(answers: Answers) -> dict[str, float]:
    with np.errstate(all="ignore"):
        if not answers.classes:
            return _of_numbers(answers)
        return _of_labels(answers) | _of_leanings(answers)


def _of_numbers(answers: Answers) -> dict[str, float]:
    errors, mean = answers.errors, answers.mean
    squared, variance = mean(errors**2), mean((answers.truth - mean(answers.truth)) ** 2)
    return {
        "root_mean_squared_error": math.sqrt(squared),
        "mean_absolute_error": mean(errors),
        "r2": 1 - squared / variance if variance else math.nan,
    }


def _of_labels(answers: Answers) -> dict[str, float]:
    count = partial(np.bincount, minlength=len(answers.classes))
    true, named = count(answers.truth, answers.weights), count(answers.predicted, answers.weights)
    right = count(answers.truth, answers.weights * (answers.truth == answers.predicted))
    recall, f1, at = right / true, 2 * right / (true + named), answers.positive or 0
    occurs = count(answers.truth) + count(answers.predicted) > 0
    return {
        "accuracy": right.sum() / true.sum(),
        "balanced_accuracy": np.nansum(recall) / np.count_nonzero(true),
        "f1_macro": np.nan_to_num(f1[occurs]).mean(),
        "precision": np.nan_to_num(right[at] / named[at]),
        "recall": recall[at],
        "f1": f1[at],
    }


def _of_leanings(answers: Answers) -> dict[str, float]:
    if (leanings := answers.leanings) is None:
        return {}
    scores, at = {}, answers.positive
    if answers.are_probabilities:
        least = np.finfo(leanings.dtype if leanings.dtype.kind == "f" else float).eps
        of_truth = leanings[np.arange(len(answers)), answers.truth].clip(least, 1 - least)
        scores["log_loss"] = -answers.mean(np.log(of_truth))
    if at is not None:
        is_true = answers.truth == at
        scores["brier_score"] = answers.mean((is_true - leanings[:, at]) ** 2)
        areas = _areas(is_true, leanings[:, at], answers.weights)
        scores["roc_auc"], scores["average_precision"] = areas
    elif len(answers.classes) <= _MOST_RANKED_CLASSES:
        each = (_areas(answers.truth == n, it, answers.weights) for n, it in enumerate(leanings.T))
        scores["roc_auc_ovr"] = float(np.mean([roc for roc, _ in each]))
    return scores


def _areas(is_true: NDArray[np.bool_], leanings: Floats, weights: Floats) -> tuple[float, float]:
    """Return the area under the ROC curve, and the average precision."""
    ranks = np.unique(-leanings, return_inverse=True)[1]
    hits, misses = np.bincount(ranks, weights * is_true), np.bincount(ranks, weights * ~is_true)
    found, total = hits.cumsum(), hits.sum()
    precision = np.nan_to_num(found / (found + misses.cumsum()))
    return misses @ (found - hits / 2) / (total * misses.sum()), hits @ precision / total
