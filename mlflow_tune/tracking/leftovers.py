"""Outboxes that an outage or a kill left on disk."""

from dataclasses import dataclass

from mlflow_tune.tracking.outbox import Contents, Outbox
from mlflow_tune.tracking.run import now_ms
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.tokens import is_token
from mlflow_tune.tracking.writer import Writer


@dataclass(frozen=True)
class Delivered:
    records: int
    remaining: int
    problem: str


def belongs_to(store: Store, contents: Contents) -> bool:
    """By its URI or, as a server may have moved, by a run that both know."""
    if contents.public_uri == store.public_uri:
        return True
    known = next((run for run in contents.runs() if not is_token(run)), None)
    return known is not None and store.get_run(known) is not None


def deliver(store: Store, outbox: Outbox) -> Delivered | None:
    """None if a living process is still using the outbox."""
    if not outbox.claim():
        return None
    contents = outbox.read()
    writer = Writer(store, outbox)
    try:
        # Its process is gone, so nothing else will ever end these.
        for run in contents.open_runs():
            status = {"status": "KILLED", "end": now_ms(), "again": True}
            writer.send({"kind": "status", "run": run, **status})
        writer.settle()
    finally:
        writer.close()
    delivered = max(0, len(contents.waiting) - writer.undelivered)
    return Delivered(delivered, writer.undelivered, writer.problem)


def deliver_all(store: Store) -> set[str]:
    """Deliver what waits here for `store`. Returns the runs that living processes have open."""
    in_use: set[str] = set()
    for outbox in Outbox.on_disk():
        contents = outbox.read()
        if belongs_to(store, contents) and deliver(store, outbox) is None:
            in_use.update(contents.open_runs())
    return in_use
