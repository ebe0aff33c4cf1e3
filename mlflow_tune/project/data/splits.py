"""Splits rows into the holdout and the shared folds: shuffled, stratified, by group or time."""

import hashlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import model_selection as splitters

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import GAP, Config
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.seen.fingerprints import key_texts

Split = tuple[NDArray[np.intp], NDArray[np.intp]]

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class FixedFolds:
    """Splits made in advance, so that groups and times need not travel with each fit."""

    def __init__(self, description: str, splits: list[Split]) -> None:
        self.description = description
        self.splits = splits

    def __repr__(self) -> str:
        return self.description

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Split]:
        return iter(self.splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.splits)


def make_folds(rows: Rows, config: Config) -> Any:
    """Return the splitter that all searches of a run share."""
    if rows.originals is None or config.cv.validation:
        return _folds(rows, config)
    splits = _apart_from_copies(rows, lambda some: list(_folds(some, config).split(some.X, some.y)))
    repeated = f", {config.cv.repeats} times" if config.cv.repeats > 1 else ""
    manner = _manner(rows, config) or " that keep copies together"
    return FixedFolds(f"{config.cv.folds} folds{manner}{repeated}", splits)


def one_split(rows: Rows, share: float, config: Config) -> Split:
    """Split once, in the manner of the folds, with about `share` of the rows on the test side."""
    return _apart_from_copies(rows, lambda some: [_one_split(some, share, config)])[0]


def _apart_from_copies(rows: Rows, split: Callable[[Rows], list[Split]]) -> list[Split]:
    """Split the rows so that no test row is a copy of a training row.

    Copies go with their original. Where groups or times decide the sides, they leave the test side.
    """
    if rows.originals is None or rows.groups is not None or rows.times is not None:
        return [(train, without_copies_of(train, test, rows)) for train, test in split(rows)]
    codes = pd.factorize(rows.originals)[0]
    one_of_each = rows.take(~rows.originals.duplicated().to_numpy())
    return [
        (np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test)))
        for train, test in split(one_of_each)
    ]


def without_copies_of(train: NDArray[np.intp], test: NDArray[np.intp], rows: Rows) -> Any:
    if rows.originals is None:
        return test
    test = test[~rows.originals.iloc[test].isin(rows.originals.iloc[train]).to_numpy()]
    if not len(test):
        raise InputError(
            "Every row on the test side of a split is a copy of a training row. "
            "Remove the copies, or split without groups, time and a key."
        )
    return test


def _folds(rows: Rows, config: Config) -> Any:
    cv, stratified = config.cv, config.data.task == "classification"
    if cv.validation:
        description = f"one validation split of {cv.validation:.0%}{_manner(rows, config)}"
        return FixedFolds(description, [one_split(rows, cv.validation, config)])
    _check_enough(rows, cv.folds + bool(cv.time), f"{cv.folds} folds")
    description = f"{cv.folds} folds{_manner(rows, config)}"
    if rows.times is not None:
        return FixedFolds(description, _time_folds(rows.times, config))
    if rows.groups is not None:
        repeated = f", {cv.repeats} times" if cv.repeats > 1 else ""
        return FixedFolds(description + repeated, _group_folds(rows, cv.folds, cv.repeats, config))
    if cv.repeats > 1:
        kind = splitters.RepeatedStratifiedKFold if stratified else splitters.RepeatedKFold
        return kind(n_splits=cv.folds, n_repeats=cv.repeats, random_state=config.seed)
    kind = splitters.StratifiedKFold if stratified else splitters.KFold
    return kind(cv.folds, shuffle=True, random_state=config.seed)


def _one_split(rows: Rows, share: float, config: Config) -> Split:
    _check_enough(rows, 2, "a split")
    stratified = config.data.task == "classification"
    if rows.times is not None:
        starts = np.flatnonzero(~rows.times.duplicated().to_numpy())[1:]
        start = starts[np.abs(starts - (1 - share) * len(rows)).argmin()]
        return _time_split(rows.times, start, len(rows), config)
    parts = round(1 / share)
    if rows.groups is None:
        kind = splitters.StratifiedShuffleSplit if stratified else splitters.ShuffleSplit
    elif stratified and abs(1 / parts - share) < 0.01 and 2 <= parts <= rows.groups.nunique():
        return _group_folds(rows, parts, 1, config)[0]
    else:
        kind = splitters.GroupShuffleSplit
    splitter = kind(1, test_size=share, random_state=config.seed)
    return _splits(splitter, rows)[0]


