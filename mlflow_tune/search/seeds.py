"""Gives a seed to each `random_state` that was left at None, on a copy of the search."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from mlflow_tune.errors import InputError
from mlflow_tune.records import Value
from mlflow_tune.spaces import object_choices, settings_of, sub_spaces
from mlflow_tune.values import plain

# In these libraries None is itself a fixed seed, which another would only change.
_FIXED_BY_DEFAULT = {"lightgbm", "xgboost"}

Holders = Iterator[tuple[str, Any]]  # objects with a random_state, each with that state's path


@dataclass(frozen=True)
class Seeded:
    """Holds a search that is ready to fit, and the seeds in it."""

    search: Any
    seed: int | None
    seeds: Mapping[str, int]  # "search", "cv" and the path of each random_state
    repeatable: bool
    # For each searched parameter, the estimators that it swaps in and the seeds that they bring.
    swaps: Mapping[str, list[tuple[Value, Mapping[str, int]]]]

    def of_candidate(self, params: Mapping[str, Value]) -> Mapping[str, int]:
        """Return the seeds that are in force once `params` are set."""
        seeds = dict(self.seeds)
        for name in sorted(params, key=lambda name: name.count("__")):
            value = params[name]
            seeds = {path: seed for path, seed in seeds.items() if not _replaces(name, path)}
            seeds |= next((own for each, own in self.swaps.get(name, ()) if each == value), {})
            if _is_random_state(name) and isinstance(value, int):
                seeds[name] = value
        return seeds


def seeded(search: Any, seed: int | None) -> Seeded:
    """Return an unfitted copy of `search` that `seed` repeats. Without a seed, NumPy draws one."""
    check_seed(seed)
    seed = int(np.random.randint(2**31 - 1) if seed is None else seed)
    search = _unfitted_copy(search)
    for holder in _every_holder(search):
        if holder.random_state is None and not _is_fixed_by_default(holder):
            holder.random_state = seed
    return _survey(search, seed)


def unseeded(search: Any) -> Seeded:
    """Return `search` itself, untouched, with the seeds that its user set."""
    return _survey(search, None)


def check_seed(seed: object) -> None:
    whole = isinstance(seed, int | np.integer) and not isinstance(seed, bool)
    if seed is not None and not (whole and 0 <= seed < 2**32):  # type: ignore[operator]
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")


def _unfitted_copy(search: Any) -> Any:
    """Copy a search without its fitted state.

    Unlike `clone`, this takes a generator as `cv`, and keeps a subclass's **kwargs.
    """
    twin = copy.copy(search)
    for name, value in vars(search).items():
        if name.endswith("_"):
            delattr(twin, name)
        elif name.startswith("_") and isinstance(value, list | dict | set):
            setattr(twin, name, copy.copy(value))  # a subclass may fill it as it fits
    for name, value in settings_of(search).items():
        if name not in ("scoring", "refit") and not isinstance(value, Iterator):
            setattr(twin, name, clone(value, safe=False))
    return twin


def _survey(search: Any, seed: int | None) -> Seeded:
    own = list(_own_holders(search))
    states = [holder.random_state for holder in _every_holder(search)]
    swaps: dict[str, list[tuple[Value, Mapping[str, int]]]] = {}
    for name, choice in _choices(search):
        if _is_random_state(name):
            states.append(choice)
        elif seeds := _whole_seeds(_holders(choice, name)):
            swaps.setdefault(name, []).append((plain(choice), seeds))
    # An estimator with no seed may never draw, so the engine watches for that as it fits.
    repeatable = all(holder.random_state is not None for _, holder in own) and not any(
        isinstance(state, np.random.RandomState | np.random.Generator) for state in states
    )
    seeds = _whole_seeds(iter(own)) | _whole_seeds(_holders(search.estimator, ""))
    return Seeded(search, seed, seeds, repeatable, swaps)


def _whole_seeds(holders: Holders) -> dict[str, int]:
    states = {path: holder.random_state for path, holder in holders}
    return {path: int(each) for path, each in states.items() if isinstance(each, int | np.integer)}


def _choices(search: Any) -> Iterator[tuple[str, Any]]:
    for space in sub_spaces(search):
        for name, dimension in space.items():
            yield from ((name, choice) for choice in object_choices(dimension))


def _own_holders(search: Any) -> Holders:
    if hasattr(search, "random_state"):
        yield "search", search
    if _shuffles(search.cv):
        yield "cv", search.cv


def _every_holder(search: Any) -> list[Any]:
    inner = {k: v for k, v in settings_of(search).items() if k not in ("scoring", "refit", "cv")}
    return [holder for _, holder in (*_own_holders(search), *_holders(inner, ""))]


def _holders(value: Any, path: str) -> Holders:
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield from _estimator_holders(value, path)
    elif _shuffles(value):
        yield _join(path, "random_state"), value
    elif type(value) is dict:
        for name, item in value.items():
            yield from _holders(item, _join(path, name))
    else:
        for position, item in enumerate(object_choices(value)):
            if _is_named_step(item):  # addressed as `model__…`, not as `steps__model__…`
                yield from _holders(item[1], _join(path.rpartition("__")[0], item[0]))
            elif not np.isscalar(item):
                yield from _holders(item, _join(path, position))


def _estimator_holders(estimator: Any, path: str) -> Holders:
    if _is_frozen(estimator):
        return
    params = estimator.get_params(deep=False)
    if "random_state" in params and hasattr(estimator, "random_state"):
        yield _join(path, "random_state"), estimator
    yield from _holders(dict(params), path)


def _is_frozen(estimator: Any) -> bool:
    """Tell whether an estimator is its own clone.

    Such a one is never fitted again, and is still the user's object in our copy.
    """
    usual = BaseEstimator.__sklearn_clone__
    own = getattr(type(estimator), "__sklearn_clone__", usual)
    return own is not usual and clone(estimator) is estimator


def _shuffles(cv: Any) -> bool:
    return hasattr(cv, "split") and hasattr(cv, "random_state") and getattr(cv, "shuffle", True)


def _is_named_step(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) > 1 and isinstance(item[0], str)


def _is_fixed_by_default(holder: object) -> bool:
    libraries = {kind.__module__.partition(".")[0] for kind in type(holder).__mro__}
    return not libraries.isdisjoint(_FIXED_BY_DEFAULT)


def _is_random_state(path: str) -> bool:
    return path.rpartition("__")[2] == "random_state"


def _replaces(name: str, path: str) -> bool:
    return _is_random_state(path) and (path == name or path.startswith(f"{name}__"))


def _join(path: str, name: object) -> str:
    return f"{path}__{name}" if path else str(name)
