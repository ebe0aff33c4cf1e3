"""Where a classifier errs: its confusions, its scores by class, its curves and its thresholds."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn import metrics

from mlflow_tune.evaluation.answers import Answers, Floats
from mlflow_tune.evaluation.slicing import value_text
from mlflow_tune.report import style
from mlflow_tune.report.page import Block, Cell, Paragraph, Picture, TableBlock

_MOST_SHOWN = 15  # classes in the confusion matrix
_MOST_POINTS = 2000
_MOST_LISTED = 200
_CALIBRATION_BINS = 10

Curve = Callable[[Any, Floats, Floats], dict[str, Any]]


def by_class(answers: Answers) -> pd.DataFrame:
    labels = np.arange(len(answers.classes))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        answers.truth,
        answers.predicted,
        labels=labels,
        sample_weight=answers.weights,
        zero_division=np.nan,
    )
    rows = np.bincount(answers.truth, minlength=len(labels))
    figures = {"rows": rows, "precision": precision, "recall": recall, "f1": f1}
    return pd.DataFrame(figures, pd.Index(answers.classes, name="class"))


def class_blocks(
    answers: Answers, classes: pd.DataFrame, threshold: float | None
) -> Iterator[Block]:
    rows = [[value_text(label), *row] for label, *row in classes.itertuples()]
    yield TableBlock(["class", *classes], rows[:_MOST_LISTED], sortable=len(rows) > _MOST_SHOWN)
    yield _confusion(answers, threshold)
    if answers.leanings is None:
        yield Paragraph.of("The model gives no probabilities, so it has no curves.")
        return
    counts = classes["rows"].to_numpy()
    commonest = np.argsort(-counts, kind="stable")[: len(style.COLORS)]
    chosen = sorted(commonest) if answers.positive is None else [answers.positive]
    if not (chosen := [at for at in chosen if 0 < counts[at] < len(answers)]):
        return
    yield from _curves(answers, chosen)
    if answers.positive is not None:
        yield from _thresholds(answers, threshold)


def _confusion(answers: Answers, threshold: float | None) -> Picture:
    labels = np.arange(len(answers.classes))
    matrix = metrics.confusion_matrix(
        answers.truth, answers.predicted, labels=labels, sample_weight=answers.weights
    )
    axes = [pd.Index(answers.classes, name=name) for name in ("true", "predicted")]
    mistakes = matrix * (1 - np.eye(len(labels)))
    true, named = (
        style.short(value_text(answers.classes[at]))
        for at in divmod(mistakes.argmax(), len(labels))
    )
    title = (
        f"The commonest mistake is to take {true} for {named}"
        if mistakes.any()
        else "The model makes no mistake on these rows"
    )
    shown = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[:_MOST_SHOWN])
    at = "" if threshold is None else f" at the threshold that ships, {threshold:.4g}"
    caption = f"The rows, or their weight, by true and predicted class{at}. "
    caption += "The shade shows the share of the true class."
    caption += f" Only the {_MOST_SHOWN} commonest classes are drawn." * (len(labels) > _MOST_SHOWN)
    frame = pd.DataFrame(matrix, *axes)
    return Picture(
        "confusion",
        title,
        caption,
        frame,
        partial(_draw_confusion, frame, shown),
        1.6 + 0.2 * len(shown),
    )


def _draw_confusion(frame: pd.DataFrame, shown: Any, figure: Figure) -> None:
    matrix = frame.to_numpy(float)
    shares = (matrix / matrix.sum(axis=1, keepdims=True).clip(1e-300))[np.ix_(shown, shown)]
    plot, names = figure.subplots(), [style.short(value_text(it), 16) for it in frame.index[shown]]
    plot.imshow(shares, cmap=style.SHADES, vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(matrix[np.ix_(shown, shown)]):
        if count or len(shown) <= 4:
            text = f"{count:,.0f}" if count >= 100 or count.is_integer() else f"{count:.3g}"
            color = "white" if shares[row, column] > 0.55 else style.INK
            plot.text(column, row, text, ha="center", va="center", color=color)
    plot.set_xticks(range(len(names)), names)
    if len(names) * max(map(len, names)) > 70:
        plot.set_xticks(range(len(names)), names, rotation=35, ha="right")
    plot.set_yticks(range(len(names)), names)
    plot.set(xlabel="predicted", ylabel="true")
    plot.grid(visible=False)


def _roc(is_true: Any, leanings: Floats, weights: Floats) -> dict[str, Any]:
    false, true, _ = metrics.roc_curve(is_true, leanings, sample_weight=weights)
    return {"false_positive_rate": false, "true_positive_rate": true}


def _precision_recall(is_true: Any, leanings: Floats, weights: Floats) -> dict[str, Any]:
    precision, recall, _ = metrics.precision_recall_curve(is_true, leanings, sample_weight=weights)
    return {"recall": recall, "precision": precision}


def _calibration(is_true: Any, leanings: Floats, weights: Floats) -> dict[str, Any]:
    """Return scikit-learn's curve by quantiles, with the weights that its function cannot take."""
    edges = np.percentile(leanings, np.linspace(0, 1, _CALIBRATION_BINS + 1) * 100)
    bins = np.searchsorted(edges[1:-1], leanings)
    weight, said, true = (np.bincount(bins, weights * each) for each in (1, leanings, is_true))
    used = weight > 0
    return {
        "predicted_probability": said[used] / weight[used],
        "observed_share": true[used] / weight[used],
    }


