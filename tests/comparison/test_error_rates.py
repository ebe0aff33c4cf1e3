"""How often the verdict is wrong, over 1,000 seeded comparisons of cross-validated models.

Run with `-s` to see the rates that docs/comparison.md gives.
"""

import functools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from mlflow_tune.comparison.entries import enter
from mlflow_tune.comparison.verdict import judge
from mlflow_tune.stats.intervals import corrected_error
from tests.support.comparisons import candidate, search

COMPARISONS, ROWS, FEATURES = 1000, 200, 3
NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 21)
SIZES = [(ROWS * 4 // 5, ROWS // 5)] * 5
FIVE, ALL = [NEIGHBOURS.index(5)], range(len(NEIGHBOURS))
USUAL, STRONG = 0.8, 1.72  # how far apart the classes lie in each feature


def table(seed, shifts):
    """A disjoint set of features for each shift. The rows are in random order."""
    chance = np.random.default_rng(seed)
    y = chance.integers(0, 2, ROWS)
    return [chance.normal(size=(ROWS, FEATURES)) + shift * y[:, None] for shift in shifts], y


def fold_accuracies(X, y):
    """Of exact nearest neighbours on 5 folds: a row for each of NEIGHBOURS, a column per fold."""
    fold = np.arange(ROWS) // (ROWS // 5)
    distances = np.where(fold[:, None] == fold, np.inf, cdist(X, X))
    votes = y[distances.argsort(axis=1)[:, : max(NEIGHBOURS)]].cumsum(axis=1)
    right = [(votes[:, k - 1] > k / 2) == y for k in NEIGHBOURS]
    return np.reshape(right, (len(NEIGHBOURS), 5, -1)).mean(axis=2)


@functools.cache
def simulate(*shifts):
    tables = (table(seed, shifts) for seed in range(COMPARISONS))
    return np.array([[fold_accuracies(X, y) for X in sets] for sets, y in tables])


def clear_winners(comparisons, candidates):
    def record(scores):
        return search("s", [candidate({}, scores[at]) for at in candidates], test_rows=ROWS // 5)

    verdicts = [judge(enter([record(scores) for scores in each])) for each in comparisons]
    return [each.winner.position for each in verdicts if each.kind == "clear_winner"]


def test_the_quick_neighbours_are_scikit_learns():
    (X,), y = table(0, [USUAL])
    expected = [cross_val_score(KNeighborsClassifier(k), X, y, cv=KFold(5)) for k in NEIGHBOURS]
    np.testing.assert_array_equal(fold_accuracies(X, y), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("searches", "candidates"), [(2, FIVE), (2, ALL), (3, ALL)])
def test_equally_good_searches_seldom_have_a_clear_winner(searches, candidates):
    comparisons = simulate(USUAL, USUAL, USUAL)[:, :searches]
    rate = len(clear_winners(comparisons, candidates)) / COMPARISONS
    print(f"\n{searches} searches, best of {len(candidates)}: {rate:.1%}")
    assert rate <= 0.07


@pytest.mark.slow
def test_the_uncorrected_test_would_fail_these_simulations():
    first, second, _ = simulate(USUAL, USUAL, USUAL)[:, :, FIVE[0]].transpose(1, 0, 2)
    rate = np.mean(stats.ttest_rel(first, second, axis=1).pvalue < 0.05)
    print(f"\nuncorrected: {rate:.1%}")
    assert rate > 0.07


@pytest.mark.slow
def test_a_gap_of_four_standard_errors_is_mostly_found():
    comparisons = simulate(STRONG, USUAL)
    differences = comparisons[:, 0, FIVE[0]] - comparisons[:, 1, FIVE[0]]
    error = np.sqrt(np.mean([corrected_error(each, SIZES) ** 2 for each in differences]))
    rate = clear_winners(comparisons, FIVE).count(0) / COMPARISONS
    print(f"\ngap of {differences.mean() / error:.2f} standard errors: {rate:.1%}")
    assert differences.mean() / error == pytest.approx(4, abs=0.1)
    assert rate >= 0.75
