"""Takes secrets out of a finished pickle, wherever in the model or its code they lie.

A value from the environment is read from there again when the model loads. A password
becomes `***`.
"""

import importlib
import io
import operator
import os
import pickle
import pickletools
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from mlflow_tune.credentials import PASSWORD

LOST = ""  # in place of a variable's name, for a secret that cannot be read again
_LONGEST_BYTES = 10_000  # longer ones are the contents of arrays
_HINTS = (b"://", b"assword=", b"asswd=", b"ASSWORD=", b"pwd=", b"PWD=", b"Pwd=")


@dataclass(frozen=True)
class Hidden:
    """The values to take out of a pickle, each with the environment variable that holds it."""

    anywhere: Mapping[str, str]
    as_whole_text: Mapping[str, str] = field(default_factory=dict)
    required: Collection[str] = ()  # loading fails without these. Others read `${NAME}` if unset.
    learnt: Collection[str] = ()  # texts from the data, which stay as they are


def scrubbed(
    content: bytes, hidden: Hidden, *, as_if_unset: bool = False
) -> tuple[bytes, set[str]]:
    """Return the pickle without secrets, and the variables that it now reads.

    LOST is among those if a secret was replaced for good.
    """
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
    """Return the call that builds `value` on loading, or None if it holds no secret."""
    if isinstance(value, bytes):
        recipe = _recipe(value.decode("latin-1"), hidden, found, as_if_unset)
        return recipe and _Call(str.encode, (recipe, "latin-1"))
    if value in hidden.learnt:
        return None
    names = {**hidden.anywhere, **hidden.as_whole_text}
    inside = [each for each in hidden.anywhere if each in value]
    inside = [value] if value in names else sorted(inside, key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, inside))})", value) if inside else [value]
    rest = [PASSWORD.sub(r"\1***", part) for part in parts[::2]]
    if not inside and rest == parts:
        return None
    found.update([names[part] for part in parts[1::2]] + [LOST] * (rest != parts[::2]))
    parts[::2] = rest
    parts[1::2] = [_reading(names[part], hidden, as_if_unset) for part in parts[1::2]]
    return _Call(str.join, ("", parts))


def _reading(name: str, hidden: Hidden, as_if_unset: bool) -> Any:
    if name == LOST or as_if_unset:
        return "***" if name == LOST else f"${{{name}}}"
    value = _Call(os.getenv, (name, f"${{{name}}}"))
    if name in hidden.required:  # `os.environ` itself would be pickled with all that it holds
        environment = _Call(getattr, (_Call(importlib.import_module, ("os",)), "environ"))
        value = _Call(operator.getitem, (environment, name))
    return _Call(str.strip, (value,))


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def _opcodes(recipe: _Call) -> bytes:
    """Pickle `recipe` without a memo or frames, so that it fits inside another pickle."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, protocol=3)
    pickler.fast = True
    pickler.dump(recipe)
    return file.getvalue()[2:-1]
