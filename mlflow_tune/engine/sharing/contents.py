"""Finds an object's size and random generators, by pickling it without keeping the bytes."""

import math
import pickle
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np


def size_of(value: Any) -> float:
    """Return the bytes that `value` takes as a pickle, or infinity if it cannot be pickled.

    Arrays are measured where they lie, and not copied.
    """
    try:
        found = _Inventory(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return math.inf
    return sum(found.sizes) + sum(array.nbytes for array in found.arrays.values())


def generators_in(value: Any) -> list[Any]:
    """Return the random generators that `value` holds, at any depth."""
    return _Inventory(value, skip_code=True).generators


class _Inventory(pickle.Pickler):
    def __init__(self, value: Any, *, skip_code: bool = False) -> None:
        self.sizes: list[int] = []
        self.arrays: dict[int, Any] = {}
        self.generators: list[Any] = []
        self._skip_code = skip_code
        sizes = (
            self.sizes
        )  # through `self`, a cycle would keep the arrays until the next collection
        file = SimpleNamespace(write=lambda data: sizes.append(memoryview(data).nbytes))
        super().__init__(file, protocol=5)
        self.dump(value)

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, np.random.RandomState | np.random.Generator):
            self.generators.append(part)
        elif isinstance(part, np.ndarray) and not part.dtype.hasobject:
            whole = (
                part.base if isinstance(part.base, np.ndarray) else part
            )  # a view keeps it alive
            self.arrays[id(whole)] = whole
        elif not (self._skip_code and isinstance(part, FunctionType)):
            return NotImplemented
        return int, ()
