"""The pictures across searches and data sets."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlflow_tune.importance import levels, sentences
from mlflow_tune.importance.axes import Axis, Floats
from mlflow_tune.importance.effects import COSTLY, SearchEffects
from mlflow_tune.importance.frames import curve_frame, importance_frame, range_frame
from mlflow_tune.importance.search_pictures import shade_advice
from mlflow_tune.importance.study import Study
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import gap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROW = 0.185  # inches
_MOST_ROWS = 100
_MOST_COLUMNS = 6


def score_ranges(study: Study) -> Picture:
    """Picture each data set's scores, from its worst candidate to its best."""
    frame = range_frame(study)
    shown = frame.head(_MOST_ROWS)

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import COLORS, INK

        panel, rows = figure.subplots(), range(len(shown))
        panel.hlines(rows, shown["worst"], shown["best"], COLORS[4], linewidth=1.5)
        panel.hlines(rows, shown["worse_quartile"], shown["better_quartile"], COLORS[0], lw=5)
        panel.plot(shown["best"], rows, "o", color=INK, markersize=3)
        _name_rows(panel, shown.index)
        _note_rows(panel, [gap(width) for width in shown["range"]])
        panel.set_xlabel(sentences.metric(study))

    title = (
        f"The range of scores runs from {gap(frame['range'].iloc[-1])} on {frame.index[-1]} "
        f"to {gap(frame['range'].iloc[0])} on {frame.index[0]}"
    )
    caption = "From the worst candidate to the best (dot). The thick part holds the middle half."
    return Picture("score_ranges", title, caption, frame, draw, 0.7 + _ROW * len(shown))


def share_map(study: Study) -> Picture:
    """Picture each parameter's share of the variance in each search, as a heat map."""
    frame = importance_frame(study)
    shown = frame.sort_values(list(frame.columns), ascending=False).iloc[:_MOST_ROWS, :12]
    if len(study.searches) == len(study.data_sets):
        shown = shown.rename(dict(zip(study.searches, study.data_sets, strict=True)))

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import INK, SHADES, short

        panel = figure.subplots()
        panel.imshow(shown, cmap=SHADES, vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shown.to_numpy()):
            text = sentences.percent(share) if share else "·"
            color = "white" if share > 0.55 else INK
            panel.text(column, row, text, ha="center", va="center_baseline", size=7.5, color=color)
        _name_rows(panel, shown.index)
        names = [short(study.names[name], 20) for name in shown.columns]
        crowded = max(map(len, names)) * len(names) > 80
        panel.xaxis.tick_top()
        slant, side = (30, "left") if crowded else (0, "center")
        panel.set_xticks(range(len(names)), names, rotation=slant, ha=side)
        panel.spines[:].set_visible(False)
        panel.grid(visible=False)

    leading = Counter(each.leading for each in study.searches.values() if each.leading)
    title = "No search alone shows which parameter matters most"
    for name, count in leading.most_common(1):
        title = f"{study.names[name]} matters most in {count} of {len(frame)} searches"
    caption = (
        "Each parameter's share of the score's variance, alone and with others, so a row may sum "
        "to more than 100%. A row of dots: the scores differ only by noise. A search with "
        "too few candidates to tell has rough shares, and is not counted."
    )
    return Picture("importance_by_search", title, caption, frame, draw, 0.7 + _ROW * len(shown))


def overlaid_curves(study: Study) -> Picture:
    """Picture the score against each parameter, with a line for each data set."""
    axes = _advised(study)[: levels.MOST_PARAMETERS]
    gains = {axis.name: _gains(study, axis) for axis in axes}

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import short

        panels = levels.panels(figure, len(axes), sharey=True)
        for panel, axis in zip(panels, axes, strict=True):
            _draw_many(panel, axis, gains[axis.name])
            shade_advice(panel, study.advice[axis.name])
            panel.set_title(
                f"{short(study.names[axis.name], 22)}: {study.advice[axis.name].action}"
            )
        # The most extreme data set must not flatten the rest.
        bulk = np.hstack([np.nanquantile(each, [0.1, 0.9], axis=0) for each in gains.values()])
        margin = 0.15 * np.ptp(bulk) or 1
        panels[0].set_ylim(max(bulk.min(), -3 * bulk.max()) - margin, bulk.max() + margin)
        figure.supylabel("better than the data set's average by", size=8.5)

    strongest = max(study.advice.values(), key=lambda advice: advice.rise)
    title = (
        f"With the others averaged out, {study.names[strongest.axis.name]} moves the score "
        f"most: by {gap(strongest.rise)} on the median data set"
    )
    caption = "A thin line for each data set, and their median. Shaded: what the advice keeps."
    height = 0.3 + 1.9 * levels.panel_rows(len(axes))
    return Picture("effects", title, caption, curve_frame(study), draw, height)


