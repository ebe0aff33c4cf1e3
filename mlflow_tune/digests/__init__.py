"""Digests of what an object is made of: equal on every machine, and never taken from `repr`.

Containers count for nothing: the same cells give one digest as a list, an array or a Series.
"""

import datetime
import hashlib
import json
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from mlflow_tune.digests.code import code_parts, public_name
from mlflow_tune.digests.data import CHUNK, as_array, data_parts, number_bytes

# Parameters that cannot change an answer.
HOUSEKEEPING = {"n_jobs", "nthread", "pre_dispatch", "verbose", "verbosity"}

_DEEPEST = 60
_TABLES = ("xk", "pk", "_histogram")  # of SciPy distributions that are given as values
_SCALARS = {type(None), bool, int, float, str}
# Cells whose text is exact and standard, and far quicker to get than their parts.
_PRINTED = {datetime.date, datetime.datetime, datetime.time, Decimal, UUID, pd.Timestamp, pd.Period}

# What is known of each object met so far, by id. Holding the object keeps its id from reuse.
_Seen = dict[int, tuple[object, bytes]]


def digest(*objects: object) -> str:
    """Return 32 hex digits for data, folds, estimators, spaces or scorers. It never raises."""
    seen: _Seen = {}
    return hashlib.sha256(b"".join(_hash(each, seen, 0) for each in objects)).hexdigest()[:32]


def objects_in(value: object) -> list[object]:
    """Return the objects that the digest of `value` covers, except numbers, text and sequences."""
    seen: _Seen = {}
    _hash(value, seen, 0)
    return [each for each, _ in seen.values()]


def learned_by(estimator: Any) -> list[Any]:
    """Return the fitted attributes of an estimator and of each estimator inside it."""
    parts = [estimator, *estimator.get_params().values()]
    fitted = [vars(part) for part in parts if hasattr(part, "get_params")]
    return [{name: each for name, each in state.items() if name.endswith("_")} for state in fitted]


def _hash(value: Any, seen: _Seen, depth: int) -> bytes:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) in _SCALARS or type(value) in _PRINTED or type(value) is bytes:
        return hashlib.sha256(_scalar_bytes(value)).digest()
    if id(value) in seen:
        return seen[id(value)][1]
    seen[id(value)] = value, b"a reference to an enclosing object"
    found = hashlib.sha256(public_name(type(value)).encode()).digest()
    if depth < _DEEPEST:
        # Of a lock, an open file or an object that raises when read, only the kind is known.
        with suppress(Exception):
            found = _hash_contents(value, seen, depth + 1)
    if isinstance(value, np.ndarray | pd.Series | list | tuple):
        del seen[id(value)]  # may be a large temporary
    else:
        seen[id(value)] = value, found
    return found


def _scalar_bytes(value: Any) -> bytes:
    if type(value) is bytes:
        return b"bytes " + value
    if type(value) in _PRINTED:
        return f"{type(value).__name__} {value}".encode()
    return (hex(value) if type(value) is int else json.dumps(value)).encode()


def _hash_contents(value: Any, seen: _Seen, depth: int) -> bytes:
    if isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        members = sorted(_hash(item, seen, depth) for item in items)
        return hashlib.sha256(b"unordered " + b"".join(members)).digest()
    hasher = hashlib.sha256()
    if (cells := as_array(value)) is None:
        hasher.update(b"parts ")
        for part in _parts(value):
            hasher.update(_hash(part, seen, depth))
    elif cells.dtype.kind in "OUST":
        hasher.update(f"objects {cells.shape}".encode())
        for start in range(0, cells.size, CHUNK):
            hasher.update(_object_bytes(cells.flat[start : start + CHUNK].tolist(), seen, depth))
    else:
        for piece in number_bytes(cells):
            hasher.update(piece)
    return hasher.digest()


def _object_bytes(cells: list[Any], seen: _Seen, depth: int) -> bytes:
    if not set(map(type, cells)) <= _SCALARS:
        cells = [_as_json(cell, seen, depth) for cell in cells]
    return json.dumps(cells).encode()


def _as_json(cell: Any, seen: _Seen, depth: int) -> Any:
    if isinstance(cell, np.number | np.bool_ | np.str_):
        cell = cell.item()
    if type(cell) in _SCALARS:
        return cell
    return (
        [type(cell).__name__, str(cell)]
        if type(cell) in _PRINTED
        else [_hash(cell, seen, depth).hex()]
    )


def _parts(value: Any) -> list[Any]:
    if isinstance(value, type | types.ModuleType):
        return [public_name(value)]
    return data_parts(value) or code_parts(value) or _object_parts(value)


def _object_parts(value: Any) -> list[Any]:
    kind = public_name(type(value))
    if isinstance(value, np.random.RandomState | np.random.Generator | Iterator):
        return [kind]  # their state moves as they are used
    if kind == "sklearn.frozen.FrozenEstimator":  # what it has learned is its setting
        return [kind, value.estimator, learned_by(value.estimator)]
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        ignored = HOUSEKEEPING | {"memory"} if hasattr(value, "steps") else HOUSEKEEPING
        ignored = ignored | getattr(type(value), "_undigested", set())
        return [kind, {name: each for name, each in params.items() if name not in ignored}]
    if hasattr(value, "rvs") and hasattr(value, "dist"):
        tables = [each for name, each in vars(value.dist).items() if name in _TABLES]
        return [value.dist.name, value.args, value.kwds, *tables]
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [kind, reduced]
    return [kind, *(list(part) if isinstance(part, Iterator) else part for part in reduced[1:5])]
