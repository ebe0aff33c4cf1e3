"""Copies are told from twins that recur by nature, within a table and between two."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mlflow_tune.project.tables import read_table
from mlflow_tune.seen.twins import SeenTable, originals


def rows(numbers):
    """A row of measurements for each number."""
    return np.sin(np.outer(np.array(numbers) + 1.0, [1.0, 2.5, 7.3]))


@given(st.integers(50, 2000), st.integers(0, 50), st.integers(10, 2000))
def test_no_distinct_training_row_is_ever_left_in(trained, shared, fresh):
    seen, given = SeenTable.of(rows(range(trained))), rows(range(trained - shared, trained + fresh))
    assert list(seen.among(given)) == [True] * shared + [False] * fresh
    assert seen.overlap(given) or shared < 50
    assert shared or not seen.overlap(given)


def test_in_a_table_of_few_distinct_rows_new_twins_are_no_leak_but_the_table_itself_is():
    random = np.random.default_rng(0)
    trained = random.integers(0, 20, (600, 2))
    seen, fresh = SeenTable.of(trained), [random.integers(0, 20, (200, 2)) for _ in range(100)]
    assert sum(bool(seen.overlap(each) or seen.among(each).any()) for each in fresh) <= 2
    assert seen.overlap(trained[:200]) and seen.among(trained[:200]).all()
    tiny = random.integers(0, 4, (600, 1))
    assert SeenTable.of(tiny).overlap(tiny[::-1])


@pytest.mark.parametrize("is_judged_when_stored", [True, False])
def test_repeated_training_rows_do_not_make_matches_ordinary(is_judged_when_stored):
    seen = SeenTable.of(rows([*range(1000), *range(200)]))
    seen = seen if is_judged_when_stored else SeenTable(seen.rows)
    assert list(seen.among(rows(range(640, 2000)))) == [True] * 360 + [False] * 1000


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_matrix])
@pytest.mark.parametrize("times", [2, 3, 10])
def test_each_copy_is_traced_to_its_first_row(container, times):
    numbers = np.tile(np.arange(100), times)
    assert list(originals(container(rows(numbers)), numbers % 2)) == list(numbers)


@given(st.integers(2, 12), st.integers(1, 6), st.integers(30, 1500), st.integers(0, 99))
def test_tables_of_random_categories_have_no_copies(levels, columns, count, seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, levels, (count, columns)), random.integers(0, 2, count)
    assert originals(X, y) is None


def test_one_shops_rows_on_many_days_are_observations_of_their_own():
    X, y = rows(np.tile(np.arange(50), 20)), np.random.default_rng(0).integers(0, 3, 1000)
    assert originals(X, y) is None
    assert not SeenTable.of(X[:800], y[:800]).among(X[800:]).any()


@pytest.mark.parametrize(
    ("file", "copies"),
    [
        ("tables/winequality-red.csv", 240),
        ("keel/titanic.dat", 0),
        ("keel/housevotes.dat", 0),
        ("keel/mammographic.dat", 0),
        ("keel/magic.dat", 115),
    ],
)
def test_public_tables(shared_data, file, copies):
    frame = read_table(shared_data / file).frame
    first = originals(frame.iloc[:, :-1], frame.iloc[:, -1])
    assert (0 if first is None else len(first) - len(set(first))) == copies
