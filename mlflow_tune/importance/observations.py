"""A search's candidates as evidence: one score and one fit time for each setting that worked."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mlflow_tune.importance.axes import Floats
from mlflow_tune.records import Candidate, SearchRecord, Value
from mlflow_tune.values import value_key

Settings = Mapping[str, Value]

# A score this many times further below the median than the best lies above it has diverged.
FAR_OUT = 20


@dataclass(frozen=True)
class Observations:
    settings: tuple[Settings, ...]  # distinct, best first
    scores: Floats
    seconds: Floats  # of one fit
    failed: tuple[Settings, ...]
    leaders: tuple[Settings, ...]  # the search's winner and its nearest rivals
    fold_noise: float  # the standard error of a good candidate's mean; 0 for a single split
    differ: bool  # whether the folds agree that some candidates are better than others
    n_floored: int  # diverged scores, raised so that they do not drown every other difference


def observe(record: SearchRecord) -> Observations:
    metric = record.metric
    tried = _on_equal_resources(record)
    usable = [each for each in tried if _has_scores(each, metric)]
    complete = np.array([each.scores(metric) for each in usable if not each.dropped])
    failed = tuple(each.params for each in tried if not _has_scores(each, metric))
    if not complete.size:
        return Observations((), np.empty(0), np.empty(0), failed, (), 0.0, False, 0)

    groups = _by_setting(usable)
    difficulty = np.median(complete - complete.mean(axis=1, keepdims=True), axis=0)
    scores = np.array([np.mean([_score(c, metric, difficulty) for c in same]) for same in groups])
    order = np.argsort(-scores, kind="stable")
    groups, scores = [groups[at] for at in order], scores[order]
    settings = tuple(same[0].params for same in groups)
    floor = _floor(scores, record.baseline)
    return Observations(
        settings,
        scores=np.maximum(scores, floor),
        seconds=np.array([same[0].fit_seconds / len(same[0].folds) for same in groups]),
        failed=failed,
        leaders=((record.winner.params,) if record.winner else ()) + settings[:3],
        fold_noise=_fold_noise(complete),
        differ=_folds_agree(complete),
        n_floored=int((scores < floor).sum()),
    )


def _on_equal_resources(record: SearchRecord) -> list[Candidate]:
    """Return the candidates, but of a halving search only those of its first round.

    Only that round is a fair sample: later ones hold its winners alone.
    """
    return [each for each in record.candidates if each.resources is None or each.round == 0]


def _has_scores(candidate: Candidate, metric: str) -> bool:
    scores = candidate.scores(metric)
    return candidate.error is None and scores.size > 0 and bool(np.isfinite(scores).all())


def _by_setting(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Group repeated draws, so that a setting is never predicted from its own repeat."""
    groups = defaultdict(list)
    for each in candidates:
        groups[frozenset((k, value_key(v)) for k, v in each.params.items())].append(each)
    return list(groups.values())


def _score(candidate: Candidate, metric: str, difficulty: Floats) -> float:
    """Return a candidate's mean, allowing for how hard its few folds were if racing dropped it."""
    scores = candidate.scores(metric)
    return float((scores - difficulty[: len(scores)]).mean() + difficulty.mean())


def _floor(scores: Floats, baseline: Sequence[float]) -> float:
    """Return the score below which it no longer matters how much worse a candidate is.

    It is no higher than a constant prediction's, and far below the rest.
    """
    constant, median = np.mean(baseline or [np.nan]), np.median(scores)
    if not constant < scores.max():
        return -np.inf
    return float(min(constant, median - FAR_OUT * (scores.max() - median)))


def _disagreement(table: Floats) -> tuple[float, int]:
    """Return the variance that neither candidate nor fold explains, and its degrees of freedom."""
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    centred = table - table.mean(axis=0)
    residuals = centred - centred.mean(axis=1, keepdims=True)
    return float((residuals**2).sum() / max(freedom, 1)), freedom


def _fold_noise(table: Floats) -> float:
    better_half = table[np.argsort(-table.mean(axis=1))[: len(table) // 2 + 1]]
    return float(np.sqrt(_disagreement(better_half)[0] / table.shape[1]))


def _folds_agree(table: Floats) -> bool:
    """Tell whether the folds agree that candidates differ, by a two-way analysis of variance."""
    variance, freedom = _disagreement(table)
    if not freedom:
        return bool(np.ptp(table.mean(axis=1)) > 0)  # one split cannot show that it is noise
    between = table.shape[1] * table.mean(axis=1).var(ddof=1)
    return bool(between > variance * stats.f.isf(0.01, len(table) - 1, freedom))
