"""Searches of one model on the same folds, read as one: each alone may be too small to tell."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mlflow_tune.importance.effects import SearchEffects, measure
from mlflow_tune.importance.sampled_space import Space
from mlflow_tune.records import Candidate, SearchRecord, changed_code
from mlflow_tune.report.wording import listed
from mlflow_tune.stats.fairness import obstacles


def joined(host: SearchEffects, searches: Sequence[SearchEffects]) -> SearchEffects:
    """Measure the host again, with every candidate of the other searches that lies in its space."""
    names, candidates = [host.record.name], list(host.record.candidates)
    for guest in (each.record for each in searches if each is not host):
        inside = [each for each in guest.candidates if _lies_in(host.space, each)]
        if inside and _score_alike(host.record, guest):
            names.append(guest.name)
            candidates += inside
    if len(names) == 1:
        return host
    # The host's winner keeps its index, and comes first.
    return measure(replace(host.record, name=listed(names), candidates=tuple(candidates)))


def _score_alike(one: SearchRecord, other: SearchRecord) -> bool:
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
