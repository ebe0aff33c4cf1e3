"""Makes a checked `Config` from a config file or a table's path, and the command's options."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.project.config.safe_yaml import MAX_BYTES, parse_yaml
from mlflow_tune.project.config.schema import Config, DataKeys, FoldKeys, HoldoutKeys, Section
from mlflow_tune.project.tables.column_names import matching

BUNDLED = "sklearn:"
_SECTIONS: dict[str, type[Section]] = {"data": DataKeys, "holdout": HoldoutKeys, "cv": FoldKeys}
_REPLACES = {"cv.folds": "validation", "cv.validation": "folds"}

Overrides = Mapping[str, Any]  # by dotted key, such as "data.target"


def load_config(source: str | Path, overrides: Overrides | None = None) -> Config:
    """Return the config for `source`, a YAML file or else the data itself, with absolute paths."""
    path = Path(source)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return _checked(_overridden({}, {"data.path": str(source), **(overrides or {})}), None)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {source}: {error.strerror}.") from None
    return parse_config(content, str(source), path.absolute().parent, overrides or {})


def parse_config(content: bytes, name: str, folder: Path, overrides: Overrides) -> Config:
    document = parse_yaml(content, name)
    if not isinstance(document, dict):
        raise InputError(f"{name} holds no keys. `mlflow-tune init DATA` prints a config to edit.")
    return _checked(_overridden(document, overrides), folder)


def _overridden(document: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    document = dict(document)
    for key, value in overrides.items():
        name, _, inner = key.partition(".")
        if inner:
            section = document.get(name)
            if not isinstance(section, dict):
                section = {} if section is None else _SECTIONS[name].from_shorthand(section)
            document[name] = _with_option(dict(section), key, value)  # type: ignore[call-overload]
        else:
            document[name] = value
    if "budget" in overrides and isinstance(searches := document.get("searches"), dict):
        document["searches"] = {name: _without_n_iter(each) for name, each in searches.items()}
    return document


def _with_option(section: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    name = key.partition(".")[2]
    if key in _REPLACES:
        section.pop(_REPLACES[key], None)
    if name == "drop":
        # Added to the config's, since a column that leaks the target must not slip back in.
        dropped = section.get("drop") or []
        value = [*(dropped if isinstance(dropped, list) else [dropped]), *value]
    if name == "keep" and (dropped := section.get("drop")):
        dropped = [str(each) for each in (dropped if isinstance(dropped, list) else [dropped])]
        kept = {name for typed in value for name in matching(typed, dropped)}
        section |= {"drop": [name for name in dropped if name not in kept]}
    if name == "path":
        return section | _data_option(value, in_study="each" in section)
    return section | {name: value}


def _data_option(path: str, *, in_study: bool) -> dict[str, Any]:
    if in_study and not Path(path).exists():
        return {"each": [_absolute(path, glob.escape(str(Path.cwd())))]}
    path = _absolute(path, str(Path.cwd()))
    if in_study:
        return {"each": [glob.escape(path) + ("/*" if Path(path).is_dir() else "")]}
    return {"path": path}


def _without_n_iter(search: object) -> object:
    if not isinstance(search, dict):
        return search
    return {key: value for key, value in search.items() if key != "n_iter"}


def _checked(document: dict[str, Any], folder: Path | None) -> Config:
    try:
        config = Config.model_validate(document)
    except ValidationError as error:
        raise InputError(_explained(error.errors()[0])) from None
    home = str(folder or Path.cwd())
    data = config.data.but(
        path=config.data.path and _absolute(config.data.path, home),
        each=[_absolute(pattern, glob.escape(home)) for pattern in config.data.each],
    )
    code = [_absolute(each, home) for each in [*config.code, "."]]
    return config.but(data=data, code=list(dict.fromkeys(code)))


def _absolute(path: str, folder: str) -> str:
    if "://" in path:
        raise InputError("The data must be a local file or folder: download it first.")
    if path.startswith(BUNDLED):
        return path
    return os.path.normpath(Path(folder, Path(path).expanduser()))


def _explained(error: ErrorDetails) -> str:
    # Positions and the names of types say nothing about a file in which a list was optional.
    keys = [key for key in error["loc"] if isinstance(key, str) and not re.search(r"[\[\]]", key)]
    place = ".".join(keys)
    context = error.get("ctx", {})
    if error["type"] == "missing":
        return f"The config needs the key {place}."
    if error["type"] == "literal_error":
        choices = re.findall(r"'(.*?)'", context["expected"])
        problem = str(unknown(keys[-1], error["input"], choices))
    elif error["type"] in ("model_type", "dict_type"):
        problem = "Expected keys with their values."
    elif error["type"] == "too_short":
        problem = "It is empty: give at least one entry, or leave the key out."
    else:
        problem = str(context.get("error") or f"{error['msg'].replace('Input', 'It')}.")
    return f"In {place}: {problem}" if place else problem
