"""Records the warnings of each fit, silenced or not, while other threads warn as usual.

`warnings.catch_warnings` cannot do this: it is global, so fits in threads would get each other's.
Instead, one filter matches only in threads that are recording, and sends their warnings to a hook.
"""

import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

from mlflow_tune.shared_context import shared

# Python hides these by default, and they say nothing about a candidate.
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


@dataclass
class _Recording:
    echo: bool
    texts: list[str] = field(default_factory=list)
    shown: dict[Any, Any] = field(default_factory=dict)  # Python's registry, for "default"
    passing_on: bool = False


class _ThisThread(threading.local):
    recording: _Recording | None = None


_thread = _ThisThread()


class _MatchesWhileRecording(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _thread.recording is not None and not _thread.recording.passing_on


class _Recorded(Warning, metaclass=_MatchesWhileRecording):
    """A filter category that matches every warning of a recording thread, and no other."""


@shared
@contextmanager
def listening(filters: Sequence[Any]) -> Iterator[None]:
    """Install the hook while any search is fitting. `filters` are the calling process's."""
    with warnings.catch_warnings():
        warnings.filters[:] = filters  # type: ignore[index]
        warnings.simplefilter("always", _Recorded)
        warnings.showwarning = partial(_show, warnings.showwarning)
        yield


@contextmanager
def recorded(*, echo: bool) -> Iterator[list[str]]:
    """Collect this thread's warnings as "Category: text". With `echo`, show them as usual too."""
    outer, _thread.recording = _thread.recording, (recording := _Recording(echo))
    if not warnings.filters or warnings.filters[0][2] is not _Recorded:
        warnings.simplefilter("always", _Recorded)
    try:
        yield recording.texts
    finally:
        _thread.recording = outer


def _show(
    usual: Any, message: Any, category: type[Warning], filename: str, lineno: int, *rest: Any
) -> None:
    recording = _thread.recording
    if recording is None or recording.passing_on:
        if recording is None or recording.echo:
            usual(message, category, filename, lineno, *rest)
        return
    # The caller's own filters now have their say: "error" raises from here, into the fit.
    recording.passing_on = True
    try:
        module = _module_of(filename)
        warnings.warn_explicit(message, category, filename, lineno, module, recording.shown)
    finally:
        recording.passing_on = False
    if not issubclass(category, _FOR_DEVELOPERS):
        recording.texts.append(f"{category.__name__}: {message}")


def _module_of(filename: str) -> str:
    """Return the name of a file's module, which filters match on but the hook is not given."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != filename:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else filename
