"""Search records whose scores come from a function, so that the truth about them is known."""

from dataclasses import replace

import numpy as np
from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from mlflow_tune.records import (
    Candidate,
    DataSummary,
    FoldResult,
    Scoring,
    SearchRecord,
    Setup,
)
from mlflow_tune.search.dimensions import describe_dimension
from mlflow_tune.values import plain

FOLDS = 5
UNIT_CUBE = {name: stats.uniform(0, 1) for name in "abcde"}


def made_up(score, space=UNIT_CUBE, n=200, *, noise=0.3, seed=0, seconds=None, **settings):
    """`score` takes the parameters by name, and gives None for a candidate that fails.

    `noise` is that of a candidate's mean, as a share of the signal's spread (or of 1, without a
    signal). `n=None` makes a grid.
    """
    chance = np.random.default_rng(seed)
    drawn = list(ParameterSampler(space, n, random_state=seed) if n else ParameterGrid(space))
    signal = [score(**params) for params in drawn]
    spread = np.std([value for value in signal if value is not None] or [0]) or 1.0
    difficulty = chance.normal(0, spread, FOLDS)

    def folds(params, value):
        if value is None:
            return (FoldResult({"score": np.nan}, {}, 0.0, 0.0, "ValueError: no", True),) * FOLDS
        scores = value + chance.normal(difficulty - difficulty.mean(), noise * spread * FOLDS**0.5)
        cost = (seconds(**params) if seconds else 1.0) * chance.lognormal(0, 0.1)
        return tuple(FoldResult({"score": float(each)}, {}, cost, 0.0) for each in scores)

    candidates = [
        Candidate(at, plain(params), folds(params, value), 0.0, 1.0)
        for at, (params, value) in enumerate(zip(drawn, signal, strict=True))
    ]
    return _record(candidates, space, "random" if n else "grid", **settings)


def _record(candidates, space, strategy, name="random", data="table", model="Model", legal=None):
    branches = space if isinstance(space, list) else [space]
    setup = Setup(
        strategy=strategy,
        estimator=model,
        estimator_digest=model,
        space=tuple(
            {key: _dimension(offer, (legal or {}).get(key, ())) for key, offer in branch.items()}
            for branch in branches
        ),
        space_digest="space",
        scoring=Scoring("score", "f1", False, "f1", "f1"),
        cv="KFold",
        fold_sizes=((400, 100),) * FOLDS,
        folds_digest="folds",
        data=DataSummary(data, 500, 4),
        budget=len(candidates),
        seed=0,
        seeds={},
        repeatable=True,
        versions={},
    )
    means = np.nan_to_num([each.mean("score") for each in candidates], nan=-np.inf)
    best = int(means.argmax())
    return SearchRecord(name, f"run-{name}", "0", setup, tuple(candidates), best, len(candidates))


def _dimension(offer, legal):
    bounds = dict(zip(("legal_low", "legal_high"), legal, strict=False))
    return replace(describe_dimension(offer), **bounds)
