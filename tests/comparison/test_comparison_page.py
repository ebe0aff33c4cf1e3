import html
import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlflow_tune.comparison import comparison_tables
from mlflow_tune.comparison.compared import compare_records
from mlflow_tune.comparison.comparison_page import comparison_page
from mlflow_tune.records import Opaque
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.result import ShownResult
from tests.support.comparisons import FOLDS, HOSTILE, RMSE, candidate, failed, search, single


def result_of(*records):
    return ShownResult(comparison_page(compare_records(records)))


def lasso(name="lasso", **fields):
    rows = [
        candidate({"alpha": alpha, "max_iter": steps}, -50 * FOLDS - alpha, train=-20.0 + alpha)
        for alpha in (0.01, 1, 10)
        for steps in (100, 1000)
    ]
    return search(name, rows, scoring=RMSE, **fields)


def test_all_five_pictures_state_their_finding_and_give_errors_as_positive_numbers():
    result = result_of(lasso(), single("poor", -90 * FOLDS, scoring=RMSE))
    assert {name: picture.title for name, picture in result.pictures.items()} == {
        "folds": "lasso is ahead of poor on 5 of 5 folds: a clear lead",
        "parameters": "A plateau: 2 of 7 scored candidates are within noise of the best, "
        "with alpha = 0.01",
        "budget": "poor nears its own best after about 1 candidate and lasso after 3",
        "heat_map": "In lasso, alpha moves the score and max_iter does not",
        "overfitting": "Overfitted: 4 of 6 candidates; "
        "at worst 10 on train against 51 on validation",
    }
    frames = result.frames
    np.testing.assert_allclose(frames["folds"].score[:5], 50 * FOLDS + 0.01)
    np.testing.assert_allclose(frames["heat_map"].loc[100], [41.01, 42, 51])
    assert frames["parameters"].plateau.tolist() == [True] * 2 + [False] * 5
    assert frames["budget"].expected_best[0] == pytest.approx((41.01 + 42 + 51) / 3)
    np.testing.assert_allclose(frames["overfitting"].train[::2], [19.99, 19, 10])
    for text in (str(result), to_markdown(result.page), result.to_html()):
        assert (
            "41.01 ± 1.41" in " ".join(text.split())
            and "lower is better" in text
            and "-41" not in text
        )


def test_searches_that_cannot_be_compared_share_no_picture_and_ship_nothing():
    result = result_of(lasso(), lasso("other", folds_digest="other"))
    assert list(result.pictures) == ["heat_map", "heat_map_2"] and "Best model" not in str(result)


def test_a_winner_that_learned_nothing_is_not_shipped_without_a_word():
    assert "no better than a constant" in str(result_of(single("s", FOLDS, baseline=tuple(FOLDS))))


def test_the_table_of_candidates_has_every_row_with_the_winner_first():
    rows = [failed({"C": None}), candidate({"C": 10}, FOLDS - 0.2), candidate({"C": 2}, FOLDS)]
    rows.append(candidate({"C": 3}, [0.99], dropped=True))
    table = comparison_tables.candidates(compare_records([search("s", rows)]))
    assert [[cell.text for cell in row[1:]] for row in table.cells] == [
        ["2", "0.8200", "2", "5.0 s", "winner, plateau"],
        ["1", "0.6200", "10", "5.0 s", ""],
        ["0", "–", "None", "5.0 s", "failed: ValueError: no"],
        ["3", "–", "3", "1.0 s", "dropped after fold 1"],
    ]


def test_hostile_names_are_drawn_and_shown_as_text():
    rows = [
        candidate({HOSTILE[4]: a, HOSTILE[0]: b}, FOLDS - len(a + b) / 1000, train=1.0)
        for a in HOSTILE[3:]
        for b in HOSTILE[:2]
    ]
    scoring = replace(RMSE, name=HOSTILE[4])
    result = result_of(*(search(name, rows, scoring=scoring) for name in HOSTILE[::4]))
    with warnings.catch_warnings(action="error"):
        page = result.to_html()
    assert page.count("<script") == 1 and "<iframe" not in page + to_markdown(result.page)
    assert HOSTILE[0] in html.unescape(page) and page.count("<img") == len(result.pictures) == 6


def test_no_credential_in_a_parameter_reaches_a_report():
    uri = "db://me:hunter2@host"
    rows = [candidate({"a": f"{uri}{a}", "b": b}, FOLDS + a) for a in (0, 0.1) for b in (1, 2)]
    result = result_of(search("s", [*rows, failed({"a": uri, "b": 1}, f"OSError: {uri}")]))
    assert "hunter2" not in f"{result}{to_markdown(result.page, '0', 'run')}{result.to_html()}"


values = st.sampled_from(
    [
        None,
        True,
        0,
        1,
        1.0,
        -3,
        1e-9,
        1e12,
        math.inf,
        math.nan,
        "a",
        (1, 2),
        [1],
        Opaque("T()", "t"),
    ]
)
odd_scores = st.sampled_from([0.0, 0.5, 0.51, 1.0, -1e30, 1e-12, math.nan, -math.inf])


@st.composite
def odd_searches(draw):
    folds = draw(st.sampled_from([1, 3]))
    scores = st.lists(odd_scores, min_size=folds, max_size=folds)
    params = st.fixed_dictionaries({"C": values}, optional={"m__depth": values})
    rows = st.builds(
        candidate, params, scores, train=st.none() | odd_scores, seconds=st.sampled_from([0.0, 2.0])
    )
    fields = {"scoring": RMSE} if draw(st.booleans()) else {}
    strategy = st.sampled_from(["grid", "random", "tpe"])
    searches = st.lists(st.lists(rows, min_size=1, max_size=5), min_size=1, max_size=3)
    return [search("s", each, strategy=draw(strategy), **fields) for each in draw(searches)]


@settings(max_examples=80)
@given(odd_searches())
def test_any_searches_give_a_page_in_words(records):
    result = result_of(*records)
    assert result.page.headline in str(result)
    assert all(picture.title and len(picture.frame) for picture in result.pictures.values())


@pytest.mark.slow
@settings(max_examples=15)
@given(odd_searches())
def test_any_searches_can_be_drawn_without_a_warning(records):
    with warnings.catch_warnings(action="error"):
        result = result_of(*records)
        assert result.to_html().count("<img") == len(result.pictures)
