"""Where each search looked: the score against each parameter, with the plateau marked."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mlflow_tune.comparison import drawing
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.coverage import CoverageAxis
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.plateau import Plateau
from mlflow_tune.records import Candidate
from mlflow_tune.report import style
from mlflow_tune.report.page import Picture
from mlflow_tune.values import label, value_key

RANK = 2
_MOST_PANELS = 9


def pictures(compared: Compared) -> Iterator[Picture]:
    plateau, axes = compared.plateau, compared.axes[:_MOST_PANELS]
    if plateau is None or not axes:
        return
    entries = compared.entries
    floor = drawing.visible_floor([mean for entry in entries for mean in entry.means.values()])
    caption = (
        "A mark per candidate. Filled marks, in the green band, are those that the folds "
        "cannot tell from the winner. Ticks along the bottom show the values tried."
    )
    if any(mean < floor for entry in entries for mean in entry.means.values()):
        caption += " The worst scores are drawn at the edge: they lie far beyond it."
    if len(compared.axes) > len(axes):
        caption += f" Of {len(compared.axes)} parameters, the first {len(axes)} are drawn."
    rows, _ = _layout(len(axes))
    height = 1.0 + 1.55 * rows + drawing.legend_height(entries)
    draw = partial(_draw, entries, axes, plateau, floor)
    title = _finding(plateau, axes)
    yield Picture("parameters", title, caption, _frame(compared, plateau), draw, height)


def _frame(compared: Compared, plateau: Plateau) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "search": entry.name,
            "candidate": each.index,
            "score": entry.readable(entry.means.get(each.index, math.nan)),
            "plateau": plateau.holds(entry, each),
            **{f"param_{name}": value for name, value in each.params.items()},
        }
        for entry in compared.entries
        for each in _shown(entry)
    )


def _shown(entry: Entry) -> list[Candidate]:
    """List the candidates to draw: those tried, and halving's winner, scored in a later round."""
    return list({each.index: each for each in (*entry.tried, *entry.scored)}.values())


def _finding(plateau: Plateau, axes: Sequence[CoverageAxis]) -> str:
    scored = sum(len(entry.scored) for entry in plateau.members)
    if scored == 1:
        return "Only one candidate has a score on the full folds"
    if len(plateau) == 1:
        return f"No plateau: one of {scored:,} candidates stands out, by skill or by luck"
    found = (
        f"A plateau: {len(plateau):,} of {scored:,} scored candidates are within noise of the best"
    )
    spans = [
        ((axis.values.index(high) - axis.values.index(low)) / len(axis.values), axis, low, high)
        for axis in axes
        if axis.numeric
        and (values := [each.params[axis.name] for _, each in plateau if axis.name in each.params])
        and len(values) == len(plateau)
        for low, high in [(min(values), max(values))]
    ]
    if not spans:
        return found
    _, axis, low, high = min(spans, key=lambda span: span[0])  # the one that confines it most
    where = f"= {label(low)}" if low == high else f"from {label(low)} to {label(high)}"
    return f"{found}, with {style.short(axis.short_name)} {where}"


def _layout(panels: int) -> tuple[int, int]:
    columns = 2 if panels == 4 else min(panels, 3)
    return math.ceil(panels / columns), columns


def _draw(
    entries: Sequence[Entry],
    axes: Sequence[CoverageAxis],
    plateau: Plateau,
    floor: float,
    figure: Figure,
) -> None:
    rows, columns = _layout(len(axes))
    widths = [1.7 if axis.numeric else 1 for axis in axes] if rows == 1 else None
    grid = figure.add_gridspec(rows, columns, width_ratios=widths)
    winner = plateau.winner
    band = [winner.readable(end(plateau.scores)) for end in (min, max)]
    size = drawing.marker_size(sum(len(entry.scored) for entry in entries))
    for at, axis in enumerate(axes):
        plot = figure.add_subplot(grid[at], sharey=figure.axes[0] if at else None)
        plot.axhspan(*band, color=drawing.PLATEAU, linewidth=3, zorder=0)
        for entry in entries:
            _draw_search(plot, axis, entry, plateau, floor, size)
        _label(plot, axis, columns)
        plot.tick_params(labelleft=at % columns == 0)
        if at % columns == 0:
            drawing.score_axis(plot, winner)
        plot.use_sticky_edges = False
        plot.margins(y=0.16)
    ring = drawing.key("winner", marker="o", markersize=10, fillstyle="none", color=style.INK)
    drawing.legend(figure, entries, ring, Patch(color=drawing.PLATEAU, label="plateau"))


def _draw_search(
    plot: Axes, axis: CoverageAxis, entry: Entry, plateau: Plateau, floor: float, size: float
) -> None:
    candidates = [each for each in _shown(entry) if axis.name in each.params]
    if not candidates:
        return
    x = _places(axis, candidates, entry.position, len(plateau.members))
    means = np.array([entry.means.get(each.index, np.nan) for each in candidates])
    y = np.maximum(means, floor) * entry.readable(1)
    level = np.array([plateau.holds(entry, each) for each in candidates])
    look = {"linestyle": "", "markersize": size, **style.series(entry.position)}
    plot.plot(x[~level], y[~level], fillstyle="none", markeredgewidth=size / 6, alpha=0.7, **look)
    plot.plot(x[level], y[level], markeredgewidth=0, alpha=0.85, zorder=3, **look)
    tried = x if axis.numeric else x[np.isnan(y)]
    rug = np.full(len(tried), 0.018 + 0.03 * (entry.position % 3))
    plot.plot(
        tried, rug, "|", color=look["color"], markersize=4, transform=plot.get_xaxis_transform()
    )
    if entry is plateau.winner:
        best = np.array([each.index == entry.record.best_index for each in candidates])
        plot.plot(x[best], y[best], zorder=4, **style.series(entry.position))
        plot.plot(x[best], y[best], "o", markersize=11, fillstyle="none", color=style.INK, zorder=4)


def _places(
    axis: CoverageAxis, candidates: Sequence[Candidate], position: int, searches: int
) -> NDArray[np.float64]:
    values = [each.params[axis.name] for each in candidates]
    if axis.numeric:
        return np.array(values, dtype=np.float64)
    slots = {value_key(value): at for at, value in enumerate(axis.values)}
    lane = 0.6 / searches  # each search has its own within a slot, and spreads over half of it
    jitter = np.random.default_rng(position).uniform(-0.25, 0.25, len(values))
    shift = lane * (position - (searches - 1) / 2 + jitter)
    return np.array([slots[value_key(value)] for value in values], dtype=np.float64) + shift


def _label(plot: Axes, axis: CoverageAxis, columns: int) -> None:
    plot.set_xlabel(style.short(axis.short_name, 24) + (" (log scale)" if axis.log else ""))
    if axis.log:
        plot.set_xscale("log")
        style.log_ticks(plot.xaxis, most=10 // columns + 1)
    elif axis.numeric:
        whole = all(isinstance(value, int) for value in axis.values)
        plot.xaxis.set_major_locator(MaxNLocator(9 // columns, integer=whole, steps=[1, 2, 5, 10]))
        plot.xaxis.set_major_formatter("{x:g}")
    else:
        places, labels = drawing.value_ticks(axis.values, most=18 // columns, length=16)
        crowded = len(labels) * max(map(len, labels)) > 66 // columns
        plot.set_xticks(places, labels, rotation=30 * crowded, ha="right" if crowded else "center")
        plot.set_xlim(-0.5, len(axis.values) - 0.5)
        plot.grid(axis="x", visible=False)
