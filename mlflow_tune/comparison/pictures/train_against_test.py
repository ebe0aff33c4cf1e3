"""Train against validation score, with the overfitted candidates marked."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mlflow_tune.comparison import drawing
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.overfit import TrainAndTest, in_words
from mlflow_tune.report import style
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import metric_label

RANK = 5
_CAPTION = (
    "On the dashed line, a candidate does as well on new rows as on its own. An overfitted one "
    "beats the winner on train, and pays for it with a score below the plateau on validation."
)


def pictures(compared: Compared) -> Iterator[Picture]:
    fits, winner = compared.fits, compared.verdict.winner
    if not fits or winner is None:
        return
    frame = pd.DataFrame(
        {
            "search": fit.entry.name,
            "candidate": fit.candidate.index,
            "train": fit.entry.readable(fit.train),
            "validation": fit.entry.readable(fit.validation),
            "overfitted": fit.overfitted,
        }
        for fit in fits
    )
    height = 2.6 + drawing.legend_height(compared.entries)
    draw = partial(_draw, fits, winner)
    yield Picture("overfitting", in_words(fits, winner), _CAPTION, frame, draw, height)


def _draw(fits: Sequence[TrainAndTest], winner: Entry, figure: Figure) -> None:
    plot = figure.subplots()
    floor = drawing.visible_floor([fit.validation for fit in fits])
    points = np.maximum([(fit.train, fit.validation) for fit in fits], floor) * winner.readable(1)
    overfitted = np.array([fit.overfitted for fit in fits])
    entries, size = list(dict.fromkeys(fit.entry for fit in fits)), drawing.marker_size(len(fits))
    for entry in entries:
        own = np.array([fit.entry is entry for fit in fits])
        look = {"markersize": size, "markeredgewidth": 0, **style.series(entry.position)}
        plot.plot(*points[own].T, linestyle="", alpha=0.8, **look)
    marked = points[overfitted].T
    plot.plot(*marked, "x", color=style.INK, markersize=size + 1.5, markeredgewidth=size / 6)
    ends = [points[:, 1].min(), points[:, 1].max()]
    plot.plot(ends, ends, "--", color=style.MUTED, linewidth=0.9, zorder=1)
    plot.set_xlabel(f"{style.short(metric_label(winner.record.setup.scoring), 60)} on train")
    drawing.score_axis(plot, winner)
    plot.set_ylabel(f"{plot.get_ylabel()}\non validation")
    keys = [drawing.key("overfitted", marker="x", color=style.INK)] if overfitted.any() else []
    drawing.legend(figure, entries, *keys)
