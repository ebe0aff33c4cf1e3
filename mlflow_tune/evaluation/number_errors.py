"""Where a regressor errs. Its pictures count or average rows, so that none can be read off them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mlflow_tune.evaluation.answers import Answers, Floats
from mlflow_tune.report import style
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import number

_SQUARES = 40
_MOST_BANDS, _FEWEST_IN_BAND = 24, 10


def number_pictures(answers: Answers, times: pd.Series | None) -> Iterator[Picture]:
    yield _against_actual(answers)
    residuals = answers.truth - answers.predicted
    band = "The line is the mean of rows that lie side by side, and the band holds the middle 80%."
    bias = answers.mean(residuals)
    side = "low" if bias > 0 else "high"
    title = f"Residuals: on average, predictions are {number(abs(bias))} too {side}"
    frame = _bands(pd.Series(answers.predicted, name="predicted"), residuals, answers.weights)
    yield Picture("residuals", title, band, frame, partial(_draw_bands, frame), 2.6)
    if times is not None:
        frame = _bands(times.reset_index(drop=True).rename("time"), residuals, answers.weights)
        title = "Residuals over time: above zero, the model predicts too little"
        yield Picture("residuals_over_time", title, band, frame, partial(_draw_bands, frame), 2.6)


def _against_actual(answers: Answers) -> Picture:
    both = np.concatenate([answers.truth, answers.predicted])
    edges = style.round_steps(both.min(), both.max(), _SQUARES)
    counts = np.histogram2d(answers.predicted, answers.truth, [edges, edges])[0].astype(int)
    middles = (edges[1:] + edges[:-1]) / 2
    frame = pd.DataFrame(counts, *(pd.Index(middles, name=it) for it in ("predicted", "actual")))
    half = number(float(np.median(answers.errors)))
    title = f"Predicted against actual: half of the rows are off by at most {half}"
    caption = "A darker square holds more rows. A perfect model would keep to the dashed line."
    return Picture(
        "predicted_against_actual", title, caption, frame, partial(_draw_squares, counts, edges)
    )


def _draw_squares(counts: Any, edges: Floats, figure: Figure) -> None:
    plot, shades = figure.subplots(), LogNorm(0.2, max(2, counts.max()))
    plot.pcolormesh(edges, edges, np.ma.masked_equal(counts, 0), cmap=style.SHADES, norm=shades)
    plot.plot(edges[[0, -1]], edges[[0, -1]], "--", color=style.MUTED, linewidth=0.9)
    plot.set(xlabel="actual", ylabel="predicted")
    _plain_ticks(plot.xaxis, plot.yaxis)


def _bands(along: pd.Series, residuals: Floats, weights: Floats) -> pd.DataFrame:
    count = max(1, min(_MOST_BANDS, len(along) // _FEWEST_IN_BAND))
    rows = pd.DataFrame({"along": along, "residual": residuals, "weight": weights})
    bands = rows.assign(total=residuals * weights).groupby(
        (along.rank(method="min") - 1) * count // len(along)
    )
    figures = {
        along.name: bands["along"].mean(),
        "rows": bands.size(),
        "mean_residual": bands["total"].sum() / bands["weight"].sum(),
        "low": bands["residual"].quantile(0.1),
        "high": bands["residual"].quantile(0.9),
    }
    frame = pd.DataFrame(figures)
    return frame[frame["rows"] >= _FEWEST_IN_BAND // 2].reset_index(drop=True)


def _draw_bands(frame: pd.DataFrame, figure: Figure) -> None:
    plot, along = figure.subplots(), frame.iloc[:, 0]
    plot.axhline(0, linestyle="--", color=style.MUTED, linewidth=0.9)
    plot.fill_between(along, frame["low"], frame["high"], alpha=0.18, linewidth=0)
    plot.plot(along, frame["mean_residual"], markersize=4, **style.series(0))
    plot.set(xlabel=along.name, ylabel="actual − predicted")
    _plain_ticks(plot.yaxis)
    if along.dtype.kind == "M":
        plot.xaxis.set_major_locator(days := AutoDateLocator(minticks=3, maxticks=7))
        plot.xaxis.set_major_formatter(AutoDateFormatter(days))
    else:
        _plain_ticks(plot.xaxis)


def _plain_ticks(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
