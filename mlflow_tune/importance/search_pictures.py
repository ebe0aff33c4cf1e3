"""The pictures of one search."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlflow_tune.importance import levels, sentences
from mlflow_tune.importance.advice import Advice
from mlflow_tune.importance.effects import NOTABLE_SHARE, Effect
from mlflow_tune.importance.frames import curve_frame, in_score_units
from mlflow_tune.importance.study import Study
from mlflow_tune.report.page import Picture
from mlflow_tune.report.wording import gap
from mlflow_tune.values import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_POINTS = 600


def shares(study: Study) -> Picture:
    """Picture each parameter's share of the score's variance as a bar."""
    by_name = pd.Series(study.lead.shares, name="share").rename_axis("parameter")
    shown = by_name.head(20)

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import COLORS, short

        panel = figure.subplots()
        colors = [
            COLORS[0] if study.lead.effects[name].matters else "#b8c0cc" for name in shown.index
        ]
        bars = panel.barh(range(len(shown)), shown, height=0.62, color=colors)
        panel.bar_label(bars, list(map(sentences.percent, shown)), padding=3)
        panel.set_yticks(range(len(shown)), [short(study.names[name]) for name in shown.index])
        panel.set(xlim=(0, 1.08), xticks=[], ylim=(len(shown) - 0.4, -0.6))
        panel.spines["bottom"].set_visible(False)
        panel.grid(visible=False)

    title = (
        f"{study.names[shown.index[0]]} has a part in {sentences.percent(shown.iloc[0])} "
        "of the score's variance"
    )
    caption = (
        "Each parameter's total effect, alone and with others, so the shares may sum to more than "
        "100%. Grey: its effect is within the noise."
    )
    return Picture(
        "importance", title, caption, by_name.reset_index(), draw, 0.4 + 0.3 * len(shown)
    )


def curves(study: Study) -> Picture:
    """Picture the score against each parameter, with the others averaged out."""
    search = study.lead
    effects = list(search.effects.values())[: levels.MOST_PARAMETERS]

    def draw(figure: "Figure") -> None:
        panels = levels.panels(figure, len(effects), sharey=True)
        for panel, effect in zip(panels, effects, strict=True):
            _draw_effect(panel, study, effect)
        # A few stray candidates must not flatten the curves.
        bulk = np.quantile(np.concatenate([each.adjusted for each in effects]), [0.02, 0.98])
        span = in_score_units(search, np.concatenate([bulk, *(each.scores for each in effects)]))
        margin = 0.08 * np.ptp(span) or 0.01
        panels[0].set_ylim(span.min() - margin, span.max() + margin)
        figure.supylabel(sentences.metric(study), size=8.5)

    strongest = max(effects, key=lambda effect: effect.rise)
    title = (
        f"With the others averaged out, {study.names[strongest.axis.name]} "
        f"moves the score by {gap(strongest.rise)}"
    )
    if not study.advice:
        title = "The curves do not stand out from the noise"
    caption = (
        "Dots are candidates, less what the other parameters explain. Values are spaced as the "
        "search sampled them. Shaded: what the advice keeps."
    )
    height = 0.3 + 1.9 * levels.panel_rows(len(effects))
    return Picture("effects", title, caption, curve_frame(study), draw, height)


def _draw_effect(panel: "Axes", study: Study, effect: Effect) -> None:
    from mlflow_tune.report.style import COLORS, MUTED, short

    axis = effect.axis
    chance = np.random.default_rng(0)
    some = chance.permutation(len(effect.codes))[:_MOST_POINTS]
    places = levels.positions(axis, effect.codes[some])
    if np.all(effect.codes % 1 == 0):
        places += chance.uniform(-0.15, 0.15, len(places))
    scores = in_score_units(study.lead, effect.adjusted[some])
    panel.plot(places, scores, ".", color=MUTED, alpha=0.6 if len(some) < 60 else 0.25, ms=4, mew=0)
    levels.draw_curve(panel, axis, in_score_units(study.lead, effect.scores), 5, color=COLORS[0])
    levels.mark_levels(panel, axis)
    advice = study.advice.get(axis.name)
    panel.set_title(short(study.names[axis.name], 22) + (f": {advice.action}" if advice else ""))
    if advice:
        shade_advice(panel, advice)


def shade_advice(panel: "Axes", advice: Advice) -> None:
    from mlflow_tune.report.style import COLORS

    axis = advice.axis
    numbers = [level for level in advice.levels if axis.ordered and level < len(axis.numbers)]
    runs = [[level] for level in advice.levels if level not in numbers] + [numbers] * bool(numbers)
    for run in runs:
        first, last = levels.positions(axis, [run[0], run[-1]])
        margin = 0.5 if len(axis.levels) > 8 else 0.3
        panel.axvspan(first - margin, last + margin, color=COLORS[2], alpha=0.13, linewidth=0)


def interaction(study: Study) -> Picture | None:
    """Picture the strongest interaction as a heat map, or return None if it is slight."""
    search, pair = study.lead, study.lead.interaction
    if pair is None or pair.share < NOTABLE_SHARE:
        return None
    names = [study.names[axis.name] for axis in (pair.first, pair.second)]
    rows, columns = (
        pd.Index([label(axis.levels[level]) for level in shown], name=name)
        for axis, shown, name in zip((pair.first, pair.second), pair.levels, names, strict=True)
    )
    frame = pd.DataFrame(in_score_units(search, pair.scores), rows, columns)

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import SHADES, short

        panel = figure.subplots()
        shades = f"{SHADES}_r" if search.record.setup.scoring.negated else SHADES
        image = panel.imshow(frame, cmap=shades, aspect="auto", origin="lower")
        panel.set_yticks(range(len(rows)), [short(text, 18) for text in rows])
        panel.set_xticks(range(len(columns)), [short(text, 14) for text in columns])
        if sum(map(len, columns)) > 60:
            panel.tick_params(axis="x", labelrotation=45)
        panel.set(ylabel=short(names[0]), xlabel=short(names[1]))
        panel.grid(visible=False)
        figure.colorbar(image, label=sentences.metric(study)).outline.set_visible(False)

    title = f"The effect of {names[0]} depends on {names[1]}"
    caption = "The predicted score for each pair of values, over all the rest. Bluer is better."
    return Picture("interaction", title, caption, frame, draw)


def surrogate_check(study: Study) -> Picture:
    """Picture each candidate's score against the surrogate's prediction without it."""
    search = study.lead
    scores = {"score": search.seen.scores, "predicted": search.unseen}
    frame = pd.DataFrame({name: in_score_units(search, each) for name, each in scores.items()})

    def draw(figure: "Figure") -> None:
        from mlflow_tune.report.style import MUTED

        panel = figure.subplots()
        ends = [frame.min(axis=None), frame.max(axis=None)]
        panel.plot(ends, ends, color=MUTED, linewidth=0.8)
        panel.plot(frame["predicted"], frame["score"], "o", alpha=0.5, markersize=3.5, mew=0)
        panel.set(xlabel="predicted without this candidate", ylabel=sentences.metric(study))

    explained = sentences.percent(search.quality)
    title = f"On unseen candidates the surrogate explains {explained} of the variance"
    if not search.quality > 0:
        title = "The surrogate does not predict unseen candidates"
    caption = "A perfect surrogate of scores without noise would put every candidate on the line."
    return Picture("surrogate", title, caption, frame, draw)
