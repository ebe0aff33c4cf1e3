import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import ParameterSampler

from mlflow_tune import InputError, int_loguniform
from mlflow_tune.distributions import between


def test_both_ends_are_drawn_and_each_decade_is_equally_likely():
    draws = int_loguniform(1, 999).rvs(60_000, random_state=0)
    assert (draws.min(), draws.max()) == (1, 999)
    assert np.histogram(draws, [1, 10, 100, 1000])[0] / 60_000 == pytest.approx(
        [1 / 3] * 3, abs=0.01
    )


@given(st.integers(1, 10**6), st.integers(0, 2000))
def test_it_is_a_consistent_distribution(low, width):
    frozen, numbers = int_loguniform(low, low + width), np.arange(low, low + width + 1)
    assert frozen.support() == (low, low + width)
    assert frozen.cdf(numbers) == pytest.approx(frozen.pmf(numbers).cumsum())
    assert frozen.ppf(frozen.cdf(numbers)).tolist() == numbers.tolist()


def test_it_pickles_and_gives_scikit_learn_whole_numbers():
    def draws(frozen):
        return [each["n"] for each in ParameterSampler({"n": frozen}, 5, random_state=0)]

    frozen = int_loguniform(10, 1e3)
    assert draws(pickle.loads(pickle.dumps(frozen))) == draws(frozen)
    assert {type(each) for each in draws(frozen)} == {int}


@pytest.mark.parametrize("ends", [(0, 5), (5, 4), (1.5, 4), (1, np.inf), ("1", 2), (1, 2**60)])
def test_bad_ends_are_refused(ends):
    with pytest.raises(InputError, match="whole numbers"):
        int_loguniform(*ends)


@pytest.mark.parametrize("kind", ["uniform", "loguniform", "randint", "int_loguniform"])
def test_between_includes_both_ends(kind):
    frozen = between(kind, 2, 9)
    assert (frozen.dist.name, frozen.support()) == (kind, (2, 9))
