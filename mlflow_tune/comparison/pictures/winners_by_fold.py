"""The winners fold by fold, beside the lead that the verdict rests on."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlflow_tune.comparison import drawing
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.verdict import Verdict
from mlflow_tune.report import style
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import counted, number

RANK = 1


def pictures(compared: Compared) -> Iterator[Picture]:
    verdict = compared.verdict
    if verdict.winner is None:
        return
    entries = [entry for entry in compared.entries if entry.winner]
    frame = pd.DataFrame(
        [
            {"search": entry.name, "fold": fold, "score": entry.readable(score)}
            for entry in entries
            for fold, score in enumerate(entry.winner_folds, start=1)
        ]
    )
    caption = "Each search's best candidate, on the same folds."
    if _has_intervals(verdict):
        caption += " A lead is clear only if its whole interval lies to the right of zero."
    if _has_intervals(verdict) and len(verdict.leads) > 1:
        caption += f" The intervals are widened to allow for {len(verdict.leads)} rivals."
    height = max(2.3, 0.8 + 0.42 * len(verdict.leads)) + drawing.legend_height(entries)
    draw = partial(_draw, entries, verdict.winner, verdict)
    yield Picture("folds", _finding(verdict, verdict.winner), caption, frame, draw, height)


def _has_intervals(verdict: Verdict) -> bool:
    return any(math.isfinite(lead.low) for lead in verdict.leads.values())


def _finding(verdict: Verdict, winner: Entry) -> str:
    name, folds = style.short(winner.name), len(winner.winner_folds)
    if folds == 1:
        return f"{name} has the best score of this one split; another split may tell otherwise"
    if not verdict.leads:
        low, high = sorted(winner.readable(end(winner.winner_folds)) for end in (min, max))
        return f"The best of {name} scores from {number(low)} to {number(high)}, by fold"
    rival = next(iter(verdict.leads))
    differences = np.subtract(winner.winner_folds, rival.winner_folds)
    ahead, behind = int((differences > 0).sum()), int((differences < 0).sum())
    if not ahead and not behind:
        return f"{name} and {style.short(rival.name)} score the same on every fold"
    behind_on = f", behind on {behind}" if behind else ""
    outcome = "a clear lead" if verdict.leads[rival].low > 0 else "no clear lead"
    return (
        f"{name} is ahead of {style.short(rival.name)} on {ahead} of "
        f"{counted(folds, 'fold')}{behind_on}: {outcome}"
    )


def _draw(entries: Sequence[Entry], winner: Entry, verdict: Verdict, figure: Figure) -> None:
    if _has_intervals(verdict):
        scores, leads = figure.subplots(1, 2, width_ratios=[1.9, 1])
        _draw_leads(leads, winner, verdict)
    else:
        scores = figure.subplots()
    _draw_scores(scores, entries)
    drawing.score_axis(scores, winner)
    drawing.legend(figure, entries)


def _draw_scores(plot: Axes, entries: Sequence[Entry]) -> None:
    folds = np.arange(1, len(entries[0].winner_folds) + 1)
    size = drawing.marker_size(len(folds) * len(entries))
    # Side by side within a fold, so that equal scores do not hide each other.
    shifts = (np.arange(len(entries)) - (len(entries) - 1) / 2) * min(0.14, 0.6 / len(entries))
    for entry, shift in zip(entries, shifts, strict=True):
        scores = [entry.readable(score) for score in entry.winner_folds]
        look = style.series(entry.position)
        plot.plot(folds + shift, scores, color=look["color"], linewidth=1, alpha=0.35)
        plot.plot(folds + shift, scores, linestyle="", markersize=size, **look)
    plot.set(xlabel="fold", xlim=(0.5, len(folds) + 0.5))
    plot.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    plot.margins(y=0.12)
    plot.grid(axis="x", visible=False)


def _draw_leads(plot: Axes, winner: Entry, verdict: Verdict) -> None:
    plot.axvline(0, color=style.INK, linewidth=0.9)
    for row, (rival, lead) in enumerate(verdict.leads.items()):
        look = style.series(rival.position)
        plot.plot([lead.low, lead.high], [row, row], color=look["color"], linewidth=3)
        plot.plot(lead.value, row, markersize=8, markeredgecolor="white", **look)
        text = f"over {style.short(rival.name, 20)}: {'clear' if lead.low > 0 else 'not clear'}"
        label = plot.annotate(text, (0.5, row), (0, 7), ("axes fraction", "data"), "offset points")
        label.set(horizontalalignment="center", fontsize=8, bbox={"color": "white", "pad": 1})
    plot.set(yticks=[], ylim=(len(verdict.leads) - 0.4, -0.8))
    plot.set_xlabel(f"lead of {style.short(winner.name, 16)}, 95% interval")
    plot.xaxis.set_major_locator(MaxNLocator(4))
    plot.margins(x=0.15)
    plot.spines["left"].set_visible(False)
    plot.grid(visible=False)
