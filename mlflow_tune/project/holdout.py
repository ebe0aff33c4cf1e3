"""The rows that no fold sees."""

import hashlib
import re
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlflow_tune.errors import InputError
from mlflow_tune.project.config import Config
from mlflow_tune.project.folds import one_split
from mlflow_tune.project.rows import Rows

_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:\.0*)?")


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
    return rows.take(~held), rows.take(held)


def in_keyed_holdout(keys: pd.Series, size: float) -> NDArray[np.bool_]:
    """Decided by each key alone. Stored models rely on this hash: it must never change."""
    codes, distinct = pd.factorize(keys, use_na_sentinel=False)
    hashes = (hashlib.sha256(_spelling(key).encode()).digest()[:8] for key in distinct.tolist())
    held: NDArray[np.bool_] = (np.frombuffer(b"".join(hashes), ">u8") / 2.0**64 < size)[codes]
    return held


def _spelling(key: object) -> str:
    """The same for 7, 7.0 and "007", since next week's export may be read as another type."""
    if isinstance(key, float) and key.is_integer():
        key = int(key)
    text = str(key).removesuffix(" 00:00:00") if isinstance(key, date) else str(key).strip()
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] + number[2] if number else text
