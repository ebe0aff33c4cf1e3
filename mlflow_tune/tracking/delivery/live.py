"""Pages that show a run as it goes. None is queued or kept on disk, as the next one is newer."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

from mlflow_tune.tracking import mlflow_private
from mlflow_tune.tracking.delivery.courier import Courier
from mlflow_tune.tracking.delivery.messages import Message
from mlflow_tune.tracking.delivery.tokens import has_token

FIRST_SECONDS = 2.0  # a shorter search has ended before anybody could look
EVERY_SECONDS = 5.0
_REQUEST_SECONDS = 10

LivePage: TypeAlias = Callable[[], Sequence[Message]]


class LivePages:
    """Asks each running page for its messages every few seconds, in the writer's thread."""

    def __init__(self, courier: Courier) -> None:
        self._courier = courier
        self._pages: list[LivePage] = []
        self._due = time.monotonic() + FIRST_SECONDS

    @contextmanager
    def showing(self, page: LivePage) -> Iterator[None]:
        self._pages.append(page)
        try:
            yield
        finally:
            self._pages.remove(page)

    @property
    def seconds_until_due(self) -> float:
        return max(0.0, self._due - time.monotonic())

    def update_if_due(self) -> None:
        if self.seconds_until_due:
            return
        with suppress(Exception), mlflow_private.single_attempt(_REQUEST_SECONDS):
            for message in [message for page in [*self._pages] for message in page()]:
                if not has_token(str(message.with_ids(self._courier.ids))):
                    self._courier.deliver(message)
        self._due = time.monotonic() + EVERY_SECONDS
