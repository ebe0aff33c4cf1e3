"""Gets a search's data to each Dask worker once.

As a future it would be lost with its last holder if scattered, and sent again and again as Dask
trims replicas. A worker plugin has neither fault: the scheduler keeps it, and hands it to every
worker that joins or restarts.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from mlflow_tune.engine.sharing.cache import CACHE


@dataclass
class Ticket:
    """What a task carries in place of the data."""

    parcel: str
    position: int
    item: Any = None  # stays behind; joblib does not use a cluster that is down to one thread

    def __reduce__(self) -> tuple[Any, ...]:
        return Ticket, (self.parcel, self.position)

    def redeem(self) -> Any:
        return self.item or get_worker().plugins[self.parcel].items[self.position]


@contextmanager
def delivery(client: Any, token: str) -> Iterator[Callable[[str, Sequence[Any]], list[Ticket]]]:
    """Yield a function that sends data to every worker and returns a ticket for each item.

    The data is removed from the cluster when the block ends.
    """
    search = f"mlflow-tune-{token}"
    sent = set()

    def send(key: str, items: Sequence[Any]) -> list[Ticket]:
        name = f"{search}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
        if name not in sent:
            sent.add(name)
            client.register_plugin(_DataPlugin(items, token), name=name)
        return [Ticket(name, position, item) for position, item in enumerate(items)]

    client.register_plugin(_CleanUpPlugin(search, client.id), name=search)
    try:
        yield send
    finally:
        # Losing the cluster must not hide how the search ended. `_CleanUpPlugin` clears the rest.
        with suppress(Exception):
            for name in sent:
                client.unregister_worker_plugin(name)
            client.unregister_scheduler_plugin(search)


class _DataPlugin(WorkerPlugin):
    def __init__(self, items: Sequence[Any], token: str) -> None:
        self._packed = cloudpickle.dumps(items)
        self._token = token

    def setup(self, worker: Any) -> None:
        self.items = pickle.loads(self._packed)
        del self._packed

    def teardown(self, worker: Any) -> None:
        CACHE.forget(self._token)


class _CleanUpPlugin(SchedulerPlugin):
    """Clears up after a caller that was killed."""

    def __init__(self, search: str, caller: str) -> None:
        self._search = search
        self._caller = caller

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._caller:
            scheduler.loop.add_callback(self._clear, scheduler)

    async def _clear(self, scheduler: Any) -> None:
        scheduler.remove_plugin(self._search)
        for name in [name for name in scheduler.worker_plugins if name.startswith(self._search)]:
            await scheduler.unregister_worker_plugin(None, name)
