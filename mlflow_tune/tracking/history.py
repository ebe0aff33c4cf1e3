"""An experiment's attempts set against each other: what changed, which is best, what to ship.

`history` and the experiment's description both show this.
"""

import math
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlflow_tune.plain_text import shortened
from mlflow_tune.records import SearchRecord, Setup, changed_code
from mlflow_tune.report import routes
from mlflow_tune.report.page import Block, Cell, Code, Link, Paragraph, TableBlock
from mlflow_tune.report.search_words import model_of
from mlflow_tune.report.wording import counted, duration, listed, number, readable, score_text
from mlflow_tune.stats.fairness import obstacles
from mlflow_tune.stats.intervals import corrected_difference
from mlflow_tune.tracking import names
from mlflow_tune.tracking.attempts_so_far import Attempt
from mlflow_tune.values import short_names

_STATES = {"RUNNING": "running", "KILLED": "stopped", "FAILED": "failed"}


@dataclass(frozen=True)
class Entry:
    """An attempt in its history. Only those with the same `group` are ranked together."""

    attempt: Attempt
    changed: str
    group: int | None = None
    rank: int | None = None
    is_within_noise: bool = False  # of its group's best, as that one is itself

    @property
    def score(self) -> float:
        record = self.attempt.winner
        return record.winner.mean(record.metric) if record and record.winner else math.nan


def history_of(attempts: Sequence[Attempt]) -> list[Entry]:
    """Return an entry for each attempt. Group 1 is that of the newest with a winner."""
    entries, before = [], None
    for attempt in attempts:
        changed = (
            ", ".join(_changes(before, attempt)) or "nothing" if before and attempt.lead else ""
        )
        entries.append(Entry(attempt, changed))
        before = attempt if attempt.lead else before
    groups: list[tuple[SearchRecord, list[int]]] = []
    for at in reversed(range(len(entries))):
        if record := attempts[at].winner:
            members = next((own for it, own in groups if not obstacles([it, record])), None)
            if members is None:
                groups.append((record, members := []))
            members.append(at)
    for group, (_, members) in enumerate(groups, start=1):
        for at, entry in _ranked({at: entries[at] for at in members}):
            entries[at] = replace(entry, group=group)
    return entries


def _ranked(group: dict[int, Entry]) -> Iterator[tuple[int, Entry]]:
    """Rank comparable attempts. Equal scores share a rank."""
    scores = sorted((entry.score for entry in group.values()), reverse=True)
    ranks = {score: rank for rank, score in reversed([*enumerate(scores, start=1)])}
    best = next(entry for entry in group.values() if entry.score == scores[0])
    for at, entry in group.items():
        is_close = not _leads(best.attempt, entry.attempt, max(1, len(ranks) - 1))
        yield at, replace(entry, rank=ranks[entry.score], is_within_noise=is_close)


def _leads(best: Attempt, other: Attempt, comparisons: int) -> bool:
    assert best.winner
    records, setup = (best.winner, other.winner), best.winner.setup
    ours, theirs = (it.winner.scores(it.metric) for it in records if it and it.winner)
    options: dict[str, Any] = {"scoring": setup.scoring, "comparisons": comparisons}
    return corrected_difference(ours, theirs, setup.fold_sizes, **options).low > 0


def _changes(before: Attempt, now: Attempt) -> Iterator[str]:
    def differs(part: Callable[[Setup], object]) -> bool:
        old, new = ({str(part(it.setup)) for it in each.records} for each in (before, now))
        return old != new

    assert before.lead and now.lead
    old, new = before.lead.setup, now.lead.setup
    if has_moved := differs(lambda it: it.data.digest) and old.seed == new.seed:
        yield "data"
    elif has_moved := old.seed != new.seed and differs(lambda it: it.folds_digest):
        yield "seed" if old.data.rows == new.data.rows else "data"
    elif has_moved := differs(lambda it: it.folds_digest):
        yield "folds"
    yield from ["weights"] * (differs(lambda it: it.data.fit_params_digest) and not has_moved)
    yield from ["scoring"] * differs(lambda it: (it.scoring.digest, it.scoring.all_digest))
    if differs(lambda it: it.estimator):
        yield "model"
    else:
        if old.seed != new.seed and differs(lambda it: it.estimator_digest):
            yield from ["seed"] * (not has_moved)
        else:
            yield from ["fixed settings"] * differs(lambda it: it.estimator_digest)
        yield from _of_the_space(before, now)
    yield from ["strategy"] * differs(lambda it: it.strategy)
    yield from ["racing"] * differs(lambda it: it.race)
    yield from ["your code"] * bool(changed_code(old.code, new.code))
    yield from ["libraries"] * bool(changed_code(old.versions, new.versions))
    yield from _of_the_end(before, now)


