"""The model report, top down: what to know, how good, for whom, where it errs, why, what moved."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from mlflow_tune.evaluation.class_errors import by_class, class_blocks
from mlflow_tune.evaluation.drift import LEAST_SHIFT
from mlflow_tune.evaluation.examined import Examined
from mlflow_tune.evaluation.first_lines import first_lines, score_line
from mlflow_tune.evaluation.number_errors import number_pictures
from mlflow_tune.evaluation.reliance import REPEATS
from mlflow_tune.evaluation.slicing import FEWEST_ROWS, column_text, value_text
from mlflow_tune.report import style
from mlflow_tune.report.page import (
    Block,
    Cell,
    Findings,
    Heading,
    Page,
    Paragraph,
    Picture,
    TableBlock,
)
from mlflow_tune.report.wording import Finding, between, counted, listed

_MOST_COLUMNS = 15
_SEGMENTS_IN_SUMMARY, _MOST_SEGMENTS = 25, 2000


def model_page(examined: Examined, subject: str) -> tuple[Page, list[Finding]]:
    """Return the report on a model that is called `subject`, and its first lines."""
    answers, rows = examined.answers, examined.rows
    classes = by_class(answers) if answers.classes else None
    findings = first_lines(examined, classes)
    summary: list[Block] = [Findings([*findings, *map(Finding, rows.notes)])]
    summary += [Heading("How good it is"), *_scores(examined), *_segments(examined)]
    details: list[Block] = [*_all_segments(examined), Heading("Where it errs")]
    if classes is None:
        details += number_pictures(answers, rows.times)
    else:
        details += class_blocks(answers, classes, examined.threshold)
    details += [Heading("What it relies on"), _reliance(examined)]
    details += [Heading("What has changed since training"), *_shifts(examined)]
    warns = any(each.warning for each in findings)
    title = f"Model report on {subject}, predicting {rows.y.name}"
    return Page(
        title, score_line(examined), summary, details, "warning" if warns else "good"
    ), findings


def _scores(examined: Examined) -> Iterator[Block]:
    scores, answers = examined.scores, examined.answers
    has_last = any(not math.isnan(each.last_known) for each in scores.rows)
    header = ["score", "model", "95% interval", "constant", *["last known"] * has_last]
    rows = []
    for each in scores.rows:
        low, high = each.model.low, each.model.high
        interval = Cell("–" if math.isnan(low) else between(low, high), low)
        rows.append(
            [each.label, each.model.value, interval, each.constant, each.last_known][: len(header)]
        )
    yield TableBlock(header, rows, highlight=0)
    constant = value_text(scores.constant) if answers.classes else Cell.of(scores.constant).text
    words = [f"The constant prediction is {constant}."]
    if has_last:
        words.append("The last known value is the latest target that a row could have known of.")
    if answers.positive is not None:
        words.append(f"The positive class is {value_text(answers.classes[answers.positive])}.")
    words += ["The rows are weighted."] * (examined.rows.weights is not None)
    yield Paragraph.of(" ".join(words))


def _segments(examined: Examined) -> Iterator[Block]:
    table, named = examined.segments, examined.rows.named
    unnamed = [column_text(it) for it in named if it not in set(table["column"])]
    if len(table) or unnamed:
        yield Heading("For whom it is weak")
    if len(table):
        yield _segment_table(examined, table[:_SEGMENTS_IN_SUMMARY])
        more = len(table) - _SEGMENTS_IN_SUMMARY
        yield Paragraph.of(
            f"The test for weakness allows for the {examined.segments_tried:,} segments tried.",
            " Any difference between the others may be chance." * bool(named),
            f" The full report has {more:,} more." * (more > 0),
        )
    if unnamed:
        yield Paragraph.of(f"No segment of {listed(unnamed)} has {FEWEST_ROWS} rows.")


def _all_segments(examined: Examined) -> Iterator[Block]:
    if len(examined.segments) > _SEGMENTS_IN_SUMMARY:
        yield _segment_table(examined, examined.segments[:_MOST_SEGMENTS], sortable=True)


def _segment_table(examined: Examined, table: pd.DataFrame, sortable: bool = False) -> TableBlock:
    are_classes = bool(examined.answers.classes)
    measures = [name for name in ("error", "recall") if name in table]
    cell = Cell.of_share if are_classes else Cell.of
    rows = [
        [
            column_text(row["column"]),
            value_text(row["value"]),
            row["rows"],
            row["score"],
            *(cell(row[name]) for name in measures),
            row["weak_in"],
        ]
        for row in table.to_dict("records")
    ]
    measured = ["wrong" if are_classes else "mean error", *measures[1:]]
    header = ["column", "value", "rows", examined.scores.rows[0].label, *measured, "weak in"]
    return TableBlock(header, rows, sortable=sortable)


def _reliance(examined: Examined) -> Block:
    reliance, metric = examined.reliance, examined.scores.rows[0].name
    if reliance.why_not:
        return Paragraph.of(f"That was not measured, since {reliance.why_not}.")
    title = "No column clearly matters"
    if len(reliance.clear):
        title = f"The model relies most on {style.short(column_text(reliance.clear.index[0]))}"
    shown = reliance.table[:_MOST_COLUMNS]
    caption = (
        f"How much {metric} worsens on {counted(reliance.rows, 'row')} when one column is "
        f"shuffled: the mean and standard deviation of {REPEATS} shuffles. Columns that carry the "
        "same information hide each other's importance."
    )
    caption += f" These are the strongest of {len(reliance.table):,}." * (
        len(shown) < len(reliance.table)
    )
    draw = partial(_draw_reliance, shown, metric)
    return Picture("importance", title, caption, reliance.table, draw, 0.8 + 0.2 * len(shown))


def _draw_reliance(table: pd.DataFrame, metric: str, figure: Figure) -> None:
    plot, places = figure.subplots(), range(len(table))
    plot.barh(places, table["importance"], 0.65, xerr=table["std"], error_kw={"linewidth": 0.9})
    plot.set_yticks(places, [style.short(column_text(name)) for name in table.index])
    plot.set(xlabel=f"worsening of {style.short(metric, 40)}", ylim=(len(table) - 0.4, -0.6))
    plot.grid(axis="y", visible=False)


def _shifts(examined: Examined) -> Iterator[Block]:
    if examined.shifts is None:
        yield Paragraph.of(
            "That is not known, as the store has no profile of the training columns."
        )
    elif not examined.shifts:
        yield Paragraph.of(f"No column has clearly moved by {LEAST_SHIFT:.0%} of the rows or more.")
    else:
        header = ["column", "rows moved", "grown most", "its share in training", "its share here"]
        rows = [
            [
                column_text(it.column),
                Cell.of_share(it.moved),
                it.grown,
                Cell.of_share(it.before),
                Cell.of_share(it.now),
            ]
            for it in examined.shifts
        ]
        yield TableBlock(header, rows, sortable=len(rows) > _MOST_COLUMNS)
