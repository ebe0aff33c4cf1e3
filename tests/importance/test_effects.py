"""What is measured: shares, curves, interactions and fit times, in every kind of space."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mlflow_tune.distributions import int_loguniform
from mlflow_tune.importance.effects import measure
from tests.support.made_up import made_up

UNIT = stats.uniform(0, 1)
SQUARE = {"a": UNIT, "b": UNIT}


def with_candidates(record, candidates):
    return replace(record, candidates=tuple(candidates))


def test_a_grid_gives_the_shares_of_its_analysis_of_variance():
    space = {"a": [1, 2, 3, 4, 5, 6], "b": [0, 1, 2, 3, 4]}
    table = np.array([[a * b + a for b in space["b"]] for a in space["a"]], dtype=float)
    found = measure(made_up(lambda a, b: a * b + a, space, None, noise=0))
    assert found.shares["a"] == pytest.approx(table.var(axis=0).mean() / table.var(), abs=0.03)
    assert found.shares["b"] == pytest.approx(table.var(axis=1).mean() / table.var(), abs=0.03)
    assert found.effects["a"].scores == pytest.approx(table.mean(axis=1), abs=0.3)


def test_shares_follow_the_sampling_of_a_log_scale():
    space = {"rate": stats.loguniform(1e-6, 1), "b": UNIT}
    found = measure(made_up(lambda rate, b: np.log10(rate) / 6 + b, space, noise=0.1))
    assert found.shares == pytest.approx({"rate": 0.5, "b": 0.5}, abs=0.07)


def test_biased_sampling_does_not_mix_one_parameter_into_another():
    """As under TPE: b is mostly high where a is, so the raw scores rise with b."""
    record = made_up(lambda a, b: a, SQUARE, 400, noise=0.2)
    near = [
        c for c in record.candidates if abs(c.params["a"] - c.params["b"]) < 0.3 or c.index < 30
    ]
    assert np.corrcoef([(c.params["b"], c.mean("score")) for c in near], rowvar=False)[0, 1] > 0.5
    found = measure(with_candidates(record, near))
    assert found.effects["a"].rise == pytest.approx(1, abs=0.15)
    assert found.effects["b"].rise < 0.1
    assert found.shares["b"] < 0.03


def test_the_strongest_interaction_is_found_beside_a_larger_additive_effect():
    found = measure(made_up(lambda a, b, c, **_: a + 3 * (b - 0.5) * (c - 0.5), noise=0.1))
    assert {found.interaction.first.name, found.interaction.second.name} == {"b", "c"}
    assert found.interaction.share == pytest.approx(3 / 7, abs=0.15)


def test_fit_time_is_traced_to_the_parameter_that_costs_it():
    space = {"trees": int_loguniform(10, 1000), "b": UNIT}
    found = measure(made_up(lambda trees, b: b, space, 80, seconds=lambda trees, b: trees / 100))
    assert found.effects["trees"].seconds[[0, -1]] == pytest.approx([0.1, 10], rel=0.15)
    assert found.effects["b"].cost_ratio == 1


def test_numbers_sort_as_numbers_and_none_stands_apart():
    by_depth = {2: 0.0, 10: 1.0, None: 0.5}
    space = {"depth": [10, None, 2], "b": UNIT}
    effect = measure(made_up(lambda depth, b: by_depth[depth], space, 60)).effects["depth"]
    assert effect.axis.levels == (2, 10, None)
    assert effect.scores == pytest.approx([0, 1, 0.5], abs=0.1)


def test_one_and_one_point_zero_and_true_are_three_values():
    space = {"features": [1, 1.0, True], "b": UNIT}
    found = measure(made_up(lambda features, b: float(type(features) is float), space, 60))
    effect = found.effects["features"]
    assert len(effect.axis.levels) == 3
    assert type(effect.axis.levels[effect.scores.argmax()]) is float


def test_a_conditional_parameter_is_measured_where_it_exists():
    space = [{"kernel": ["linear"], "b": UNIT}, {"kernel": ["rbf"], "b": UNIT, "gamma": UNIT}]
    found = measure(made_up(lambda kernel, b, gamma=0.5: gamma, space, noise=0.1))
    assert found.effects["gamma"].rise == pytest.approx(1, abs=0.1)
    assert found.effects["kernel"].rise < 0.1
    assert found.shares["gamma"] == pytest.approx(1, abs=0.1)


def test_candidates_that_racing_dropped_count_by_their_own_folds():
    record = made_up(lambda a, b: a, SQUARE, 100, noise=0.05)
    raced = [
        replace(each, folds=each.folds[:1], dropped=True) if each.params["a"] < 0.6 else each
        for each in record.candidates
    ]
    effect = measure(with_candidates(record, raced)).effects["a"]
    assert effect.scores == pytest.approx(effect.axis.numbers, abs=0.06)


def test_only_the_first_round_of_halving_is_a_fair_sample():
    record = made_up(lambda a, b: a, SQUARE, 60)
    first = [replace(each, resources=20) for each in record.candidates]
    luckier = made_up(lambda a, b: a + 5, SQUARE, 10).candidates
    later = [replace(each, index=60 + each.index, round=1, resources=60) for each in luckier]
    assert measure(with_candidates(record, first + later)).shares == measure(record).shares


def test_a_few_diverged_scores_do_not_drown_the_rest():
    record = made_up(lambda a, b: -1e12 if b > 0.97 else a, SQUARE, noise=0)
    found = measure(replace(record, baseline=(0.0,) * 5))
    assert found.seen.n_floored == sum(c.params["b"] > 0.97 for c in record.candidates) > 0
    assert found.effects["a"].matters


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_the_score_changes_no_share(unit):
    plain, scaled = (
        measure(made_up(lambda a, b, by=by: by * (2 * a + b), SQUARE, 60)) for by in (1, unit)
    )
    assert scaled.shares == pytest.approx(plain.shares, abs=0.02)
    assert scaled.verdict == "measured"


def test_repeated_draws_are_not_predicted_from_their_twins():
    record = made_up(lambda **_: 0.5, SQUARE, 40)
    found = measure(with_candidates(record, record.candidates * 5))
    assert len(found.seen.scores) == 40
    assert found.quality < 0.1


def test_a_search_that_declares_no_space_is_read_from_its_candidates():
    record = made_up(lambda a, b: a, SQUARE, 60)
    found = measure(replace(record, setup=replace(record.setup, space=())))
    assert found.shares == pytest.approx({"a": 1, "b": 0}, abs=0.07)


def test_an_unbounded_distribution_ends_at_the_values_tried():
    record = made_up(lambda a: -abs(a - 1), {"a": stats.expon()}, 60)
    axis = measure(record).effects["a"].axis
    assert axis.numbers[-1] == max(each.params["a"] for each in record.candidates)


@pytest.mark.parametrize(
    ("score", "n", "noise", "verdict"),
    [
        (lambda a, b: a, 9, 0.01, "too_few"),
        (lambda a, b: a, 1, 0.01, "too_few"),
        (lambda a, b: None, 20, 0.3, "too_few"),
        (lambda a, b: a, 15, 0.05, "measured"),
        (lambda a, b: np.sin(1e4 * a), 15, 0.05, "too_few"),
        (lambda a, b: np.sin(1e4 * a), 100, 0.05, "within_noise"),
        (lambda a, b: 1.0, 30, 0, "within_noise"),
        (lambda a, b: a, 100, 10, "within_noise"),
    ],
)
def test_whether_the_candidates_can_tell(score, n, noise, verdict):
    assert measure(made_up(score, SQUARE, n, noise=noise)).verdict == verdict


def test_measuring_repeats_and_leaves_the_global_generator_alone():
    record = made_up(lambda a, b: a * b, SQUARE, 30)
    before = np.random.get_state()[1:3]
    assert measure(record).shares == measure(record).shares
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_scores_that_nearly_all_tie_still_have_noise():
    record = made_up(lambda a, b: 0.99 - 0.004 * (int(1e4 * a) % 10 == 0), SQUARE, 100, noise=0)
    assert measure(record).noise > 0.0005
