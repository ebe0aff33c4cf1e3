"""Decides whether, and when, a message that failed is sent again."""

import time
from dataclasses import replace

from mlflow_tune.tracking import mlflow_private
from mlflow_tune.tracking.delivery.courier import Courier
from mlflow_tune.tracking.delivery.messages import Message
from mlflow_tune.tracking.failures import is_transient
from mlflow_tune.tracking.store import Store

_REQUEST_SECONDS = 10  # doubled after each timeout, for a store that is slow rather than dead
_TRIES_ON_A_HEALTHY_STORE = 15


class Delivery:
    """The attempts to deliver one message."""

    def __init__(self, store: Store, courier: Courier, message: Message) -> None:
        self._store, self._courier, self._message = store, courier, message
        self._failures = self._failures_while_healthy = self._timeouts = 0
        self.problem = ""
        self.is_hopeless = False

    @property
    def pause(self) -> float:
        return min(0.02 * 2.0 ** min(self._failures, 6), 1.0)

    def attempt(self) -> bool:
        """Try once, and return whether the message arrived. If not, `problem` says why."""
        seconds = _REQUEST_SECONDS * 2 ** min(self._timeouts, 4)
        started = time.monotonic()
        try:
            with mlflow_private.single_attempt(seconds):
                self._courier.deliver(self._message)
        except Exception as error:  # noqa: BLE001 - no failure may stop the other deliveries
            self._failures += 1
            self._timeouts += time.monotonic() - started >= seconds
            self._message = replace(self._message, again=True, timed_out=self._timeouts > 0)
            self.problem = self._store.reason(error)
            self.is_hopeless = not is_transient(error) or self._fails_alone()
            return False
        return True

    def _fails_alone(self) -> bool:
        """Probe the store, and return whether it keeps failing on this message while healthy.

        Such a message must not hold up the others.
        """
        try:
            self._store.probe()
        except Exception:  # noqa: BLE001
            self._failures_while_healthy = 0
        else:
            self._failures_while_healthy += 1
        return self._failures_while_healthy >= _TRIES_ON_A_HEALTHY_STORE