def small_multiples(study: Study) -> Picture:
    """Picture each parameter's curve in a row for each data set.

    The rows share one panel per parameter, which draws many times faster than a panel each.
    """
    axes = _advised(study)[:_MOST_COLUMNS]
    reach = {
        name: max(effect.rise for effect in search.effects.values())
        for name, search in study.by_data_set.items()
        if search.effects
    }
    names = sorted(reach, key=lambda name: -reach[name])[:_MOST_ROWS]

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import short

        panels = figure.subplots(1, len(axes), sharey=True, squeeze=False)[0]
        for panel, axis in zip(panels, axes, strict=True):
            for row, name in enumerate(names):
                _draw_in_row(panel, row, axis, study.by_data_set[name], reach[name])
            levels.mark_levels(panel, axis, margin=40)
            panel.set_title(short(study.names[axis.name], 70 // len(axes)), loc="center", size=8)
            panel.spines[:].set_visible(False)
            panel.grid(visible=False)
        _name_rows(panels[0], names)
        _note_rows(panels[-1], [gap(reach[name]) for name in names])

    counts = {
        axis.name: sum(_matters(s, axis) for s in study.by_data_set.values()) for axis in axes
    }
    most = max(counts, key=lambda name: counts[name])
    title = f"{study.names[most]} measurably matters on {counts[most]} of {len(reach)} data sets"
    caption = (
        "Higher is better. Each row has its own scale: on the right is its largest effect, in "
        "score. Grey curves are within the noise."
    )
    height = 0.9 + 0.3 * len(names)
    return Picture("effects_by_data_set", title, caption, curve_frame(study), draw, height)


def fit_times(study: Study) -> Picture | None:
    """Picture the fit time against each costly parameter, or return None if there is none.

    It serves a single search as well as a study.
    """
    ratios = {
        name: float(np.median([effect.cost_ratio for effect in study.effects_of(name)]))
        for name in study.lead.effects
    }
    costly = sorted((name for name in ratios if ratios[name] >= COSTLY), key=lambda n: -ratios[n])
    if not costly or study.lead.verdict == "too_few":
        return None
    axes = [study.lead.effects[name].axis for name in costly[: levels.MOST_PARAMETERS]]

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import log_ticks, short

        panels = levels.panels(figure, len(axes), sharey=True)
        for panel, axis in zip(panels, axes, strict=True):
            seconds = [each.at(axis, each.seconds) for each in study.effects_of(axis.name)]
            _draw_many(panel, axis, np.array(seconds))
            panel.set_title(f"{short(study.names[axis.name], 22)}: {ratios[axis.name]:.1f}×")
        panels[0].set_yscale("log")
        log_ticks(panels[0].yaxis)
        figure.supylabel("seconds per fit", size=8.5)

    title = f"{study.names[costly[0]]} changes the fit time {ratios[costly[0]]:.1f}-fold"
    caption = "What one fit would cost alone, with the other parameters averaged out."
    if len(study.by_data_set) > 1:
        caption += " A thin line for each data set, and their median."
    height = 0.8 + 1.9 * levels.panel_rows(len(axes))
    return Picture("fit_time", title, caption, curve_frame(study), draw, height)


def _advised(study: Study) -> list[Axis]:
    return [advice.axis for advice in study.advice.values()]


def _gains(study: Study, axis: Axis) -> Floats:
    effects = study.effects_of(axis.name)
    return np.array([each.at(axis, each.scores - each.scores.mean()) for each in effects])


def _matters(search: SearchEffects, axis: Axis) -> bool:
    effect = search.effects.get(axis.name)
    return search.verdict == "measured" and effect is not None and effect.matters


def _draw_many(panel: "Axes", axis: Axis, curves: Floats) -> None:
    from mlflow_tune.report.style import COLORS, MUTED

    for curve in curves:
        levels.draw_curve(panel, axis, curve, 2.5, color=MUTED, alpha=0.35, linewidth=0.7)
    levels.draw_curve(panel, axis, np.nanmedian(curves, axis=0), 5, color=COLORS[0], linewidth=2.2)
    levels.mark_levels(panel, axis)


def _draw_in_row(panel: "Axes", row: int, axis: Axis, search: SearchEffects, reach: float) -> None:
    from mlflow_tune.report.style import COLORS

    panel.axhspan(row - 0.46, row + 0.46, color="#f3f5f8", linewidth=0)
    if effect := search.effects.get(axis.name):
        centred = effect.scores - (effect.scores.max() + effect.scores.min()) / 2
        heights = row - 0.76 * effect.at(axis, centred) / (reach or 1)
        color = COLORS[0] if _matters(search, axis) else "#a3acb9"
        levels.draw_curve(panel, axis, heights, 3, color=color, linewidth=1.3)


def _name_rows(panel: "Axes", names: Sequence[str]) -> None:
    from mlflow_tune.report.style import short

    panel.set_yticks(range(len(names)), [short(name, 24) for name in names], size=8)
    panel.set_ylim(len(names) - 0.5, -0.5)


def _note_rows(panel: "Axes", notes: Sequence[str]) -> None:
    right = panel.secondary_yaxis("right")
    right.set_yticks(range(len(notes)), notes, size=8)
    right.spines[:].set_visible(False)
