"""The wording that reports share: scores, durations, counts, lists, errors and findings."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened
from mlflow_tune.records import Candidate, Estimate, Holdout, Scoring, SearchRecord
from mlflow_tune.report.escape import one_line


def metric_label(scoring: Scoring) -> str:
    name = scoring.name.removeprefix("neg_")
    return f"{name} (lower is better)" if scoring.negated else name


def readable(score: float, scoring: Scoring) -> float:
    """Return a score as people read it: an error as a positive number, any other as it is."""
    return 0.0 - score if scoring.negated else score


def number(value: float) -> str:
    if not math.isfinite(value):
        return "–" if math.isnan(value) else str(value)
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 10 else f"{value:.4g}"


def share(value: float) -> str:
    """Format a share as a percentage that reads as none or all only if it is."""
    if math.isnan(value):
        return "–"
    if 0 < min(value, 1 - value) < 0.001:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.1 else f"{value:.0%}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


@dataclass(frozen=True)
class Finding:
    """One thing that a report points out, which may be a warning."""

    text: str
    warning: bool = False
    minor: bool = False  # it changes nobody's next step, so only the full report has it


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def listed(items: Iterable[str], limit: int = 5, last: str = "and") -> str:
    """Join items as `a, b and c` or, past the limit, as `a, b and 7 more`."""
    words = list(items)
    if len(words) > limit:
        words[limit - 1 :] = [f"{len(words) - limit + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def gap(value: float) -> str:
    """Format a difference to as many places as a score, unless it would then read as none."""
    return f"{value:.4f}" if 0.00005 <= abs(value) < 0.001 else number(value)


def between(a: float, b: float) -> str:
    """Format a range as `1 to 2`, or as just `1` where both ends read the same."""
    return " to ".join(dict.fromkeys([gap(min(a, b)), gap(max(a, b))]))


def opening_of(message: str) -> str:
    """Return a message's first line, and the next too where it ends in a colon."""
    return re.split(r"(?<![:\s])\s*\n", message.strip(), maxsplit=1)[0]


def first_line(message: str) -> str:
    """Return enough of an error to recognise it by."""
    return shortened(redact(" ".join(one_line(opening_of(message)).split())).rstrip("."), 300)


def moment(seconds: float) -> str:
    """Format a time since the epoch, in UTC as its readers may be anywhere."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}"


def score_text(score: float, scoring: Scoring) -> str:
    """Format a score after its metric's name, as in `accuracy 0.9754`."""
    return f"{metric_label(scoring)} {number(readable(score, scoring))}"


def interval_text(score: Estimate, scoring: Scoring) -> str:
    """Format a score's interval in brackets after a space, or return nothing if it has none."""
    ends = between(readable(score.low, scoring), readable(score.high, scoring))
    return "" if math.isnan(score.low) else f" (95% interval {ends})"


def holdout_scores(record: SearchRecord, holdout: Holdout) -> str:
    scoring = record.setup.scoring
    scores = [score_text(holdout.score.value, scoring) + interval_text(holdout.score, scoring)]
    scores += [score_text(each.value, each.scoring) for each in holdout.others]
    return f"{listed(scores, len(scores))} on {counted(holdout.rows, 'row')}"


def reuse_of(reused: Sequence[Candidate]) -> str:
    """Say how many candidates were reused. Shared work might have saved some of their time too."""
    saved = duration(sum(each.seconds for each in reused))
    return f"{len(reused):,} reused from earlier searches, which saved up to {saved}"


def why_no_winner(record: SearchRecord, name: str = "") -> str:
    """Say why a search has no candidate that may win, and what to do about it."""
    best = record.best
    if best is None and record.n_proposed:
        cause = (
            "it has no best candidate. With several metrics, name the one that selects in `refit`"
        )
    elif best is None:
        cause = "it has no best candidate, as it did not finish. Resume it"
    else:
        error = next((fold.error for fold in best.folds + record.full_folds if fold.error), None)
        flaw = f"failed on a fold ({first_line(error)})" if error else "has no finite score"
        cause = f"its best candidate, #{best.index}, {flaw}. Fix it or leave it out, and run again"
    return f"{name or record.name} cannot win: {cause}."
