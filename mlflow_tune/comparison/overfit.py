"""Candidates that learn their training rows better than they predict new ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.plateau import standard_error
from mlflow_tune.records import Candidate
from mlflow_tune.report.wording import counted, gap, number

_LOST_SHARE = 0.2


@dataclass(frozen=True)
class TrainAndTest:
    entry: Entry
    candidate: Candidate
    train: float
    validation: float
    overfitted: bool


def fits(entries: Sequence[Entry], winner: Entry) -> list[TrainAndTest]:
    """Return the train and validation scores of each candidate that has both.

    One is overfitted if, from train to validation, it loses more than two standard errors and more
    than a fifth of its gain over a constant prediction.
    """
    baseline = winner.record.baseline
    constant = float(np.mean(baseline)) if baseline and np.isfinite(baseline).all() else 0.0
    noise = 2 * standard_error(winner)
    found = []
    for entry in entries:
        for candidate in entry.scored:
            train = float(candidate.train_scores(entry.record.metric).mean())
            if math.isfinite(train):
                validation = entry.means[candidate.index]
                allowed = max(noise, _LOST_SHARE * abs(train - constant))
                found.append(
                    TrainAndTest(entry, candidate, train, validation, train - validation > allowed)
                )
    return found


def in_words(fits: Sequence[TrainAndTest], winner: Entry) -> str:
    """Say how many candidates overfit, and by how much at worst."""
    overfitted = [fit for fit in fits if fit.overfitted]
    if not overfitted:
        widest = gap(max(0, *(fit.train - fit.validation for fit in fits)))
        return f"No candidate overfits: from train to validation, none loses over {widest}"
    worst = max(overfitted, key=lambda fit: fit.train - fit.validation)
    also = (
        ", the winner too" if any(fit.candidate is winner.record.best for fit in overfitted) else ""
    )
    return (
        f"Overfitted: {len(overfitted):,} of {counted(len(fits), 'candidate')}{also}; at worst "
        f"{number(winner.readable(worst.train))} on train against "
        f"{number(winner.readable(worst.validation))} on validation"
    )
