"""The best score against candidates tried and against fit time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlflow_tune.comparison import budgets, drawing
from mlflow_tune.comparison.budgets import BudgetPoint
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry, is_tie
from mlflow_tune.comparison.plateau import standard_error
from mlflow_tune.report import style
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import counted, listed

RANK = 3
_LOG_RATIO = 40


def pictures(compared: Compared) -> Iterator[Picture]:
    if compared.verdict.winner is None:
        return
    curves = {entry: curve for entry in compared.entries if (curve := budgets.curve(entry))}
    frame = pd.DataFrame(
        {
            "search": entry.name,
            "candidates": stage.candidates,
            "fit_seconds": stage.fit_seconds,
            "expected_best": entry.readable(stage.best),
            "low": min(entry.readable(stage.low), entry.readable(stage.high)),
            "high": max(entry.readable(stage.low), entry.readable(stage.high)),
        }
        for entry, curve in curves.items()
        for stage in curve
    )
    caption = (
        "The best score to expect had the candidates come in any order; "
        "8 of 10 orders fall inside the band. Near means within one standard error."
    )
    if any(map(budgets.drops_candidates, curves)):
        caption += " A search that halves or races is one point: where it ended."
    if any(budgets.learns_as_it_goes(e) and not budgets.drops_candidates(e) for e in curves):
        caption += " A search that learns as it goes is drawn in its own order, with no band."
    height = 2.4 + drawing.legend_height(list(curves))
    draw = partial(_draw, curves)
    yield Picture("budget", _finding(curves), caption, frame, draw, height)


def _finding(curves: Mapping[Entry, Sequence[BudgetPoint]]) -> str:
    (fewest, first), *others = sorted(
        (_enough(entry, curve), style.short(entry.name)) for entry, curve in curves.items()
    )
    found = f"{first} nears its own best after about {counted(fewest, 'candidate')}"
    return listed([found, *(f"{name} after {count:,}" for count, name in others)], limit=4)


def _enough(entry: Entry, curve: Sequence[BudgetPoint]) -> int:
    """Count the candidates that bring a search within one standard error of its own best."""
    floor = curve[-1].best - standard_error(entry) if entry.winner else curve[-1].best
    return next(each.candidates for each in curve if each.best >= floor or is_tie(each.best, floor))


def _draw(curves: Mapping[Entry, Sequence[BudgetPoint]], figure: Figure) -> None:
    by_count, by_time = figure.subplots(1, 2, sharey=True)
    floor = drawing.visible_floor([mean for entry in curves for mean in entry.means.values()])
    for plot, field in ((by_count, "candidates"), (by_time, "fit_seconds")):
        spent = {entry: [getattr(each, field) for each in curve] for entry, curve in curves.items()}
        for entry, curve in curves.items():
            _draw_curve(plot, entry, spent[entry], curve, floor)
        least, most = min(x[0] for x in spent.values()), max(x[-1] for x in spent.values())
        if 0 < _LOG_RATIO * least < most:
            plot.set_xscale("log")
            style.log_ticks(plot.xaxis)
        else:
            plot.xaxis.set_major_locator(MaxNLocator(5, integer=plot is by_count, min_n_ticks=1))
    by_count.set_xlabel("candidates tried")
    by_time.set_xlabel("fit time, in seconds")
    drawing.score_axis(by_count, next(iter(curves)))
    drawing.legend(figure, curves)


def _draw_curve(
    plot: Axes, entry: Entry, x: Sequence[float], curve: Sequence[BudgetPoint], floor: float
) -> None:
    scores = np.maximum([(each.best, each.low, each.high) for each in curve], floor)
    best, low, high = scores.T * entry.readable(1)
    look = style.series(entry.position)
    plot.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
    steps = "steps-post" if budgets.learns_as_it_goes(entry) else "default"
    plot.plot(x, best, drawstyle=steps, markevery=[len(x) - 1], **look)
