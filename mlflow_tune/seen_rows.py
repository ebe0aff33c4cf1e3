"""All the rows that reached a model's `fit`, by whichever argument, kept as hashes."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlflow_tune.twins import Mask, SeenTable

FEWEST_ROWS = 10  # that a model is scored on, once those that it has seen are left out


@dataclass(frozen=True)
class SeenRows:
    trained: SeenTable
    passed: tuple[SeenTable, ...] = ()  # in fit parameters, as an evaluation set is

    @classmethod
    def of(cls, X: Any, y: Any, fit_params: Mapping[str, Any]) -> "SeenRows":
        passed = (SeenTable.of(in_order_of(X, table)) for table in _tables_in(fit_params))
        return cls(SeenTable.of(X, y), tuple(passed))

    def among(self, X: Any, y: Any, model: Any) -> Mask:
        """Which rows of `X`, given as `model` takes them, it must not be scored on."""
        forms = [X]
        if self.passed and len(getattr(model, "steps", ())) > 1:
            # A pipeline hands an evaluation set straight to its last step, so users transform it.
            with suppress(Exception):
                forms.append(model[:-1].transform(X))
        in_passed = (table.among(form) for table in self.passed for form in forms)
        seen: Mask = np.any([self.trained.among(X, y), *in_passed], axis=0)
        return seen

    def to_bytes(self) -> bytes:
        content, tables = io.BytesIO(), (self.trained, *self.passed)
        arrays: list[Any] = [array for each in tables for array in (each.rows, each.expected)]
        np.savez(content, *arrays)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "SeenRows":
        with np.load(io.BytesIO(content)) as stored:
            arrays = [*stored.values()]
        trained, *passed = map(SeenTable, arrays[::2], arrays[1::2])
        return cls(trained, tuple(passed))


def in_order_of(X: Any, table: Any) -> Any:
    """`table` with just the columns of `X`, if both name their columns and it has them all."""
    are_frames = isinstance(X, pd.DataFrame) and isinstance(table, pd.DataFrame)
    return table[X.columns] if are_frames and X.columns.isin(table.columns).all() else table


def _tables_in(value: Any) -> Iterator[Any]:
    """Rows of numbers, DataFrames and columns of text, however deep in lists and dicts."""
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
