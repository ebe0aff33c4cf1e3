"""Takes secrets out of a finished pickle, wherever in the model or its code they lie.

A value from the environment is read from there again when the model loads. Where its variable is
not set, `${NAME}` stands in its place. A password in a URI becomes `***`.
"""

import io
import os
import pickle
import pickletools
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mlflow_tune.credentials import PASSWORD, environment_secrets

_SHORTEST_SETTING = 8  # shorter values equal some constant by chance
_LONGEST_BYTES = 10_000  # longer ones are the contents of arrays
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=.-][\w+=./-]{19,}")
_HINTS = (b"://", b"assword=", b"asswd=", b"ASSWORD=", b"pwd=", b"PWD=", b"Pwd=")


@dataclass(frozen=True)
class Hidden:
    """Names of environment variables, by their values."""

    anywhere: Mapping[str, str]
    as_whole_text: Mapping[str, str]


def secrets() -> Hidden:
    """Variables that are named like a secret, or whose value looks like a token."""
    tokens = {name: value for name, value in os.environ.items() if _TOKEN.fullmatch(value)}
    return Hidden({value: name for name, value in (tokens | environment_secrets()).items()}, {})


def with_settings(hidden: Hidden, constants: Collection[str]) -> Hidden:
    """Also any other variable whose value is among the `constants` of the model's code."""
    held = {value: name for name, value in os.environ.items() if value in constants}
    settings = {value: name for value, name in held.items() if len(value) >= _SHORTEST_SETTING}
    return Hidden(hidden.anywhere, settings)


def scrubbed(
    content: bytes, hidden: Hidden, *, as_if_unset: bool = False
) -> tuple[bytes, set[str]]:
    """The pickle without secrets, and the variables that it now reads; "" for a URI's password."""
    values = [*hidden.anywhere, *hidden.as_whole_text]
    if not any(needle in content for needle in (*_HINTS, *map(os.fsencode, values))):
        return content, set()
    steps, pieces, found = list(pickletools.genops(content)), [], set[str]()
    bounds = pairwise([*(start or 0 for _, _, start in steps), len(content)])
    for (opcode, value, _), (start, end) in zip(steps, bounds, strict=True):
        is_text = "UNICODE" in opcode.name or (
            opcode.name.endswith("BYTES") and end - start < _LONGEST_BYTES
        )
        recipe = _recipe(value, hidden, found, as_if_unset) if is_text else None
        if opcode.name != "FRAME":  # frames are optional, and their lengths no longer hold
            pieces.append(content[start:end] if recipe is None else _opcodes(recipe))
    return (b"".join(pieces) if found else content), found


def _recipe(value: Any, hidden: Hidden, found: set[str], as_if_unset: bool) -> Any:
    """How to build `value` on loading, or None if it holds no secret."""
    if isinstance(value, bytes):
        recipe = _recipe(value.decode("latin-1"), hidden, found, as_if_unset)
        return recipe and _Call(str.encode, (recipe, "latin-1"))
    names = {**hidden.anywhere, **hidden.as_whole_text}
    inside = [each for each in hidden.anywhere if each in value]
    inside = [value] if value in names else sorted(inside, key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, inside))})", value) if inside else [value]
    rest = [PASSWORD.sub(r"\1***", part) for part in parts[::2]]
    if not inside and rest == parts:
        return None
    found.update([names[part] for part in parts[1::2]] + [""] * (rest != parts[::2]))
    parts[::2] = rest
    parts[1::2] = [
        f"${{{name}}}" if as_if_unset else _Call(os.getenv, (name, f"${{{name}}}"))
        for name in map(names.__getitem__, parts[1::2])
    ]
    return _Call(str.join, ("", parts))


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def _opcodes(recipe: _Call) -> bytes:
    """Without a memo or frames, so that they fit into the middle of another pickle."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, protocol=3)
    pickler.fast = True
    pickler.dump(recipe)
    return file.getvalue()[2:-1]
