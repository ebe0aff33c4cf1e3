"""Delivers the outboxes that an outage or a kill left on disk, as `mlflow-tune sync` does."""

import os
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from mlflow_tune.errors import StoreError
from mlflow_tune.tracking.delivery.messages import DescribeExperiment, DescribeKilled, SetStatus
from mlflow_tune.tracking.delivery.outbox import Journal, Outbox
from mlflow_tune.tracking.delivery.tokens import is_token
from mlflow_tune.tracking.delivery.writer import Writer
from mlflow_tune.tracking.open_run import now_ms
from mlflow_tune.tracking.queries import get_run
from mlflow_tune.tracking.store import Store


@dataclass(frozen=True)
class Delivered:
    records: int
    remaining: int
    problem: str
    killed: int  # runs that it ended


def belongs_to(store: Store, contents: Journal) -> bool:
    """Return whether an outbox's messages are meant for `store`.

    They are if the URI is the same or, as a server may have moved, if both know the same run.
    """
    if contents.public_uri == store.public_uri:
        return True
    known = next((run for run in contents.runs() if not is_token(run)), None)
    return known is not None and get_run(store, known) is not None


def deliver(store: Store, outbox: Outbox) -> Delivered | None:
    """Deliver what waits in an outbox, and end the runs that it left open as KILLED.

    Return None, and do nothing, if a living process is still using the outbox.
    """
    if not outbox.claim():
        return None
    contents = outbox.read()
    writer = Writer(store, outbox)
    try:
        # Its process is gone, so nothing else will ever end these.
        for run in contents.open_runs():
            writer.send(SetStatus(run=run, status="KILLED", end=now_ms(), again=True))
            writer.send(DescribeKilled(run=run))
        for run in contents.open_runs()[:1]:
            writer.send(DescribeExperiment(run=run))
        writer.settle()
    finally:
        writer.close()
    delivered = max(0, len(contents.waiting) - writer.undelivered)
    return Delivered(delivered, writer.undelivered, writer.problem, len(contents.open_runs()))


def deliver_all(store: Store) -> set[str]:
    """Deliver what waits here for `store`, and return the runs that living processes have open."""
    in_use: set[str] = set()
    for outbox in Outbox.on_disk():
        contents = outbox.read()
        if belongs_to(store, contents) and deliver(store, outbox) is None:
            in_use.update(contents.open_runs())
    return in_use


@dataclass
class SyncResult:
    delivered: int = 0
    remaining: int = 0  # if any, the CLI exits 1
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {"delivered": self.delivered, "remaining": self.remaining, "notes": self.notes}

    def __str__(self) -> str:
        if not (self.delivered or self.remaining):
            return "\n".join([*self.notes, "Nothing is waiting to be delivered."])
        left = f" {self.remaining} stay on disk." if self.remaining else ""
        return "\n".join([*self.notes, f"Delivered {self.delivered} records.{left}"])


def sync(tracking_uri: str | None = None) -> SyncResult:
    """Deliver every outbox on disk, and return how many records arrived and how many remain.

    With no store named, here or in the environment, each record goes where it was bound.
    """
    named = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    open_store = cache(Store.open)
    result = SyncResult()
    for outbox in Outbox.on_disk():
        contents = outbox.read()
        try:
            store = open_store(named or contents.public_uri)
            if not belongs_to(store, contents):
                raise StoreError(
                    f"Some records are bound for {contents.public_uri}, not {store.public_uri}. "
                    "Run sync again with that as --tracking-uri."
                )
        except StoreError as error:
            result.remaining += len(contents.waiting)
            result.notes.append(str(error))
            continue
        _add(result, deliver(store, outbox))
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _add(result: SyncResult, delivery: Delivered | None) -> None:
    if delivery is None:
        result.notes.append("A search is still running here, and delivers its own records.")
        return
    result.delivered += delivery.records
    result.remaining += delivery.remaining
    if delivery.killed and not delivery.remaining:
        result.notes.append("The runs of a process that has died are now marked as killed.")
    if delivery.remaining:
        result.notes.append(f"The store did not take some records: {delivery.problem}")
