"""All the rows that reached a model's `fit`, by whichever argument, kept as hashes."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.seen import fingerprints
from mlflow_tune.seen.profile import ColumnProfile, profile_from, profile_of, profile_text
from mlflow_tune.seen.twins import Mask, SeenTable

FEWEST_ROWS = 10  # that a model is scored on, once those that it has seen are left out
_BLANKED_BY_PANDAS = ("None", "NA")


@dataclass(frozen=True)
class SeenRows:
    """Holds the hashes of a model's training rows, and of the tables in its fit parameters."""

    trained: SeenTable
    passed: tuple[SeenTable, ...] = ()  # in fit parameters, as an evaluation set is
    # A row is the same row under a new id. These are the other columns, if there was an id.
    described_by: tuple[str, ...] = ()
    described: SeenTable | None = None
    profile: tuple[ColumnProfile, ...] = ()  # of the training rows

    @classmethod
    def of(cls, X: Any, y: Any, fit_params: Mapping[str, Any]) -> "SeenRows":
        passed = (SeenTable.of(in_order_of(X, table)) for table in _tables_in(fit_params))
        names = _columns_beside_ids(X)
        described = SeenTable.of(X[list(names)], y) if names else None
        return cls(SeenTable.of(X, y), tuple(passed), names, described, profile_of(X))

    def among(self, X: Any, y: Any, model: Any) -> Mask:
        """Return a mask of the rows that `model` has seen. `X` is given as `model` takes it."""
        as_written = [self._among(it, y, model) for it in (X, *self._before_pandas(X))]
        seen: Mask = np.any(as_written, axis=0)
        return seen

    def _before_pandas(self, X: Any) -> Iterator[pd.DataFrame]:
        """Yield `X` with its blanks filled in, where training had a word that pandas blanks."""
        for word in _BLANKED_BY_PANDAS if isinstance(X, pd.DataFrame) else ():
            (mark,) = fingerprints.of_cells(pd.Series([word])).tolist()
            places = [it.position for it in self.profile if mark in it.values]
            if blanked := [
                X.columns[at] for at in places if at < X.shape[1] and X.iloc[:, at].hasnans
            ]:
                yield X.astype(dict.fromkeys(blanked, object)).fillna(dict.fromkeys(blanked, word))

    def _among(self, X: Any, y: Any, model: Any) -> Mask:
        forms = [X]
        if self.passed and len(getattr(model, "steps", ())) > 1:
            # A pipeline hands an evaluation set straight to its last step, so users transform it.
            with suppress(Exception):
                forms.append(model[:-1].transform(X))
        in_passed = (table.among(form) for table in self.passed for form in forms)
        seen: Mask = np.any([self.trained.among(X, y), *in_passed], axis=0)
        if self.described and set(self.described_by) <= set(getattr(X, "columns", ())):
            seen |= self.described.among(X[list(self.described_by)], y)
        return seen

    def to_bytes(self) -> bytes:
        content, tables = io.BytesIO(), filter(None, (self.trained, *self.passed, self.described))
        arrays: list[Any] = [array for each in tables for array in (each.rows, each.expected)]
        profile = np.bytes_(profile_text(self.profile))
        np.savez(content, np.array(self.described_by, dtype=str), *arrays, profile=profile)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "SeenRows":
        with np.load(io.BytesIO(content)) as stored:
            parts = dict(stored)
        profile = profile_from(bytes(parts.pop("profile", b"[]")).decode())
        names, *arrays = parts.values()
        trained, *passed = map(SeenTable, arrays[::2], arrays[1::2])
        described = passed.pop() if len(names) else None
        return cls(trained, tuple(passed), tuple(names.tolist()), described, profile)


def _columns_beside_ids(X: Any) -> tuple[str, ...]:
    """Return the columns that cannot be ids, or none if no column could be one.

    A column could be an id if it has another whole number or text in each row.
    """
    if not (isinstance(X, pd.DataFrame) and X.columns.is_unique):
        return ()
    ids = {name for name, column in X.items() if _could_be_id(column)}
    others = tuple(name for name in X if name not in ids)
    return others if ids and all(isinstance(name, str) for name in others) else ()


def _could_be_id(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column[:100])
    return kind in ("integer", "string") and bool(column[:1000].is_unique and column.is_unique)


def in_order_of(X: Any, table: Any) -> Any:
    """Return `table` with just the columns of `X`, if both are frames and it has them all."""
    are_frames = isinstance(X, pd.DataFrame) and isinstance(table, pd.DataFrame)
    return table[X.columns] if are_frames and X.columns.isin(table.columns).all() else table


def _tables_in(value: Any) -> Iterator[Any]:
    """Yield the tables and the columns of text in `value`, however deep in lists and dicts."""
    value = list(value.values()) if isinstance(value, Mapping) else value
    shape = getattr(value, "shape", (len(value),) if isinstance(value, list | tuple) else ())
    if not shape or not shape[0]:
        return
    if (
        len(shape) > 1
        or all(isinstance(item, str) for item in value)
        or (isinstance(value, list | tuple) and all(map(_is_row_of_numbers, value)))
    ):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tables_in(item)


def _is_row_of_numbers(item: Any) -> bool:
    return isinstance(item, list) and all(isinstance(cell, int | float) for cell in item)
