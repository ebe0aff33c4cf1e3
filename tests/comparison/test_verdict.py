import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune.comparison.entries import enter
from mlflow_tune.comparison.verdict import judge
from mlflow_tune.records import DataSummary
from tests.support.comparisons import ACCURACY, FOLDS, RMSE, candidate, failed, search, single

WOBBLE = np.array([0.01, -0.01, 0.02, 0.0, -0.02])


def verdict_of(*records):
    return judge(enter(records))


def test_a_large_steady_lead_is_clear_and_said_with_its_interval():
    verdict = verdict_of(single("weak", FOLDS - 0.2 + WOBBLE), single("strong", FOLDS))
    assert (verdict.kind, verdict.winner.name) == ("clear_winner", "strong")
    assert verdict.reason == (
        "strong beats weak by 0.2000 in accuracy (95% interval 0.1706 to 0.2294), "
        "which is more than noise."
    )


def test_a_lead_inside_the_noise_goes_to_the_best_mean_however_slow():
    verdict = verdict_of(single("a", FOLDS), single("b", FOLDS + 0.005 + WOBBLE, seconds=99))
    assert (verdict.kind, verdict.winner.name) == ("no_clear_difference", "b")
    assert "within the noise of 5 folds" in verdict.reason


def test_the_smaller_error_wins():
    low, high = single("low", -FOLDS, scoring=RMSE), single("high", -2 * FOLDS, scoring=RMSE)
    verdict = verdict_of(high, low)
    assert (verdict.kind, verdict.winner.name) == ("clear_winner", "low")
    assert "by 0.8200 in root_mean_squared_error" in verdict.reason


@pytest.mark.parametrize(("scores", "where"), [(FOLDS, "every fold"), (FOLDS[::-1], "average")])
def test_a_tie_goes_to_the_search_with_fewer_fits_however_slow(scores, where):
    large = single("large", FOLDS)
    large = replace(large, candidates=(*large.candidates, replace(large.best, index=1)))
    verdict = verdict_of(large, single("small", scores, seconds=9))
    assert (verdict.kind, verdict.winner.name) == ("no_clear_difference", "small")
    assert f"tie on {where}" in verdict.reason and "does not show" in verdict.reason


@pytest.mark.parametrize("seconds", [0.01, 1.1, 100])
def test_no_timing_settles_a_tie(seconds):
    verdict = verdict_of(single("first", FOLDS, seconds=seconds), single("second", FOLDS))
    assert verdict.winner.name == "first" and "its name comes first" in verdict.reason


def test_one_stalled_fit_does_not_settle_a_tie():
    first = single("first", FOLDS)
    (only,) = first.candidates
    stalled = replace(only, folds=(replace(only.folds[0], fit_seconds=60), *only.folds[1:]))
    verdict = verdict_of(replace(first, candidates=(stalled,)), single("second", FOLDS))
    assert verdict.winner.name == "first"


def test_a_single_split_gives_no_clear_winner():
    verdict = verdict_of(single("a", [0.95]), single("b", [0.5]))
    assert (verdict.kind, verdict.winner.name) == ("no_clear_difference", "a")
    assert "a single split cannot tell" in verdict.reason and "nan" not in verdict.reason


def test_folds_of_one_row_give_no_clear_winner():
    verdict = verdict_of(single("a", [1] * 20, test_rows=1), single("b", [0] * 20, test_rows=1))
    assert verdict.kind == "no_clear_difference" and "one test row per fold" in verdict.reason


def test_a_winner_must_beat_every_rival():
    best, weak = single("best", FOLDS), single("weak", FOLDS - 0.3)
    verdict = verdict_of(weak, best, single("close", FOLDS - 0.005 + WOBBLE))
    assert verdict.headline == "No clear difference between best and close"
    assert verdict.reason.endswith("It clearly beats weak.")
    assert verdict_of(weak, best, single("poor", FOLDS - 0.2)).kind == "clear_winner"


