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


def _search_option(option: Any) -> Flags:
    settings = {"is_flag": True} if option.type is bool else {"type": get_args(option.type)[0]}
    flag, text = option.name, option.metadata["help"]
    if option.default is True:
        flag, text = f"no_{flag}", f"Do not {text[0].lower()}{text[1:]}"
    return {flag: (option.name, option.metadata["value"], text, settings)}


_SEGMENT_HELP = "In the model report, score each value or range of this column. Can be repeated."
_READING: Flags = {
    "encoding": (
        "data.encoding",
        "NAME",
        "Read a text file in this encoding, such as cp1252. Default: UTF-8.",
        {},
    ),
    "decimal": (
        "data.decimal",
        "",
        "Use this decimal mark, where the numbers could be read either way.",
        _one_of(DecimalMark),
    ),
    "date_order": (
        "data.date_order",
        "",
        "Read day, month and year in this order, where the dates do not show it.",
        _one_of(DateOrder),
    ),
    "sheet": ("data.sheet", "NAME", "Read this sheet of a workbook.", {}),
    "text": (
        "data.text",
        "COLUMN",
        "Read this column as text, never as numbers or dates. Can be repeated.",
        {"multiple": True},
    ),
    "missing": (
        "data.missing",
        "VALUE",
        "Read this value as a missing cell. Can be repeated.",
        {"multiple": True},
    ),
}
_CONFIG: Flags = {
    "target": ("data.target", "COLUMN", "Predict this column.", {}),
    "data": (
        "data.path",
        "PATH",
        "Use this data in place of the config's data.path or data.each.",
        {},
    ),
    "model": (
        "model",
        "NAME",
        f"Tune this model: {', '.join(PRESETS)}. Repeat it to compare several. "
        f"Default: {DEFAULT_PRESET}.",
        {"multiple": True},
    ),
    "strategy": (
        "searches",
        "NAME",
        f"Search with this strategy: {', '.join(strategies.NAMES)}. "
        "Repeat it to compare several. Default: grid and random.",
        {"multiple": True},
    ),
    "budget": (
        "budget",
        "N",
        "Try this many candidates in each search. Default: 12.",
        {"type": int},
    ),
    "scoring": (
        "scoring",
        "NAME",
        "Score by this metric, such as roc_auc. If it is repeated, the first picks the winner.",
        {"multiple": True},
    ),
    "task": (
        "data.task",
        "NAME",
        "Treat the task as classification or regression. Default: judged from the target.",
        {},
    ),
    "positive": (
        "data.positive",
        "LABEL",
        "Count this label as the positive class in f1, recall and the like.",
        {},
    ),
    "drop": (
        "data.drop",
        "COLUMN",
        "Hide this column from the model. Can be repeated.",
        {"multiple": True},
    ),
    "keep": (
        "data.keep",
        "COLUMN",
        "Use this column even if it would be set aside. Can be repeated.",
        {"multiple": True},
    ),
    "weight": ("data.weight", "COLUMN", "Weight each row by this column.", {}),
    "max_rows": ("data.max_rows", "N", "Use a sample of at most this many rows.", {"type": int}),
    "groups": (
        "cv.groups",
        "COLUMN",
        "Keep rows with the same value in this column on one side of every split.",
        {},
    ),
    "time": (
        "cv.time",
        "COLUMN",
        "Split by the times in this column, so that test rows are later than training rows.",
        {},
    ),
    "gap": (
        "cv.gap",
        "LENGTH",
        "With --time, leave this much time between training and test rows, such as 30d.",
        {},
    ),
    "folds": ("cv.folds", "N", "Cross-validate on this many folds. Default: 5.", {"type": int}),
    "holdout": (
        "holdout.size",
        "SHARE",
        "Keep this share of the rows for the winner's final test. Default: 0.2.",
        {"type": float},
    ),
    "seed": (
        "seed",
        "N",
        "Seed the splits, the searches and the models. Default: 0.",
        {"type": int},
    ),
    "jobs": ("jobs", "N", "Fit on this many workers; -1 is one for each core.", {"type": int}),
    **{flag: it for option in CONFIG_OPTIONS for flag, it in _search_option(option).items()},
    "name": ("name", "TEXT", "Give the run this name. Default: its time and experiment.", {}),
    "note": ("note", "TEXT", "Say what this attempt tries, for its page and the history.", {}),
    "segment": ("segments", "COLUMN", _SEGMENT_HELP, {"multiple": True}),
    "experiment": (
        "experiment",
        "NAME",
        "Store the runs in this MLflow experiment. Default: the data file's name.",
        {},
    ),
    "register_as": (
        "register_as",
        "NAME",
        "Register the winner under this name. Default: the experiment's name.",
        {},
    ),
    "no_register": ("register", "", "Do not register the winner.", {"is_flag": True}),
    **_READING,
}


def _declared(table: Flags) -> Decorator:
    """Return a decorator that gives a command every option in `table`."""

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
segment = click.option("--segment", metavar="COLUMN", multiple=True, help=_SEGMENT_HELP)
target = click.option(
    "--target",
    metavar="COLUMN",
    help="Take the true values from this column of --data, for a model registered from Python.",
)


def file_to_write(*names: str, help: str) -> Decorator:
    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(*names, type=kind, callback=_in_existing_folder, help=help)


html = file_to_write("--html", help="Also write the report to this HTML file.")


def load(source: str, settings: dict[str, Any], tracking_uri: str | None) -> "Config":
    """Return the config for a config file, a table or a `runs:/` URI, with the flags applied."""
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
    if name.startswith("no_"):
        return False
    if name == "gap" and value.replace(".", "", 1).isdecimal():
        return float(value)
    return list(dict.fromkeys(value)) if isinstance(value, tuple) else value


def pop_read_options(settings: dict[str, Any]) -> ReadOptions | None:
    """Take the flags for reading a table out of `settings`. Return None if none was given."""
    given = {name: value for name in _READING if (value := settings.pop(name))}
    return ReadOptions(**given) if given else None


def as_typed(*, without: str) -> str:
    """Return the current command for a shell, less one option and any credentials."""
    from mlflow_tune.credentials import without_credentials
    from mlflow_tune.plain_text import program

    context = click.get_current_context()
    words = [str(context.command.name)]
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
    return f"{program('mlflow-tune')} {shlex.join(words)}"
