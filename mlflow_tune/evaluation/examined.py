"""All that is found out about a model on some labelled rows, before any of it is put in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from mlflow_tune.engine import global_rng
from mlflow_tune.errors import InputError
from mlflow_tune.evaluation import drift, scores, segments
from mlflow_tune.evaluation.answers import Answers
from mlflow_tune.evaluation.labelled_rows import LabelledRows
from mlflow_tune.evaluation.reliance import Reliance, reliance_of
from mlflow_tune.evaluation.subject import Subject
from mlflow_tune.records import Holdout
from mlflow_tune.search.resampling import remembering, scoring_of_rows
from mlflow_tune.search.scorer_identity import final_step
from mlflow_tune.tracking.mlflow_private import autologging_paused


@dataclass(frozen=True)
class Examined:
    rows: LabelledRows
    answers: Answers
    scores: scores.Scores
    threshold: float | None  # of the positive class's probability or decision value
    segments: pd.DataFrame
    segments_tried: int
    reliance: Reliance
    shifts: list[drift.Shift] | None  # None where the training rows have no profile

    @property
    def weak_segments(self) -> pd.DataFrame:
        return self.segments[self.segments["weak_in"] != ""]


def check_task(estimator: Any) -> None:
    classes = getattr(estimator, "classes_", None)
    has_several = isinstance(classes, list) and np.ndim(classes[0]) > 0
    kind = get_tags(estimator).estimator_type if hasattr(estimator, "__sklearn_tags__") else None
    if (
        has_several
        or kind not in ("classifier", "regressor", None)
        or not hasattr(estimator, "predict")
    ):
        raise InputError(
            "A model report needs a classifier or a regressor of one target. For other models, "
            "use score_holdout."
        )


def examine(
    subject: Subject, rows: LabelledRows, *, positive: Any = None, stored: Holdout | None = None
) -> Examined:
    """Examine the model. `stored` holds the scores that its search has on these very rows."""
    estimator, scorers = (
        subject.model.estimator,
        scores.listed_scorers(subject.model, subject.record),
    )
    model = remembering(estimator, rows.X)
    with autologging_paused(), global_rng.leaving_no_trace():
        positive = scores.positive_class(estimator, scorers, rows.y, positive)
        answers = Answers.of(model, rows.X, rows.y, rows.weights, positive)
        scored = scores.score(model, scorers, rows, answers, stored)
        weak, tried = segments.weak_segments(answers, rows.columns, rows.units)
        score_rows = scoring_of_rows(model, scored.scorer, rows.X, rows.y, rows.weights)
        named = rows.columns[list(rows.named)]
        table = segments.segment_table(weak, named, answers, score_rows, scored.scoring.negated)
        reliance = reliance_of(estimator, scored.scorer, rows)
    profile = subject.seen.profile if subject.seen else ()
    shifts = drift.shifts(profile, rows) if profile else None
    threshold = _threshold(estimator, answers)
    return Examined(rows, answers, scored, threshold, table, tried, reliance, shifts)


def _threshold(estimator: Any, answers: Answers) -> float | None:
    """Return the threshold that explains the model's labels, if its own or the usual one does."""
    if answers.positive is None or answers.leanings is None:
        return None
    estimator = final_step(estimator)
    middle = 0.5 if answers.are_probabilities else 0.0
    own = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
    own = float(own) if isinstance(own, float | int | np.floating) else middle
    leanings, is_named = (
        answers.leanings[:, answers.positive],
        answers.predicted == answers.positive,
    )
    # The model may count the other class as its positive one.
    for threshold in (own, 2 * middle - own, middle):
        if (((leanings >= threshold) == is_named) | np.isclose(leanings, threshold)).all():
            return threshold
    return None
