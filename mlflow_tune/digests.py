"""Digests of what an object is made of: equal on every machine, and never taken from `repr`.

Containers count for nothing: the same cells give one digest as a list, an array or a Series.
"""

import ast
import dis
import functools
import hashlib
import inspect
import json
import sys
import textwrap
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# Parameters that cannot change an answer.
HOUSEKEEPING = {"n_jobs", "nthread", "pre_dispatch", "verbose", "verbosity", "memory"}

_CHUNK = 1 << 16  # cells at a time, so that nothing large is ever copied whole
_DEEPEST = 60
_SCALARS = {type(None), bool, int, float, str}
# Their functions are known by name: a new release rewrites them, but keeps their meaning.
_LIBRARIES = {"sklearn", "numpy", "scipy", "pandas", "skrub", *sys.stdlib_module_names}
_MUTATORS = {"add", "append", "extend", "insert", "pop", "setdefault", "update"}

# What is known of each object met so far, by id. Holding the object keeps its id from reuse.
_Seen = dict[int, tuple[object, bytes]]


def digest(*objects: object) -> str:
    """32 hex digits for data, folds, estimators, spaces or scorers. It never raises."""
    seen: _Seen = {}
    return hashlib.sha256(b"".join(_hash(each, seen, 0) for each in objects)).hexdigest()[:32]


def _hash(value: Any, seen: _Seen, depth: int) -> bytes:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) in _SCALARS or isinstance(value, bytes):
        return hashlib.sha256(_scalar_bytes(value)).digest()
    if id(value) in seen:
        return seen[id(value)][1]
    seen[id(value)] = value, b"a reference to an enclosing object"
    found = hashlib.sha256(_public_name(type(value)).encode()).digest()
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
    if isinstance(value, bytes):
        return b"bytes " + value
    return (hex(value) if type(value) is int else json.dumps(value)).encode()


def _hash_contents(value: Any, seen: _Seen, depth: int) -> bytes:
    if isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        members = sorted(_hash(item, seen, depth) for item in items)
        return hashlib.sha256(b"unordered " + b"".join(members)).digest()
    hasher = hashlib.sha256()
    if (cells := _cells(value)) is None:
        hasher.update(b"parts ")
        for part in _parts(value):
            hasher.update(_hash(part, seen, depth))
    elif cells.dtype.kind in "OUST":
        hasher.update(f"objects {cells.shape}".encode())
        for start in range(0, cells.size, _CHUNK):
            hasher.update(_object_bytes(cells.flat[start : start + _CHUNK].tolist(), seen, depth))
    else:
        for piece in _number_bytes(cells):
            hasher.update(piece)
    return hasher.digest()


def _cells(value: Any) -> Any:
    """`value` as a plain array, if it is a column or a table of one type."""
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        if isinstance(value.dtype, pd.DatetimeTZDtype):
            return None
        cells = np.asarray(value)
        if cells.dtype.hasobject and (missing := pd.isna(cells)).any():
            cells = np.where(missing, None, cells)  # None, NaN and NA all mean the same
        return cells
    if isinstance(value, list | tuple):
        kinds = {
            np.dtype(k).kind if issubclass(k, np.number | np.bool_) else k
            for k in set(map(type, value))
        }
        if kinds and any(kinds <= alike for alike in ({int, "i"}, {float, "f"}, {bool, "b"})):
            return np.array(value)
        return np.fromiter(value, dtype=object, count=len(value))
    if isinstance(value, np.ma.MaskedArray) or not isinstance(value, np.ndarray | np.generic):
        return None
    return None if value.dtype.names else np.asarray(value)


def _object_bytes(cells: list[Any], seen: _Seen, depth: int) -> bytes:
    if not set(map(type, cells)) <= _SCALARS:
        cells = [
            cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell
            for cell in cells
        ]
        cells = [c if type(c) in _SCALARS else [_hash(c, seen, depth).hex()] for c in cells]
    return json.dumps(cells).encode()