def _manner(rows: Rows, config: Config) -> str:
    if rows.times is not None:
        return f" in order of {rows.times.name}" + (
            f", gap {config.cv.gap}" if config.cv.gap else ""
        )
    return "" if rows.groups is None else f" by {rows.groups.name}"


def _check_enough(rows: Rows, needed: int, purpose: str) -> None:
    units = rows.times if rows.times is not None else rows.groups
    count = len(rows) if units is None else units.nunique()
    if count < needed:
        what = "rows" if units is None else f"different values of {units.name!r}"
        raise InputError(
            f"There are too few {what} for {purpose}: {count}, where it takes {needed}. "
            "Use fewer --folds, or a smaller --holdout."
        )


def _splits(splitter: Any, rows: Rows) -> list[Split]:
    groups = None if rows.groups is None else pd.factorize(rows.groups, sort=True)[0]
    try:
        return list(splitter.split(rows.X, rows.y, groups))
    except ValueError as error:
        raise InputError(f"Cannot split {len(rows):,} rows like this: {error}") from None


def _group_folds(rows: Rows, folds: int, repeats: int, config: Config) -> list[Split]:
    stratified = config.data.task == "classification"
    kind = splitters.StratifiedGroupKFold if stratified else splitters.GroupKFold
    # One generator for all repeats, as in scikit-learn's own repeated folds.
    splitter = kind(folds, shuffle=True, random_state=np.random.RandomState(config.seed))
    return [split for _ in range(repeats) for split in _splits(splitter, rows)]


def _time_folds(times: pd.Series, config: Config) -> list[Split]:
    """Return folds in order of time. Rows with equal times always lie on the same side."""
    starts = np.flatnonzero(~times.duplicated().to_numpy())
    ends = np.append(starts[1:], len(times))
    tests = (test for _, test in splitters.TimeSeriesSplit(config.cv.folds).split(starts))
    return [_time_split(times, starts[test[0]], ends[test[-1]], config) for test in tests]


def _time_split(times: pd.Series, start: int, end: int, config: Config) -> Split:
    gap = gap_length(times, config.cv.gap)
    earlier = times.iloc[:start]
    train = np.flatnonzero(earlier < times.iloc[start] - gap) if gap else np.arange(start)
    if len(train) == 0:
        raise InputError(
            f"A gap of {config.cv.gap} leaves no rows to train on before the first test side. "
            "Use a smaller gap, or fewer folds."
        )
    return train, np.arange(start, end)


def gap_length(times: pd.Series, gap: float | str | None) -> Any:
    if not gap:
        return None
    length = GAP.fullmatch(str(gap))
    if bool(length) == pd.api.types.is_numeric_dtype(times):
        fix = (
            "numbers: give the gap as a number"
            if length
            else "dates: give the gap a unit, as in 30d"
        )
        raise InputError(f"The time column {times.name!r} holds {fix}.")
    return timedelta(**{_UNITS[length[2]]: float(length[1])}) if length else gap


def split_holdout(rows: Rows, config: Config) -> tuple[Rows, Rows | None]:
    """Return the rows to search on, and the holdout's rows, or None if there is no holdout."""
    size = config.holdout.size
    if not size:
        return rows, None
    if rows.keys is None:
        train, test = one_split(rows, size, config)
        return rows.take(train), rows.take(test)
    held = in_keyed_holdout(rows.keys, size)
    if held.all() or not held.any():
        raise InputError(
            f"The key {rows.keys.name!r} has too few values to put some on each side of the "
            "holdout. Choose a column such as a customer's id."
        )
    if rows.groups is not None and rows.groups[held].isin(rows.groups[~held]).any():
        raise InputError(
            f"A holdout by {rows.keys.name!r} would put rows of one {rows.groups.name!r} on both "
            "sides. Use the groups' column as the key."
        )
    train = np.flatnonzero(~held)
    return rows.take(train), rows.take(without_copies_of(train, np.flatnonzero(held), rows))


def in_keyed_holdout(keys: pd.Series, size: float) -> NDArray[np.bool_]:
    """Return a mask of the rows in the holdout, each decided by the hash of its key alone.

    Stored models rely on this hash: it must never change.
    """
    codes, texts = key_texts(keys)
    hashes = (hashlib.sha256(text.encode()).digest()[:8] for text in texts)
    held: NDArray[np.bool_] = (np.frombuffer(b"".join(hashes), ">u8") / 2.0**64 < size)[codes]
    return held
