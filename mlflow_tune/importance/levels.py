"""Draws a parameter's levels along a picture's axis, and lays out a panel for each parameter.

The levels stand at even steps, so the values are spaced as the search sampled them.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from mlflow_tune.importance.axes import Axis, Floats
from mlflow_tune.values import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PARAMETERS = 9
_CHARACTERS_ACROSS = 96  # of tick labels, in a picture's whole width


def positions(axis: Axis, codes: Any = None) -> Floats:
    """Return where to draw the codes or, without any, every level.

    Categories get room enough beside many numbers.
    """
    codes = np.arange(len(axis.levels)) if codes is None else np.asarray(codes)
    last = len(axis.numbers) - 1
    return np.asarray(
        np.where(codes > last, last + (codes - last) * max(last / 4, 1), codes), float
    )


def panels(figure: "Figure", count: int, **shared: Any) -> list["Axes"]:
    rows = panel_rows(count)
    grid = figure.subplots(rows, -(-count // rows), squeeze=False, **shared).ravel()
    for spare in grid[count:]:
        spare.set_visible(False)
    return list(grid[:count])


def panel_rows(count: int) -> int:
    return -(-count // 3)


def mark_levels(panel: "Axes", axis: Axis, margin: int = 0) -> None:
    """Label a panel's x axis with as many levels as fit.

    `margin` is the number of characters that the picture spends beside its panels.
    """
    from mlflow_tune.report.style import short

    room = (_CHARACTERS_ACROSS - margin) // panel.get_gridspec().ncols  # type: ignore[union-attr]
    numbers = _some_numbers(axis, room // 2 if axis.categories else room)
    shown = [*numbers, *range(len(axis.numbers), len(axis.levels), 1 + len(axis.categories) // 16)]
    texts = [short(label(axis.levels[level]), 18) for level in shown]
    crowded = max(map(len, texts)) * len(texts) > room
    slant, side = (35, "right") if crowded else (0, "center")
    panel.set_xticks(positions(axis, shown), texts, rotation=slant, ha=side, rotation_mode="anchor")
    first, last = positions(axis)[[0, -1]]
    spare = 0.06 * (last - first) if axis.ordered and not axis.categories else max(last / 10, 0.5)
    panel.set_xlim(first - spare, last + spare)
    panel.grid(visible=False, axis="x")


def draw_curve(panel: "Axes", axis: Axis, values: Floats, marker: float, **line: Any) -> None:
    """Draw a line over the numbers, and points for the other values, which have no order."""
    places, count = positions(axis), len(axis.numbers)
    size = marker if count < 8 else 0
    panel.plot(places[:count], values[:count], marker="o", markersize=size, **line)
    panel.plot(places[count:], values[count:], "o", markersize=marker, **line)


def _some_numbers(axis: Axis, room: int) -> list[int]:
    widest = max((len(label(value)) for value in axis.numbers), default=1)
    fitting = max(2, min(5, room // (widest + 2)))
    spread = np.linspace(0, len(axis.numbers) - 1, min(len(axis.numbers), fitting))
    return [round(level) for level in spread]
