"""Messages for the store, kept on disk from before they are sent until all have arrived.

An outbox is a folder. Its `journal.jsonl` holds a header, then messages and receipts, a line
each. Files that a message sends lie beside it. The process that uses an outbox holds its lock.
"""

import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mlflow_tune.errors import TuneError
from mlflow_tune.tracking.delivery.messages import Creation, Message, SetStatus, StartRun

FORMAT_VERSION = 1


def _homes() -> list[Path]:
    """Return the two folders for outboxes. The second serves if the current one is read-only."""
    return [Path.cwd() / ".mlflow-tune", Path.home() / ".cache" / "mlflow-tune"]


class Outbox:
    """The folder in which one writer keeps its messages and their files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / "lock", thread_local=False)
        self._journal = folder / "journal.jsonl"
        self._writing = threading.Lock()

    @classmethod
    def create(cls, public_uri: str) -> "Outbox":
        """Make and claim a new outbox for the store at `public_uri`."""
        here, fallback = _homes()
        home = here if os.access(here.parent, os.W_OK) else fallback
        outbox = cls(home / f"outbox-{time.time_ns()}-{uuid.uuid4().hex[:8]}")
        outbox.folder.mkdir(parents=True)
        if not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")
        outbox.claim()
        outbox.append({"format": FORMAT_VERSION, "store": public_uri})
        return outbox

    @classmethod
    def on_disk(cls) -> Iterator["Outbox"]:
        """Yield the outboxes of each home folder, oldest first, including those in use."""
        for home in _homes():
            yield from (cls(path.parent) for path in sorted(home.glob("outbox-*/journal.jsonl")))

    def claim(self) -> bool:
        """Lock the outbox and open it for writing. Return False if a living process has it."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        self._file = self._journal.open("a", encoding="ascii")
        return True

    def append(self, entry: Mapping[str, Any]) -> None:
        # The line break comes first, so a line that a crash cut short never spoils the next.
        line = "\n" + json.dumps(entry, separators=(",", ":"))
        with self._writing:
            if not self._file.closed:
                self._file.write(line)
                self._file.flush()

    def add_receipt(self, message: Message, ids: dict[str, str]) -> None:
        made = {message.token: ids[message.token]} if isinstance(message, Creation) else {}
        self.append({"delivered": message.number, "ids": made})

    def read(self) -> "Journal":
        entries = []
        with suppress(FileNotFoundError), self._journal.open(encoding="ascii") as lines:
            for line in lines:
                with suppress(json.JSONDecodeError):
                    entries.append(json.loads(line))
        if entries and entries[0].get("format") != FORMAT_VERSION:
            raise TuneError(
                f"{self.folder} was written by a newer mlflow-tune. Upgrade to deliver it."
            )
        return Journal(entries)

    def new_path(self) -> Path:
        return self.folder / uuid.uuid4().hex

    def path(self, file: str) -> Path:
        return self.folder / Path(file).name

    def persist(self) -> None:
        """Make the journal outlast a power cut too."""
        with self._writing:
            if not self._file.closed:
                os.fsync(self._file.fileno())

    def release(self, *, delete: bool = False) -> None:
        with self._writing:
            self._file.close()
        if delete:
            self._journal.unlink(missing_ok=True)
        self._lock.release()
        if delete:
            shutil.rmtree(self.folder, ignore_errors=True)


class Journal:
    """The contents of an outbox: its store, its messages, those still waiting, and known ids."""

    def __init__(self, entries: list[dict[str, Any]]) -> None:
        receipts = [entry for entry in entries if "delivered" in entry]
        delivered = {receipt["delivered"] for receipt in receipts}
        self.public_uri: str = entries[0]["store"] if entries else ""
        self.ids: dict[str, str] = {
            token: id_ for each in receipts for token, id_ in each["ids"].items()
        }
        self.messages = [Message.from_json(entry) for entry in entries if "kind" in entry]
        self.waiting = [each for each in self.messages if each.number not in delivered]

    def runs(self) -> list[str]:
        """Return the runs that it writes to, by id where that is known and else by token."""
        named = (each.run for each in self.messages)
        return list(dict.fromkeys(self.ids.get(run, run) for run in named))

    def open_runs(self) -> list[str]:
        """Return the runs that it started or continued, and did not end."""
        latest = {
            self.ids.get(each.run, each.run): getattr(each, "status", "RUNNING")
            for each in self.messages
            if type(each) in (StartRun, SetStatus)
        }
        return [run for run, status in latest.items() if status == "RUNNING"]
