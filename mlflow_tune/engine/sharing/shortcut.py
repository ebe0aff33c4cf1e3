"""Fits and scores one candidate from shared parts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mlflow_tune.engine.results import Result
from mlflow_tune.engine.sharing import quick_forest
from mlflow_tune.engine.sharing.recipe import Recipe
from mlflow_tune.engine.sharing.stages import Copier, Stage
from mlflow_tune.engine.sklearn_private import fit_and_score_with


@dataclass(frozen=True)
class Donor:
    """A fitted model from which others of its family may be derived."""

    recipe: Recipe
    model: Any
    seconds: float
    warnings: tuple[str, ...]

    def derive(self, recipe: Recipe) -> tuple[Any, float] | None:
        """The model of `recipe` and the time that it would take alone, if the rules allow it."""
        model, seconds = self.model, self.seconds
        # Sizes first: a cap that binds in a large ensemble need not bind in its first trees.
        for had, wanted in reversed(list(zip(self.recipe.limits, recipe.limits, strict=True))):
            if wanted.value == had.value:
                continue
            # A warning may be about the cap itself.
            possible = wanted.height < had.height if wanted.rule.is_size else not self.warnings
            derived = wanted.rule.derive(model, wanted.value) if possible else None
            if derived is None:
                return None
            model, seconds = derived.model, seconds * derived.share_of_cost
        return model, seconds


class Shortcut:
    """Passes for the estimator in scikit-learn's `fit_and_score`.

    That function thus still cuts the fit parameters, handles errors, scores and prints.
    """

    def __init__(
        self,
        recipe: Recipe,
        stage: Stage,
        spent_on_stage: float,
        donor: Donor | None,
        warned: list[str],
        echo_warnings: bool,
    ) -> None:
        self.recipe = recipe
        self.donor = donor
        self.saved_seconds = max(0.0, stage.fit_seconds + stage.score_seconds - spent_on_stage)
        self._stage = stage.borrowed()
        self._warned = warned
        self._echo_warnings = echo_warnings
        self._inherited_seconds = 0.0

    def fit_and_score(self, X: Any, arguments: Mapping[str, Any]) -> Result:
        stage = self._stage
        self._model = self._unfitted()
        sides = iter([(stage.train.X, stage.train.y), (stage.test.X, stage.test.y)])
        run = fit_and_score_with(
            split=lambda *_: next(sides), fitted=lambda: quick_forest.for_scoring(self._model)
        )
        result: Result = run(self, X, None, **arguments)
        result["fit_time"] += stage.fit_seconds + self._inherited_seconds
        result["score_time"] += stage.score_seconds
        self._warned[:0] = stage.warnings
        del self._stage, self._model  # the next candidate needs their memory
        return result

    def _unfitted(self) -> Any:
        steps = [(step.name, step.fresh()) for step in self.recipe.tail]
        if self.recipe.pipeline is None:
            return steps[0][1]
        copier = [] if self.recipe.tail_is_known else [("shared steps", Copier())]
        return self.recipe.pipeline(copier + steps)

    def set_params(self, **_: Any) -> Self:
        return self

    def fit(self, /, *_: Any, **fit_params: Any) -> None:
        if self.donor and (derived := self.donor.derive(self.recipe)):
            self._model, self._inherited_seconds = derived
            self.saved_seconds += self._inherited_seconds
            self._warned.extend(self.donor.warnings)
            return
        self.donor = None  # two large models need not be in memory at once
        started = time.perf_counter()
        self._fit_model(fit_params)
        if self.recipe.family and not (self._warned and self._echo_warnings):
            seconds = time.perf_counter() - started
            self.donor = Donor(self.recipe, self._model, seconds, tuple(self._warned))

    def _fit_model(self, fit_params: Mapping[str, Any]) -> None:
        X, y = self._stage.fit.X, self._stage.fit.y
        if self.recipe.pipeline is None:
            fit_params = {key: fit_params[name] for key, name in self.recipe.keywords.items()}
        if quick_forest.applies(self._model):
            quick_forest.fit(self._model, X, y, fit_params)
        elif y is None and not self.recipe.tail[-1].name:  # a pipeline does pass None on
            self._model.fit(X, **fit_params)
        else:
            self._model.fit(X, y, **fit_params)
