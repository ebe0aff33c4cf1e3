"""A grid over two parameters, as a table of colours."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from mlflow_tune.comparison import drawing
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.credentials import redact
from mlflow_tune.records import Candidate
from mlflow_tune.report import style
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import metric_label, number
from mlflow_tune.values import label, short_names, value_key

RANK = 4
_MOST_MAPS = 4
_MOST_LABELLED = 10  # columns or rows, for the cells to hold their numbers

Scores = NDArray[np.float64]


def pictures(compared: Compared) -> Iterator[Picture]:
    grids = [entry for entry in compared.ranked if _is_flat_grid(entry)][:_MOST_MAPS]
    for count, entry in enumerate(grids, start=1):
        down, across = _sides(entry)
        scores = np.full((len(entry.varied[down]), len(entry.varied[across])), np.nan)
        for cell, candidate in _cells(entry).items():
            scores[cell] = entry.means.get(candidate.index, np.nan)
        frame = pd.DataFrame(
            scores * entry.readable(1),
            index=pd.Index(entry.varied[down], object, name=down, tupleize_cols=False),
            columns=pd.Index(entry.varied[across], object, name=across, tupleize_cols=False),
        )
        caption = "The mean over the folds. Bluer is better, and the best cell is framed."
        name = "heat_map" if count == 1 else f"heat_map_{count}"
        height = min(3.6, max(2.0, 1.1 + 0.34 * len(scores)))
        draw = partial(_draw, entry, scores)
        yield Picture(name, _finding(entry, scores), caption, frame, draw, height)


def _is_flat_grid(entry: Entry) -> bool:
    return (
        entry.record.setup.strategy == "grid"
        and len(entry.varied) == 2
        and bool(entry.scored)
        and all(entry.varied.keys() <= each.params.keys() for each in entry.tried)
    )


def _sides(entry: Entry) -> list[str]:
    """Return the two parameters, first the one with fewer values, which runs down the side."""
    return sorted(entry.varied, key=lambda name: len(entry.varied[name]))


def _cells(entry: Entry) -> dict[tuple[int, ...], Candidate]:
    places = {
        name: {value_key(value): at for at, value in enumerate(entry.varied[name])}
        for name in _sides(entry)
    }
    # The winner last, so that it keeps its cell if a value was listed twice.
    return {
        tuple(place[value_key(each.params[name])] for name, place in places.items()): each
        for each in (*entry.tried, *filter(None, [entry.winner]))
    }


def _finding(entry: Entry, scores: Scores) -> str:
    names = short_names(entry.varied)
    down, across = (style.short(names[name]) for name in _sides(entry))
    by_down, by_across = _effect(scores.T), _effect(scores)
    search = style.short(entry.name)
    if np.isnan(scores).all(axis=1).any() or np.isnan(scores).all(axis=0).any():
        side = int(np.isnan(scores).all(axis=0).any())
        name = _sides(entry)[side]
        value = entry.varied[name][int(np.isnan(scores).all(axis=1 - side).argmax())]
        return f"In {search}, no candidate with {names[name]} = {redact(label(value))} has a score"
    if by_down == by_across == 0:
        return f"In {search}, neither {down} nor {across} changes the score"
    (less, minor), (more, major) = sorted([(by_down, down), (by_across, across)])
    if less == 0:
        return f"In {search}, {major} moves the score and {minor} does not"
    if more > 1.5 * less:
        return f"In {search}, {major} moves the score more than {minor} does"
    return f"In {search}, {major} and {minor} move the score about equally"


def _effect(scores: Scores) -> float:
    """Return how far the score moves along a row, on average."""
    rows = np.ma.masked_invalid(scores)
    return float((rows.max(axis=1) - rows.min(axis=1)).mean())


def _draw(entry: Entry, scores: Scores, figure: Figure) -> None:
    plot = figure.subplots(subplot_kw={"facecolor": style.FAINT})
    known = scores[np.isfinite(scores)].tolist()
    worst, best = drawing.visible_floor(known), max(known)
    ends = sorted((entry.readable(worst), entry.readable(best)))
    shades = style.SHADES + ("_r" if entry.record.setup.scoring.negated else "")
    labelled = max(scores.shape) <= _MOST_LABELLED
    mesh = plot.pcolormesh(
        np.arange(scores.shape[1]),
        np.arange(scores.shape[0]),
        scores * entry.readable(1),
        cmap=shades,
        vmin=ends[0],
        vmax=ends[1],
        edgecolors="white" if labelled else "none",
    )
    if not labelled:
        figure.colorbar(mesh, aspect=30).outline.set_visible(False)
    for (row, column), candidate in _cells(entry).items():
        score = entry.readable(scores[row, column])
        if labelled:
            is_dark = math.isfinite(score) and sum(mesh.to_rgba(np.array([score]))[0][:3]) < 1.6
            text = "failed" if candidate.error else number(score)
            color = "white" if is_dark else style.INK
            plot.text(column, row, style.short(text, 10), ha="center", va="center", color=color)
        if candidate is entry.winner:
            frame = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, clip_on=False)
            plot.add_patch(frame).set(edgecolor=style.COLORS[1], linewidth=2.5)
    _label(plot, entry)


def _label(plot: Axes, entry: Entry) -> None:
    names = short_names(entry.varied)
    for axis, name in zip((plot.yaxis, plot.xaxis), _sides(entry), strict=True):
        values = entry.varied[name]
        most = len(values) if len(values) <= _MOST_LABELLED else 7
        length = 20 if axis is plot.yaxis else 90 // most
        axis.set_ticks(*drawing.value_ticks(values, most, length))
        axis.set_label_text(style.short(names[name], 22))
    plot.set_title(style.short(metric_label(entry.record.setup.scoring), 70), color=style.MUTED)
    plot.spines[:].set_visible(False)
    plot.grid(visible=False)
