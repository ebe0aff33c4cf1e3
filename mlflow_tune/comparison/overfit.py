"""Candidates that lose to the winner because they learn their training rows too closely."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.plateau import Plateau, standard_error
from mlflow_tune.records import Candidate
from mlflow_tune.report.wording import counted, number

_LOST_SHARE = 0.2


@dataclass(frozen=True)
class TrainAndTest:
    entry: Entry
    candidate: Candidate
    train: float
    validation: float
    overfitted: bool


def fits(entries: Sequence[Entry], plateau: Plateau) -> list[TrainAndTest]:
    """Return the train and validation scores of each candidate that has both.

    Forests and boosters always do far better on train, so that alone marks none. An overfitted one
    does better than the winner on train, lies below the plateau on validation, and loses from one
    to the other over two standard errors and over a fifth of its gain on a constant prediction.
    """
    winner = plateau.winner
    baseline = winner.record.baseline
    constant = float(np.mean(baseline)) if baseline and np.isfinite(baseline).all() else 0.0
    noise, to_beat = 2 * standard_error(winner), _train(winner, winner.winner)
    found = []
    for entry in entries:
        for candidate in entry.scored:
            if math.isfinite(train := _train(entry, candidate)):
                validation = entry.means[candidate.index]
                allowed = max(noise, _LOST_SHARE * abs(train - constant))
                pays_for_it = not (train <= to_beat or plateau.holds(entry, candidate))
                overfitted = pays_for_it and train - validation > allowed
                found.append(TrainAndTest(entry, candidate, train, validation, overfitted))
    return found


def _train(entry: Entry, candidate: Candidate | None) -> float:
    return float(candidate.train_scores(entry.record.metric).mean()) if candidate else math.nan


def in_words(fits: Sequence[TrainAndTest], winner: Entry) -> str:
    """Say how many candidates overfit, and by how much at worst."""
    overfitted = [fit for fit in fits if fit.overfitted]
    if not overfitted:
        return "No candidate loses to the winner by overfitting"
    worst = max(overfitted, key=lambda fit: fit.train - fit.validation)
    return (
        f"Overfitted: {len(overfitted):,} of {counted(len(fits), 'candidate')}; at worst "
        f"{number(winner.readable(worst.train))} on train against "
        f"{number(winner.readable(worst.validation))} on validation"
    )
