"""Turns parameter values into plain data, and into text for people to read."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from mlflow_tune.credentials import redact
from mlflow_tune.digests import digest
from mlflow_tune.plain_text import for_json, shortened
from mlflow_tune.records import Opaque, Value

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def plain(value: object) -> Value:
    """Return `value` as data that can be stored and read back equal, without pickling."""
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
    """Return a value as short text for names, tables and axes."""
    text = _float_label(value) if isinstance(value, float) else str(value)
    return shortened(text, 60)


def _float_label(value: float) -> str:
    if value == 1:  # as `max_features`, 1.0 means all of them and 1 means one
        return "1.0"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.4g}"


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Map each parameter to its name without the pipeline prefix, unless two would clash."""
    tails = {name: name.rpartition("__")[2] for name in names}
    counts = Counter(tails.values())
    return {name: tail if counts[tail] == 1 else name for name, tail in tails.items()}


def settings(params: Mapping[str, Value]) -> str:
    """Return a candidate's parameters in one line, such as `C=0.1 class_weight=balanced`."""
    names = short_names(params)
    return " ".join(f"{names[name]}={label(value)}" for name, value in params.items()) or "defaults"


def is_number(value: Value) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def value_key(value: Value) -> tuple[bool, float, str]:
    """Return a key that sorts numbers first, by size, and tells unhashable values apart."""
    if is_number(value):
        return False, value, type(value).__name__  # max_features=1 is not max_features=1.0
    return True, 0.0, repr(value) + getattr(value, "digest", "")


def distinct(values: Iterable[Value]) -> list[Value]:
    """Return each value once, sorted by `value_key`."""
    return sorted({value_key(value): value for value in values}.values(), key=value_key)


def last_step(estimator: str) -> str:
    """Return the model at the end of a printed estimator, such as `Pipeline(PCA, Ridge)`."""
    node = _parsed(estimator)
    while isinstance(node, ast.Call) and node.args and ast.unparse(node.func) == "Pipeline":
        node = node.args[-1]
    return ast.unparse(node) if node else estimator


def for_config(value: Value) -> Any:
    """Return a value as a config spells it. An estimator's settings are read from how it prints."""
    with suppress(ValueError):
        match isinstance(value, Opaque) and _parsed(value.text):
            case ast.Call(ast.Name(name), [], keywords):
                params = {each.arg: ast.literal_eval(each.value) for each in keywords}
                return {"class": name, **({"params": for_json(params)} if params else {})}
    return for_json(value)


def _parsed(printed: str) -> ast.expr | None:
    with suppress(SyntaxError, ValueError):
        return ast.parse(printed, mode="eval").body
    return None
