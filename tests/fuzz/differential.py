"""Compares the engine with plain scikit-learn on random searches.

python -m tests.fuzz.differential --searches 2000 [--first-seed 0]
"""

import copy
import logging
import warnings
from collections import Counter
from dataclasses import dataclass, field
from unittest import mock

import click
import numpy as np
from sklearn import clone

from tests.fuzz.draw import draw_case
from tests.support.engine import run_engine


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    differences: dict = field(default_factory=dict)  # by seed
    audits: dict = field(default_factory=dict)  # what the audit logged, by seed


def _plain(case):
    return clone(case.search).fit(case.X, case.y, **case.params)


def _ours(case):
    return run_engine(case.search, case.X, case.y, case.params).search


def _observed(fit, case):
    """All that a user can see of one way to fit, with floats as their bytes."""
    case = copy.deepcopy(case)  # some estimators write into their input
    np.random.seed(0)
    try:
        search = fit(case)
    except Exception as error:  # noqa: BLE001
        return {"raised": type(error).__name__}
    results = search.cv_results_
    scores = [key for key in results if not key.startswith("param") and "_time" not in key]
    seen = {key: _bits(results[key]) for key in scores}
    seen |= {"params": str(results["params"]), "best": search.best_index_}
    seen["next draw"] = np.random.rand()
    for method in ("predict", "predict_proba", "decision_function"):
        try:
            seen[method] = _bits(getattr(search, method)(case.X))
        except Exception as error:  # noqa: BLE001
            seen[method] = type(error).__name__
    return seen


def _bits(values):
    array = np.asarray(values)
    if array.dtype.kind == "f":
        return np.where(np.isnan(array), np.nan, array).tobytes()
    return array.tolist()


def fuzz(searches, first_seed=0):
    """Draw until so many searches have run to their end. Those that raise must raise alike."""
    tally, seed = Tally(), first_seed
    while tally.counts["finished"] < searches:
        _try(seed, tally)
        seed += 1
    return tally


def _try(seed, tally):
    log = logging.getLogger("mlflow_tune")
    with warnings.catch_warnings(action="ignore"), mock.patch.object(log, "warning") as logged:
        case = draw_case(seed)
        plain, ours = _observed(_plain, case), _observed(_ours, case)
        if plain != ours and plain != _observed(_plain, case):
            tally.counts["not repeatable in scikit-learn"] += 1
            return
    tally.counts["raised" if "raised" in plain else "finished"] += 1
    if plain != ours:
        keys = [key for key in plain | ours if plain.get(key) != ours.get(key)]
        tally.differences[seed] = keys[:3], plain.get("raised"), ours.get("raised")
    if logged.called:
        tally.audits[seed] = logged.call_args[0][0] % logged.call_args[0][1:]


@click.command()
@click.option("--searches", default=2000)
@click.option("--first-seed", default=0)
def main(searches, first_seed):
    tally = fuzz(searches, first_seed)
    for seed, line in [*tally.audits.items(), *tally.differences.items()]:
        click.echo(f"seed {seed}: {line}")
    click.echo(f"{dict(tally.counts)}; the audit stepped in for {len(tally.audits)}")
    click.echo(f"{len(tally.differences)} differences")
    raise SystemExit(bool(tally.differences))


if __name__ == "__main__":
    main()
