"""Picks the rows and columns of a table that the searches use, and notes what it left out."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.data.column_kinds import is_identifier, retyped, without_common_value
from mlflow_tune.project.data.leaks import repeating_id, telltale_columns
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.sources import read_source
from mlflow_tune.project.data.target import (
    as_target,
    check_for_missing_mark,
    check_labels,
    possible_tasks,
)
from mlflow_tune.project.presets import Task
from mlflow_tune.project.tables import Table, as_dates, find_column
from mlflow_tune.report.wording import counted
from mlflow_tune.seen import fingerprints, twins

_IF_KNOWN = " If one is known at the time of a prediction, pass it as --keep."
_OTHER_TASK = {"classification": "regression", "regression": "classification"}


@dataclass(frozen=True)
class Dataset:
    config: Config  # with the columns as the table spells them, and the task
    rows: Rows
    notes: tuple[str, ...]
    table: pd.DataFrame  # as it was read, with the columns that are set aside


def load_dataset(config: Config, implied_task: Task | None) -> Dataset:
    """Read the config's data, and pick the target, the features and the rows to use.

    `implied_task` is what the config's models or scorers ask for, if they do.
    """
    table = read_source(config.data)
    notes = list(table.notes)
    config = _with_exact_columns(config, table)
    frame = _complete_rows(table.frame, config, notes)
    task = _task(frame[config.data.target], config.data.task or implied_task, notes)
    config = config.but(data=config.data.but(task=task))
    y = _target(frame, config)
    config, groups = _with_groups(config, frame, y, notes)
    config = _with_useless_columns_dropped(config, table.frame, y, groups, notes)
    rows = _sampled(_rows(frame, y, groups, config, notes), config, notes)
    if task == "classification":
        rows = _without_rare_classes(rows, config, notes)
    return Dataset(config, _with_copies_known(rows, notes), tuple(notes), table.frame)


def identifier_columns(dataset: Dataset) -> list[str]:
    """Return the columns that name rows or their groups, and that the model does not read."""
    config, rows = dataset.config, dataset.rows
    keys = {config.holdout.key, getattr(rows.groups, "name", None)}
    dropped = {name for name in config.data.drop if is_identifier(retyped(dataset.table[name]))}
    return [name for name in dataset.table if name in keys | dropped and name not in rows.X]


def _with_exact_columns(config: Config, table: Table) -> Config:
    frame, data = table.frame, config.data
    if not (data.target or table.target):
        names = ", ".join(map(str, frame.columns[:30])) + (", …" if frame.shape[1] > 30 else "")
        raise InputError(f"Name the column to predict, with --target or data.target: {names}.")

    def exact(typed: str | None) -> str | None:
        return typed and find_column(frame, typed)

    lists = {
        key: list(dict.fromkeys(map(exact, getattr(data, key)))) for key in ("drop", "keep", "text")
    }
    config = config.but(
        data=data.but(
            target=exact(data.target or table.target), weight=exact(data.weight), **lists
        ),
        cv=config.cv.but(groups=exact(config.cv.groups), time=exact(config.cv.time)),
        holdout=config.holdout.but(key=exact(config.holdout.key)),
        segments=list(dict.fromkeys(map(exact, config.segments))),
    )
    others = [name for role, name in _roles(config).items() if role != "target"]
    if config.data.target in (*others, *lists["drop"], *config.segments):
        raise InputError(f"{config.data.target!r} is the target, so it can have no other role.")
    return config


def _roles(config: Config) -> dict[str, str]:
    """Return, by role, the columns that are there for something other than the model to read."""
    roles = {
        "target": config.data.target,
        "group": config.cv.groups,
        "time": config.cv.time,
        "weight": config.data.weight,
        "key": config.holdout.key,
    }
    return {role: name for role, name in roles.items() if name}


def _complete_rows(frame: pd.DataFrame, config: Config, notes: list[str]) -> pd.DataFrame:
    for role, name in _roles(config).items():
        missing = frame[name].isna()
        if missing.all():
            raise InputError(f"The {role} column {name!r} is empty.")
        if missing.any():
            notes.append(f"Left out {counted(missing.sum(), 'row')} with no {role} in {name!r}.")
            frame = frame[~missing]
    return frame


def _task(y: pd.Series, chosen: Task | None, notes: list[str]) -> Task:
    likely, *others = possible_tasks(
        y.astype(object).infer_objects() if y.dtype == "category" else y
    )
    distinct = y.nunique()
    if chosen is None and others and 2 < distinct <= 50:
        notes.append(
            f"The target {y.name!r} has {distinct} whole-number values, and is taken as {likely}. "
            f"For the other reading, pass --task {_OTHER_TASK[likely]}."
        )
    return chosen or likely


def _target(frame: pd.DataFrame, config: Config) -> pd.Series:
    data = config.data
    assert data.task
    y = as_target(frame[data.target], data.task)
    if data.target not in data.text:
        check_labels(y)
    if data.target not in data.keep:
        check_for_missing_mark(y)
    return y


def _with_groups(
    config: Config, frame: pd.DataFrame, y: pd.Series, notes: list[str]
) -> tuple[Config, pd.Series | None]:
    """Find the groups, whose rows stay on one side of a split, and return them with the config.

    They come from the named column, the holdout's key, or a repeating id.
    """
    key, name = config.holdout.key, config.cv.groups
    if name or config.cv.time:
        return config, _in_one_form(frame[name]) if name else None
    if key and (keys := _in_one_form(frame[key])).duplicated().any():
        notes.append(f"The key {key!r} repeats, so the folds keep its rows together too.")
        return config, keys
    # Copies of a row agree on the target, but say nothing about ids.
    rows = ~pd.Series(fingerprints.of_rows(frame)).duplicated().to_numpy()
    others = frame.drop(columns=[*_roles(config).values(), *config.data.keep])
    classes = config.data.task == "classification"
    name = repeating_id(others[rows], y[rows], classes=classes, must_matter=bool(key))
    if name is None:
        return config, None
    repeats = f"{name!r} repeats like the id of a customer or patient"
    if key:
        raise InputError(
            f"{repeats}, and a holdout by {key!r} would put its rows on both sides. Make it the "
            "holdout's key or, if the model will only meet known ones, pass it as --keep."
        )
    notes.append(f"{repeats}, so its rows stay together. To use it as a feature, pass --keep.")
    # Named as the groups, a column would cost the rows that have no id.
    ids = without_common_value(frame[name])
    return config if ids.hasnans else config.but(cv=config.cv.but(groups=name)), _in_one_form(ids)


def _in_one_form(keys: pd.Series) -> pd.Series:
    """Return each key as it was first spelt.

    If any is missing, all become text, and each row without a key gets one of its own.
    """
    codes, texts = fingerprints.key_texts(keys)
    if keys.hasnans:
        rows = zip(codes, keys.isna(), strict=True)
        texts = [f"row {row}" if gap else texts[code] for row, (code, gap) in enumerate(rows)]
        return pd.Series(texts, keys.index, name=keys.name)
    same = pd.factorize(np.array(texts, dtype=object))[0][codes]
    return keys.iloc[np.unique(same, return_index=True)[1][same]].set_axis(keys.index)


def _with_useless_columns_dropped(
    config: Config, frame: pd.DataFrame, y: pd.Series, groups: pd.Series | None, notes: list[str]
) -> Config:
    data = config.data
    decided = {*_roles(config).values(), *data.drop, *data.keep, getattr(groups, "name", None)}
    open_columns = [name for name in frame if name not in decided]
    empty = [name for name in open_columns if frame[name].isna().all()]
    identifiers = [name for name in open_columns if is_identifier(frame[name])]
    rest = frame.loc[y.index, open_columns].drop(columns=[*empty, *identifiers])
    telltale = telltale_columns(rest, y, classes=data.task == "classification")
    for why, names, fix in (
        ("as empty", empty, ""),
        ("as identifiers", identifiers, " To use one, pass --keep."),
        ("since the target follows from them exactly", telltale, _IF_KNOWN),
    ):
        notes += [f"Set aside {why}: {', '.join(names)}.{fix}"] * bool(names)
    return config.but(data=data.but(drop=[*data.drop, *empty, *identifiers, *telltale]))


def _rows(
    frame: pd.DataFrame, y: pd.Series, groups: pd.Series | None, config: Config, notes: list[str]
) -> Rows:
    roles, data = _roles(config), config.data
    unused = {*roles.values(), getattr(groups, "name", None)} - set(data.keep)
    unused |= {*data.drop, data.target}
    X = frame[[name for name in frame if name not in unused]]
    if X.shape[1] == 0:
        why = " ".join(note for note in notes if note.startswith("Set aside"))
        raise InputError(f"No column is left to predict from. Bring one back with --keep. {why}")
    columns = {role: frame[name] for role, name in roles.items()}
    weights = checked_weights(columns["weight"]) if "weight" in columns else None
    rows = Rows(X, y, groups=groups, weights=weights, keys=columns.get("key"))
    if "time" not in columns:
        return rows
    times = as_dates(columns["time"], data.date_order)
    return replace(rows, times=times).take(times.argsort(kind="stable").to_numpy())


def _with_copies_known(rows: Rows, notes: list[str]) -> Rows:
    undated = rows.X.select_dtypes(exclude=["datetime", "datetimetz"])
    # A row is a copy under a later date too, as in two exports, unless the run is about time.
    by_undated = rows.times is None and 0 < undated.shape[1] < rows.X.shape[1]
    first = twins.originals(undated, rows.y) if by_undated else None
    first = twins.originals(rows.X, rows.y) if first is None else first
    if first is None:
        return rows
    copies = int((first != np.arange(len(rows))).sum())
    notes.append(
        f"Found {counted(copies, 'copy', 'copies')} of other rows. No split scores a row whose "
        "copy it trains on."
    )
    return replace(rows, originals=pd.Series(first, rows.y.index))


def checked_weights(column: pd.Series) -> pd.Series:
    weights = pd.to_numeric(column, errors="coerce").astype(float)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError(f"The weights in {column.name!r} must be numbers from 0 up, not all 0.")
    return weights


def _sampled(rows: Rows, config: Config, notes: list[str]) -> Rows:
    limit = config.data.max_rows
    if limit is None or len(rows) <= limit:
        return rows
    if rows.times is not None:
        notes.append(f"Using the latest {limit:,} of {len(rows):,} rows.")
        return rows.take(slice(-limit, None))
    notes.append(f"Using a sample of {limit:,} of {len(rows):,} rows.")
    order = np.random.RandomState(config.seed).permutation(len(rows))
    if config.data.task == "classification":
        # Even steps through the rows, sorted by class, give each class its share.
        order = order[np.argsort(pd.factorize(rows.y)[0][order], kind="stable")]
    return rows.take(np.sort(order[np.arange(limit) * len(rows) // limit]))


def _without_rare_classes(rows: Rows, config: Config, notes: list[str]) -> Rows:
    """Leave out the classes that cannot fill each fold and their share of the holdout."""
    in_folds = math.ceil(1 / config.cv.validation) if config.cv.validation else config.cv.folds
    needed = math.ceil(round(in_folds / (1 - config.holdout.size), 9))
    counts = rows.y.value_counts()
    rare = counts[counts < needed]
    if rare.empty:
        return rows
    if len(counts) - len(rare) < 2 or rare.sum() > len(rows) / 5:
        raise InputError(
            f"{len(rare):,} of the {len(counts):,} classes of {rows.y.name!r} have fewer than the "
            f"{needed} rows that the folds and the holdout need. Use fewer --folds or more rows. "
            "If the target is a number, pass --task regression."
        )
    notes.append(
        f"Left out {counted(rare.sum(), 'row')} of {counted(len(rare), 'class', 'classes')} "
        f"too rare for the folds (under {needed} rows each). The model will never predict those."
    )
    return rows.take(~rows.y.isin(rare.index).to_numpy())
