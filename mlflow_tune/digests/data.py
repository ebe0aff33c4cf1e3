"""Reduces tables, columns and arrays to their cells, for their digests."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

CHUNK = 1 << 16  # cells at a time, so that nothing large is ever copied whole


def as_array(value: Any) -> Any:
    """Return `value` as a plain array if it is a column or a table of one type, or else None."""
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return None if isinstance(value.dtype, pd.DatetimeTZDtype) else _column_cells(value)
    if isinstance(value, list | tuple):
        return _listed_cells(value)
    if isinstance(value, np.ma.MaskedArray) or not isinstance(value, np.ndarray | np.generic):
        return None
    return None if value.dtype.names else np.asarray(value)


def _column_cells(column: Any) -> Any:
    cells = np.asarray(column)
    if column.dtype.kind in "iu" and cells.dtype.kind == "f":  # gaps made floats of large ids
        cells = np.asarray(column.astype(object))
    if cells.dtype.hasobject and (missing := pd.isna(cells)).any():
        cells = cells.copy()
        cells[missing] = None  # None, NaN and NA all mean the same
    return cells


def _listed_cells(items: list[Any] | tuple[Any, ...]) -> Any:
    kinds = set(map(type, items))
    for family in (int | np.signedinteger, float | np.floating):
        if kinds and bool not in kinds and all(issubclass(kind, family) for kind in kinds):
            return np.array(items)
    dtype = bool if kinds and kinds <= {bool, np.bool_} else object
    return np.fromiter(items, dtype=dtype, count=len(items))


def number_bytes(cells: Any) -> Iterator[Any]:
    """Yield the type, shape and cells of a numeric array as bytes, alike on every machine."""
    dtype = cells.dtype.newbyteorder("<")
    if dtype.kind == "i" and cells.ndim == 1:  # row numbers and labels are 32 bits on some systems
        dtype = np.dtype("<i8")
    elif dtype.type is np.longdouble:  # its padding bytes are arbitrary
        dtype = np.dtype("<f8")
    yield f"{dtype.str} {cells.shape}".encode()
    chunks = np.nditer(  # type: ignore[call-overload]  # NumPy's stubs lack "contig"
        cells,
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=[["readonly", "contig"]],
        op_dtypes=[dtype],
        order="C",
        casting="same_kind",
        buffersize=CHUNK,
    )
    chunk: Any
    for chunk in chunks:
        if dtype.kind == "f" and (missing := np.isnan(chunk)).any():
            chunk = np.where(missing, dtype.type("nan"), chunk)  # NaN has many bit patterns
        yield chunk.view(np.uint8)


def data_parts(value: Any) -> list[Any]:
    """Return the parts that identify data which is no plain array; for anything else, none."""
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
