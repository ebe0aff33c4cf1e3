import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune.comparison import budgets
from mlflow_tune.comparison.compared import compare_records
from mlflow_tune.comparison.entries import enter
from mlflow_tune.comparison.holdout_findings import expectation
from mlflow_tune.records import Dimension, Estimate, Holdout
from mlflow_tune.report.wording import Finding
from tests.support.comparisons import FOLDS, RMSE, candidate, failed, search, single

UNIFORM = Dimension("", distribution="uniform", quantiles=tuple(np.linspace(1, 2, 101)))


def said(*records):
    return "\n".join(finding.text for finding in compare_records(records).findings())


def sweep(losses, name="C", **fields):
    """`losses` maps each value of one parameter to how far it falls behind FOLDS."""
    rows = [candidate({name: value}, FOLDS - loss) for value, loss in losses.items()]
    return search("s", rows, **fields)


def test_failures_are_counted_by_reason_and_come_first():
    errors = ["ValueError: k=7 is too large", "ValueError: k=9 is too large", "TypeError: no\nmore"]
    rows = [
        candidate({"k": 0}, FOLDS),
        candidate({"k": 1}, FOLDS),
        *(failed({}, e) for e in errors),
    ]
    assert compare_records([search("s", rows)]).findings()[:2] == [
        Finding("s: 2 of 5 candidates failed: ValueError: k=7 is too large.", warning=True),
        Finding("s: 1 of 5 candidates failed: TypeError: no.", warning=True),
    ]


def test_errors_that_differ_only_in_the_candidates_settings_have_one_cause():
    rows = [failed({"loss": loss}, f"ValueError: Got {loss!r} instead") for loss in "abc"]
    assert "3 of 4 candidates failed" in said(search("s", [candidate({}, FOLDS), *rows]))


@pytest.mark.parametrize(
    ("record", "edge"),
    [
        (sweep({1: 0, 2: 0.1, 3: 0.2}), "the best C, 1, is at the lower edge"),
        (sweep({1: 0.2, 2: 0.1, 3: 0}), "the best C, 3, is at the upper edge"),
        (sweep({1.02: 0, 1.5: 0.1}, space=({"C": UNIFORM},)), "lower edge"),
        (sweep({1.2: 0, 1.5: 0.1}, space=({"C": UNIFORM},)), None),
        (sweep({1: 0.1, 2: 0, 3: 0.2}), None),
        (sweep({1: 0, 2: 0, 3: 0.2}), None),
        (sweep({1: 1e-5, 2: 2e-5, 3: 0}), None),
        (sweep({1: 0.2, 2: 0.1, 3: 0, None: 0.1}), None),
        (
            sweep({1: 0, 2: 0.1, 3: 0.2}, space=({"C": Dimension("", (1, 2, 3), legal_low=1)},)),
            None,
        ),
    ],
)
def test_a_best_value_at_an_edge_that_can_move(record, edge):
    assert edge in said(record) if edge else "edge" not in said(record)


def test_a_random_search_over_a_space_that_a_grid_covers():
    losses = {1: 0.1, 2: 0, 3: 0.2}
    assert "a space of only 3: a grid would have" in said(sweep(losses, strategy="random"))
    assert "a grid" not in said(sweep(losses, strategy="random", space=({"C": UNIFORM},)))
    assert "a grid" not in said(sweep(losses))


def test_the_plateau_and_its_simplest_and_cheapest_members():
    rows = [
        candidate({"max_depth": 1}, FOLDS - 0.1, seconds=0.1),
        candidate({"max_depth": 2}, FOLDS - 0.01, seconds=3),
        candidate({"max_depth": 4}, FOLDS - 0.005, seconds=1),
        candidate({"max_depth": None}, FOLDS, seconds=8),
    ]
    text = said(search("s", rows))
    assert "3 of 4 scored candidates are within noise of the best (0.8100 to 0.8200)" in text
    assert "simplest candidate on the plateau is s #1" in text
    assert "is s #2 (max_depth=4): 0.8150, in 5.0 s against 40.0 s" in text


def test_a_candidate_that_is_clearly_behind_is_not_on_the_plateau():
    assert "plateau" in said(sweep({1: 0, 2: 0.01}, test_rows=100))
    assert "plateau" not in said(sweep({1: 0, 2: 0.01}, test_rows=10_000))


def test_a_tie_within_a_search():
    assert "2 candidates tie for its best score (#1 and #2)" in said(sweep({1: 0.1, 2: 0, 3: 0}))


@pytest.mark.parametrize(
    ("lead", "words"), [(-0.1, "no better"), (0, "no better"), (0.005, "not clearly"), (0.2, None)]
)
def test_a_winner_that_is_no_better_than_a_constant(lead, words):
    text = said(single("s", FOLDS, baseline=tuple(FOLDS - lead)))
    assert f"the winner is {words}" in text if words else "constant" not in text


