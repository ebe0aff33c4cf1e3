"""How good a model is: by its search's scorers and the usual ones, beside simple rivals."""

import inspect
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags

from mlflow_tune.engine.compat.sklearn_private import scorer_parts
from mlflow_tune.evaluation.answers import Answers
from mlflow_tune.evaluation.labelled_rows import LabelledRows
from mlflow_tune.evaluation.usual_scores import ERRORS, usual_scores, with_intervals
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.project.data.target import positive_label
from mlflow_tune.project.scoring import counts_positive
from mlflow_tune.records import Estimate, Holdout, Scoring, SearchRecord
from mlflow_tune.report.wording import readable
from mlflow_tune.search.baseline import constants
from mlflow_tune.search.resampling import by_metric, score_resampled, scoring_of_rows
from mlflow_tune.search.scorer_identity import describe_scorer, threshold_scorer
from mlflow_tune.stats.intervals import percentile_interval

Scorers = Sequence[tuple[Any, Scoring]]


@dataclass(frozen=True)
class Score:
    """One metric of the model and of its simple rivals, as people read it: errors are positive."""

    name: str
    is_error: bool
    model: Estimate
    constant: float
    last_known: float

    @property
    def label(self) -> str:
        return f"{self.name} (lower is better)" if self.is_error else self.name

    def clearly_beats(self, rival: float) -> bool:
        """Return whether the rival is worse than the whole interval or, without one, the score."""
        ends = (each for each in vars(self.model).values() if not math.isnan(each))
        return all(each < rival if self.is_error else each > rival for each in ends)


@dataclass(frozen=True)
class Scores:
    rows: list[Score]  # the first is the one that selected the model
    scorer: Any  # of the first
    scoring: Scoring
    constant: Any  # what the constant prediction is
    failed: list[str]  # the listed scorers that cannot score these rows


def name_of(scoring: Scoring) -> str:
    return scoring.name.removeprefix("neg_") if scoring.negated else scoring.name


def listed_scorers(model: StoredModel, record: SearchRecord | None) -> Scorers:
    """Return the scorers of the model's search and of its threshold, the selecting one first."""
    found = [(model.scorer, record.setup.scoring)] if record else []
    for scoring in record.other_scorings if record else ():
        found.append((model.other_scorers.get(scoring.metric), scoring))
    if tuned_for := threshold_scorer(model.estimator):
        found.append((tuned_for, describe_scorer(tuned_for, "score")))
    return [(by_metric(scorer, model.estimator), it) for scorer, it in found if scorer]


def positive_class(estimator: Any, scorers: Scorers, y: pd.Series, chosen: Any = None) -> Any:
    """Return the class that the scorers count, or the likely one, for a model of two classes."""
    classes = list(np.asarray(getattr(estimator, "classes_", ())).tolist())
    if len(classes) != 2:
        return None
    for scorer, _ in scorers:
        if counts_positive(scorer) and (parts := scorer_parts(scorer)):
            default = inspect.signature(parts[0]).parameters["pos_label"].default
            if (label := parts[2].get("pos_label", default)) in classes:
                return label
    known = pd.concat([y[y.isin(classes)], pd.Series(classes)]).infer_objects()
    return positive_label(known, chosen)


def score(
    model: Any, scorers: Scorers, rows: LabelledRows, answers: Answers, stored: Holdout | None
) -> Scores:
    """Score the model. `stored` holds what its search has computed on these rows already."""
    listed, failed = _listed(model, scorers, rows, stored)
    if not listed:
        usual = get_scorer("accuracy" if answers.classes else "neg_root_mean_squared_error")
        listed, _ = _listed(model, [(usual, describe_scorer(usual, "score"))], rows, None)
    scorers = [pair for pair, _ in listed.values()]
    estimates = {name: estimate for name, (_, estimate) in listed.items()}
    estimates |= with_intervals(answers, rows.units) | estimates
    errors = {name_of(it) for _, it in scorers if it.negated} | (set(ERRORS) - listed.keys())
    constant = _best_constant(model, scorers[0][0], rows)
    rivals = [_rival(constant, scorers, rows, answers), _last_known(model, scorers, rows, answers)]
    table = [
        Score(name, name in errors, estimate, *(each.get(name, math.nan) for each in rivals))
        for name, estimate in estimates.items()
    ]
    value = constant.predict(np.zeros((1, 1))).tolist()[0]
    return Scores(table, *scorers[0], value, failed)


