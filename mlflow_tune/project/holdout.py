"""The rows that no fold sees."""

import hashlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlflow_tune.errors import InputError
from mlflow_tune.fingerprints import key_texts
from mlflow_tune.project.config import Config
from mlflow_tune.project.folds import one_split, without_copies_of
from mlflow_tune.project.rows import Rows


def split_holdout(rows: Rows, config: Config) -> tuple[Rows, Rows | None]:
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
    """Decided by each key alone. Stored models rely on this hash: it must never change."""
    codes, texts = key_texts(keys)
    hashes = (hashlib.sha256(text.encode()).digest()[:8] for text in texts)
    held: NDArray[np.bool_] = (np.frombuffer(b"".join(hashes), ">u8") / 2.0**64 < size)[codes]
    return held
