"""One search in words: its run's description, what went wrong in it, and its table as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mlflow_tune.credentials import redact
from mlflow_tune.records import Candidate, SearchRecord
from mlflow_tune.report.escape import markdown, run_link, spreadsheet
from mlflow_tune.report.markdown import table_lines
from mlflow_tune.report.page import Cell, Link, TableBlock
from mlflow_tune.report.wording import (
    duration,
    first_line,
    metric_label,
    number,
    readable,
    why_no_winner,
)
from mlflow_tune.values import plain, settings

_TOP = 10
_REASONS_SHOWN = 3


def problems(record: SearchRecord) -> list[str]:
    """List each distinct failure and warning once, with how many candidates had it."""
    total = len(record.candidates)
    failures = (first_line(each.error) for each in record.candidates if each.error)
    warned = (text for each in record.candidates for text in {*map(first_line, each.warnings)})
    return _tally(failures, f"of {total} candidates failed") + _tally(warned, f"of {total} warned")


def _tally(texts: Iterable[str], what: str) -> list[str]:
    counts = Counter(texts).most_common()
    lines = [f"{count} {what}: {text}" for text, count in counts[:_REASONS_SHOWN]]
    if rest := counts[_REASONS_SHOWN:]:
        lines.append(f"{len(rest)} more such messages are on the candidates' runs.")
    return lines


def describe_search(record: SearchRecord) -> str:
    """Return the parent run's description, in Markdown."""
    paragraphs = [_headline(record), *_notes(record), _top_table(record)]
    paragraphs += ["\n".join(f"- {markdown(line)}" for line in problems(record))]
    return "\n\n".join(filter(None, paragraphs))


def _headline(record: SearchRecord) -> str:
    setup = record.setup
    work = (
        f"{len(record.candidates):,} candidates of {markdown(setup.estimator[:300])}, "
        f"{len(setup.fold_sizes)} folds, {setup.data.rows:,} rows, {duration(record.seconds)}."
    )
    if record.best is None or record.winner is None:
        return f"**{markdown(why_no_winner(record))}** {work}"
    score = number(readable(record.best_score, setup.scoring))
    best = run_link(_name(record.best), record.experiment_id, record.best.run_id or "")
    return f"**Best {markdown(metric_label(setup.scoring))}: {score}**, from {best}. {work}"


def _notes(record: SearchRecord) -> list[str]:
    notes = []
    level = sum(each.mean(record.metric) == record.best_score for each in _ranked(record))
    if level > 1:
        notes.append(f"{level} candidates tie for this score.")
    if len(record.candidates) < record.n_proposed:
        notes.append(f"The time budget covered {len(record.candidates)} of {record.n_proposed}.")
    if dropped := sum(each.dropped for each in record.candidates):
        notes.append(f"Racing dropped {dropped} before their last fold.")
    if holdout := record.holdout:
        score = number(readable(holdout.score.value, record.setup.scoring))
        again = f" That holdout has been scored {holdout.times_scored} times in this experiment."
        notes.append(f"Holdout: **{score}** on {holdout.rows:,} rows.")
        if holdout.left_out:
            notes[-1] += f" Another {holdout.left_out:,} were left out, as the model had seen them."
        notes[-1] += again if holdout.times_scored > 1 else ""
    return [" ".join(notes)]


def _ranked(record: SearchRecord) -> list[Candidate]:
    """Return the sound candidates, best first.

    Of a halving search only the last round counts, as the others had fewer resources.
    """
    last = record.candidates[-1].resources if record.candidates else None
    sound = [c for c in record.candidates if c.resources == last and c.is_sound(record.metric)]
    return sorted(sound, key=lambda each: -each.mean(record.metric))


def _top_table(record: SearchRecord) -> str:
    header = ["candidate", metric_label(record.setup.scoring), "spread over folds", "fit time"]
    rows = [_row(record, each) for each in _ranked(record)[:_TOP]]
    return "\n".join(table_lines(TableBlock(header, rows))) if rows else ""


def _row(record: SearchRecord, candidate: Candidate) -> list[object]:
    score = readable(candidate.mean(record.metric), record.setup.scoring)
    spread, seconds = float(candidate.scores(record.metric).std()), candidate.fit_seconds
    link = Link(_name(candidate), record.experiment_id, candidate.run_id or "")
    return [link, score, spread, Cell(duration(seconds), seconds)]


def _name(candidate: Candidate) -> str:
    return redact(f"#{candidate.index} {settings(candidate.params)}")[:150]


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
