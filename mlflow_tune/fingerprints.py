"""A 64-bit hash of each row: enough to recognise a row again, in a file saved another way.

The integer or float type, the time unit, padding and the digits of a decimal after the seventh
all leave it unchanged. Stored versions hold these hashes, so the recipe must never change.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Hashes = NDArray[np.uint64]

_CHUNK_CELLS = 1 << 16


def of_rows(X: Any) -> Hashes:
    """Columns count by position, so they must be in the order that the model takes them."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if sparse.issparse(X):
        return _of_sparse(X.tocsr())
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return np.concatenate([_of_matrix(chunk) for chunk in _chunks(X)])
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    total = np.zeros(len(frame), np.uint64)
    for salt, (_, column) in zip(_salts(frame.shape[1]), frame.items(), strict=True):
        total += _of_cells(column) * salt
    return total


def of_keys(keys: Any) -> Hashes:
    """The key 12 is the same key once a new export has made its column 12.0 or "12"."""
    codes, distinct = pd.factorize(pd.Series(keys), use_na_sentinel=False)
    texts = [
        str(int(key) if isinstance(key, float) and key.is_integer() else key).strip()
        for key in distinct
    ]
    digits = [text.lstrip("0") if text.isdigit() else text for text in texts]
    hashes: Hashes = _of_texts(digits)[codes]
    return hashes


def _chunks(X: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = max(1, _CHUNK_CELLS // max(1, X[:1].size))
    for start in range(0, len(X), step):
        chunk = np.asarray(X[start : start + step])
        yield chunk.reshape(len(chunk), -1)


def _of_matrix(matrix: NDArray[Any]) -> Hashes:
    hashes: Hashes = _of_numbers(matrix) @ _salts(matrix.shape[1])
    return hashes


def _of_sparse(rows: Any) -> Hashes:
    cells = _of_numbers(rows.data) * _salts(rows.shape[1])[rows.indices]
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    hashes: Hashes = np.diff(running[rows.indptr])
    return hashes


def _of_cells(column: pd.Series) -> Hashes:
    if column.dtype.kind in "biuf":
        return _of_numbers(column.to_numpy(dtype=float, na_value=np.nan))
    if column.dtype.kind == "M":
        moments = pd.DatetimeIndex(column).as_unit("ms")
        return _of_numbers(np.where(moments.isna(), np.nan, moments.asi8))
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # cells such as lists
        codes, distinct = pd.factorize(column.map(str))
    hashes: Hashes = _of_texts([*(str(cell).strip() for cell in distinct.tolist()), ""])[codes]
    return hashes


def _of_texts(texts: list[str]) -> Hashes:
    encoded = np.array([text.encode(errors="surrogatepass") for text in texts], dtype=object)
    hashes: Hashes = pd.util.hash_array(encoded, categorize=False)
    return hashes


def _of_numbers(numbers: NDArray[Any]) -> Hashes:
    """Zero hashes to zero, so that a sparse row and its dense twin agree."""
    exact = numbers.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(exact == np.rint(exact), exact, exact.astype(np.float32)) + 0.0
    rounded[np.isnan(rounded)] = np.nan  # NaN has many bit patterns
    return _mix(rounded.view(np.uint64))


def _salts(count: int) -> Hashes:
    return _mix(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)


def _mix(bits: Hashes) -> Hashes:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
