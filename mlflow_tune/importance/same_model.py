"""Searches of one model on the same folds, read as one: each alone may be too small to tell."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mlflow_tune.importance.effects import SearchEffects, measure
from mlflow_tune.importance.observations import observe
from mlflow_tune.importance.sampled_space import Space
from mlflow_tune.records import Candidate, Dimension, SearchRecord, changed_code
from mlflow_tune.report.wording import listed
from mlflow_tune.stats.fairness import obstacles
from mlflow_tune.values import is_number, value_key


def joined(host: SearchEffects, searches: Sequence[SearchEffects]) -> SearchEffects:
    """Measure the host again, with the candidates of the other searches that fit its space."""
    names, candidates = [host.record.name], list(host.record.candidates)
    guests = [
        it.record for it in searches if it is not host and score_alike(host.record, it.record)
    ]
    record = reduce(_widened, guests, host.record)
    everything = replace(
        record, candidates=(*candidates, *(it for each in guests for it in each.candidates))
    )
    space = host.space if record is host.record else Space.of(record.setup, observe(everything))
    for guest in guests:
        if inside := [each for each in guest.candidates if _lies_in(space, each)]:
            names.append(guest.name)
            candidates += inside
    if len(names) == 1:
        return host
    # The host's winner keeps its index, and comes first.
    return measure(replace(record, name=listed(dict.fromkeys(names)), candidates=tuple(candidates)))


def _widened(host: SearchRecord, guest: SearchRecord) -> SearchRecord:
    """Stretch the host's space over the guest's, if each is one space of the same parameters."""
    ours, theirs = host.setup.space, guest.setup.space
    if not (len(ours) == len(theirs) == 1 and ours[0].keys() == theirs[0].keys()):
        return host
    space = {name: _spanning(dimension, theirs[0][name]) for name, dimension in ours[0].items()}
    return host if space == ours[0] else replace(host, setup=replace(host.setup, space=(space,)))


def _spanning(ours: Dimension, theirs: Dimension) -> Dimension:
    if ours.values and theirs.values:
        known = set(map(value_key, ours.values))
        return replace(
            ours, values=(*ours.values, *(it for it in theirs.values if value_key(it) not in known))
        )
    offered = [*(ours.values or ours.quantiles), *(theirs.values or theirs.quantiles)]
    if not (ours.quantiles and all(map(is_number, offered))):
        return ours
    low, high = min(offered), max(offered)
    if (low, high) == (ours.quantiles[0], ours.quantiles[-1]) or (ours.log and low <= 0):
        return ours
    steps = (np.geomspace if ours.log else np.linspace)(low, high, len(ours.quantiles))
    return replace(ours, quantiles=tuple((steps.round() if ours.integer else steps).tolist()))


def score_alike(one: SearchRecord, other: SearchRecord) -> bool:
    """Tell whether a setting would get the same score in either search."""
    terms = [(r.setup.estimator_digest, r.setup.data.fit_params_digest) for r in (one, other)]
    halving = one.is_halving or other.is_halving
    is_edited = changed_code(one.setup.code, other.setup.code)
    return terms[0] == terms[1] and not (halving or is_edited or obstacles([one, other]))


def _lies_in(space: Space, candidate: Candidate) -> bool:
    params = candidate.params
    return any(params.keys() == branch.keys() for branch in space.branches) and not any(
        math.isnan(axis.code(params[axis.name])) for axis in space.axes if axis.name in params
    )
