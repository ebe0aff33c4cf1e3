"""Parameter values as plain data, and as people read them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mlflow_tune.credentials import redact
from mlflow_tune.digests import digest
from mlflow_tune.records import Opaque, Value

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def plain(value: object) -> Value:
    """`value` as data that can be stored and read back equal, without pickling."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) is str and (hidden := redact(value)) != value:
        return Opaque(hidden, digest(value))
    if value is None or type(value) in (bool, int, float, str, Opaque):
        return value
    if type(value) is tuple or type(value) is list:
        return type(value)(plain(item) for item in value)
    if type(value) is dict:
        return {plain(key): plain(item) for key, item in value.items()}
    return Opaque(_describe(value), digest(value))


def _describe(value: object) -> str:
    name = getattr(value, "__name__", None) if callable(value) else None
    text = name if isinstance(name, str) else _ADDRESS.sub("", _printed(value))
    return redact(" ".join(text.split()))


def _printed(value: object) -> str:
    kind = type(value).__name__
    shape = getattr(value, "shape", None)
    if isinstance(shape, tuple) and (len(shape) > 1 or hasattr(value, "iloc")):
        return f"{kind} of shape {shape}"  # it may hold rows of the data, as k-means' `init` does
    try:
        return repr(value)
    except Exception:  # noqa: BLE001  # a broken repr is no reason to lose a search
        return kind


def label(value: Value) -> str:
    """Short, for names, tables and axes."""
    text = _float_label(value) if isinstance(value, float) else str(value)
    return text if len(text) <= 60 else f"{text[:59]}…"


def _float_label(value: float) -> str:
    if value == 1:  # as `max_features`, 1.0 means all of them and 1 means one
        return "1.0"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.4g}"


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each parameter without its pipeline prefix, unless another would then read the same."""
    tails = {name: name.rpartition("__")[2] for name in names}
    counts = Counter(tails.values())
    return {name: tail if counts[tail] == 1 else name for name, tail in tails.items()}


def settings(params: Mapping[str, Value]) -> str:
    """A candidate in a line: `C=0.1 class_weight=balanced`."""
    names = short_names(params)
    return " ".join(f"{names[name]}={label(value)}" for name, value in params.items()) or "defaults"


def is_number(value: Value) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def value_key(value: Value) -> tuple[bool, float, str]:
    """Sorts numbers as numbers, before all else, and tells apart values that cannot be hashed."""
    if is_number(value):
        return False, value, type(value).__name__  # max_features=1 is not max_features=1.0
    return True, 0.0, repr(value) + getattr(value, "digest", "")


def distinct(values: Iterable[Value]) -> list[Value]:
    return sorted({value_key(value): value for value in values}.values(), key=value_key)


def for_json(value: Value) -> Any:
    """A plain value as strict JSON holds it: None for what is not finite, text for an object."""
    if isinstance(value, dict):
        return {str(key): for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else repr(value)
