"""Runs a search through the engine and through plain scikit-learn, and compares the two."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn import clone

from mlflow_tune.engine.run_search import run_search
from mlflow_tune.engine.work import EngineOptions


@dataclass
class Run:
    """A listener, and afterwards all that there is to see of one search."""

    search: object
    starts: list = field(default_factory=list)
    candidates: list = field(default_factory=list)
    outcome: object = None

    def started(self, terms):
        self.starts.append(terms.folds)

    def withdrawn(self, index):
        self.candidates = [each for each in self.candidates if each.index != index]

    def finished(self, candidate):
        self.candidates.append(candidate)

    @property
    def by_row(self):
        return {candidate.index: candidate for candidate in self.candidates}

    def fit(self, X, y=None, params=None, stored=None, **options):
        self.outcome = run_search(
            self.search, X, y, params or {}, EngineOptions(**options), self, stored or {}
        )
        return self


def run_engine(search, X, y=None, params=None, stored=None, **options):
    return Run(clone(search)).fit(X, y, params, stored, **options)


def assert_same_results(ours, plain):
    assert list(ours.cv_results_) == list(plain.cv_results_)
    for key, expected in plain.cv_results_.items():
        if key.startswith("param"):
            assert str(list(ours.cv_results_[key])) == str(list(expected))
        elif not key.endswith("_time"):
            np.testing.assert_array_equal(ours.cv_results_[key], expected, key, strict=True)
    assert getattr(ours, "best_index_", None) == getattr(plain, "best_index_", None)
    assert vars(ours).keys() == vars(plain).keys()


def against_plain(search, X, y=None, params=None, **options):
    """The engine's run, having checked that scikit-learn alone gives the same to the last bit."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        plain = clone(search).fit(X, y, **params or {})
        run = run_engine(search, X, y, params, **options)
        assert_same_results(run.search, plain)
        if plain.refit and hasattr(plain, "predict"):
            np.testing.assert_array_equal(run.search.predict(X), plain.predict(X))
    assert sorted(each.index for each in run.candidates) == list(
        range(len(plain.cv_results_["params"]))
    )
    return run
