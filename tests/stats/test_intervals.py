import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mlflow_tune.records import Scoring
from mlflow_tune.stats.intervals import corrected_difference
from tests.support.comparisons import FOLDS, RMSE

SIZES = [(400, 100)] * 5
scores = st.lists(st.floats(-1e6, 1e6), min_size=5, max_size=5)


def test_the_interval_is_the_paired_t_interval_widened_for_overlap():
    other = FOLDS - [0.05, -0.01, 0.08, 0.02, 0.0]
    plain = stats.ttest_rel(FOLDS, other).confidence_interval()
    lead = corrected_difference(FOLDS, other, SIZES)
    assert lead.value == pytest.approx(0.028)
    assert lead.high - lead.low == pytest.approx((plain.high - plain.low) * math.sqrt(1 + 5 / 4))


def test_more_rivals_widen_the_interval():
    other = FOLDS - [0.05, -0.01, 0.08, 0.02, 0.0]
    one, three = (corrected_difference(FOLDS, other, SIZES, comparisons=n) for n in (1, 3))
    widening = stats.t.isf(0.025 / 3, 4) / stats.t.isf(0.025, 4)
    assert three.high - three.low == pytest.approx(widening * (one.high - one.low))


@given(scores, scores)
def test_swapping_the_models_mirrors_the_interval(a, b):
    there, back = corrected_difference(a, b, SIZES), corrected_difference(b, a, SIZES)
    assert (there.low, there.value, there.high) == (-back.high, -back.value, -back.low)


@given(scores, st.floats(-10, 10))
def test_a_constant_difference_has_an_interval_with_a_width(a, shift):
    lead = corrected_difference(np.add(a, shift), a, SIZES)
    assert -math.inf < lead.low < lead.value < lead.high < math.inf


@given(st.integers(2, 100), st.integers(1, 5000), st.integers(2, 10))
def test_one_row_per_fold_is_never_a_clear_lead(folds, rows, ratio):
    right = np.random.default_rng(folds).integers(0, rows, folds)
    lead = corrected_difference((right + 1) / rows, right / rows, [(ratio * rows, rows)] * folds)
    assert lead.low < 0


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_the_unit_of_an_error_changes_nothing(unit):
    lead = corrected_difference(-unit * FOLDS, -unit * (FOLDS + 0.1), SIZES, scoring=RMSE)
    assert lead.low / unit == pytest.approx(0.1 - 1.5 * 0.92 / 100)


def test_a_tenth_of_the_error_is_a_clear_lead_even_where_r2_is_near_one():
    r2 = Scoring("score", "r2", False, "", "")
    assert corrected_difference(1 - FOLDS / 1e4, 1 - FOLDS / 1e3, SIZES, scoring=r2).low > 0


def test_a_single_split_has_a_difference_and_no_interval():
    lead = corrected_difference([0.9], [0.5], SIZES[:1])
    assert lead.value == 0.4 and math.isnan(lead.low) and math.isnan(lead.high)
