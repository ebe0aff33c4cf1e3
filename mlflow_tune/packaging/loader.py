"""Gives a fitted scikit-learn estimator its rows with the types that it was trained on.

A copy of this file is the model's `python_function` loader, so it imports nothing of ours. It is
also the one home of what a cell means, and the readers of data files take that from here.
"""

import os
import pickle
import platform
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MODEL_FILE = "model.pkl"
INPUTS_FILE = "inputs.pkl"
# In the `attrs` of a table from a file: how each column was read. It is JSON, since pandas would
# copy a dict deeply at every step.
READINGS = "readings"
METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "transform",
    "score_samples",
)
MISSING_MARKS = (
    *("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "null", "<null>", "\\N"),
)
# In any letter case, these mean "no value" among numbers or dates. Among words they are categories.
PLACEHOLDERS = (
    *("none", "na", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "missing", "unknown"),
    *("-", "--", "–", "—", ".", "..", "0000-00-00", "0000-00-00 00:00:00"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
PADDING = " \t\r\n\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"
_SHORT_WORDS = {"no", "ok", "on", "off", "up", "all", "ja", "nee", "si", "sí", "non"}
_SPACING = re.compile(r"(?<!\d)\s+|\s+(?!\d)")
_AROUND_SIGNS = re.compile(r" (?!\w)|(?<!\w) ")
_PERMISSIONS = ("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "MLFLOW_ALLOW_MODEL_CODE_EXECUTION")
_TRUTHS = {"true": 1.0, "false": 0.0}
_EARLIEST_EPOCH_MS = 1e11  # 1973. Smaller numbers could be seconds, or dates such as 20240131.

Spec = dict[str, Any]


def number_pattern(decimal: str, thousands: str) -> str:
    """Return the regex of a number with this decimal mark, whose digits may be grouped."""
    grouped = rf"[1-9]\d{{0,2}}(?:(?:,\d\d)*[{thousands} '’]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def is_code(text: str) -> bool:
    """Return whether letter case surely matters in `text`, as in the genotype `Aa` or in `mW`."""
    is_pairs = re.fullmatch(r"(?:([a-z])\1+)+", text.casefold())
    return bool(is_pairs or (len(text) <= 4 and re.search("[a-z][A-Z]", text)))


def spelling_key(text: str) -> str:
    """Return a key that ignores spacing, a final period and, in a word, letter case."""
    bare = _SPACING.sub("", text).removesuffix(".")
    folded = unicodedata.normalize("NFKC", bare).casefold()
    is_word = folded in _SHORT_WORDS or len({*filter(str.isalpha, folded)}) > 2
    return (
        folded
        if is_word and not is_code(bare)
        else _AROUND_SIGNS.sub("", " ".join(text.split())).removesuffix(".")
    )


def _load_pyfunc(path: str) -> "ServedModel":
    inputs = read_inputs(Path(path))
    return ServedModel(pickle.loads(Path(path, MODEL_FILE).read_bytes()), inputs)


def read_inputs(folder: Path) -> Spec:
    """Load the description of a model's inputs, or raise if the model cannot run here."""
    check_loading_is_allowed()
    inputs: Spec = pickle.loads((folder / INPUTS_FILE).read_bytes())
    if inputs["python"] not in (None, python_version()):
        raise RuntimeError(f"This model carries code that needs Python {inputs['python']}.")
    if unset := [name for name in inputs.get("environment", ()) if name not in os.environ]:
        raise RuntimeError(f"This model needs the environment variable {' and '.join(unset)}.")
    return inputs


def check_loading_is_allowed() -> None:
    """Raise if MLflow is set to refuse pickles or a model's code. A pickle is both."""
    for name in _PERMISSIONS:
        if os.environ.get(name, "").lower() in ("false", "0"):
            raise PermissionError(
                f"{name} forbids loading this model, since that can run any code. "
                "If you trust it, unset that variable"
            )


def python_version() -> str:
    return ".".join(platform.python_version_tuple()[:2])


def methods_of(estimator: Any) -> list[str]:
    return [name for name in METHODS if hasattr(estimator, name)]


class ServedModel:
    """The model as MLflow serves it: it prepares the rows, then calls the chosen method."""

    def __init__(self, estimator: Any, inputs: Spec) -> None:
        self.estimator = estimator
        self.inputs = inputs

    def get_raw_model(self) -> Any:
        return self.estimator

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        offered = methods_of(self.estimator)
        method = (params or {}).get("method") or offered[0]
        if method not in offered:
            raise ValueError(f"This model has no method {method!r}. It has: {', '.join(offered)}.")
        result = getattr(self.estimator, method)(prepare(data, self.inputs))
        return result.toarray() if sparse.issparse(result) else result


def prepare(data: Any, inputs: Spec) -> Any:
    """Convert raw rows to the container and the types that `inputs` describes."""
    kind = inputs["kind"]
    if kind == "frame":
        frame = _frame(pd.DataFrame(data), inputs["columns"])
        if inputs["by_row"]:
            return pd.DataFrame(np.ascontiguousarray(frame), frame.index, frame.columns, copy=False)
        return frame
    if kind == "texts":
        texts = _texts(_text_column(data, inputs["column"]["name"]), inputs["column"])
        return texts if inputs["series"] else texts.to_numpy()
    if kind == "sparse":
        return data if sparse.issparse(data) else sparse.csr_matrix(data, dtype=inputs["dtype"])
    if kind == "array" and not sparse.issparse(data):
        return _array(data, inputs)
    return data


def _text_column(data: Any, name: Any) -> pd.Series:
    frame = pd.DataFrame(data)
    if name is not None and name in frame:
        return frame[name].explode()  # MLflow reads a list of texts under one name as one row
    if frame.shape[1] != 1:
        which = "one column of text" if name is None else f"the column {name!r}"
        raise ValueError(f"This model takes {which}, but got {frame.shape[1]} other columns.")
    return frame.iloc[:, 0]


def _array(data: Any, inputs: Spec) -> Any:
    dtype, width = inputs["dtype"], inputs["width"]
    values = np.ascontiguousarray(data, dtype=object if "cells" in inputs else None)
    if values.ndim != 2 or values.shape[1] != width:
        raise ValueError(f"This model takes rows of {width} columns, not the shape {values.shape}.")
    if "cells" in inputs:
        return _frame(pd.DataFrame(values), inputs["cells"]).to_numpy(object)
    if dtype.kind not in "biuf" or values.dtype == dtype:
        return values
    return values.astype(dtype if dtype.kind == "f" else float)


def _frame(frame: pd.DataFrame, specs: list[Spec]) -> pd.DataFrame:
    names = [spec["name"] for spec in specs]
    if not any(name in frame for name in names) and frame.shape[1] == len(names):
        frame = frame.set_axis(names, axis=1)
    if len(frame) == 1 and all(
        spec["kind"] != "other" and isinstance(frame[spec["name"]].iloc[0], list) for spec in specs
    ):
        frame = frame.explode(names, ignore_index=True)  # MLflow reads lists of text as one row
    return pd.DataFrame({spec["name"]: convert(frame[spec["name"]], spec) for spec in specs})


def convert(column: pd.Series, spec: Spec) -> pd.Series:
    try:
        return _CONVERTERS[spec["kind"]](column, spec)
    except (ValueError, TypeError, OverflowError):
        # Not chained: pandas quotes the cell, and this message may end up in a log.
        raise ValueError(f"Column {spec['name']!r} must hold {_WANTED[spec['kind']]}.") from None


def _cells(column: pd.Series, spec: Spec) -> pd.Series:
    """Trim and respell the text in a column of numbers or dates, with None for missing cells."""
    marks = {*MISSING_MARKS, *spec.get("marks", ())}

    def clean(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        cell = cell.strip(PADDING)
        if cell in marks or cell.lower() in PLACEHOLDERS:
            return None
        return _as_python_spells(cell, **spec["spelling"]) if "spelling" in spec else cell

    if column.dtype.kind != "O":
        return column
    cleaned = _each_cell(clean, column, object)
    return cleaned.where(cleaned.notna(), None)


def _each_cell(change: Callable[[Any], Any], column: pd.Series, dtype: Any) -> pd.Series:
    """Apply `change` to each cell. In a column of text, each distinct cell is changed just once."""
    if pd.api.types.infer_dtype(column) != "string":  # or 1, 1.0 and True would be one cell
        return pd.Series([change(cell) for cell in column], index=column.index, dtype=dtype)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    changed = pd.Series([change(cell) for cell in distinct.tolist()], dtype=dtype)
    return changed.take(codes).set_axis(column.index)


def _as_python_spells(text: str, decimal: str = "", unit: str = "") -> str:
    """Respell a number in the training file's style, such as `($1.234,5)`, as Python reads it."""
    text = re.sub("^[−–]", "-", unicodedata.normalize("NFKC", text))
    text = re.sub(f" ?[{unit}] ?", "", text) if unit else text
    text = re.sub(r"^\((.*)\)$", r"-\1", text)
    thousands = {".": ",", ",": "."}.get(decimal, "")
    if not re.fullmatch(number_pattern(decimal or ".", thousands), text):
        return text
    return re.sub(f"[{thousands} '’]", "", text).replace(",", ".")


def _numbers(column: pd.Series, spec: Spec) -> pd.Series:
    numbers = column if column.dtype == spec["dtype"] else _typed_numbers(column, spec)
    gaps = numbers.isin(spec["gaps"]) if spec.get("gaps") else None
    return numbers if gaps is None or not gaps.any() else numbers.mask(gaps)


def _typed_numbers(column: pd.Series, spec: Spec) -> pd.Series:
    dtype = spec["dtype"]
    cells = _cells(column, spec)
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "integer":
        if dtype.kind == "b":
            cells = cells.map(lambda cell: _TRUTHS.get(str(cell).lower(), cell))
        # Python reads decimals exactly, where `pd.to_numeric` can be off in the last place.
        cells = cells.astype(float)
    if dtype.kind == "f":
        return cells.astype(dtype)
    nullable = not isinstance(dtype, np.dtype)
    present = cells.dropna() if nullable else cells
    low, high = (0, 1) if dtype.kind == "b" else _range_of(dtype)
    whole = present.astype(float).mod(1).eq(0) & present.astype(float).between(low, high)
    return cells.astype(dtype if whole.all() else "Float64" if nullable else float)


def _range_of(dtype: Any) -> tuple[int, int]:
    limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    return limits.min, limits.max


def _texts(column: pd.Series, spec: Spec) -> pd.Series:
    words = spec.get("words")

    def text(cell: Any) -> Any:
        if pd.isna(cell):
            return spec["missing"]
        if not isinstance(cell, str):  # a code such as 12, which a reader took for a number
            cell = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        cell = cell.strip(PADDING + "\v\f") if spec["trimmed"] else cell
        if cell in spec["marks"]:
            return spec["missing"]
        if words is None:
            return cell
        cell = unicodedata.normalize("NFC", cell)
        return words.get(spelling_key(cell), cell)

    return _each_cell(text, column, spec["dtype"])


def _dates(column: pd.Series, spec: Spec) -> pd.Series:
    dtype = spec["dtype"]
    if column.dtype == dtype and dtype.kind == "M":
        return column
    zone = getattr(dtype, "tz", None)
    cells = _cells(column, spec)
    codes, distinct = pd.factorize(cells)
    moments = pd.DatetimeIndex([_moment(cell, spec["format"], zone) for cell in distinct] + [None])
    dates = pd.Series(moments[codes], index=column.index)
    if dtype.kind != "M":
        return dates.dt.date.where(dates.notna(), None)
    return (dates.dt.tz_localize(zone) if dates.dt.tz is None else dates).astype(dtype)


def _moment(cell: Any, spelling: str | None, zone: Any) -> Any:
    if isinstance(cell, str):
        moment = (
            pd.NaT if spelling is None else pd.to_datetime(cell, format=spelling, errors="coerce")
        )
        moment = pd.Timestamp(datetime.fromisoformat(cell)) if moment is pd.NaT else moment
    elif isinstance(cell, int | float | np.number):  # as `DataFrame.to_json` writes them
        if abs(float(cell)) < _EARLIEST_EPOCH_MS:
            raise ValueError
        moment = pd.Timestamp(cell, unit="ms", tz="UTC")
    else:
        moment = pd.Timestamp(cell)
    return moment.tz_localize(zone) if moment.tz is None else moment.tz_convert(zone)


def _categories(column: pd.Series, spec: Spec) -> pd.Series:
    dtype = spec["dtype"]
    plain = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
    values = _CONVERTERS[spec["values"]["kind"]](plain, spec["values"])
    # By Python's equality, under which 1, 1.0 and True are one category.
    codes = {category: code for code, category in enumerate(dtype.categories)}
    unseen = [value for value in values.dropna().unique() if value not in codes]
    if unseen and not spec["closed"]:  # after the known ones, whose codes must not move
        codes |= {value: code for code, value in enumerate(unseen, start=len(codes))}
        dtype = pd.CategoricalDtype(list(codes), dtype.ordered)
    positions = _each_cell(lambda value: codes.get(value, -1), values, np.intp)
    return pd.Series(pd.Categorical.from_codes(positions, dtype=dtype), index=column.index)


def _truths(column: pd.Series, spec: Spec) -> pd.Series:
    """Convert a column to True, False and missing cells, which pandas holds as objects."""
    truths = _numbers(column, {**spec, "dtype": pd.BooleanDtype()}).astype("boolean")
    return truths.astype(object).where(truths.notna(), spec["missing"])


def _others(column: pd.Series, spec: Spec) -> pd.Series:
    return column.astype(spec["dtype"])


_CONVERTERS = {
    "number": _numbers,
    "text": _texts,
    "date": _dates,
    "category": _categories,
    "truth": _truths,
    "other": _others,
}
_WANTED = {
    "number": "numbers, spelt as in the training file or with a point for decimals",
    "text": "text",
    "truth": "true or false",
    "date": "dates, spelt as in the training file or as 2024-01-31",
    "category": "values of the same type as its categories",
    "other": "values of the type that the model was trained on",
}
