"""The comparison's tables. People read them, so errors are positive numbers."""

import math
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened
from mlflow_tune.records import Candidate, Value
from mlflow_tune.report import search_words
from mlflow_tune.report.page import Cell, Link, TableBlock
from mlflow_tune.report.wording import between, duration, first_line, gap, metric_label, number
from mlflow_tune.values import is_number, label, settings

_MOST_PARAMETER_COLUMNS = 8


def search_link(entry: Entry) -> Link:
    return search_words.search_link(entry.record, entry.name)


def winner_link(entry: Entry) -> Link | str:
    winner = entry.winner
    return search_words.candidate_link(entry.record, winner) if winner else "no usable winner"


def frame(compared: Compared) -> pd.DataFrame:
    """Return a DataFrame with a row per search, in the order given."""
    return pd.DataFrame([_facts(compared, entry) for entry in compared.entries])


def _facts(compared: Compared, entry: Entry) -> dict[str, Any]:
    record, lead = entry.record, compared.verdict.leads.get(entry)
    return {
        "name": entry.name,
        "strategy": record.setup.strategy,
        "metric": metric_label(record.setup.scoring),
        "best_score": entry.readable(entry.score),
        "spread": _spread(entry),
        "behind": lead.value if lead else math.nan,
        "behind_low": lead.low if lead else math.nan,
        "behind_high": lead.high if lead else math.nan,
        "best_params": dict(entry.winner.params) if entry.winner else None,
        "n_candidates": len(record.candidates),
        "n_failed": record.n_failed,
        "fit_seconds": entry.fit_seconds,
        "search_seconds": record.seconds,
        "holdout_score": entry.readable(record.holdout.score.value) if record.holdout else math.nan,
        "winner": entry is compared.verdict.winner,
        "run_id": record.run_id,
    }


def _spread(entry: Entry) -> float:
    """Return the winner's standard deviation over the folds.

    It is computed as `std_test_score` is, so that the two agree wherever a reader meets them.
    """
    return float(np.std(entry.winner_folds)) if len(entry.winner_folds) > 1 else math.nan


def searches(compared: Compared) -> TableBlock:
    """Build the table of searches, with the winner first.

    It has few columns, so that it fits a terminal and the artifact viewer.
    """
    entries, metric = compared.ranked, _shared_metric(compared)
    columns: dict[str, list[object]] = {"Search": [search_link(each) for each in entries]}
    if metric is None:
        columns["Scoring"] = [metric_label(each.record.setup.scoring) for each in entries]
    columns[f"Best {metric or 'score'}"] = [_score_cell(each) for each in entries]
    if len(compared.verdict.leads) > 1:  # a single rival's is in the verdict
        columns["Behind by"] = [_behind(compared, each) for each in entries]
    columns["Best settings"] = [winner_link(each) for each in entries]
    columns["Tried"] = [_tried(each) for each in entries]
    columns["Fit time"] = [_seconds(each.fit_seconds) for each in entries]
    rows = list(zip(*columns.values(), strict=True))
    return TableBlock(list(columns), rows, highlight=0 if compared.verdict.winner else None)


def _shared_metric(compared: Compared) -> str | None:
    labels = {metric_label(entry.record.setup.scoring) for entry in compared.entries}
    return labels.pop() if len(labels) == 1 else None


def _score_cell(entry: Entry) -> Cell:
    score, spread = entry.readable(entry.score), _spread(entry)
    if math.isnan(spread):
        return Cell.of(score)
    size = abs(score)
    if 0 < size < 0.001:
        return Cell(f"{number(score)} ± {spread:.2g}", score)
    places = 4 if size < 10 else max(0, 3 - int(math.log10(size)))  # as `number` has them
    return Cell(f"{score:,.{places}f} ± {spread:,.{places}f}", score)


def _behind(compared: Compared, entry: Entry) -> str:
    lead = compared.verdict.leads.get(entry)
    if lead is None:
        return ""
    return gap(lead.value) + ("" if math.isnan(lead.low) else f" ({between(lead.low, lead.high)})")


