"""What the comparison's pictures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mlflow_tune.comparison.entries import Entry
from mlflow_tune.credentials import redact
from mlflow_tune.records import Value
from mlflow_tune.report import style
from mlflow_tune.report.wording import metric_label
from mlflow_tune.values import label

PLATEAU = "#d5eadf"
_LEGEND_COLUMNS = 4


def score_axis(plot: Axes, entry: Entry) -> None:
    name = metric_label(entry.record.setup.scoring)
    words, _, direction = name.partition(" (")
    plot.set_ylabel(style.short(words, 30) + (f"\n({direction}" if direction else ""))
    plot.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))


def visible_floor(scores: Sequence[float]) -> float:
    """Return where to clip the worst scores, so that diverged fits do not flatten the rest."""
    best, quartile = max(scores), float(np.quantile(scores, 0.25, method="higher"))
    return max(min(scores), best - max(8 * (best - quartile), 2 * abs(best)))


def marker_size(points: int) -> float:
    return 6.0 if points <= 60 else 4.0 if points <= 400 else 2.4


def key(text: str, **look: Any) -> Artist:
    """Make a legend's entry. Its space keeps matplotlib from hiding a name that starts with `_`."""
    return Line2D([], [], label=f" {style.short(text, 24)}", **{"linestyle": "", **look})


def legend(figure: Figure, entries: Iterable[Entry], *more: Artist) -> None:
    keys = [*(key(entry.name, **style.series(entry.position)) for entry in entries), *more]
    columns = len(keys) if len(keys) <= _LEGEND_COLUMNS + 1 else _LEGEND_COLUMNS
    figure.legend(handles=keys, loc="outside lower center", ncols=columns, borderpad=0)


def legend_height(entries: Sequence[Entry]) -> float:
    """Return the inches that the legend needs beyond its first row."""
    return 0.18 * (len(entries) // _LEGEND_COLUMNS)


def value_ticks(values: Sequence[Value], most: int, length: int) -> tuple[range, list[str]]:
    """Return places and labels for values that stand at 0, 1, 2…, thinned to at most `most`."""
    places = range(0, len(values), -(-len(values) // most))
    return places, [style.short(redact(label(values[at])), length) for at in places]
