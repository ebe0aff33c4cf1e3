"""Digests of what an object is made of: equal on every machine, and never taken from `repr`."""

import functools
import hashlib
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_CHUNK_BYTES = 1 << 23


def digest(*objects: object) -> str:
    """32 hex digits for data, folds, estimators, spaces or scorers."""
    hasher = hashlib.sha256()
    for piece in _pieces(objects, ()):
        hasher.update(f"{len(piece)}:".encode())
        hasher.update(piece.encode(errors="surrogatepass") if isinstance(piece, str) else piece)
    return hasher.hexdigest()[:32]


Pieces = Iterator[str | bytes | memoryview]


def _pieces(value: Any, parents: tuple[int, ...]) -> Pieces:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | complex | str):
        yield f"{type(value).__name__} {value}"
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from _array_pieces(value)
    elif id(value) in parents:
        yield "cycle"
    else:
        parts = _parts(value)
        yield f"{len(parts)} parts"
        for part in parts:
            yield from _pieces(part, (*parents, id(value)))


def _array_pieces(array: np.ndarray[Any, Any]) -> Pieces:
    yield f"{array.dtype.str} {array.shape}"
    rows = np.atleast_1d(np.asarray(array))
    # In chunks, so that an array in another memory order is never copied whole.
    step = max(1, _CHUNK_BYTES // max(1, rows[:1].nbytes))
    for start in range(0, len(rows), step):
        yield np.ascontiguousarray(rows[start : start + step]).reshape(-1).view(np.uint8).data


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(digest(item) for item in value)
    if isinstance(value, type | types.ModuleType):
        return [_public_name(value)]
    return _data_parts(value) or _code_parts(value) or _object_parts(value)


def _data_parts(value: Any) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        return [[str(name) for name in value.columns], *(column for _, column in value.items())]
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return [_column(pd.Series(value))]
    if isinstance(value, np.ndarray):
        return [value.shape, _column(pd.Series(value.ravel(), dtype=object))]
    if sparse.issparse(value):
        rows = value.tocsr()
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        return [rows.shape, rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)]
    if hasattr(value, "to_pandas"):
        return [value.to_pandas()]
    return []


def _column(column: pd.Series) -> Any:
    """Text hashes alike whether it is held as object, string or category."""
    if isinstance(column.dtype, np.dtype) and not column.dtype.hasobject:
        return column.to_numpy()
    if pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        return column.tolist()
    return pd.util.hash_pandas_object(column, index=False).to_numpy()


def _code_parts(value: Any) -> list[Any]:
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.FunctionType) and "<" in value.__qualname__:
        # Lambdas and inner functions share names, so their code and constants tell them apart.
        captured = [cell.cell_contents for cell in value.__closure__ or () if _is_constant(cell)]
        return [value.__code__, value.__defaults__, captured]
    if callable(value) and isinstance(getattr(value, "__name__", None), str):
        return [_public_name(value)]
    return []


def _is_constant(cell: types.CellType) -> bool:
    """Lists and dicts in a closure are mostly logs and counters, which change as it runs."""
    try:
        return not isinstance(cell.cell_contents, list | dict | set)
    except ValueError:
        return False


def _object_parts(value: Any) -> list[Any]:
    kind = _public_name(type(value))
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return [kind]
    if hasattr(value, "get_params"):
        return [kind, value.get_params(deep=False)]
    if hasattr(value, "rvs") and hasattr(value, "dist"):
        return [value.dist.name, value.args, value.kwds, getattr(value.dist, "pk", None)]
    if hasattr(value, "__array__"):
        return [np.asarray(value)]
    try:
        reduced = value.__reduce_ex__(4)
    except (TypeError, RuntimeError):  # a lock or an open file: only its kind is known
        return [kind]
    return [kind, reduced if isinstance(reduced, str) else reduced[1:3]]


def _public_name(value: Any) -> str:
    """Without private submodules, which libraries move between releases."""
    module = getattr(value, "__module__", None) or ""
    return f"{module.partition('._')[0]}.{getattr(value, '__qualname__', value.__name__)}"
