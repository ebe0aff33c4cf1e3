"""The one writer: takes messages at once, and delivers them in order from a thread of its own."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from mlflow_tune.tracking.delivery.attempts import Delivery
from mlflow_tune.tracking.delivery.courier import Courier
from mlflow_tune.tracking.delivery.live import LivePages
from mlflow_tune.tracking.delivery.messages import (
    AddCandidate,
    Decoration,
    LogProgress,
    Message,
    SetStatus,
)
from mlflow_tune.tracking.delivery.outbox import Outbox
from mlflow_tune.tracking.store import Store

PATIENCE_SECONDS = 30.0  # without a single delivery, before we stop waiting for the store
_BATCH_SIZE = 256
_TRANSACTION_SECONDS = 0.25
_SERVER_CONNECTIONS = 4
_UNORDERED = (AddCandidate, LogProgress)


class Writer:
    """Takes messages from the thread that fits, and delivers them to one store.

    `send` writes the message to the outbox and returns at once. A thread of the writer's own then
    delivers the messages in order, except that candidates and progress points may overtake each
    other. It tries each until it has arrived or the store refuses it for good, and adds a receipt
    to the outbox. `settle` waits for that thread. After `close`, what has no receipt stays on disk.
    Between deliveries, the same thread updates the pages in `live`.

    Any thread may call any method: `_changed` guards the queue and the counts. `ids` only grows.
    """

    def __init__(self, store: Store, outbox: Outbox | None = None) -> None:
        """Start delivering, from a new outbox or from `outbox`, which the caller has claimed."""
        self.store = store
        self.outbox = outbox or Outbox.create(store.public_uri)
        contents = self.outbox.read()
        self.ids = contents.ids
        self.problem = "no answer"  # why deliveries fail, if they do
        self._courier = Courier(store, self.outbox, self.ids)
        self.live = LivePages(self._courier)
        self._numbers = itertools.count(len(contents.messages))
        self._queue = deque(replace(message, again=True) for message in contents.waiting)
        self._undelivered = len(self._queue)
        self._refused = 0
        # Between batches. A server works beside the fits, so it should not be kept waiting.
        self._pause = 0.05 if store.is_server else 0.5
        self._changed = threading.Condition()
        self._last_delivery = time.monotonic()
        self._is_awaited = self._has_given_up = self._is_closed = False
        threading.Thread(target=self._work, name="mlflow-tune-writer", daemon=True).start()

    @property
    def undelivered(self) -> int:
        return self._undelivered

    def resolve(self, id_or_token: str) -> str:
        return self.ids.get(id_or_token, id_or_token)

    def send(self, message: Message) -> None:
        with self._changed:
            message = replace(message, number=next(self._numbers))
            self.outbox.append(message.to_json())
            self._queue.append(message)
            self._undelivered += 1
            if len(self._queue) == 1:
                self._changed.notify_all()

    def settle(self, patience: float | None = None) -> bool:
        """Wait while deliveries go on, and return whether every message has arrived.

        Some remain if the store refused them, or took none for `patience` seconds.
        """
        with self._changed:
            self._is_awaited, asked = True, time.monotonic()
            self._changed.notify_all()
            while self._undelivered > self._refused and not (self._has_given_up or self._is_closed):
                quiet = time.monotonic() - max(asked, self._last_delivery)
                if quiet > (patience or PATIENCE_SECONDS):
                    self._has_given_up = patience is None
                    break
                self._changed.wait(0.1)
            self._is_awaited = False
            return self._undelivered == 0

    def close(self) -> None:
        """Stop, and leave on disk whatever has not arrived."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            if self._undelivered:
                self.outbox.persist()
            self.outbox.release(delete=not self._undelivered)

    def _work(self) -> None:
        while not self._is_closed:
            if batch := self._next_batch():
                self._deliver_batch(batch)
            if not self._is_closed:
                self.live.update_if_due()

    def _deliver_batch(self, batch: list[Message]) -> None:
        candidates = [message for message in batch if isinstance(message, AddCandidate)]
        if self.store.is_sqlite:
            candidates = self._deliver_in_transactions(candidates)
        self._deliver_side_by_side(candidates if _is_unordered(batch[0]) else batch)
        points = [message for message in batch if isinstance(message, LogProgress)]
        for _, group in itertools.groupby(points, key=lambda message: message.run):
            same_run = list(group)
            metrics = [point for message in same_run for point in message.metrics]
            self._record(same_run, arrived=self._deliver(replace(same_run[0], metrics=metrics)))

    def _next_batch(self) -> list[Message]:
        """Wait for and take one message, or a stretch of candidates and points in any order.

        Return nothing if the live pages fall due first.
        """
        with self._changed:
            timeout = self.live.seconds_until_due
            if not self._changed.wait_for(lambda: self._queue or self._is_closed, timeout):
                return []
            if not self._is_closed and _is_unordered(self._queue[0]):
                self._changed.wait_for(self._should_hurry, self._pause)
            if self._is_closed:
                return []
            first = itertools.islice(self._queue, _BATCH_SIZE)
            unordered = sum(1 for _ in itertools.takewhile(_is_unordered, first))
            return [self._queue.popleft() for _ in range(max(1, unordered))]

    def _should_hurry(self) -> bool:
        is_rested = time.monotonic() - self._last_delivery > self._pause
        return self._is_awaited or self._is_closed or is_rested or len(self._queue) >= _BATCH_SIZE

    def _deliver_in_transactions(self, candidates: list[AddCandidate]) -> list[AddCandidate]:
        """Deliver candidates in SQLite transactions, and return those that did not go through."""
        while candidates and not self._is_closed:
            count = self._courier.deliver_at_once(candidates, _TRANSACTION_SECONDS)
            if not count:
                break
            self._record(candidates[:count], arrived=True)
            if candidates := candidates[count:]:
                time.sleep(_TRANSACTION_SECONDS / 25)  # another program's turn to write
        return candidates

    def _deliver_side_by_side(self, messages: Sequence[Message]) -> None:
        """Deliver messages several at a time to a server, and one by one to a database.

        A server's latency can be overlapped. A database file gains nothing from it.
        """
        shared = iter(messages)

        def deliver_some() -> None:
            for message in shared:
                self._record([message], arrived=self._deliver(message))

        extra = min(len(messages), _SERVER_CONNECTIONS) - 1 if self.store.is_server else 0
        # Daemon threads, not a pool: a stalled request must not keep the process from exiting.
        helpers = [threading.Thread(target=deliver_some, daemon=True) for _ in range(extra)]
        for helper in helpers:
            helper.start()
        deliver_some()
        for helper in helpers:
            helper.join()

    def _deliver(self, message: Message) -> bool:
        """Try until it arrives, the store refuses it for good, or this writer is closed."""
        if self._refused and isinstance(message, SetStatus) and message.status == "FINISHED":
            # A run with a part missing is not finished. The message stays, for `sync`.
            self._deliver(replace(message, status="FAILED"))
            return False
        delivery = Delivery(self.store, self._courier, message)
        while not self._is_closed:
            if delivery.attempt():
                return True
            if delivery.is_hopeless and isinstance(message, Decoration):
                return True
            if not self._refused:
                self.problem = delivery.problem
            if delivery.is_hopeless:
                break
            self.outbox.persist()
            time.sleep(delivery.pause)
        return False

    def _record(self, messages: Sequence[Message], *, arrived: bool) -> None:
        with self._changed:
            if self._is_closed:
                return
            if arrived:
                for message in messages:
                    self.outbox.add_receipt(message, self.ids)
                self._undelivered -= len(messages)
            else:
                self._refused += len(messages)
            self._last_delivery, self._has_given_up = time.monotonic(), False
            if self._undelivered == self._refused:
                self._changed.notify_all()


def _is_unordered(message: Message) -> bool:
    return isinstance(message, _UNORDERED)
