"""Gives a fitted scikit-learn estimator its rows with the types that it was trained on.

A copy of this file is the model's `python_function` loader, so it imports nothing of ours.
"""

import pickle
import platform
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MODEL_FILE = "model.pkl"
INPUTS_FILE = "inputs.pkl"
METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "transform",
    "score_samples",
)
MISSING_MARKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "<null>")

_TRUTHS = {"true": 1.0, "false": 0.0}
_EARLIEST_EPOCH_MS = 1e11  # 1973. Smaller numbers could be seconds, or dates such as 20240131.

Spec = dict[str, Any]


def _load_pyfunc(path: str) -> "Model":
    inputs = read_inputs(Path(path))
    return Model(pickle.loads(Path(path, MODEL_FILE).read_bytes()), inputs)


def read_inputs(folder: Path) -> Spec:
    inputs: Spec = pickle.loads((folder / INPUTS_FILE).read_bytes())
    if inputs["python"] not in (None, python_version()):
        raise RuntimeError(f"This model carries code that needs Python {inputs['python']}.")
    return inputs


def python_version() -> str:
    return ".".join(platform.python_version_tuple()[:2])


def methods_of(estimator: Any) -> list[str]:
    return [name for name in METHODS if hasattr(estimator, name)]


class Model:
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
    kind = inputs["kind"]
    if kind == "frame":
        frame = _frame(pd.DataFrame(data), inputs["columns"])
        if inputs["by_row"]:
            return pd.DataFrame(np.ascontiguousarray(frame), frame.index, frame.columns, copy=False)
        return frame
    if kind == "texts":
        texts = _texts(pd.DataFrame(data).iloc[:, 0], inputs["column"])
        return texts if inputs["series"] else texts.to_numpy()
    if kind == "sparse":
        return data if sparse.issparse(data) else sparse.csr_matrix(data, dtype=inputs["dtype"])
    if kind == "array" and not sparse.issparse(data):
        return _array(np.ascontiguousarray(data), inputs["dtype"])
    return data


def _array(values: Any, dtype: Any) -> Any:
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


def _cells(column: pd.Series) -> pd.Series:
    """Text without padding, and None for each usual spelling of a missing cell."""
    if column.dtype.kind != "O":
        return column
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in column]
    cleaned = pd.Series(cells, index=column.index, dtype=object)
    return cleaned.where(cleaned.notna() & ~cleaned.isin(MISSING_MARKS), None)


def _numbers(column: pd.Series, spec: Spec) -> pd.Series:
    dtype = spec["dtype"]
    if column.dtype == dtype:
        return column
    cells = _cells(column)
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
    def text(cell: Any) -> Any:
        if pd.isna(cell):
            return spec["missing"]
        if not isinstance(cell, str):  # a code such as 12, which a reader took for a number
            return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        cell = cell.strip() if spec["trimmed"] else cell
        return spec["missing"] if cell in spec["marks"] else cell

    return pd.Series([text(cell) for cell in column], index=column.index, dtype=spec["dtype"])


def _dates(column: pd.Series, spec: Spec) -> pd.Series:
    dtype = spec["dtype"]
    if column.dtype == dtype and dtype.kind == "M":
        return column
    zone = getattr(dtype, "tz", None)
    cells = _cells(column)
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
    categorical = pd.Categorical.from_codes([codes.get(value, -1) for value in values], dtype=dtype)
    return pd.Series(categorical, index=column.index)


def _others(column: pd.Series, spec: Spec) -> pd.Series:
    return column.astype(spec["dtype"])


_CONVERTERS = {
    "number": _numbers,
    "text": _texts,
    "date": _dates,
    "category": _categories,
    "other": _others,
}
_WANTED = {
    "number": "numbers, with a point for decimals",
    "text": "text",
    "date": "dates, spelt as in the training file or as 2024-01-31",
    "category": "values of the same type as its categories",
    "other": "values of the type that the model was trained on",
}
