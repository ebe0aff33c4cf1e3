"""Shared results that a process keeps between tasks, within a cap on memory."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, TypeAlias

from cachetools import LRUCache

from mlflow_tune.engine.sharing.contents import size_of

MEMORY_CAP = 512 * 2**20  # bytes in each process
_IDLE_SECONDS = 30.0  # a worker is not told that a search has ended

Key: TypeAlias = tuple[str, ...]  # starts with the search's token


class SharedCache:
    """Holds results by key, and drops those that were used longest ago."""

    def __init__(self, cap: int = MEMORY_CAP) -> None:
        self.cap = cap
        self._lock = threading.Lock()
        self._entries: LRUCache[Key, tuple[Any, float]] = LRUCache(cap, getsizeof=itemgetter(1))
        self._ever_held: set[Key] = set()
        self._users = 0
        self._last_used = 0.0
        self._sweeper: threading.Timer | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the entries through a fit, which may take far longer than the idle time."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                self._last_used = time.monotonic()

    def get(self, key: Key) -> Any:
        with self._lock:
            return self._entries.get(key, (None,))[0]

    def put(self, key: Key, value: Any, n_folds: int) -> bool:
        """Keep `value`, and return False if it is too big to keep or was pushed out before."""
        size = size_of(value)
        # Folds take turns, so keeping only some of them would push each out just before its use.
        if size * n_folds > self.cap:
            return False
        with self._lock:
            was_pushed_out = key in self._ever_held and key not in self._entries
            self._entries[key] = value, size
            self._ever_held.add(key)
            self._sweep_later()
            return not was_pushed_out

    def forget(self, token: str) -> None:
        """Drop all that belongs to one search."""
        with self._lock:
            for key in [key for key in self._ever_held if key[0] == token]:
                self._entries.pop(key, None)
                self._ever_held.remove(key)
            if self._sweeper and not self._entries:
                self._sweeper.cancel()
                self._sweeper = None

    def _sweep_later(self) -> None:
        if self._sweeper is None:
            self._sweeper = threading.Timer(_IDLE_SECONDS, self._sweep)
            self._sweeper.daemon = True
            self._sweeper.start()

    def _sweep(self) -> None:
        with self._lock:
            self._sweeper = None
            if self._users or time.monotonic() - self._last_used < _IDLE_SECONDS:
                self._sweep_later()
            else:
                self._entries.clear()
                self._ever_held.clear()


CACHE = SharedCache()