def test_more_rivals_ask_for_a_larger_lead():
    best, near = single("best", FOLDS), single("near", FOLDS - 0.032 + WOBBLE)
    assert verdict_of(best, near).kind == "clear_winner"
    assert verdict_of(best, near, single("far", FOLDS - 0.5)).kind == "no_clear_difference"


@pytest.mark.parametrize(
    "unsound",
    [
        search("bad", [candidate({}, [1, 1, 1, 1, math.nan], error="ValueError: no")]),
        single("bad", [1, 1, 1, 1, math.inf]),
        single("bad", [1] * 5, best_index=None),
        single("bad", [1] * 5, full_folds=failed({}).folds),
    ],
)
def test_an_unsound_winner_wins_nothing(unsound):
    verdict = verdict_of(unsound, single("sound", FOLDS))
    assert (verdict.kind, verdict.winner.name) == ("no_clear_difference", "sound")
    verdict = verdict_of(unsound, unsound)
    assert (verdict.kind, verdict.winner) == ("not_comparable", None)
    assert "bad (2) cannot win" in verdict.reason


def test_halving_is_judged_on_the_full_folds():
    lucky = candidate({}, [1.0] * 5, resources=20)
    halving = search("halving", [lucky], full_folds=candidate({}, FOLDS - 0.2).folds)
    assert verdict_of(halving, single("grid", FOLDS)).winner.name == "grid"


@pytest.mark.parametrize(
    ("change", "cause", "fix"),
    [
        ({"data": DataSummary("other", 500, 4)}, "values or their order differ", "same X and y"),
        ({"data": DataSummary("other", 90, 4)}, "against 90 rows", "same X and y"),
        ({"folds_digest": "x", "cv": "GroupKFold"}, "KFold against GroupKFold", "same cv"),
        ({"folds_digest": "x"}, "split the rows differently", "fixed random_state"),
        ({"scoring": RMSE}, "accuracy against neg_root", "same scoring"),
        ({"scoring": replace(ACCURACY, digest="x")}, "its arguments differ", "same scoring"),
        ({"data": DataSummary("data", 500, 4, "w", "w")}, "weighted", "same sample_weight"),
    ],
)
def test_an_unfair_comparison_names_its_cause_and_its_fix(change, cause, fix):
    verdict = verdict_of(single("a", FOLDS), single("b", FOLDS), single("c", FOLDS, **change))
    assert (verdict.kind, verdict.winner) == ("not_comparable", None)
    assert verdict.reason.startswith("a and c") and cause in verdict.reason
    assert fix in verdict.reason


def test_weights_that_reach_only_the_fit_and_further_metrics_are_fair():
    data, scoring = DataSummary("data", 500, 4, "w"), replace(ACCURACY, all_digest="more")
    other = single("b", FOLDS, data=data, scoring=scoring)
    assert verdict_of(single("a", FOLDS), other).kind == "no_clear_difference"


@given(st.lists(st.sampled_from(["a", "b", "a (1)", "a (2)", ""]), min_size=1, max_size=6))
def test_every_search_gets_a_name_of_its_own(names):
    entries = enter([single(name, FOLDS) for name in names])
    assert len({each.name for each in entries}) == len(names)
    assert all(
        e.name == name for e, name in zip(entries, names, strict=True) if names.count(name) == 1
    )


@given(st.lists(st.lists(st.integers(0, 100), min_size=5, max_size=5), min_size=2, max_size=4))
def test_the_order_of_the_searches_changes_no_verdict(counts):
    records = [
        single(str(at), np.divide(each, 100), seconds=2**at) for at, each in enumerate(counts)
    ]
    there, back = verdict_of(*records), verdict_of(*records[::-1])
    assert (there.kind, there.winner.name) == (back.kind, back.winner.name)
    assert there.winner.score == pytest.approx(max(map(sum, counts)) / 500)
