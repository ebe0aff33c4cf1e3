"""Made-up scores in 5 dimensions, with 200 candidates and noise of 0.3 of the signal's spread."""

import pytest

from mlflow_tune.importance.study import Study
from tests.support.made_up import made_up

IDLE = dict.fromkeys("abcde", "fix")

# The score, the true total effects of a to e, and the right advice.
CASES = {
    "one parameter": (lambda a, **_: -((a - 0.6) ** 2), [1, 0, 0, 0, 0], {"a": "tune"}),
    "unequal additive effects": (
        lambda a, b, c, **_: -3 * (a - 0.5) ** 2 - 2 * (b - 0.5) ** 2 - 1.5 * (c - 0.5) ** 2,
        [9 / 15.25, 4 / 15.25, 2.25 / 15.25, 0, 0],
        {"a": "tune", "b": "tune", "c": "tune"},
    ),
    # With u and v centred: u² and v² have variance 1/180 each, and 2uv has 5/180.
    "a ridge": (
        lambda a, b, **_: -((a + b - 1) ** 2),
        [6 / 7, 6 / 7, 0, 0, 0],
        {"a": "tune", "b": "tune"},
    ),
    "an optimum above the range": (
        lambda a, **_: -((a - 1.2) ** 2),
        [1, 0, 0, 0, 0],
        {"a": "widen"},
    ),
    "straight lines": (
        lambda a, b, **_: 2 * a - b,
        [0.8, 0.2, 0, 0, 0],
        {"a": "widen", "b": "widen"},
    ),
}


def outcome(case, seed):
    """Whether every share is within 0.1 of the truth, and whether all the advice is right."""
    score, truth, right = CASES[case]
    study = Study.of([made_up(score, seed=seed)], {})
    errors = [
        abs(study.lead.shares[name] - true) for name, true in zip("abcde", truth, strict=True)
    ]
    actions = {name: advice.action for name, advice in study.advice.items()}
    return max(errors) <= 0.1, actions == IDLE | right


def finds_nothing(seed):
    study = Study.of([made_up(lambda **_: 0.8, seed=seed)], {})
    return study.lead.verdict == "within_noise" and not study.advice


@pytest.mark.parametrize("case", CASES)
def test_shares_and_advice(case):
    assert outcome(case, seed=0) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_shares_and_advice_are_right_in_18_of_20_seeds(case):
    shares, advice = zip(*(outcome(case, seed) for seed in range(20)), strict=True)
    assert sum(shares) >= 18
    assert sum(advice) >= 18


@pytest.mark.slow
def test_pure_noise_gives_no_advice_in_19_of_20_seeds():
    assert sum(map(finds_nothing, range(20))) >= 19


def test_pure_noise_gives_no_advice():
    assert finds_nothing(seed=0)
