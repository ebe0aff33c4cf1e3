import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mlflow_tune.seen.fingerprints import keys_among, of_keys, of_rows


@given(arrays(float, (6, 3), elements=st.sampled_from([0.0, -0.0, 1.0, 2.5, -7.0, 1e12, np.nan])))
def test_equal_rows_and_only_those_agree_in_every_container(matrix):
    hashes = of_rows(matrix)
    np.testing.assert_array_equal(hashes, of_rows(pd.DataFrame(matrix)))
    np.testing.assert_array_equal(hashes, of_rows(sparse.csr_array(matrix)))
    for row, mine in zip(matrix, hashes, strict=True):
        twins = [np.array_equal(row, other, equal_nan=True) for other in matrix]
        assert list(hashes == mine) == twins


def test_saving_a_table_again_changes_nothing():
    days = pd.to_datetime(["2024-01-01", None])
    first = pd.DataFrame({"a": [1, 2], "b": [1 / 3, 0.1], "c": ["x", None], "d": days})
    again = first.astype({"a": float, "b": "float32", "c": "category", "d": "datetime64[s]"})
    np.testing.assert_array_equal(of_rows(first), of_rows(again[::-1])[::-1])


def test_the_recipe_is_the_one_that_stored_versions_were_made_with():
    row = pd.DataFrame({"a": [1.5], "b": ["é"], "c": pd.to_datetime(["2024-01-01"])})
    assert [*of_rows(row), *of_keys(["C1"])] == [8959575745835402052, 12927426055305053718]


def test_keys_are_the_same_as_numbers_or_text():
    assert len({*of_keys([12]), *of_keys([12.0]), *of_keys([" 012"]), *of_keys(["12.0"])}) == 1
    assert len({*of_keys(pd.Series(["\ud800", "\ud801"], dtype=object))}) == 2
    assert len({*of_keys([2**60, 2**60 + 1, 12])}) == 3


def test_keys_that_the_first_release_hashed_are_still_recognised():
    stored = of_keys(["", "2024-01-31 00:00:00", "12"])  # as it spelt 0, a day and 12
    keys = pd.Series([0, pd.Timestamp("2024-01-31"), "12.0", 13], dtype=object)
    assert list(keys_among(keys, stored)) == [True, True, True, False]