def _of_the_space(before: Attempt, now: Attempt) -> Iterator[str]:
    old, new = (
        {
            (name, it.text)
            for record in each.records
            for space in record.setup.space
            for name, it in space.items()
        }
        for each in (before, now)
    )
    if moved := sorted(short_names({name for name, _ in old ^ new}).values()):
        yield f"values of {listed(moved, 3)}"
    sizes = [sum(it.setup.budget or 0 for it in each.records) for each in (before, now)]
    if all(sizes) and sizes[0] != sizes[1]:
        yield f"{sizes[0]:,} → {sizes[1]:,} candidates"


def _of_the_end(before: Attempt, now: Attempt) -> Iterator[str]:
    if before.winner and now.winner:
        for word, part in (
            ("threshold", lambda run: run.data.metrics.get("threshold") is not None),
            ("refit", lambda run: names.TRAINED_ON_HOLDOUT in run.data.tags),
        ):
            old, new = (any(map(part, each.searches)) for each in (before, now))
            yield from [word] * (old != new)


def to_ship(entries: Sequence[Entry]) -> Entry | None:
    """Return the best attempt of the newest group: of equals, the newest that is registered."""
    best = [each for each in entries if (each.group, each.rank) == (1, 1)]
    return max(reversed(best), key=lambda each: bool(each.attempt.version), default=None)


def verdict(entries: Sequence[Entry], options: Sequence[str] = ()) -> tuple[str, list[Block]]:
    """Return a headline, and what backs it. A command needs `options` to find the store."""
    if (best := to_ship(entries)) is None:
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
    if attempt.version is None:
        call = f'mlflow_tune.register("{record.run_id}", "NAME")'
        return f"The best attempt, {attempt.name}, is not registered", [
            *blocks,
            Code(call, "To register it"),
        ]
    name, number_ = attempt.version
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
        Code(shlex.join(command), "To ship it"),
    ]


def _link(attempt: Attempt) -> Link:
    info = attempt.run.info
    return Link.to_run(shortened(attempt.name, 60), info.experiment_id, info.run_id)


def history_table(entries: Sequence[Entry]) -> TableBlock:
    """Tabulate entries, newest first."""
    leads = (each.attempt.lead for each in entries)
    metrics = {it.setup.scoring.name.removeprefix("neg_") for it in leads if it}
    metric = metrics.pop() if len(metrics) == 1 else ""
    header = [
        "Attempt",
        "Model",
        "Changed",
        "Tried",
        "Time",
        metric or "Score",
        "Holdout",
        "Rank",
        "Version",
    ]
    is_one_group = all(each.group in (1, None) for each in entries)
    rows = [_row(each, bool(metric), is_one_group) for each in reversed(entries)]
    if any(each.attempt.note for each in entries):
        header.append("Note")
        rows = [
            [*row, shortened(it.attempt.note, 80)]
            for row, it in zip(rows, reversed(entries), strict=True)
        ]
    return TableBlock(header, rows)


def _row(entry: Entry, is_metric_named: bool, is_one_group: bool) -> list[object]:
    attempt, record = entry.attempt, entry.attempt.winner
    tried, seconds = attempt.count("n_candidates"), attempt.seconds
    work = [tried or "", Cell(duration(seconds), seconds) if seconds else ""]
    start = [_link(attempt), model_of(attempt.lead) if attempt.lead else "", entry.changed, *work]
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
