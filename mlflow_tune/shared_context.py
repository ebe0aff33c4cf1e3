"""Lets several threads hold one process-wide setting at the same time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


def shared(context: Callable[..., AbstractContextManager[Any]]) -> Callable[..., Any]:
    """Make a context manager that its first user enters and its last user leaves."""
    lock, undo, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def held(*arguments: Any) -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(context(*arguments))
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return held
