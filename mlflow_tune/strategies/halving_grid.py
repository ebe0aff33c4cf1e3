"""Successive halving of a grid: each round keeps the best candidates and gives them more."""

from typing import Any

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.strategies import Strategy

_KEYS = ("factor", "resource", "min_resources", "max_resources")


def _arguments(search: Any, estimator: Any, config: Any) -> dict[str, Any]:
    if len(config.scoring) > 1:
        raise InputError("Halving takes one scorer: shorten scoring, or choose another strategy.")
    if search.resource not in (None, "n_samples"):
        _check_resource(search, estimator)
    given = {key: getattr(search, key) for key in _KEYS if getattr(search, key)}
    # "exhaust" makes the last round as large as it can be. scikit-learn's random default does not.
    arguments = {"min_resources": "exhaust", "random_state": config.seed, **given}
    return arguments | ({"n_candidates": search.n_iter} if search.n_iter else {})


def _check_resource(search: Any, estimator: Any) -> None:
    if search.resource not in estimator.get_params():
        raise unknown("resource", search.resource, estimator.get_params())
    if not search.max_resources or any(search.resource in space for space in search.space or ()):
        raise InputError(
            f"Halving sets {search.resource} itself: give max_resources, and take it out "
            "of the space."
        )


STRATEGY = Strategy(
    search_class="sklearn.experimental.enable_halving_search_cv:HalvingGridSearchCV",
    arguments=_arguments,
    config_keys=_KEYS,
    repeats_candidates=True,
    caveat=(
        "Only halving's first round is analysed, as later ones hold its winners alone. It had "
        "the least resources, so the best values may differ with more."
    ),
)
