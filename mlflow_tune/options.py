"""The options that change how a search is run. Each is declared and checked here, once.

`TrackedSearch` and `autolog` take them all. One with a `help` text is also a key of the config
and a flag of `mlflow-tune run`.
"""

from dataclasses import Field, dataclass, field, fields
from numbers import Real
from typing import Any

from mlflow_tune.errors import InputError


def _option(default: object, help: str = "", value: str = "") -> Any:
    """Declare an option. `value` is what the flag's value is called in `--help`."""
    return field(default=default, metadata={"help": help, "value": value})


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """How the candidates of one search are fitted."""

    share_work: bool = _option(True)
    reuse: bool = _option(True, "Take the scores of candidates that the experiment already holds.")
    race: bool = _option(False, "Drop the worse half of the candidates after each fold.")
    time_budget: float | None = _option(
        None, "Start no new candidate after this many seconds of each search.", "SECONDS"
    )

    def __post_init__(self) -> None:
        for option in fields(SearchOptions):
            value = getattr(self, option.name)
            if option.type is bool and value not in (True, False):
                raise InputError(f"{option.name} is True or False, not {value!r}.")
            if option.metadata["value"] == "SECONDS" and not _is_seconds(value):
                raise InputError(
                    f"{option.name} must be a number of seconds, 0 or more, not {value!r}."
                )

    def check_for(self, search: Any, *, proposes_at_once: bool) -> None:
        """Raise InputError if these options cannot work with `search`."""
        if (self.race or self.time_budget is not None) and not proposes_at_once:
            option = "race" if self.race else "time_budget"
            raise InputError(
                f"{option} cannot work with {type(search).__name__}, which proposes candidates in "
                f"rounds and needs every score of each. Leave {option} out, or use a grid or a "
                "random search."
            )
        several_metrics = isinstance(search.scoring, list | tuple | set | dict)
        if self.race and several_metrics and not isinstance(search.refit, str):
            raise InputError("race needs one metric to drop candidates by: name it in refit.")


CONFIG_OPTIONS: list[Field[Any]] = [it for it in fields(SearchOptions) if it.metadata["help"]]


def options_of(holder: object) -> dict[str, Any]:
    """Return the options that a config or a request holds, as keywords."""
    names = (option.name for option in fields(SearchOptions))
    return {name: getattr(holder, name) for name in names if hasattr(holder, name)}


def _is_seconds(value: object) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value is None or (is_number and float(value) >= 0)  # type: ignore[arg-type]
