"""Guards NumPy's global generator, which a tracked search must leave where a plain one does."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class Bookmark:
    """The generator's state at one moment."""

    def __init__(self) -> None:
        self._state = np.random.get_state(legacy=False)

    def moved(self) -> bool:
        return not _equal(self._state, np.random.get_state(legacy=False))

    def rewind(self) -> None:
        if self.moved():
            np.random.set_state(self._state)


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_equal(value, second.get(key)) for key, value in first.items())
    return np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second


@contextmanager
def undisturbed() -> Iterator[None]:
    """Take back the block's global draws. It is for work that plain scikit-learn would not do."""
    bookmark = Bookmark()
    try:
        yield
    finally:
        bookmark.rewind()


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """Take back the block's global draws, as `undisturbed` does, and hide its warnings too."""
    with undisturbed(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
