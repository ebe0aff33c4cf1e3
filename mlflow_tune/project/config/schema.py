"""Every key of the config file. Checking one needs neither the data nor a heavy import.

A field's description is its comment in the file that `init` prints.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)

from mlflow_tune import strategies
from mlflow_tune.errors import InputError, unknown
from mlflow_tune.options import CONFIG_OPTIONS, SearchOptions, options_of
from mlflow_tune.project.presets import DEFAULT_PRESET, PRESETS, Task
from mlflow_tune.project.tables import DateOrder, DecimalMark

DISTRIBUTIONS = ("loguniform", "uniform", "randint", "int_loguniform")
MAX_BUDGET = 100_000
GAP = re.compile(r"(\d+(?:\.\d+)?) ?(s|min|h|d|w)")


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _check_range(name: str, kind: str, ends: object) -> None:
    if kind not in DISTRIBUTIONS:
        raise unknown("distribution", kind, DISTRIBUTIONS)
    types, numbers = ((int,), "whole numbers") if "int" in kind else ((int, float), "numbers")
    if not (isinstance(ends, list) and len(ends) == 2 and all(type(end) in types for end in ends)):
        raise InputError(f"{name} needs two {numbers}, as in {{{kind}: [1, 100]}}.")
    if not -1e18 < ends[0] < ends[1] < 1e18:
        raise InputError(f"{name} needs a finite range [low, high], with low below high.")
    if "log" in kind and ends[0] <= 0:
        raise InputError(f"{name} needs a range above 0 for {kind}.")


def _checked_space(space: dict[str, Any]) -> dict[str, Any]:
    if not space:
        raise InputError("The space is empty: give at least one parameter and its values.")
    for name, values in space.items():
        if isinstance(values, dict) and len(values) == 1:
            _check_range(name, *next(iter(values.items())))
        elif not isinstance(values, list) or not values:
            raise InputError(
                f"The space is empty for {name}: give a list of values, such as [1, 10], "
                "or a range, such as {loguniform: [0.01, 100]}."
            )
    return space


def _known_strategy(name: str) -> str:
    if name not in strategies.NAMES:
        raise unknown("strategy", name, strategies.NAMES)
    return name


def _checked_gap(gap: object) -> object:
    is_number = isinstance(gap, int | float) and gap >= 0
    if not (is_number or GAP.fullmatch(str(gap))):
        raise InputError(
            "Give a length of time such as 30d (units: s, min, h, d, w), or a number where the "
            "time column holds numbers."
        )
    return gap


def _usable_name(name: str) -> str:
    if name.strip() in ("", "last") or len(name) > 200 or not name.isprintable():
        raise InputError("Give one line of up to 200 characters, other than last.")
    return name.strip()


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Count = Annotated[int, Field(ge=1)]
Space = dict[str, Any]
Spaces = Annotated[
    list[Annotated[Space, AfterValidator(_checked_space)]],
    BeforeValidator(_listed),
    Field(min_length=1),
]


def _key(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def _option_key(option: Any) -> Any:
    sentence = option.metadata["help"]
    return option.type, _key(sentence[0].lower() + sentence[1:-1], option.default)


class Section(BaseModel):
    """The base of each part of a config: it is frozen, and refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """Return the keys that a bare value, such as the 0.2 of `holdout: 0.2`, stands for."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        if not isinstance(value, dict | cls):
            value = {} if value is None else cls.from_shorthand(value)
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value if isinstance(value, dict) else ():
            if key not in keys:
                raise unknown("key", key, keys)
        return value

    def but(self, **changes: Any) -> Self:
        """Return a copy with `changes`, which are not validated."""
        return self.model_copy(update=changes)


class DataKeys(Section):
    path: Name | None = _key("a file, a Parquet folder, or sklearn:NAME")
    each: Names = _key("a study: the searches run on each of these files", [])
    target: Name | None = _key("the column to predict")
    task: Task | None = _key("classification or regression")
    positive: str | bool | None = _key("the label that f1, recall and precision count")
    drop: Names = _key("columns that the model must not see", [])
    keep: Names = _key("columns to use although they would be set aside", [])
    weight: Name | None = _key("a column of sample weights")
    max_rows: Count | None = _key("use a seeded sample of this many rows")
    encoding: Name | None = _key("the encoding of a text file that is not UTF-8")
    decimal: DecimalMark | None = _key("the decimal mark, where the file leaves it open")
    date_order: DateOrder | None = _key("dmy, mdy or ymd, where the file leaves it open")
    sheet: Name | None = _key("the sheet of a workbook to read")
    text: Names = _key("columns to read as written, never as numbers or dates", [])
    missing: Names = _key("further values that mean a missing cell, such as -200", [])

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"path": value}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.path) == bool(self.each):
            raise InputError("Give either path (one table) or each (a study over several).")
        return self


class HoldoutKeys(Section):
    size: float = _key("the share of rows kept for the winner's final test", 0.2, ge=0, lt=1)
    key: Name | None = _key("a column whose values stay on one side as the table grows")

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"size": value}


class FoldKeys(Section):
    folds: int = _key("the number of folds", 5, ge=2, le=1000)
    repeats: int = _key("shuffle and split this many times", 1, ge=1, le=100)
    validation: float | None = _key("one split, of this share, in place of folds", gt=0, lt=1)
    groups: Name | None = _key("a column whose values never lie on both sides of a split")
    time: Name | None = _key("a column of times: every test side is later than its train side")
    gap: Annotated[float | str, BeforeValidator(_checked_gap)] | None = _key(
        "time left out between the two sides, such as 30d"
    )

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"folds": value}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.time and self.groups:
            raise InputError(
                "Choose time (to predict later rows) or groups (to predict new groups), not both."
            )
        if self.gap is not None and not self.time:
            raise InputError("gap needs time: name the column that holds the times.")
        if self.repeats > 1 and (self.time or self.validation):
            raise InputError(
                "repeats shuffles the folds anew, so it fits neither time nor validation."
            )
        if self.validation and "folds" in self.model_fields_set:
            raise InputError("Choose folds or validation (one split), not both.")
        return self


class ModelKeys(Section):
    preset: Name | None = _key(", ".join(PRESETS))
    class_: Name | None = _key("scikit-learn's by name, others by dotted path", alias="class")
    factory: Name | None = _key("module:function that returns an estimator")
    steps: "dict[Name, ModelKeys] | None" = _key("the steps of a pipeline, by name", min_length=1)
    params: dict[str, Any] = _key("fixed settings", {})
    preprocess: bool | None = _key("encode, fill in and scale the columns inside each fold")

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if ":" in value:
            return {"factory": value}
        is_class = "." in value or not value.islower() or value == "passthrough"
        return {"class" if is_class and value.lower() not in PRESETS else "preset": value}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.preset, self.class_, self.factory, self.steps))) != 1:
            raise InputError("A model needs exactly one of preset, class, steps and factory.")
        if self.preset and self.preset not in PRESETS:
            raise unknown("preset", self.preset, PRESETS)
        return self


class SearchKeys(Section):
    strategy: Annotated[str, AfterValidator(_known_strategy)] | None = _key(
        ", ".join(strategies.NAMES)
    )
    model: ModelKeys | None = _key("a model in place of the config's")
    n_iter: Count | None = _key("how many candidates to draw")
    space: Spaces | None = _key("lists of values, or ranges with both ends included")
    factor: float | None = _key("halving keeps one candidate in this many each round", gt=1)
    resource: Name | None = _key("the parameter that halving raises, in place of the rows")
    min_resources: Count | None = _key("what halving's first round gets")
    max_resources: Count | None = _key("the most that a round of halving gets")


class _RunKeys(Section):
    experiment: Name | None = _key("the name of the MLflow experiment")
    name: Annotated[Name, AfterValidator(_usable_name)] | None = _key("the name of this attempt")
    note: Name | None = _key("what this attempt tries", max_length=1000)
    data: DataKeys
    holdout: HoldoutKeys = _key("the share of rows kept for the winner's final test", {})
    cv: FoldKeys = _key("the folds, which all searches share", {})
    scoring: Names = _key("a scorer or module:function; in a list, the first selects", [])
    seed: int | None = _key("seeds the holdout, folds, sampler and model", ge=0, lt=2**32)
    register_as: Name | None = _key("the registered model's name")
    register_: bool | None = _key("false registers nothing", alias="register")
    threshold: Name | None = _key("tune the winner's decision threshold for this scorer")
    refit_on: Literal["train", "all"] = _key("all: also on the holdout, after scoring", "train")
    segments: Names = _key("columns for each value of which the model report gives a score", [])
    model: Annotated[list[ModelKeys], BeforeValidator(_listed), Field(min_length=1)] = _key(
        f"a preset ({', '.join(PRESETS)}), class, steps or factory", DEFAULT_PRESET
    )
    budget: Count = _key("candidates for each search that does not say", 12, le=MAX_BUDGET)
    searches: Annotated[dict[Name, SearchKeys], Field(min_length=1)] = _key(
        "the searches, which all share the data and the folds", {"grid": {}, "random": {}}
    )
    jobs: int | None = _key("parallel workers; -1 is one for each core")
    code: Names = _key("more folders in which to find factories, classes and scorers", [])


_OptionKeys: Any = create_model(
    "_OptionKeys",
    __base__=Section,
    **{it.name: _option_key(it) for it in CONFIG_OPTIONS},
)


class Config(_OptionKeys, _RunKeys):
    """A whole config. Its last keys are the search options that have a help text."""

    model_config = ConfigDict(validate_default=True)

    @property
    def options(self) -> SearchOptions:
        return SearchOptions(**options_of(self))

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.holdout.key and self.cv.time:
            raise InputError(
                "With cv.time the holdout is the latest rows, so it cannot have a key: drop one."
            )
        if self.holdout.key and not self.holdout.size:
            raise InputError("holdout.key needs a holdout.size above 0.")
        if self.segments and not self.holdout.size:
            raise InputError("segments are scored on the holdout, so it needs a size above 0.")
        SearchOptions(**options_of(self))  # which checks them
        if self.jobs == 0:
            raise InputError("jobs is the number of workers: 1 or more, or -1 for all cores.")
        return self
