"""Which rows a run trained on, in a form that holds none, and which rows that leaves unseen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlflow_tune.digests import digest
from mlflow_tune.evaluation.new_rows import config_of
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.data.dataset import load_dataset
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.sources import source_checksum
from mlflow_tune.project.data.splits import gap_length, in_keyed_holdout, split_holdout
from mlflow_tune.promotion.decision import Kind, Unfair
from mlflow_tune.records import Training

_SPLITTING_KEYS = {"data", "holdout", "cv", "seed"}


@dataclass(frozen=True)
class TableSplit:
    """Holds a table as a config reads and splits it."""

    config: Config
    train: Rows
    holdout: Rows | None

    @classmethod
    def again(cls, training: Training) -> "TableSplit":
        """Read and split a version's table as the file is now, which may have grown.

        None of the config's code is run.
        """
        dataset = load_dataset(config_of(training), None)
        return cls(dataset.config, *split_holdout(dataset.rows, dataset.config))

    def training(self, run_id: str = "", threshold: float | None = None) -> Training:
        """Describe this split in the form that a version stores."""
        config, train = self.config, self.train
        assert config.data.path and config.data.target
        sides = [rows.y.index.to_numpy() for rows in (train, self.holdout) if rows]
        last_side = self.holdout if self.holdout and config.refit_on == "all" else train
        return Training(
            run_id=run_id,
            config=config.model_dump(mode="json", include=_SPLITTING_KEYS, exclude_defaults=True),
            split_digest=digest(source_checksum(config.data.path), sides),
            holdout_size=config.holdout.size,
            target=config.data.target,
            key=config.holdout.key,
            groups=None if train.groups is None else str(train.groups.name),
            time=config.cv.time,
            cutoff=_latest(train.times),
            last_time=_latest(last_side.times),
            refit_on_all=last_side is not train,
            threshold=threshold,
        )


def _latest(times: pd.Series | None) -> Any:
    if times is None:
        return None
    latest = times.max()
    return latest.isoformat() if isinstance(latest, pd.Timestamp) else latest.item()


def unseen_rows(
    split: TableSplit, challenger: Training, champion: Training | None
) -> tuple[Kind, NDArray[np.bool_]]:
    """Return the kind of evidence, and a mask of the holdout's rows that neither trained on."""
    holdout, now = split.holdout, split.training()
    both = [challenger, champion] if champion else [challenger]
    if any(each.target != now.target for each in both):
        raise Unfair("They predict different columns.")
    if holdout is None:
        raise Unfair("The run keeps no holdout.")
    if now.time and all(each.time == now.time for each in both):
        # A champion is judged as it serves, even if it was refit on its own holdout.
        cutoffs = [challenger.cutoff, *([champion.last_time] if champion else [])]
        return "time", np.logical_and.reduce([_later(split, cutoff) for cutoff in cutoffs])
    if now.key and all(each.key == now.key for each in both):
        # A smaller keyed holdout lies inside every larger one.
        return "key", in_keyed_holdout(holdout.keys, min(each.holdout_size for each in both))
    if all(each.split_digest == now.split_digest for each in both):
        return "holdout", np.ones(len(holdout), dtype=bool)
    raise Unfair(_why_not(challenger, champion))


def _later(split: TableSplit, cutoff: Any) -> NDArray[np.bool_]:
    assert split.holdout
    times: Any = split.holdout.times
    gap = gap_length(times, split.config.cv.gap)
    try:
        moment = pd.Timestamp(cutoff) if isinstance(cutoff, str) else cutoff
        later: NDArray[np.bool_] = (times > (moment + gap if gap else moment)).to_numpy()
    except TypeError:
        raise Unfair(f"The time column {times.name!r} has changed its type or zone.") from None
    return later


def _why_not(challenger: Training, champion: Training | None) -> str:
    if champion is None or champion.split_digest == challenger.split_digest:
        return "The file has changed since the run."
    ours, theirs = _manner(challenger), _manner(champion)
    if ours != theirs:
        return f"The challenger's holdout is {ours} and the champion's {theirs}."
    return (
        "The table or its split differs between the two, and a random holdout of one is mostly "
        "the other's training rows."
    )


def _manner(training: Training) -> str:
    if training.time:
        return f"by the time in {training.time!r}"
    if training.key:
        return f"by the key {training.key!r}"
    return "drawn at random" if training.holdout_size else "empty"
