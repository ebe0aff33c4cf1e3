"""Turns records into JSON and back, keeping every value and type. Reading runs no stored code."""

import dataclasses
import json
import math
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from mlflow_tune import records

_TAG_CHARACTERS = 5000  # the limit of the strictest store
_BUILT_INS: dict[str, type] = {"float": float, "list": list, "dict": dict}
_RECORDS = {
    name: kind
    for name, kind in vars(records).items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}


def dumps(value: object) -> str:
    return json.dumps(_encode(value), separators=(",", ":"), allow_nan=False)


def loads(text: str) -> Any:
    # raw_decode stops at the end of the value, so the tail of an older, longer one does no harm.
    return _decode(json.JSONDecoder().raw_decode(text)[0])


def to_tags(name: str, value: object) -> dict[str, str]:
    """Encode `value` as tags: `name`, then `name.1`, `name.2`, … if it is too long for one."""
    text = dumps(value)
    starts = range(0, len(text), _TAG_CHARACTERS)
    return {_part(name, n): text[at : at + _TAG_CHARACTERS] for n, at in enumerate(starts)}


def from_tags(name: str, tags: Mapping[str, str]) -> Any:
    """Decode what `to_tags` wrote, or return None if it is absent or a crash cut it short."""
    parts = []
    for n in count():
        if _part(name, n) not in tags:
            break
        parts.append(tags[_part(name, n)])
    try:
        return loads("".join(parts))
    except json.JSONDecodeError:
        return None


def _part(name: str, n: int) -> str:
    return f"{name}.{n}" if n else name


def _encode(value: Any) -> Any:
    """Return `value` as JSON data: a tuple as an array, what else JSON lacks under a `$` key."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$": "float", "value": str(value)}
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if isinstance(value, list):
        return {"$": "list", "value": _encode(tuple(value))}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != "$" for key in value):
            return {key: _encode(item) for key, item in value.items()}
        return {"$": "dict", "value": _encode(tuple(value.items()))}
    if dataclasses.is_dataclass(value):
        return {"$": type(value).__name__, **_encode(_stored_fields(value))}
    return value


def _stored_fields(record: Any) -> dict[str, Any]:
    fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    fields.pop("traceback", None)
    return fields


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item) for item in value)
    if not isinstance(value, dict):
        return value
    entries = {key: _decode(item) for key, item in value.items() if key != "$"}
    if "$" not in value:
        return entries
    if kind := _RECORDS.get(value["$"]):
        known = {field.name for field in dataclasses.fields(kind)}
        return kind(**{key: entries[key] for key in known & entries.keys()})
    return _BUILT_INS[value["$"]](entries["value"])
