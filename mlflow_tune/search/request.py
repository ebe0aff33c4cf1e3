"""What a user asked of one tracked fit, checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlflow_tune.errors import InputError
from mlflow_tune.options import SearchOptions
from mlflow_tune.tracking import names
from mlflow_tune.tracking.experiments import check_experiment_name
from mlflow_tune.tracking.registry import check_names


@dataclass(frozen=True, kw_only=True)
class FitRequest(SearchOptions):
    """Holds and checks `TrackedSearch`'s arguments, other than the search and its seed."""

    name: str | None = None
    experiment: str | None = None
    tracking_uri: Any = None
    tags: Mapping[str, object] | None = None
    register_as: str | None = None
    progress: bool | str = "auto"
    resume: str | None = None
    # For autolog: scikit-learn's own warnings pass, and a tracking failure fails nothing.
    unobtrusive: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_experiment_name(self.experiment)
        if self.register_as is not None:
            check_names(self.register_as)
        if self.progress not in ("auto", True, False):
            raise InputError(f"progress is 'auto', True or False, not {self.progress!r}.")
        for option, example in (("name", "'grid'"), ("resume", "a run id or 'last'")):
            value = getattr(self, option)
            if value is not None and not (isinstance(value, str) and value.strip()):
                raise InputError(f"{option} is text, such as {example}, not {value!r}.")
        _check_tags(self.tags)


def _check_tags(tags: object) -> None:
    if tags is not None and not isinstance(tags, Mapping):
        raise InputError(f"tags is a dict, such as {{'team': 'risk'}}, not {tags!r}.")
    for key in tags or ():
        if not names.is_valid_key(key):
            raise InputError(
                f"MLflow would refuse the tag name {key!r}: use up to 250 letters, digits, "
                "spaces and _ - . / :"
            )
