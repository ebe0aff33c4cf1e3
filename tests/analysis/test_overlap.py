import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune.analysis.overlap import overlap


def rows(values):
    return np.array(values, dtype=np.uint64)


@given(st.integers(50, 2000), st.integers(0, 50), st.integers(10, 2000))
def test_no_distinct_training_row_is_ever_left_in(trained, shared, fresh):
    found = overlap(rows(range(trained - shared, trained + fresh)), rows(range(trained)))
    assert list(found.rows) == [True] * shared + [False] * fresh
    assert found.beyond_chance or shared < 50
    assert shared or not found.beyond_chance


def test_in_a_table_of_few_distinct_rows_new_twins_are_no_leak_but_the_table_itself_is():
    random = np.random.default_rng(0)
    trained = rows(random.integers(0, 400, 600))
    fresh = [overlap(rows(random.integers(0, 400, 200)), trained) for _ in range(100)]
    assert sum(each.beyond_chance or each.rows.any() for each in fresh) <= 2
    assert overlap(trained[:200], trained).beyond_chance
    tiny = rows(random.integers(0, 4, 600))
    assert overlap(tiny[::-1], tiny).beyond_chance
