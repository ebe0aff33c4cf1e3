"""A run that can be written to. Each write returns at once, and the writer delivers it."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.messages import (
    Attach,
    Creation,
    DescribeExperiment,
    Log,
    LogModel,
    Message,
    RunData,
    SetStatus,
)
from mlflow_tune.tracking.delivery.tokens import new_token
from mlflow_tune.tracking.delivery.writer import Writer

_TAG_LIMIT = 8000
_PARAM_LIMIT = 6000
_SUMMARY_LIMIT = 250

Entries = Mapping[str, Any]


def now_ms() -> int:
    return int(time.time() * 1000)


def tag_texts(tags: Entries | None) -> dict[str, str]:
    """Return the tags as storable text: servers take only text, though SQLite takes anything."""
    return {key: names.storable(str(value), _TAG_LIMIT) for key, value in (tags or {}).items()}


def batch(
    tags: Entries | None, params: Entries | None, metrics: Entries | None, at_ms: int, step: int = 0
) -> RunData:
    """Return tags, params and metrics in the form that a message carries and a store takes."""
    return {
        "tags": tag_texts(tags),
        "params": {
            names.key(key): names.storable(redact(str(value)), _PARAM_LIMIT)
            for key, value in (params or {}).items()
        },
        "metrics": [
            [names.key(key), float(value), at_ms, step] for key, value in (metrics or {}).items()
        ],
    }


@dataclass(frozen=True)
class LiveState:
    """What a run shows while it is under way."""

    markdown: str
    summary: str
    metrics: Entries = field(default_factory=dict)
    step: int = 0


class OpenRun:
    """Turns writes to one run into messages for its writer."""

    def __init__(self, writer: Writer, id_or_token: str, experiment_id: str, source: Entries):
        self.writer = writer
        self.store = writer.store
        self.experiment_id = experiment_id
        self.source = dict(source)  # user, source and commit tags
        self.status = "FINISHED"  # how it ends, unless an exception says otherwise
        self.is_listed = False  # in its experiment's description
        self._id_or_token = id_or_token

    @property
    def id(self) -> str:
        """The run's id or, until the store has given one, a token that serves in its place."""
        return self.writer.resolve(self._id_or_token)

    def other(self, id_or_token: str) -> "OpenRun":
        """Return another run of this experiment, written through the same writer."""
        return OpenRun(self.writer, id_or_token, self.experiment_id, self.source)

    def send(self, message: Message) -> None:
        """Send a message about this run."""
        self.writer.send(replace(message, run=self._id_or_token))

    def create(self, message: Creation) -> str:
        """Send a message that makes something, and return a token for its id."""
        token = new_token()
        self.send(replace(message, token=token, experiment_id=self.experiment_id))
        return token

    def log(
        self,
        *,
        tags: Entries | None = None,
        params: Entries | None = None,
        metrics: Entries | None = None,
    ) -> None:
        self.send(Log(**batch(tags, params, metrics, now_ms())))

    def describe(self, markdown: str, summary: str = "") -> None:
        """Rewrite our part of the description, and the run's line in its experiment's."""
        self.log(tags={names.DESCRIPTION: markdown} | self._summary_tag(summary))

    def _summary_tag(self, summary: str) -> dict[str, str]:
        is_wanted = summary and self.is_listed
        return {names.SUMMARY: shortened(redact(summary), _SUMMARY_LIMIT)} if is_wanted else {}

    def live(self, state: Callable[[], LiveState | None]) -> AbstractContextManager[None]:
        """Show what `state` returns every few seconds of the block. Another thread calls it."""
        shown_summaries = set()

        def messages() -> list[Message]:
            if (now := state()) is None:
                return []
            tags = {names.DESCRIPTION: now.markdown} | self._summary_tag(now.summary)
            page = Log(run=self._id_or_token, **batch(tags, None, now.metrics, now_ms(), now.step))
            if not self.is_listed or now.summary in shown_summaries:
                return [page]
            shown_summaries.add(now.summary)
            return [page, DescribeExperiment(run=self._id_or_token)]

        return self.writer.live.showing(messages)

    def attach(self, name: str, content: str | bytes) -> None:
        path = self.writer.outbox.new_path()
        is_text = isinstance(content, str)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        self.send(Attach(name=name, file=path.name, is_text=is_text))

    def log_model(self, model: LogModel, save: Callable[[Path], None]) -> str:
        """Log the model whose folder `save` writes, and return a token for its id."""
        path = self.writer.outbox.new_path()
        save(path)
        return self.create(replace(model, file=path.name))

    def set_status(self, status: str) -> None:
        self.send(SetStatus(status=status, end=None if status == "RUNNING" else now_ms()))

    def settle(self) -> bool:
        """Wait for all that was written so far, and return False if some still waits on disk."""
        return self.writer.settle()
