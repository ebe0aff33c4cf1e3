"""Tells whether code runs inside one of our searches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from joblib.parallel import get_active_backend

_is_inside = ContextVar("inside_search", default=False)
_open_depths: list[int] = []  # how deep in joblib's pools each search of this process runs


@contextmanager
def marked_as_search() -> Iterator[None]:
    """Mark the code in this block, and the joblib threads that it starts."""
    token = _is_inside.set(True)
    _open_depths.append(depth := _joblib_depth())
    try:
        yield
    finally:
        _open_depths.remove(depth)
        _is_inside.reset(token)


def inside_search() -> bool:
    """Return True in code that runs inside one of our fits or refits."""
    return _is_inside.get() or _joblib_depth() > min(_open_depths[:], default=float("inf"))


def _joblib_depth() -> int:
    return int(get_active_backend()[0].nesting_level or 0)
