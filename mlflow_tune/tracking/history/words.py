"""The history as people read it: which attempt to ship, and the table of them all."""

import re
import shlex
from collections.abc import Sequence

from mlflow_tune.plain_text import shortened
from mlflow_tune.report import routes
from mlflow_tune.report.page import Block, Cell, Code, Link, Paragraph, TableBlock
from mlflow_tune.report.search_words import model_of
from mlflow_tune.report.wording import (
    counted,
    duration,
    listed,
    metric_label,
    number,
    readable,
    score_text,
)
from mlflow_tune.tracking import names
from mlflow_tune.tracking.history.attempts import Attempt
from mlflow_tune.tracking.history.ranking import Entry

_STATES = {"RUNNING": "running", "KILLED": "stopped", "FAILED": "failed"}


def verdict(entries: Sequence[Entry], options: Sequence[str] = ()) -> tuple[str, list[Block]]:
    """Return a headline, and what backs it. A command needs `options` to find the store."""
    if (best := next((each for each in entries if each.is_to_ship), None)) is None:
        return "No attempt has a usable winner", []
    attempt, record = best.attempt, best.attempt.winner
    assert record
    group = [each for each in entries if each.group == 1]
    text = f" has {score_text(best.score, record.setup.scoring)}"
    if len(group) == 1:
        text += ", and no other attempt has the same data, folds and scoring."
    else:
        close = [it.attempt.name for it in reversed(group) if it.is_within_noise and it is not best]
        text += f", the best of {len(group):,} with the same data, folds and scoring. "
        text += (
            f"Within the noise of it: {listed(close)}." if close else "It clearly beats the rest."
        )
    if apart := sum(each.group not in (1, None) for each in entries):
        text += f" {counted(apart, 'attempt')} in other groups cannot be compared with it."
    blocks: list[Block] = [Paragraph.of(_link(attempt), text, label="Best")]
    if not any(names.MODEL_ID in each.data.tags for each in attempt.searches):
        return f"The best attempt, {attempt.name}, has no model: fit it with a refit", blocks
    if attempt.version is None:
        call = f'mlflow_tune.register("{record.run_id}", "NAME")'
        return f"The best attempt, {attempt.name}, is not registered", [
            *blocks,
            Paragraph.of("To register it:"),
            Code(call),
        ]
    name, number_ = attempt.version
    if best.is_live:
        return f"Version {number_} of {name} is the best, and is live", blocks
    command = [
        "mlflow-tune",
        "promote",
        "--version",
        str(number_),
        *options,
        *["--"] * name.startswith("-"),
        name,
    ]
    return f"Version {number_} of {name} is the one to ship", [
        *blocks,
        Paragraph.of("To ship it:"),
        Code(shlex.join(command)),
    ]


def _link(attempt: Attempt) -> Link:
    info = attempt.run.info
    return Link.to_run(shortened(attempt.name, 60), info.experiment_id, info.run_id)


def history_table(entries: Sequence[Entry]) -> list[Block]:
    """Tabulate entries, newest first, in a table that is narrow enough for a terminal."""
    metrics = {metric_label(it.setup.scoring) for each in entries if (it := each.attempt.lead)}
    header = ["Attempt", "Model", "Changed", "Tried", "Time", "Score", "Holdout", "Rank", "Version"]
    is_one_group = all(each.group in (1, None) for each in entries)
    rows = [_row(each, len(metrics) == 1, is_one_group) for each in reversed(entries)]
    legend = [f"The score is {metrics.pop()}."] if len(metrics) == 1 else []
    if any(each.is_within_noise and each.rank != 1 for each in entries):
        legend.append("A rank with ≈ lies within the noise of the best in its group.")
    return [TableBlock(header, rows), *[Paragraph.of(" ".join(legend))] * bool(legend)]


def _row(entry: Entry, is_metric_named: bool, is_one_group: bool) -> list[object]:
    attempt, record = entry.attempt, entry.attempt.winner
    tried, seconds = attempt.count("n_candidates"), attempt.seconds
    work = [tried or "", Cell(duration(seconds), seconds) if seconds else ""]
    model = (
        re.sub(r"(?<=\w)(Classifier|Regressor)$", "", model_of(attempt.lead))
        if attempt.lead
        else ""
    )
    note = attempt.note and f"“{shortened(attempt.note, 80)}”"
    start = [_link(attempt), model, f"{entry.changed} {note}".strip(), *work]
    if record is None:
        return [*start, _STATES.get(attempt.run.info.status, "no winner"), "", "", ""]
    scoring = record.setup.scoring
    score = readable(entry.score, scoring)
    text = (
        number(score) if is_metric_named else f"{scoring.name.removeprefix('neg_')} {number(score)}"
    )
    holdout = readable(record.holdout.score.value, scoring) if record.holdout else ""
    rank = f"{entry.rank}{'≈' * (entry.is_within_noise and entry.rank != 1)}"
    version = attempt.version and Link(str(attempt.version[1]), routes.model(*attempt.version))
    return [
        *start,
        Cell(text, score),
        holdout,
        rank if is_one_group else f"{rank} in group {entry.group}",
        version or "",
    ]
