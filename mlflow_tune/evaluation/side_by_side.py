"""Two models on the same rows: their usual scores, and where the challenger is clearly worse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.engine import global_rng
from mlflow_tune.evaluation.answers import Answers
from mlflow_tune.evaluation.segments import worse_segments
from mlflow_tune.evaluation.slicing import input_columns
from mlflow_tune.evaluation.usual_scores import usual_scores
from mlflow_tune.project.data.rows import Rows


@dataclass(frozen=True)
class WorseSegment:
    column: Any
    value: Any
    rows: int
    challenger_error: float  # the share of wrong labels, or the mean absolute error
    champion_error: float


@dataclass(frozen=True)
class SideBySide:
    rows: int
    positive: Any
    are_classes: bool
    scores: Mapping[str, tuple[float, float]]  # the challenger's and the champion's
    worse: Sequence[WorseSegment]


def side_by_side(
    challenger: tuple[Any, Any], champion: tuple[Any, Any], rows: Rows, positive: Any
) -> SideBySide:
    """Compare two models, each given as its estimator and the rows as it takes them."""
    with global_rng.leaving_no_trace():
        ours = Answers.of(*challenger, rows.y, rows.weights, positive)
        theirs = ours.by(*champion)
        first, second = usual_scores(ours), usual_scores(theirs)
    columns = pd.concat([input_columns(X) for _, X in (challenger, champion)], axis=1)
    worse = []
    for segment in worse_segments(
        ours, theirs, columns.loc[:, ~columns.columns.duplicated()], rows.units
    ):
        inside = np.flatnonzero(segment.mask)
        errors = (it.mean(it.errors) for it in (ours.take(inside), theirs.take(inside)))
        worse.append(WorseSegment(*segment.key, len(inside), *errors))
    worse.sort(key=lambda each: each.champion_error - each.challenger_error)
    scores = {name: (first[name], second[name]) for name in first if name in second}
    return SideBySide(len(rows), positive, bool(ours.classes), scores, worse)