def _number_bytes(cells: Any) -> Iterator[Any]:
    dtype = cells.dtype.newbyteorder("<")
    if dtype.kind == "i" and cells.ndim == 1:  # row numbers and labels are 32 bits on some systems
        dtype = np.dtype("<i8")
    elif dtype.type is np.longdouble:  # its padding bytes are arbitrary
        dtype = np.dtype("<f8")
    yield f"{dtype.str} {cells.shape}".encode()
    chunks = np.nditer(
        cells,
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=[["readonly", "contig"]],
        op_dtypes=[dtype],
        order="C",
        casting="same_kind",
        buffersize=_CHUNK,
    )
    chunk: Any
    for chunk in chunks:
        if dtype.kind == "f" and (missing := np.isnan(chunk)).any():
            chunk = np.where(missing, dtype.type("nan"), chunk)  # NaN has many bit patterns
        yield chunk.view(np.uint8)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, type | types.ModuleType):
        return [_public_name(value)]
    return _data_parts(value) or _code_parts(value) or _object_parts(value)


def _data_parts(value: Any) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        return [[str(name) for name in value.columns], *(column for _, column in value.items())]
    if isinstance(getattr(value, "dtype", None), pd.DatetimeTZDtype):
        return [str(value.dtype.tz), pd.DatetimeIndex(value).tz_convert(None)]
    if isinstance(value, np.ma.MaskedArray):
        return [value.filled(), np.ma.getmaskarray(value)]
    if isinstance(value, np.ndarray | np.void):
        return [(name, value[name]) for name in value.dtype.names or ()]
    if sparse.issparse(value):
        rows = value.tocsr()
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    for convert in (lambda: value.to_pandas(), lambda: np.asarray(value.__array__())):
        with suppress(Exception):  # Polars, Arrow, tensors; most objects have neither method
            return [convert()]
    return []


def _code_parts(value: Any) -> list[Any]:
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.FunctionType) and not _is_known_by_name(value):
        code = value.__code__
        return [_source(code) or code, value.__defaults__, value.__kwdefaults__, _captured(value)]
    if isinstance(value, types.FunctionType | types.BuiltinFunctionType | np.ufunc):
        return [_public_name(value)]
    return []


def _is_known_by_name(function: types.FunctionType) -> bool:
    library = (function.__module__ or "").partition(".")[0]
    return library in _LIBRARIES and "<" not in function.__qualname__


def _source(code: types.CodeType) -> str | None:
    """Without layout and comments. Unlike bytecode, it is the same in every Python version."""
    if code.co_name == "<lambda>":  # its line may hold other code too
        return None
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    except (OSError, SyntaxError):
        return None


def _captured(function: types.FunctionType) -> dict[str, Any]:
    """What a closure reads, but not the counters and logs that it changes as it runs."""
    code = function.__code__
    steps = list(dis.get_instructions(code))
    assigned = {step.argval for step in steps if step.opname == "STORE_DEREF"}
    mutates = _MUTATORS & set(code.co_names) or any(s.opname == "STORE_SUBSCR" for s in steps)
    captured = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            is_log = mutates and isinstance(cell.cell_contents, list | dict | set)
            if name not in assigned and not is_log:
                captured[name] = cell.cell_contents
    return captured


def _object_parts(value: Any) -> list[Any]:
    kind = _public_name(type(value))
    if isinstance(value, np.random.RandomState | np.random.Generator | Iterator):
        return [kind]  # their state moves as they are used
    if kind == "sklearn.frozen.FrozenEstimator":  # what it has learned is its setting
        return [kind, value.estimator, _learned(value.estimator)]
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        return [kind, {name: each for name, each in params.items() if name not in HOUSEKEEPING}]
    if hasattr(value, "rvs") and hasattr(value, "dist"):
        return [value.dist.name, value.args, value.kwds]
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return [kind, value.isoformat()]
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [kind, reduced]
    return [kind, *(list(part) if isinstance(part, Iterator) else part for part in reduced[1:5])]


def _learned(estimator: Any) -> list[Any]:
    parts = [estimator, *estimator.get_params().values()]
    fitted = [vars(part) for part in parts if hasattr(part, "get_params")]
    return [{name: each for name, each in state.items() if name.endswith("_")} for state in fitted]


def _public_name(value: Any) -> str:
    """Without private submodules, which libraries move between releases."""
    module = getattr(value, "__module__", None) or ""
    return f"{module.partition('._')[0]}.{getattr(value, '__qualname__', value.__name__)}"
