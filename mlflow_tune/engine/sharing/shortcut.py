"""Fits and scores one candidate from shared parts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mlflow_tune.engine.compat.sklearn_private import fit_and_score_with
from mlflow_tune.engine.fold_results import Result
from mlflow_tune.engine.sharing import quick_forest
from mlflow_tune.engine.sharing.recipe import Recipe
from mlflow_tune.engine.sharing.rules import Limit
from mlflow_tune.engine.sharing.stages import Copier, Stage
from mlflow_tune.engine.sharing.verdicts import Use, Verdicts


@dataclass(frozen=True)
class SharedModel:
    """A fitted model from which others of its family may be derived."""

    recipe: Recipe
    model: Any
    seconds: float
    warnings: tuple[str, ...]
    uses: tuple[Use, ...]  # the shortcuts within its fit

    def steps_to(self, recipe: Recipe) -> list[tuple[Limit, Limit]]:
        """Return each limit in which `recipe` differs, as a pair of this model's and its own.

        Sizes come first: a cap that binds in a large ensemble need not bind in its first trees.
        """
        pairs = zip(self.recipe.limits, recipe.limits, strict=True)
        return [(had, wanted) for had, wanted in pairs if wanted.value != had.value][::-1]

    def uses_for(self, recipe: Recipe) -> list[Use]:
        """Return the shortcuts that deriving the model of `recipe` takes.

        A cap is audited at each of its values, since one that does not bind proves little.
        """
        model = f"one {recipe.model_name}"
        return [
            Use(f"{model} for each {limit.parameter}", None if limit.rule.is_size else limit.height)
            for _, limit in self.steps_to(recipe)
        ] or [Use(f"{model} for equal candidates")]

    def derive(self, recipe: Recipe) -> tuple[Any, float] | None:
        """Return the model of `recipe` and its fit time alone, or None if a rule forbids it."""
        model, seconds = self.model, self.seconds
        for had, wanted in self.steps_to(recipe):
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
        shared_model: SharedModel | None,
        warned: list[str],
        echo_warnings: bool,
        verdicts: Verdicts,
    ) -> None:
        self.recipe = recipe
        self.shared_model = shared_model
        self.uses: list[Use] = []  # beyond those of the recipe
        self.saved_seconds = max(0.0, stage.fit_seconds + stage.score_seconds - spent_on_stage)
        self._stage = stage.borrowed()
        self._warned = warned
        self._echo_warnings = echo_warnings
        self._verdicts = verdicts
        self._inherited_seconds = 0.0
        self._model: Any = None

    def fit_and_score(self, X: Any, arguments: Mapping[str, Any]) -> Result:
        stage = self._stage
        self._model = self._unfitted()
        sides = iter([(stage.train.X, stage.train.y), (stage.test.X, stage.test.y)])
        run = fit_and_score_with(split=lambda *_: next(sides), fitted=lambda: self._model)
        result: Result = run(self, X, None, **arguments)
        result["fit_time"] += stage.fit_seconds + self._inherited_seconds
        result["score_time"] += stage.score_seconds
        self._warned[:0] = stage.warnings
        return result

    def release(self) -> tuple[Any, Any]:
        """Return the model that was scored and its test rows, and let go of both."""
        scored = self._model, self._stage.test.X
        del self._stage, self._model
        return scored

    def _unfitted(self) -> Any:
        steps = [(step.name, step.fresh()) for step in self.recipe.tail]
        if self.recipe.pipeline is None:
            return steps[0][1]
        copier = [] if self.recipe.tail_is_known else [("shared steps", Copier())]
        return self.recipe.pipeline(copier + steps)

    def set_params(self, **_: Any) -> Self:
        return self

    def fit(self, /, *_: Any, **fit_params: Any) -> None:
        quick_use = Use(f"the set-up of the trees in {self.recipe.model_name}")
        is_quick = quick_forest.applies(self._model) and self._verdicts.allow([quick_use])
        self.uses = [quick_use] * is_quick
        if not (self.shared_model and self._derive_from(self.shared_model)):
            self._fit_anew(fit_params, is_quick)
        if is_quick:
            self._model = quick_forest.for_scoring(self._model)

    def _derive_from(self, shared_model: SharedModel) -> bool:
        own, by_rules = self.uses, shared_model.uses_for(self.recipe)
        if not self._verdicts.allow(by_rules):
            return False
        self.uses = own + by_rules  # beforehand, so that a rule that raises is blamed
        if (derived := shared_model.derive(self.recipe)) is None:
            self.uses = own
            return False
        self._model, self._inherited_seconds = derived
        self.saved_seconds += self._inherited_seconds
        self._warned.extend(shared_model.warnings)
        return True

    def _fit_anew(self, fit_params: Mapping[str, Any], is_quick: bool) -> None:
        self.shared_model = None  # two large models need not be in memory at once
        started = time.perf_counter()
        self._fit_model(fit_params, is_quick)
        if self.recipe.family and not (self._warned and self._echo_warnings):
            seconds = time.perf_counter() - started
            warned, uses = tuple(self._warned), tuple(self.uses)
            self.shared_model = SharedModel(self.recipe, self._model, seconds, warned, uses)

    def _fit_model(self, fit_params: Mapping[str, Any], is_quick: bool) -> None:
        X, y = self._stage.fit.X, self._stage.fit.y
        if self.recipe.pipeline is None:
            fit_params = {key: fit_params[name] for key, name in self.recipe.keywords.items()}
        if is_quick:
            quick_forest.fit(self._model, X, y, fit_params)
        elif y is None and not self.recipe.tail[-1].name:  # a pipeline does pass None on
            self._model.fit(X, **fit_params)
        else:
            self._model.fit(X, y, **fit_params)