def _listed(
    model: Any, scorers: Scorers, rows: LabelledRows, stored: Holdout | None
) -> tuple[dict[str, tuple[tuple[Any, Scoring], Estimate]], list[str]]:
    known = _stored_scores(scorers, stored) if stored else {}
    found, failed = {}, []
    for scorer, scoring in scorers:
        value, resampled = math.nan, tuple[float, ...]()
        with suppress(Exception):  # the user's scorer, on rows or weights that it may not take
            value, resampled = known.get(scoring.digest) or score_resampled(
                model, scorer, rows.X, rows.y, sample_weight=rows.weights, groups=rows.units
            )
        if math.isnan(value):
            failed.append(name_of(scoring))
        elif name_of(scoring) not in found:
            again = [readable(each, scoring) for each in resampled]
            estimate = percentile_interval(readable(value, scoring), again)
            found[name_of(scoring)] = (scorer, scoring), estimate
    return found, failed


def _stored_scores(scorers: Scorers, stored: Holdout) -> Mapping[str, tuple[float, Any]]:
    others = filter(None, (*stored.others, stored.by_threshold_scorer))
    known = {each.scoring.digest: (each.value, each.resampled) for each in others}
    return known | {it.digest: (stored.score.value, stored.resampled) for _, it in scorers[:1]}


def _value(model: Any, scorer: Any, rows: LabelledRows) -> float:
    return scoring_of_rows(model, scorer, rows.X, rows.y, rows.weights)(np.arange(len(rows)))


def _best_constant(model: Any, scorer: Any, rows: LabelledRows) -> Any:
    # A weighted score has another best constant, and only these rows' weights are at hand.
    y = rows.y if rows.trained_y is None or rows.weights is not None else rows.trained_y
    blank = np.zeros((len(y), 1))
    fitted = [
        each.fit(blank, y, rows.weights) for each in constants(_Repeating(model, y), y, scorer)
    ]
    values = [_value(each, scorer, rows) for each in fitted]
    return fitted[int(np.nan_to_num(values, nan=-np.inf).argmax())]


def _rival(rival: Any, scorers: Scorers, rows: LabelledRows, answers: Answers) -> dict[str, float]:
    """Return a simple rival's scores, by the same scorers and in the same classes as the model."""
    theirs = answers.by(rival, rows.X)
    listed = {name_of(it): readable(_value(rival, scorer, rows), it) for scorer, it in scorers}
    return usual_scores(theirs) | listed


def _last_known(
    model: Any, scorers: Scorers, rows: LabelledRows, answers: Answers
) -> dict[str, float]:
    if rows.last_known is None or not len(known := np.flatnonzero(rows.last_known.notna())):
        return {}
    rows = rows.take(known)
    assert rows.last_known is not None
    rival = _Repeating(model, rows.last_known.astype(rows.y.dtype if answers.classes else float))
    return _rival(rival, scorers, rows, answers.take(known))


class _Repeating(BaseEstimator):
    """A model of the same task as `like`, which gives the predictions that it was handed."""

    def __init__(self, like: Any, predictions: pd.Series) -> None:
        self.like, self.predictions = like, predictions

    def __sklearn_tags__(self) -> Any:
        return get_tags(DummyClassifier() if hasattr(self, "classes_") else DummyRegressor())

    @property
    def classes_(self) -> Any:
        return self.like.classes_

    def predict(self, X: Any) -> Any:
        return self.predictions.to_numpy()