def test_dropped_unstarted_unscored_and_unrepeatable_are_told():
    rows = [candidate({}, FOLDS), candidate({}, [1.0], dropped=True), candidate({}, [math.nan] * 5)]
    record = search("s", rows, n_proposed=9, time_budget=1.0, repeatable=False)
    text = said(record)
    assert "ran 3 of 9 candidates before its time ran out" in text and "dropped 1 of 3" in text
    assert "1 candidate got no finite score" in text and "cannot be repeated" in text
    assert list(enter([record])[0].means) == [0]


def test_unequal_budgets_are_compared_at_the_smaller():
    text = said(sweep({1: 0, 2: 0.1, 3: 0.2}), single("one", FOLDS - 0.05))
    assert "s 3 and one 1. With 1 candidate each, s would expect 0.7200" in text
    assert "one reached 0.7700" in text
    assert "Unequal" not in said(single("a", FOLDS), single("b", FOLDS))


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=7), st.integers(0, 3), st.data())
def test_the_expected_best_is_the_mean_over_every_draw(scores, failures, data):
    pool = [*scores, *[-math.inf] * failures]
    count = data.draw(st.integers(1, len(pool)))
    bests = [max(draw) for draw in itertools.combinations(pool, count) if max(draw) > -math.inf]
    best, low, high = budgets.expected_best(np.sort(scores).astype(float), len(pool), count)
    assert best == pytest.approx(np.mean(bests), abs=1e-9)
    for end, share in zip((low, high), budgets.BAND, strict=True):
        assert (
            np.mean(np.less(bests, end)) - 1e-9
            <= share
            <= np.mean(np.less_equal(bests, end)) + 1e-9
        )


def test_tpe_keeps_its_own_order():
    (entry,) = enter([sweep({1: 0.2, 2: 0.3, 3: 0}, strategy="tpe")])
    assert [each.best for each in budgets.curve(entry)] == pytest.approx([0.62, 0.62, 0.82])


def test_halvings_early_rounds_meet_no_full_scores():
    rows = [candidate({"C": C}, [1.0] * 5, resources=20) for C in (1, 2, 3)]
    rows.append(candidate({"C": 1}, [0.9] * 5, resources=60, round=1))
    halving = search("halving", rows, best_index=3, full_folds=candidate({}, FOLDS).folds)
    compared = compare_records([halving, single("grid", FOLDS)])
    assert compared.plateau.scores == pytest.approx([0.82, 0.82])
    (only,) = budgets.curve(compared.entries[0])
    assert (only.candidates, only.fit_seconds, only.best) == (3, 20, pytest.approx(0.82))


def test_overfitting_takes_a_gap_that_is_large_and_beyond_noise():
    rows = [candidate({}, FOLDS, train=0.8)]
    rows += [candidate({}, FOLDS - 0.02, train=train) for train in (0.82, 0.99)]
    for constant in (0.5, 0.815):
        record = search("s", rows, baseline=(constant,) * 5)
        assert [fit.overfitted for fit in compare_records([record]).fits] == [False, False, True]
    assert "1 of 3 candidates; at worst 0.9900 on train against 0.8000" in said(record)


def test_forests_that_all_learn_their_rows_are_not_called_overfitted():
    rows = [candidate({}, FOLDS - loss, train=1.0) for loss in (0, 0.001, 0.05)]
    assert "Overfitted" not in said(search("s", rows, baseline=(0.5,) * 5))


def test_only_an_edge_that_is_more_than_luck_asks_for_a_wider_range():
    assert "widen the range" in said(sweep({1: 0.2, 2: 0.1, 3: 0}))
    by_luck = said(sweep({1: 0.2, 2: 0.001, 3: 0}))
    assert "upper edge" in by_luck and "widen" not in by_luck


@pytest.mark.parametrize(
    ("score", "judged", "warned"),
    [
        (Estimate(0.77, 0.68, 0.86), "0.0500 worse than cross-validated, within the noise", False),
        (Estimate(0.6, 0.5, 0.7), "0.2200 worse than cross-validated, more than noise", True),
        (Estimate(0.95, 0.9, 1), "0.1300 better than cross-validated, more than noise", False),
        (Estimate(0.6, math.nan, math.nan), "no interval", False),
    ],
)
def test_a_drop_on_the_holdout_is_judged_against_its_interval(score, judged, warned):
    record = single("s", FOLDS, holdout=Holdout(score, 80, "rows"))
    assert judged in expectation(enter([record])[0], 9)
    assert ("drop on the holdout" in said(record)) == warned


def test_a_holdout_of_errors_reads_positive_and_its_reuse_is_counted():
    holdout = Holdout(Estimate(-2.0, -2.5, -1.5), 80, "rows", times_scored=3)
    record = single("s", -FOLDS, scoring=RMSE, holdout=holdout)
    text = expectation(enter([record])[0], 9)
    assert "better) 2.0000 (95% interval 1.5000 to 2.5000)" in text and "1.1800 worse" in text
    assert "scored 3 times" in said(record)
    assert "times" not in said(replace(record, holdout=replace(holdout, times_scored=1)))
