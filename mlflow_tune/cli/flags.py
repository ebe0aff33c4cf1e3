"""Flags that commands share, and how they become a config."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from mlflow_tune import strategies
from mlflow_tune.cli.launcher import find_source
from mlflow_tune.options import CONFIG_OPTIONS
from mlflow_tune.project.presets import DEFAULT_PRESET, PRESETS
from mlflow_tune.project.tables import DateOrder, DecimalMark, ReadOptions

if TYPE_CHECKING:
    from mlflow_tune.project.config.schema import Config

Decorator = Callable[[Any], Any]
# By option: the config key that it overrides, its value's name, its help and click's settings.
Flags = dict[str, tuple[str, str, str, dict[str, Any]]]


def _one_of(literal: object) -> dict[str, Any]:
    return {"type": click.Choice(get_args(literal))}


def _search_option(option: Any) -> tuple[str, str, str, dict[str, Any]]:
    settings = {"is_flag": True} if option.type is bool else {"type": get_args(option.type)[0]}
    return option.name, option.metadata["value"], option.metadata["help"], settings


_READING: Flags = {
    "encoding": ("data.encoding", "NAME", "Of a text file that is not UTF-8, such as cp1252.", {}),
    "decimal": ("data.decimal", "", "Where the file leaves it open.", _one_of(DecimalMark)),
    "date_order": ("data.date_order", "", "Where the dates leave it open.", _one_of(DateOrder)),
    "sheet": ("data.sheet", "NAME", "Of a workbook.", {}),
    "text": ("data.text", "COLUMN", "Read a column as written.", {"multiple": True}),
    "missing": ("data.missing", "VALUE", "Read this as a missing cell.", {"multiple": True}),
}
_CONFIG: Flags = {
    "target": ("data.target", "COLUMN", "The column to predict.", {}),
    "data": ("data.path", "PATH", "In place of the config's data.path or data.each.", {}),
    "model": (
        "model",
        "NAME",
        f"{', '.join(PRESETS)}. Repeat it to compare several. Default: {DEFAULT_PRESET}.",
        {"multiple": True},
    ),
    "strategy": (
        "searches",
        "NAME",
        f"{', '.join(strategies.NAMES)}. Default: grid and random.",
        {"multiple": True},
    ),
    "budget": ("budget", "N", "Candidates for each search. Default: 12.", {"type": int}),
    "scoring": ("scoring", "NAME", "A scorer. Of several, the first selects.", {"multiple": True}),
    "task": ("data.task", "NAME", "classification or regression.", {}),
    "positive": ("data.positive", "LABEL", "The label that f1, recall and the like count.", {}),
    "drop": ("data.drop", "COLUMN", "Hide a column from the model.", {"multiple": True}),
    "keep": ("data.keep", "COLUMN", "Use a column that would be set aside.", {"multiple": True}),
    "weight": ("data.weight", "COLUMN", "Sample weights.", {}),
    "max_rows": ("data.max_rows", "N", "Use a sample of the rows.", {"type": int}),
    "groups": ("cv.groups", "COLUMN", "Keep each group on one side of every split.", {}),
    "time": ("cv.time", "COLUMN", "Always test on rows later than the training rows.", {}),
    "gap": ("cv.gap", "LENGTH", "Time left out between the two sides, such as 30d.", {}),
    "folds": ("cv.folds", "N", "Default: 5.", {"type": int}),
    "holdout": ("holdout.size", "SHARE", "For the final test. Default: 0.2.", {"type": float}),
    "seed": ("seed", "N", "Default: a new one, which is logged.", {"type": int}),
    "jobs": ("jobs", "N", "Parallel workers; -1 is one for each core.", {"type": int}),
    **{option.name: _search_option(option) for option in CONFIG_OPTIONS},
    "experiment": ("experiment", "NAME", "Default: the data file's name.", {}),
    "register_as": ("register_as", "NAME", "The model's name. Default: the experiment's.", {}),
    "no_register": ("register", "", "Register nothing.", {"is_flag": True}),
    **_READING,
}


def _declared(table: Flags) -> Decorator:
    def decorate(command: Any) -> Any:
        for name, (_, value, text, settings) in reversed(table.items()):
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, metavar=value or None, help=text, **settings)(command)
        return command

    return decorate


def _in_existing_folder(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and not path.absolute().parent.is_dir():
        raise click.BadParameter(f"the folder {path.parent} does not exist.")
    return path


config = _declared(_CONFIG)
reading = _declared(_READING)
runs = click.argument("runs", nargs=-1, required=True, metavar="RUN...")
allow_new_inputs = click.option(
    "--allow-new-inputs",
    is_flag=True,
    help="Promote a version even if it needs columns that the champion does not.",
)
html = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_in_existing_folder,
    help="Also write the report to this file.",
)


def load(source: str, settings: dict[str, Any], tracking_uri: str | None) -> "Config":
    overrides = {
        _CONFIG[name][0]: _config_value(name, value)
        for name, value in settings.items()
        if _is_given(value)
    }
    if "register_as" in overrides:
        overrides.setdefault("register", True)
    if source.startswith("runs:/"):
        from mlflow_tune.run.stored_files import stored_config

        return stored_config(source, overrides, tracking_uri)
    from mlflow_tune.project.config.loading import load_config

    return load_config(find_source(source), overrides)


def _is_given(value: object) -> bool:
    return value is not None and value is not False and value != ()


def _config_value(name: str, value: Any) -> Any:
    if name == "strategy":
        return {strategy: {"strategy": strategy} for strategy in value}
    if name == "no_register":
        return False
    if name == "gap" and value.replace(".", "", 1).isdecimal():
        return float(value)
    return list(dict.fromkeys(value)) if isinstance(value, tuple) else value


def pop_read_options(settings: dict[str, Any]) -> ReadOptions | None:
    given = {name: value for name in _READING if (value := settings.pop(name))}
    return ReadOptions(**given) if given else None


def as_typed(*, without: str) -> str:
    """The current command for a shell, less one option and any credentials."""
    from mlflow_tune.credentials import without_credentials

    context = click.get_current_context()
    words = ["mlflow-tune", str(context.command.name)]
    for parameter in context.command.params:
        value = context.params[str(parameter.name)]
        if parameter.name == without or not _is_given(value):
            continue
        if isinstance(parameter, click.Argument):
            words.append(find_source(value))
        elif value is True:
            words.append(parameter.opts[0])
        else:
            for each in value if isinstance(value, tuple) else [value]:
                words += [parameter.opts[0], without_credentials(str(each))]
    return shlex.join(words)
