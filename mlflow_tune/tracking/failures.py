"""Tells a failure that will pass from one that will not, and waits out the first kind."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import requests
import tenacity
from mlflow.exceptions import MlflowException

NETWORK_CAUSE = (
    r"Connection (refused|reset|aborted)|Failed to resolve|(Read|Connection) timed out"
    r"|(?<=too many )\d+ error responses"
)


def is_transient(error: BaseException) -> bool:
    """Return whether the same call may succeed later."""
    if isinstance(error, MlflowException):
        status = error.get_http_status_code()
    elif isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
    else:
        return isinstance(error, requests.RequestException | ConnectionError | TimeoutError)
    return bool(status in (408, 429) or status >= 500)


def is_missing(error: MlflowException) -> bool:
    return bool(error.error_code == "RESOURCE_DOES_NOT_EXIST")


def in_time(call: Callable[[], object], seconds: float) -> None:
    """Run `call`, and raise TimeoutError if it takes longer than `seconds`.

    It runs in a thread, since a database driver takes no deadline.
    """
    answer: Future[object] = Future()

    def attempt() -> None:
        try:
            answer.set_result(call())
        except Exception as error:  # noqa: BLE001 - raised again by answer.result
            answer.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    answer.result(timeout=seconds)


def retried(call: Callable[[], Any], seconds: float) -> Any:
    """Return the result of `call`, repeating it for `seconds` while its failure may pass."""
    again = tenacity.retry_if_exception(is_transient)
    limits = {"stop": tenacity.stop_after_delay(seconds), "wait": tenacity.wait_fixed(0.25)}
    return tenacity.Retrying(retry=again, reraise=True, **limits)(call)  # type: ignore[arg-type]
