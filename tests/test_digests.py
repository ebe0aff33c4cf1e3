import datetime
import decimal
import functools
import os
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse, stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import int_loguniform
from mlflow_tune.digests import digest
from tests.support.needs import ROOT

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
NESTED = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6
)
MATRICES = arrays.arrays(
    st.sampled_from(["f8", "f4", "i8", "u1", "?"]), arrays.array_shapes(min_dims=2, max_dims=3)
)


def spelt(value):
    if isinstance(value, dict):
        return "{" + repr(sorted((key, spelt(item)) for key, item in value.items()))
    return repr([spelt(item) for item in value] if isinstance(value, list) else value)


@given(st.lists(NESTED, min_size=2, max_size=12))
def test_values_share_a_digest_only_if_they_are_the_same(values):
    assert len({digest(value) for value in values}) == len({spelt(value) for value in values})


@given(MATRICES)
def test_memory_layout_counts_for_nothing(matrix):
    layouts = [
        np.asfortranarray(matrix),
        matrix.repeat(2, axis=1)[:, ::2],
        matrix.astype(matrix.dtype.newbyteorder()),
    ]
    assert {digest(each) for each in layouts} == {digest(matrix)}


@given(st.integers(0, 149_999), st.sampled_from([np.asarray, pd.DataFrame, sparse.csc_array]))
def test_every_cell_counts(cell, container):
    matrix = np.ones((50_000, 3))
    before = digest(container(matrix))
    matrix.flat[cell] += 1e-12
    assert digest(container(matrix)) != before


@given(st.lists(st.integers(-99, 99), min_size=1) | st.lists(st.text("abé"), min_size=1))
def test_a_column_is_the_same_in_any_container(cells):
    series = pd.Series(cells, index=range(5, 5 + len(cells)), name="y")
    columns = [
        tuple(cells),
        np.array(cells),
        list(np.array(cells)),
        series,
        series.astype("category"),
    ]
    assert {digest(each) for each in columns} == {digest(cells)}


def test_missing_cells_are_alike_but_differ_from_their_names():
    columns = [pd.Series(["a", None], dtype=kind) for kind in (object, "string", "category")]
    assert len({digest(each) for each in columns}) == 1
    assert digest(pd.Series(["a", "None"])) != digest(columns[0]) != digest(pd.Series(["a", "nan"]))
    assert digest(np.array([np.nan])) == digest(np.array([-np.nan]))


def test_a_large_matrix_is_not_copied():
    matrix = np.asfortranarray(np.ones((200_000, 20)))
    tracemalloc.start()
    digest(matrix)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < matrix.nbytes / 10


def odd_inputs(n):
    """Each differs with `n`."""
    moment = pd.Timestamp("2024-01-01") + pd.Timedelta(days=n)
    loop = [n]
    loop.append(loop)
    columns = [
        [moment],
        [moment.tz_localize("Europe/Paris")],
        [moment.to_period("D")],
        [datetime.date(2024, 1, n)],
        [decimal.Decimal(n)],
        [[n, {"a": n}], None],
        [np.arange(n)],
        pd.array([2**60 + n, None], dtype="Int64"),
        pd.array([n, None], dtype="float64[pyarrow]"),
        pd.arrays.SparseArray([0, n]),
        pd.interval_range(0, n),
    ]
    return [
        *(pd.DataFrame({"a": column}) for column in columns),
        pd.DataFrame([[1, n]], columns=["a", "a"]),
        pd.DataFrame({n: []}),
        pa.table({"a": [n]}),
        np.array([(1, n)], dtype=[("a", "u1"), ("b", "f8")]),
        np.ma.array([1, 1], mask=[False, n > 1]),
        np.array([n], dtype=np.longdouble),
        np.array([n * 1j]),
        np.array([str(n).encode()]),
        np.array(n),
        np.empty((0, n)),
        np.datetime64(n, "ns"),
        sparse.coo_array([[0, n]]),
        ["a\0" + str(n), "\ud800"],
        [{"word": n}],
        [2**70 + n],
        {n, "a"},
        range(n, 10**15),
        loop,
        (threading.Lock(), iter([]), n),
        stats.uniform(0, n),
        stats.rv_discrete(values=([0, n], [0.5, 0.5]))(),
        int_loguniform(1, n),
        functools.partial(f1_score, pos_label=n),
        lambda: n,
        make_pipeline(FunctionTransformer(np.log if n > 1 else np.exp), LogisticRegression()),
        FrozenEstimator(DecisionTreeClassifier(random_state=0).fit([[0], [n]], [0, 1])),
        odd_inputs if n > 1 else spelt,
    ]


def test_odd_inputs_are_told_apart():
    pairs = zip(odd_inputs(1), odd_inputs(2), strict=True)
    assert [one for one, other in pairs if digest(one) == digest(other)] == []


@pytest.mark.slow
def test_another_process_gives_the_same_digests():
    code = "from tests.test_digests import *; print(*map(digest, odd_inputs(2)))"
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.split() == [digest(each) for each in odd_inputs(2)]


def test_the_recipe_is_part_of_the_storage_format():
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", None], "c": [1, 2]})
    assert (
        digest(frame, [0, 1], {"C": 0.1, "f": f1_score}, stats.uniform(0, 2))
        == "dfe1dbed5a310a47a4a50c4669ef638d"
    )


def test_what_cannot_be_read_is_known_by_its_kind():
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError(name)

    deep = functools.reduce(lambda inner, _: [inner], range(5000), [])
    assert len({digest(Hostile()), digest(Hostile()), digest(deep)}) == 2


def test_a_function_is_known_by_what_it_does():
    def first():
        def score(x):
            return x + 1  # a comment

        return score

    def same():
        def score(x):
            return x + 1

        return score

    def edited():
        def score(x):
            return x + 2

        return score

    assert digest(first()) == digest(same()) != digest(edited())


def test_a_closures_settings_count_and_its_counters_do_not():
    def scorer_for(costs):
        calls, log = 0, []

        def score():
            nonlocal calls
            calls += 1
            log.append(calls)

        return score, lambda: costs["miss"]

    counting, cheap = scorer_for({"miss": 1})
    before = digest(counting)
    counting()
    assert digest(counting) == before
    assert digest(cheap) != digest(scorer_for({"miss": 5})[1])


def test_our_own_searches_keep_their_digests_wherever_their_code_lies():
    from sklearn.linear_model import Ridge

    from mlflow_tune import TPESearchCV, TrackedSearch, int_loguniform

    search = TPESearchCV(Ridge(), {"alpha": int_loguniform(1, 9)})
    assert digest(search) == "1cdf588b54c43f066c33eb9e4fc2d244"
    assert digest(TrackedSearch(search)) == "5099f812e09f70b204a76d2bf2dd1627"
