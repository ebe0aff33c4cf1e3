"""How one candidate is put together from parts that others may have made already."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn import clone

from mlflow_tune.engine.sharing.rules import Limit
from mlflow_tune.engine.sharing.trust import Trust
from mlflow_tune.engine.sharing.verdicts import Use


@dataclass(frozen=True)
class Step:
    """One step of a pipeline, or a whole estimator that is no pipeline."""

    name: str
    estimator: Any  # unfitted; if it is known, the candidate's `params` are set already
    params: Mapping[str, Any]
    key: str  # equal where two candidates agree on this step
    trust: Trust
    is_searched: bool = False

    def fresh(self) -> Any:
        """Return a new, unfitted estimator for this step, with the candidate's parameters."""
        if self.trust is Trust.UNKNOWN:
            return configured(self.estimator, self.params)
        return copy.deepcopy(self.estimator)  # as good as a clone here, and several times quicker


def configured(estimator: Any, params: Mapping[str, Any]) -> Any:
    """Return a clone with `params` set, the way that a search makes it."""
    fresh = clone(estimator)
    return fresh.set_params(**clone(dict(params), safe=False)) if params else fresh


@dataclass(frozen=True)
class Recipe:
    """One candidate, divided into leading steps that are shared and a tail that is fitted."""

    prefix: tuple[Step, ...]  # the leading steps, whose output is shared
    tail: tuple[Step, ...]  # the rest, ending in the model
    pipeline: type | None  # the class that joins the tail, unless that is a known model alone
    # For a model alone: the search's fit parameter for each keyword of the model's `fit`.
    keywords: Mapping[str, str] = field(default_factory=dict)
    family: str | None = None  # equal where candidates differ in nothing but their `limits`
    limits: tuple[Limit, ...] = ()
    is_needed_later: bool = False  # a later candidate of the family may use this one's model

    @property
    def tail_is_known(self) -> bool:
        return all(step.trust is not Trust.UNKNOWN for step in self.tail)

    @property
    def model_name(self) -> str:
        return type(self.tail[-1].estimator).__name__

    def uses(self) -> list[Use]:
        """Return the shortcuts that any fit by this recipe takes."""
        steps = (f"the output of {type(step.estimator).__name__}" for step in self.prefix)
        return [Use(f"the rows that {self.model_name} is fitted on"), *map(Use, steps)]

    def stage_keys(self) -> list[str]:
        """Return the keys of the data before the prefix, and after each of its steps."""
        keys = [""]
        for step in self.prefix:
            keys.append(f"{keys[-1]}/{step.key}")
        return keys