def _tried(entry: Entry) -> Cell:
    count, failed = len(entry.tried), len(entry.record.failed)
    return Cell(f"{count:,}" + (f" ({failed:,} failed)" if failed else ""), count)


def _seconds(seconds: float) -> Cell:
    return Cell(duration(seconds), seconds)


def candidates(compared: Compared) -> TableBlock:
    """Build the table of all candidates: the winner, the comparable ones by score, the rest."""
    pairs = [(entry, each) for entry in compared.ranked for each in entry.record.candidates]
    winner = compared.verdict.winner
    if winner:
        best = (winner, winner.record.best_index)
        pairs.sort(key=lambda p: ((p[0], p[1].index) != best, -p[0].means.get(p[1].index, -np.inf)))
    columns: dict[str, list[object]] = {
        "Search": [entry.name for entry, _ in pairs],
        "#": [Cell(str(each.index), each.index) for _, each in pairs],
        _shared_metric(compared) or "Score": [_mean(entry, each) for entry, each in pairs],
    }
    if compared.fits:
        train = {(fit.entry, fit.candidate.index): fit.train for fit in compared.fits}
        columns["Train"] = [e.readable(train.get((e, c.index), math.nan)) for e, c in pairs]
    remarks = _remarks(compared)
    named = [
        *columns.items(),
        *_parameter_columns(compared, [each for _, each in pairs]),
        ("Fit time", [_seconds(each.fit_seconds) for _, each in pairs]),
        ("Note", [_note(e, c, remarks.get((e, c.index), [])) for e, c in pairs]),
    ]
    rows = list(zip(*(column for _, column in named), strict=True))
    return TableBlock([name for name, _ in named], rows, 0 if winner else None, sortable=True)


def _mean(entry: Entry, candidate: Candidate) -> float:
    mean = entry.means.get(candidate.index)
    return entry.readable(candidate.mean(entry.record.metric) if mean is None else mean)


def _parameter_columns(
    compared: Compared, candidates: list[Candidate]
) -> list[tuple[str, list[object]]]:
    if len(compared.axes) > _MOST_PARAMETER_COLUMNS:
        return [("Settings", [redact(settings(each.params)) for each in candidates])]
    return [
        (
            axis.short_name,
            [_value(c.params[axis.name]) if axis.name in c.params else "" for c in candidates],
        )
        for axis in compared.axes
    ]


def _value(value: Value) -> Cell:
    return Cell(redact(label(value)), value if is_number(value) else None)


def _remarks(compared: Compared) -> dict[tuple[Entry, int], list[str]]:
    remarks = {(entry, each.index): ["plateau"] for entry, each in compared.plateau or ()}
    for entry in compared.entries:
        if entry.winner:
            is_overall = entry is compared.verdict.winner
            own = remarks.setdefault((entry, entry.winner.index), [])
            own.insert(0, "winner" if is_overall else "its best")
    for fit in compared.fits:
        if fit.overfitted:
            remarks.setdefault((fit.entry, fit.candidate.index), []).append("overfitted")
    return remarks


def _note(entry: Entry, candidate: Candidate, remarks: list[str]) -> str:
    if candidate.error:
        return f"failed: {shortened(first_line(candidate.error), 120)}"
    if candidate.dropped:
        return f"dropped after fold {len(candidate.folds)}"
    if entry.is_halving and candidate.index not in entry.means:
        return f"round {candidate.round + 1}, resources {candidate.resources}: not comparable"
    return ", ".join(remarks)


def setups(compared: Compared) -> TableBlock:
    """Build the table of how each search ran: its model, folds, seed and wall time."""
    rows = [
        (
            search_link(entry),
            # With spaces at which a narrow page can wrap.
            f"{setup.strategy} search over {setup.estimator}".replace("(", " ("),
            setup.cv.replace("(", " ("),
            "none" if setup.seed is None else str(setup.seed),
            _seconds(entry.record.seconds),
            entry.record.run_id[:8],
        )
        for entry in compared.entries
        for setup in [entry.record.setup]
    ]
    return TableBlock(["Search", "Model", "Folds", "Seed", "Wall time", "Run"], rows)
