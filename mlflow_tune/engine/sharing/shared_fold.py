"""Finds or makes, in the worker, the shared parts of each candidate of a task."""

import time
from typing import Any

from mlflow_tune.engine.sharing.cache import CACHE, Key
from mlflow_tune.engine.sharing.recipe import Recipe
from mlflow_tune.engine.sharing.shortcut import SharedModel, Shortcut
from mlflow_tune.engine.sharing.stages import Stage, apply_step, cut_fold
from mlflow_tune.engine.sharing.verdicts import Use, Verdicts
from mlflow_tune.engine.work import Fold, SearchInputs, Task

_REFUSED = "refused"  # stored in place of a stage that cannot be shared


class SharedFold:
    """Supplies the candidates of one task, in turn, with shared stages and models."""

    def __init__(self, inputs: SearchInputs, fold: Fold, task: Task, verdicts: Verdicts) -> None:
        self._inputs = inputs
        self._fold = fold
        self._verdicts = verdicts
        self._n_folds = task.n_folds
        self._upcoming = [fit.recipe for fit in task.fits if fit.recipe]
        # What the next candidate starts from is held even if the cache has no room for it.
        self._held: dict[Key, Stage] = {}
        self._last: Shortcut | None = None
        self._uses: list[Use] = []  # of the candidate under way
        self.repeated_seconds = 0.0

    def prepare(self, recipe: Recipe, warned: list[str]) -> Shortcut | None:
        """Return the next candidate's shortcut, or None if it must take the ordinary path."""
        self._upcoming.pop(0)
        shared_model = self._model_to_share(recipe)
        self._last = None
        if not self._verdicts.allow(uses := recipe.uses()):
            return None
        self._uses = uses
        started = time.perf_counter()
        stage = self._stage_for(recipe)
        if stage is None or not (recipe.tail_is_known or stage.is_new_array):
            self._uses = []
            return None
        spent = time.perf_counter() - started
        self._last = Shortcut(
            recipe, stage, spent, shared_model, warned, self._inputs.echo_warnings, self._verdicts
        )
        return self._last

    def hand_over(self) -> tuple[tuple[Use, ...], Any, Any, float]:
        """Return the last candidate's shortcuts, model and test rows, and the seconds saved."""
        uses, self._uses = self._uses, []
        if not (uses and self._last):
            return tuple(uses), None, None, 0.0
        return (*uses, *self._last.uses), *self._last.release(), self._last.saved_seconds

    def close(self) -> None:
        """Put the last model in the cache if its family goes on in a later block."""
        self._held = {}  # the audit's plain fit needs the memory
        if self._last and self._last.shared_model and self._last.recipe.is_needed_later:
            CACHE.put(self._key("shared_model"), self._last.shared_model, self._n_folds)

    def _model_to_share(self, recipe: Recipe) -> SharedModel | None:
        if recipe.family is None:
            return None
        shared_model: SharedModel | None = (
            self._last.shared_model if self._last else CACHE.get(self._key("shared_model"))
        )
        is_usable = shared_model and shared_model.recipe.family == recipe.family
        return (
            shared_model
            if shared_model and is_usable and self._verdicts.allow(shared_model.uses)
            else None
        )

    def _key(self, name: str) -> Key:
        return self._inputs.token, self._fold.key, name

    def _keys(self, recipe: Recipe) -> list[Key]:
        *earlier, last = recipe.stage_keys()
        return [
            self._key(name) for name in (*earlier, last if recipe.tail_is_known else f"{last}?")
        ]

    def _stage_for(self, recipe: Recipe) -> Stage | None:
        keys = self._keys(recipe)
        depth, stage = self._deepest_found(keys)
        if isinstance(stage, str):
            return None
        wanted_next = self._keys(self._upcoming[0]) if self._upcoming else []
        branch = next((key for key in reversed(keys) if key in wanted_next), None)
        self._held = {key: held for key, held in self._held.items() if key == branch}
        if stage and keys[depth] == branch:
            self._held[keys[depth]] = stage
        for position in range(depth + 1, len(keys)):
            stage = self._next_stage(recipe, position, stage)
            if stage is None:
                CACHE.put(keys[position], _REFUSED, self._n_folds)
                return None
            self._keep(recipe, position, keys[position], stage)
            if keys[position] == branch:
                self._held[keys[position]] = stage
        return stage

    def _deepest_found(self, keys: list[Key]) -> tuple[int, Stage | str | None]:
        for depth in reversed(range(len(keys))):
            if found := self._held.get(keys[depth]) or CACHE.get(keys[depth]):
                return depth, found
        return -1, None

    def _next_stage(self, recipe: Recipe, position: int, before: Stage | None) -> Stage | None:
        if before is None:
            return cut_fold(self._inputs, self._fold, (*recipe.prefix, *recipe.tail)[0])
        probe = position == len(recipe.prefix) and not recipe.tail_is_known
        stage = apply_step(recipe.prefix[position - 1], before, probe=probe)
        # Warnings that are echoed must come once from every fit, as they do without sharing.
        return None if stage and stage.warnings and self._inputs.echo_warnings else stage

    def _keep(self, recipe: Recipe, position: int, key: Key, stage: Stage) -> None:
        """Cache a stage if candidates part ways at it. No other is worth its memory."""
        following = recipe.prefix[position : position + 1]
        if following and not following[0].is_searched:
            return
        if not CACHE.put(key, stage, self._n_folds):
            self.repeated_seconds = max(self.repeated_seconds, stage.fit_seconds)
