"""`mlflow-tune sync`: deliver what an outage or a kill left on disk."""

import os
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from mlflow_tune.errors import StoreError
from mlflow_tune.tracking import leftovers
from mlflow_tune.tracking.outbox import Outbox
from mlflow_tune.tracking.store import Store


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
    """With no store named, here or in the environment, each record goes where it was bound."""
    named = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    open_store = cache(Store.open)
    result = SyncResult()
    for outbox in Outbox.on_disk():
        contents = outbox.read()
        try:
            store = open_store(named or contents.public_uri)
            if not leftovers.belongs_to(store, contents):
                raise StoreError(
                    f"Some records are bound for {contents.public_uri}, not {store.public_uri}. "
                    "Run sync again with that as --tracking-uri."
                )
        except StoreError as error:
            result.remaining += len(contents.waiting)
            result.notes.append(str(error))
            continue
        _add(result, leftovers.deliver(store, outbox))
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _add(result: SyncResult, delivery: leftovers.Delivered | None) -> None:
    if delivery is None:
        result.notes.append("A search is still running here, and delivers its own records.")
        return
    result.delivered += delivery.records
    result.remaining += delivery.remaining
    if delivery.remaining:
        result.notes.append(f"The store did not take some records: {delivery.problem}")