def _points(answers: Answers, chosen: list[int], curve: Curve) -> pd.DataFrame:
    assert answers.leanings is not None
    frames = []
    for at in chosen:
        frame = pd.DataFrame(curve(answers.truth == at, answers.leanings[:, at], answers.weights))
        kept = np.linspace(0, len(frame) - 1, min(len(frame), _MOST_POINTS)).round()
        frames.append(frame.iloc[kept.astype(int)].assign(**{"class": answers.classes[at]}))
    return pd.concat(frames, ignore_index=True)


def _curves(answers: Answers, chosen: list[int]) -> Iterator[Picture]:
    one = style.short(value_text(answers.classes[chosen[0]]))
    subject = one if answers.positive is not None else "each class"
    only = f" Only the {len(chosen)} commonest classes are drawn." * (
        answers.positive is None and len(chosen) < len(answers.classes)
    )

    def picture(name: str, curve: Curve, title: str, caption: str, guide: Any) -> Picture:
        frame = _points(answers, chosen, curve)
        return Picture(name, title, caption + only, frame, partial(_draw_curve, frame, guide), 2.6)

    title = f"ROC: how much of {subject} is found, for how many false alarms"
    yield picture("roc", _roc, title, "Guessing would give the dashed line.", [0, 1])
    title = f"Precision and recall: how often a prediction of {subject} is right, as more is found"
    common = answers.mean(answers.truth == chosen[0]) if len(chosen) == 1 else None
    caption = (
        "Guessing would give the dashed line." if common else "The best is the top right corner."
    )
    yield picture("precision_recall", _precision_recall, title, caption, common and [common] * 2)
    if answers.are_probabilities:
        title = f"Calibration: whether the probabilities of {subject} can be taken at their word"
        caption = (
            "Each point is a tenth of the rows. On the dashed line, what is said is what happens."
        )
        yield picture("calibration", _calibration, title, caption, [0, 1])


def _draw_curve(frame: pd.DataFrame, guide: Any, figure: Figure) -> None:
    plot, (across, up, _) = figure.subplots(), frame.columns
    if guide:
        plot.plot([0, 1], guide, "--", color=style.MUTED, linewidth=0.9)
    curves = list(frame.groupby("class", sort=False))
    lines = [
        plot.plot(
            points[across], points[up], markersize=4 * (up == "observed_share"), **style.series(at)
        )[0]
        for at, (_, points) in enumerate(curves)
    ]
    plot.set(xlabel=across.replace("_", " "), ylabel=up.replace("_", " "))
    plot.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if len(curves) > 1:
        figure.legend(
            lines, [style.short(value_text(it), 16) for it, _ in curves], loc="outside right center"
        )


def _thresholds(answers: Answers, ships: float | None) -> Iterator[Block]:
    assert answers.leanings is not None and answers.positive is not None
    leanings, is_true = answers.leanings[:, answers.positive], answers.truth == answers.positive
    # Round values, over the range in which the rows lie.
    ends = np.quantile(leanings, [0.01, 0.99]).astype(float)
    steps = style.round_steps(*ends)
    steps = steps[(steps > 0) & (steps < 1)] if answers.are_probabilities else steps
    named = {
        float(at): leanings >= at for at in steps if ships is None or not np.isclose(at, ships)
    }
    if ships is not None:
        named[ships] = answers.predicted == answers.positive
    frame = pd.DataFrame([_at(at, named[at], is_true, answers) for at in sorted(named)])
    if len(frame) < 2:
        return
    label = style.short(value_text(answers.classes[answers.positive]))
    title = f"A lower threshold finds more of {label}, with more false alarms"
    caption = "The dashed line is the threshold that ships. " * (ships is not None)
    caption += "A threshold that you pick on these rows will look better here than it is."
    yield Picture("thresholds", title, caption, frame, partial(_draw_thresholds, frame, ships), 2.6)
    rows = [[f"{at:.4g}", Cell.of_share(flagged), *rest] for at, flagged, *rest in frame.to_numpy()]
    header = ["threshold", f"predicted {label}", *frame.columns[2:]]
    yield TableBlock(header, rows, highlight=None if ships is None else sorted(named).index(ships))


def _at(threshold: float, is_named: Any, is_true: Any, answers: Answers) -> dict[str, float]:
    named, true, right = (answers.mean(each) for each in (is_named, is_true, is_named & is_true))
    return {
        "threshold": threshold,
        "share_predicted": named,
        "precision": right / named if named else np.nan,
        "recall": right / true if true else np.nan,
        "f1": 2 * right / (named + true) if named + true else np.nan,
    }


def _draw_thresholds(frame: pd.DataFrame, ships: float | None, figure: Figure) -> None:
    plot = figure.subplots()
    for at, name in enumerate(("precision", "recall", "f1")):
        plot.plot(frame["threshold"], frame[name], label=name, markersize=4, **style.series(at))
    if ships is not None:
        plot.axvline(ships, linestyle="--", color=style.MUTED, linewidth=0.9)
    plot.set(xlabel="threshold", ylim=(-0.02, 1.02))
    figure.legend(loc="outside right center")
