"""Puts the candidates that can share work next to each other."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlflow_tune.engine import fit_warnings
from mlflow_tune.engine.compat import sklearn_private as private
from mlflow_tune.engine.sharing.recipe import Recipe
from mlflow_tune.engine.sharing.recipe_book import RecipeBook
from mlflow_tune.engine.sharing.trust import Trust
from mlflow_tune.engine.work import PlannedFit, SearchInputs

_WINDOW = 2000  # candidates planned at a time, so that a huge search starts at once


@dataclass(frozen=True)
class Group:
    """Candidates that cost one fit together, and so are never parted."""

    fits: tuple[PlannedFit, ...]
    may_draw: bool  # from NumPy's global generator, which makes the order of fits matter


class Planner:
    """Gives each candidate of a search its recipe, and decides the order of the fits."""

    def __init__(self, inputs: SearchInputs, *, share_work: bool) -> None:
        self._inputs = inputs
        self._shares = share_work and _allows_sharing(inputs)
        self._seen: list[object] = []  # keys go by `id`, so no parameter may be freed

    def plan(
        self,
        params: Sequence[Mapping[str, Any]],
        order: Sequence[int],
        *,
        share: bool,
        any_may_draw: bool,
        keep_order: bool,
    ) -> Iterator[Group]:
        """Yield the candidates at the positions in `order`, in groups that share a fit.

        With `keep_order`, a candidate is moved only to join its group.
        """
        self._seen.append(params)
        keep_order |= self._inputs.arguments["error_score"] == "raise"  # the first error ends it
        for start in range(0, len(order), _WINDOW):
            window = order[start : start + _WINDOW]
            if not (share and self._shares):
                yield from (Group((PlannedFit(each, params[each]),), True) for each in window)
                continue
            book = RecipeBook(self._inputs, Trust.MAY_DRAW if any_may_draw else Trust.REPEATABLE)
            with fit_warnings.recorded(echo=False):
                fits = [
                    PlannedFit(each, params[each], book.recipe(params[each])) for each in window
                ]
            yield from _grouped(_with_later_needs(_arranged(fits, keep_order)))


def _allows_sharing(inputs: SearchInputs) -> bool:
    """Return whether the search's scorers can work with shared parts.

    A scorer of the user's own may look at anything in the model, so it needs a whole one.
    """
    scorers = private.scorers_by_key(inputs.arguments["scorer"]).values()
    # A pipeline's own `score` may route its parameters to any step.
    routes = inputs.arguments["score_params"] and inputs.config["enable_metadata_routing"]
    return all(
        private.scorer_parts(each) or (private.is_default_scorer(each) and not routes)
        for each in scorers
    )


def _repeatable(fit: PlannedFit) -> Recipe | None:
    """Return the candidate's recipe if it gives the same result whenever it runs, or else None."""
    steps = (*fit.recipe.prefix, *fit.recipe.tail) if fit.recipe else ()
    return fit.recipe if all(step.trust is Trust.REPEATABLE for step in steps) else None


def _group_key(fit: PlannedFit) -> object:
    recipe = _repeatable(fit)
    if recipe is None or recipe.family is None:
        return fit.candidate
    return recipe.family, tuple(limit.value for limit in recipe.limits if not limit.rule.is_size)


def _arranged(fits: list[PlannedFit], keep_order: bool) -> list[PlannedFit]:
    """Sort the fits by shared steps, then by family, and there from the highest limits down."""
    first_seen: dict[object, int] = {}
    places = {}
    for place, fit in enumerate(fits if keep_order else _smallest_first(fits)):
        recipe = _repeatable(fit)
        keys = [_group_key(fit)]
        if recipe and not keep_order:
            keys = [*recipe.stage_keys(), recipe.family or fit.candidate]
        heights = [-limit.height for limit in recipe.limits] if recipe else []
        places[fit.candidate] = [first_seen.setdefault(key, place) for key in keys], heights
    return sorted(fits, key=lambda fit: places[fit.candidate])


def _smallest_first(fits: list[PlannedFit]) -> list[PlannedFit]:
    """Move the smallest ensemble to the front, since the audit repeats the first fit."""

    def size(fit: PlannedFit) -> float:
        limits = fit.recipe.limits if fit.recipe else ()
        return min((limit.height for limit in limits if limit.rule.is_size), default=math.inf)

    smallest = min(fits, key=size)
    return [smallest, *(fit for fit in fits if fit is not smallest)]


def _with_later_needs(fits: list[PlannedFit]) -> Iterator[PlannedFit]:
    for fit, following in itertools.zip_longest(fits, fits[1:]):
        family = following.recipe.family if following and following.recipe else None
        if fit.recipe and family and fit.recipe.family == family:
            yield replace(fit, recipe=replace(fit.recipe, is_needed_later=True))
        else:
            yield fit


def _grouped(fits: Iterator[PlannedFit]) -> Iterator[Group]:
    for _, members in itertools.groupby(fits, _group_key):
        group = tuple(members)
        yield Group(group, may_draw=_repeatable(group[0]) is None)
