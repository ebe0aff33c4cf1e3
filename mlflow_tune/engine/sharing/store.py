"""Shared results that a process keeps between tasks, within a cap on memory."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from mlflow_tune.engine.sharing.contents import size_of

MEMORY_CAP = 512 * 2**20  # bytes in each process
_IDLE_SECONDS = 30.0  # a worker is not told that a search has ended

Key: TypeAlias = tuple[str, ...]  # starts with the job's token


class Store:
    """Drops what was used longest ago."""

    def __init__(self, cap: int = MEMORY_CAP) -> None:
        self.cap = cap
        self._lock = threading.Lock()
        self._entries: OrderedDict[Key, tuple[Any, float]] = OrderedDict()
        self._dropped: set[Key] = set()
        self._bytes = 0.0
        self._users = 0
        self._last_used = 0.0
        self._sweeper: threading.Timer | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """A fit may take far longer than the idle time, and the next one still needs the store."""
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
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Key, value: Any, n_folds: int) -> bool:
        """Returns False if memory is short: it is too big, or was pushed out once before."""
        size = size_of(value)
        # Folds take turns, so keeping only some of them would push each out just before its use.
        if size * n_folds > self.cap:
            return False
        with self._lock:
            self._remove(key)
            self._entries[key] = value, size
            self._bytes += size
            while self._bytes > self.cap:
                self._dropped.add(oldest := next(iter(self._entries)))
                self._remove(oldest)
            self._sweep_later()
            return key not in self._dropped

    def forget(self, token: str) -> None:
        """Drop all that belongs to one search."""
        with self._lock:
            for key in [key for key in self._entries if key[0] == token]:
                self._remove(key)
            self._dropped = {key for key in self._dropped if key[0] != token}
            if self._sweeper and not self._entries:
                self._sweeper.cancel()
                self._sweeper = None

    def _remove(self, key: Key) -> None:
        self._bytes -= self._entries.pop(key, (None, 0))[1]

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
                return
            self._entries.clear()
            self._dropped.clear()
            self._bytes = 0.0


STORE = Store()
