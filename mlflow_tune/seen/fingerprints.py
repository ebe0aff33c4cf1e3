"""Hashes rows and keys: the one definition of sameness that all splits and checks use.

A row is known by a 64-bit hash, which is enough to recognise it in a file saved another way. The
integer or float type, the time unit, padding and the digits of a decimal after the seventh all
leave it unchanged. Runs hold these hashes, so the recipe must never change.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from mlflow_tune.digests import digest

Hashes = NDArray[np.uint64]

_CHUNK_CELLS = 1 << 16
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:\.0*)?")


def of_rows(X: Any) -> Hashes:
    """Return one hash for each row of `X`.

    Columns count by position, so they must be in the order that the model takes them.
    """
    X = as_table(X)
    if sparse.issparse(X):
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(of_stored_cells(X))])
        hashes: Hashes = np.diff(running[X.indptr])
        return hashes
    if isinstance(X, np.ndarray):
        return np.concatenate([_of_matrix(chunk) for chunk in _chunks(X)])
    total = np.zeros(len(X), np.uint64)
    for salt, cells in zip(_salts(X.shape[1]), of_columns(X), strict=True):
        total += cells * salt
    return total


def as_table(X: Any) -> Any:
    """Return any input to `fit` as a CSR matrix, an array of numbers or a DataFrame."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "__array__") and not isinstance(X, pd.DataFrame | pd.Series):
        X = np.asarray(X)
    if isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        return X
    if isinstance(X, pd.Series) or getattr(X, "ndim", 0) == 2:
        return pd.DataFrame(X)
    rows = list(X)
    if all(isinstance(row, str) or np.ndim(row) == 1 for row in rows):
        return pd.DataFrame(rows)
    return pd.DataFrame([digest(row) for row in rows])  # such as dicts, or images


def of_columns(table: Any) -> Iterator[Hashes]:
    """Return the hashes of a dense table's cells, column by column."""
    if isinstance(table, np.ndarray):
        return map(_of_numbers, table.reshape(len(table), -1).T)
    return (of_cells(column) for _, column in table.items())


def of_stored_cells(rows: Any) -> Hashes:
    """Hash the cells that a CSR matrix stores. Equal values differ in different columns."""
    hashes: Hashes = _of_numbers(rows.data) * _salts(rows.shape[1])[rows.indices]
    return hashes


def key_text(key: object) -> str:
    """Return a key as text that is the same for 7, 7.0, "7.0" and "007".

    The next export may be read as another type.
    """
    if isinstance(key, float) and key.is_integer():
        key = int(key)
    text = str(key).removesuffix(" 00:00:00") if isinstance(key, date) else str(key).strip()
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] + number[2] if number else text


def key_texts(keys: Any) -> tuple[NDArray[np.intp], list[str]]:
    """Return each key's position among the distinct keys, and their texts, which may repeat."""
    codes, distinct = pd.factorize(pd.Series(keys), use_na_sentinel=False)
    return codes, [key_text(key) for key in distinct.tolist()]


def of_keys(keys: Any) -> Hashes:
    codes, texts = key_texts(keys)
    hashes: Hashes = _of_texts(texts)[codes]
    return hashes


def keys_among(keys: Any, stored: Hashes) -> NDArray[np.bool_]:
    """Return a mask of the keys whose hash is in `stored`."""
    codes, texts = key_texts(keys)
    # Format 1 hashed the key 0 as empty text, and a day with its midnight.
    spellings = texts, ["" if text == "0" else f"{text} 00:00:00" for text in texts]
    found: NDArray[np.bool_] = np.any([np.isin(_of_texts(it), stored) for it in spellings], axis=0)
    return found[codes]


def _chunks(X: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = max(1, _CHUNK_CELLS // max(1, X[:1].size))
    for start in range(0, len(X), step):
        chunk = np.asarray(X[start : start + step])
        yield chunk.reshape(len(chunk), -1)


def _of_matrix(matrix: NDArray[Any]) -> Hashes:
    hashes: Hashes = _of_numbers(matrix) @ _salts(matrix.shape[1])
    return hashes


def of_cells(column: pd.Series) -> Hashes:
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
    """Hash each number. Zero hashes to zero, so that a sparse row and its dense twin agree."""
    exact = numbers.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(exact == np.rint(exact), exact, exact.astype(np.float32)) + 0.0
    rounded[np.isnan(rounded)] = np.nan  # NaN has many bit patterns
    return _mix(rounded.view(np.uint64))


def _salts(count: int) -> Hashes:
    return _mix(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)


def _mix(bits: Hashes) -> Hashes:
    """Scramble the bits with the finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
