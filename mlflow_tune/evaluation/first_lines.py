"""What a reviewer must know about a model, in a few sentences, with the warnings first."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.evaluation.examined import Examined
from mlflow_tune.evaluation.segments import segment_text
from mlflow_tune.evaluation.slicing import FEWEST_ROWS, column_text, value_text
from mlflow_tune.report.wording import Finding, between, counted, listed, number, share

_MOST_SEGMENTS = 3


def score_line(examined: Examined) -> str:
    main, rows = examined.scores.rows[0], examined.rows
    interval = (
        ""
        if math.isnan(main.model.low)
        else f" (95% interval {between(main.model.low, main.model.high)})"
    )
    return f"{main.label} {number(main.model.value)}{interval} on {len(rows):,} {rows.source}"


def first_lines(examined: Examined, classes: pd.DataFrame | None) -> list[Finding]:
    findings = [
        *_against_rivals(examined),
        *_of_segments(examined),
        *(_of_numbers(examined) if classes is None else _of_classes(examined, classes)),
        *_of_columns(examined),
    ]
    return sorted(findings, key=lambda each: not each.warning)


def _against_rivals(examined: Examined) -> Iterator[Finding]:
    scores = examined.scores.rows
    comparable = next((each for each in scores if not math.isnan(each.last_known)), scores[0])
    for name, score, rival in (
        ("A constant prediction", scores[0], scores[0].constant),
        ("Repeating the last known value", comparable, comparable.last_known),
    ):
        if not (math.isnan(rival) or score.clearly_beats(rival)):
            own = score.model.value
            is_better = rival < own if score.is_error else rival > own
            verdict = "which is better than" if is_better else "too close to tell from"
            text = f"{name} has {score.name} {number(rival)}, {verdict} the model's {number(own)}."
            yield Finding(text, warning=True)
    if failed := examined.scores.failed:
        yield Finding(f"The search's own {listed(failed)} cannot score these rows.", warning=True)


def _of_numbers(examined: Examined) -> Iterator[Finding]:
    answers = examined.answers
    error, bias = answers.mean(answers.errors), answers.mean(answers.predicted - answers.truth)
    text = f"On average a prediction is off by {number(error)}"
    leans = abs(bias) > error / 2 and examined.rows.independent >= FEWEST_ROWS
    side = f", and {number(abs(bias))} too {'high' if bias > 0 else 'low'}" if leans else ""
    yield Finding(f"{text}{side}.", warning=leans)


def _of_classes(examined: Examined, classes: pd.DataFrame) -> Iterator[Finding]:
    answers = examined.answers
    if answers.unknown:
        rows = counted(classes["rows"].iloc[-answers.unknown :].sum(), "row")
        yield Finding(f"The model does not know the class of {rows}.", warning=True)
    if answers.positive is None:
        worst = classes.iloc[np.nanargmin(classes["recall"].iloc[: len(classes) - answers.unknown])]
        text = f"It is right on {share(1 - answers.mean(answers.errors))} of the rows."
        text += f" Of its weakest class, it finds {_found(worst)}." * bool(worst["recall"] < 1)
        yield Finding(text, warning=worst["recall"] == 0)
        return
    own, label = classes.iloc[answers.positive], value_text(answers.classes[answers.positive])
    rule = ""
    if examined.threshold is not None:
        measure = "probability" if answers.are_probabilities else "decision value"
        rule = f"It predicts {label} from a {measure} of {examined.threshold:.4g} up. "
    if math.isnan(own["precision"]):
        yield Finding(f"{rule}On these rows, it never predicts {label}.", warning=True)
    else:
        right = f"is right in {share(own['precision'])} of the cases in which it says so"
        yield Finding(f"{rule}It finds {_found(own)}, and {right}.", warning=own["recall"] == 0)


def _found(scores: pd.Series) -> str:
    rows = counted(int(scores["rows"]), "row that is", "rows that are")
    return f"{share(scores['recall'])} of the {rows} {value_text(scores.name)}"


def _of_segments(examined: Examined) -> Iterator[Finding]:
    weak = examined.weak_segments
    # One of each kind comes first, so that many of one cannot hide the other.
    turns = weak.groupby("weak_in").cumcount().sort_values(kind="stable").index[:_MOST_SEGMENTS]
    for segment in weak.loc[turns.sort_values()].itertuples():
        where = segment_text(segment.column, segment.value)
        size = f"{counted(segment.rows, 'row')}, {share(segment.rows / len(examined.rows))}"
        yield Finding(f"Where {where} ({size}), {_weakness(examined, segment)} elsewhere.", True)
    if len(weak) > _MOST_SEGMENTS:
        yield Finding(
            f"The report names {counted(len(weak) - _MOST_SEGMENTS, 'more weak segment')}."
        )
    elif weak.empty and examined.segments_tried:
        yield Finding(f"None of the {examined.segments_tried:,} segments tried is clearly weak.")
    elif weak.empty and examined.rows.columns.shape[1]:
        yield Finding(f"No segment was tried, as none has {FEWEST_ROWS} rows on either side.")


def _weakness(examined: Examined, segment: Any) -> str:
    answers = examined.answers
    if segment.weak_in == "recall":
        label = value_text(answers.classes[answers.positive or 0])
        here, elsewhere = share(segment.recall), share(segment.recall_elsewhere)
        return f"it finds {here} of the rows that are {label}, against {elsewhere}"
    if answers.classes:
        return f"it is wrong on {share(segment.error)}, against {share(segment.error_elsewhere)}"
    return f"it is off by {number(segment.error)}, against {number(segment.error_elsewhere)}"


def _of_columns(examined: Examined) -> Iterator[Finding]:
    reliance, main = examined.reliance, examined.scores.rows[0]
    strongest = [column_text(name) for name in reliance.clear.index[:3]]
    if (dominant := reliance.dominant_share) and main.clearly_beats(main.constant):
        yield Finding(
            f"{strongest[0]} alone has {share(dominant)} of all importance, as a leak would. "
            "Check that it is known at the time of a prediction.",
            warning=True,
        )
    elif strongest and len(reliance.table) > 1:
        yield Finding(f"It relies most on {listed(strongest)}.")
    if shifts := examined.shifts:
        moved = listed(column_text(each.column) for each in shifts)
        yield Finding(f"These rows differ from the training rows in {moved}.", warning=True)
