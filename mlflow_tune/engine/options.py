"""How a search is to be run, and which searches can be run that way."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from mlflow_tune.engine.spaces import known_strategy
from mlflow_tune.errors import InputError
from mlflow_tune.records import FoldResult


@dataclass(frozen=True)
class Options:
    share_work: bool = True
    race: bool = False
    time_budget: float | None = None
    seed: int | None = None  # orders a grid under a time budget
    echo_warnings: bool = False  # show the fits' warnings, besides recording them
    full_folds: tuple[FoldResult, ...] = ()  # halving's winner on the full folds, if it is known


def check_options(search: Any, options: Options) -> None:
    """Raise InputError where racing or a time budget cannot work."""
    budget: object = options.time_budget
    is_seconds = isinstance(budget, Real) and not isinstance(budget, bool) and float(budget) >= 0
    if budget is not None and not is_seconds:
        raise InputError(f"time_budget must be a number of seconds, 0 or more, not {budget!r}.")
    if (options.race or budget is not None) and known_strategy(search) not in ("grid", "random"):
        option = "race" if options.race else "time_budget"
        raise InputError(
            f"{option} cannot work with {type(search).__name__}, which proposes candidates in "
            f"rounds and needs every score of each. Leave {option} out, or use a grid or a "
            "random search."
        )
    several_metrics = isinstance(search.scoring, list | tuple | set | dict)
    if options.race and several_metrics and not isinstance(search.refit, str):
        raise InputError("race needs one metric to drop candidates by: name it in refit.")
