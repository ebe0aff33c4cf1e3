"""Parses YAML 1.2 into plain data, within limits that are checked before anything is built."""

from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mlflow_tune.errors import InputError

MAX_BYTES = 128 * 1024
_MAX_EXPANDED = 4 * MAX_BYTES
_MAX_DEPTH = 32


def parse_yaml(content: bytes, name: str) -> Any:
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{name} is larger than {MAX_BYTES // 1024} KiB, the limit for a config. "
            "Write long lists of values as ranges, and large models as a factory."
        )
    try:
        _check_expansion(YAML(typ="safe", pure=True).parse(content), name)
        return YAML(typ="safe", pure=True).load(content)
    except InputError:
        raise
    except MarkedYAMLError as error:
        # Not `str(error)`, which quotes the line, and with it whatever secret stands there.
        problem = str(error.problem).partition(" with value")[0]
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line} is not valid YAML: {problem}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is not valid YAML in UTF-8: {reason}.") from None


def _check_expansion(stream: Iterable[Any], name: str) -> None:
    """Raise if the YAML would be too large or too deep with its aliases expanded.

    Aliases let a few lines stand for gigabytes.
    """
    anchored: dict[str, tuple[float, int]] = {}  # the size and height of what each anchor marks
    enclosing: list[list[Any]] = []  # anchor, total and depth at its start; deepest level since
    total = 0.0
    for event in stream:
        size, height = 1.0, 0
        if isinstance(event, events.AliasEvent):
            size, height = anchored.get(event.anchor, (size, height))
        elif isinstance(event, events.ScalarEvent):
            size += len(event.value)
            anchored[event.anchor] = (size, 0)
        elif isinstance(event, events.CollectionStartEvent):
            anchored[event.anchor] = (float("inf"), 0)  # an alias from within never ends
            enclosing.append([event.anchor, total, 0])
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start, inner_height = enclosing.pop()
            size, height = 0, inner_height + 1
            anchored[anchor] = (total - start, height)
        total += size
        if enclosing:
            enclosing[-1][2] = max(enclosing[-1][2], height)
        if total > _MAX_EXPANDED or len(enclosing) + height > _MAX_DEPTH:
            raise InputError(
                f"{name} expands beyond the limit for a config ({_MAX_EXPANDED // 1024} KiB, "
                f"{_MAX_DEPTH} levels). Remove the aliases or nesting that repeat each other."
            )
