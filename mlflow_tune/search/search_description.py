"""A finished search in words: its run's description, what went wrong, and its table as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mlflow_tune.credentials import redact
from mlflow_tune.records import Candidate, SearchRecord
from mlflow_tune.report.escape import spreadsheet
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.page import Block, Cell, Findings, Link, Page, Paragraph, TableBlock
from mlflow_tune.report.reasons import Reasons
from mlflow_tune.report.search_words import (
    candidate_link,
    data_of,
    fold_scores,
    model_of,
    size_of,
    summary_of,
)
from mlflow_tune.report.wording import (
    Finding,
    duration,
    holdout_scores,
    metric_label,
    readable,
    reuse_of,
    why_no_winner,
)
from mlflow_tune.tracking import views
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.values import plain

_TOP = 10


def problems(record: SearchRecord) -> list[str]:
    """List each cause of a failure or a warning once, with how many candidates had it."""
    warnings = Reasons()
    for candidate in record.tried:
        warnings.add(candidate, candidate.warnings)
    total = len(record.tried)
    return Reasons.of_errors(record.failed).lines(total, "failed") + warnings.lines(total, "warned")


def candidates_link(record: SearchRecord) -> Link:
    view = views.of_candidates(record.run_id, record.setup)
    return Link("all candidates, best first", view.route(record.experiment_id))


def describe_search(run: OpenRun, record: SearchRecord) -> None:
    run.describe(to_markdown(search_page(record)), summary_of(record))


def search_page(record: SearchRecord) -> Page:
    reused = f" ({reuse_of(record.reused)})" if record.reused else ""
    work = f"{size_of(record)}{reused} on {data_of(record.setup)}, in {duration(record.seconds)}: "
    tried = Paragraph.of(work, candidates_link(record), ".", label="Tried")
    rest = [Findings([Finding(f"{line}.") for line in problems(record)]), *_top_table(record)]
    if (winner := record.winner) is None:
        return Page("", "No usable winner", [Paragraph.of(why_no_winner(record)), tried, *rest])
    link = candidate_link(record, winner, f"#{winner.index} ")
    best = Paragraph.of(link, ".", *_notes(record), label="Winner")
    headline = f"{model_of(record)}: {fold_scores(record, winner)}"
    return Page("", headline, [best, tried, *_holdout(record), *rest])


def _notes(record: SearchRecord) -> Iterator[str]:
    level = sum(each.mean(record.metric) == record.best_score for each in _ranked(record))
    if higher := sum(each.mean(record.metric) > record.best_score for each in _ranked(record)):
        yield f" The search's own refit rule picked it over {higher:,} with a better mean."
    if record.full_folds:
        yield " The heading gives its score on the full folds, and the table its last round's."
    if level > 1:
        yield f" {level:,} candidates tie for its score."
    if len(record.candidates) < record.n_proposed:
        yield f" The time budget covered {len(record.candidates):,} of {record.n_proposed:,}."
    if dropped := record.n_dropped:
        yield f" Racing dropped {dropped:,} before their last fold."


def _holdout(record: SearchRecord) -> Iterator[Block]:
    if (holdout := record.holdout) is None:
        return
    text = f"{holdout_scores(record, holdout)}{', at the tuned threshold' * bool(holdout.untuned)}."
    if holdout.left_out:
        text += f" Another {holdout.left_out:,} were left out, as the model had seen them."
    if holdout.times_scored > 1:
        text += f" That holdout has been scored {holdout.times_scored} times in this experiment."
    yield Paragraph.of(text, label="Holdout")


def _ranked(record: SearchRecord) -> list[Candidate]:
    """Return the sound candidates, best first.

    Of a halving search only the last round counts, as the others had fewer resources.
    """
    last = record.candidates[-1].resources if record.candidates else None
    sound = [c for c in record.candidates if c.resources == last and c.is_sound(record.metric)]
    return sorted(sound, key=lambda each: -each.mean(record.metric))


def _top_table(record: SearchRecord) -> Iterator[Block]:
    which = "best of the last round" if record.is_halving else "best candidates"
    header = [which, metric_label(record.setup.scoring), "spread over folds", "fit time"]
    if rows := [_row(record, each) for each in _ranked(record)[:_TOP]]:
        yield TableBlock(header, rows)


def _row(record: SearchRecord, candidate: Candidate) -> list[object]:
    score = readable(candidate.mean(record.metric), record.setup.scoring)
    spread, seconds = float(candidate.scores(record.metric).std()), candidate.fit_seconds
    link = candidate_link(record, candidate, f"#{candidate.index} ")
    return [link, score, spread, Cell(duration(seconds), seconds)]


def results_csv(cv_results: Mapping[str, Sequence[Any]]) -> str:
    columns = {name: column for name, column in cv_results.items() if name != "params"}
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(map(spreadsheet, columns))
    table.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def _cell(value: object) -> object:
    if value is np.ma.masked:  # a parameter that this candidate does not have
        return ""
    value = plain(value)
    return value if isinstance(value, int | float) else spreadsheet(redact(str(value)))
