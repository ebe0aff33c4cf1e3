import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from mlflow_tune.records import Opaque
from mlflow_tune.values import label, plain, settings, short_names

DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=6,
)


@given(DATA)
def test_plain_data_keeps_its_values_and_types(value):
    assert repr(plain(value)) == repr(value)


def test_numpy_scalars_become_pythons():
    scalars = [np.int32(1), np.float64(0.5), np.bool_(True), np.str_("a")]
    assert repr(plain(scalars)) == "[1, 0.5, True, 'a']"
    assert isinstance(plain(np.datetime64(1, "ns")), Opaque)


def test_an_object_is_known_by_its_digest_and_shown_by_its_text():
    assert plain(SVC(C=2)) == plain(SVC(C=2)) != plain(SVC(C=3))
    assert plain(plain(SVC())) == plain(SVC())
    assert str(plain([SVC(C=2), np.log, object()])) == "[SVC(C=2), log, <object object>]"


def test_no_rows_credentials_or_broken_repr_reach_the_text():
    class Broken:
        def __repr__(self):
            raise RuntimeError

    assert str(plain(pd.DataFrame({"name": ["Ann"]}))) == "DataFrame of shape (1, 1)"
    assert "secret" not in str(plain(SVC(kernel="postgresql://me:secret@host/db")))
    assert str(plain(Broken())) == "Broken"


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.123456, "0.1235"), (1, "1"), (1.0, "1.0"), (10.0, "10"), (1e4, "10000"), (1e-7, "1e-07")],
)
def test_numbers_are_short(value, text):
    assert label(value) == text


@given(DATA)
def test_a_label_is_never_long(value):
    assert len(label(value)) <= 60


@given(st.sets(st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("__".join)))
def test_short_names_stay_distinct(names):
    assert len(set(short_names(names).values())) == len(names)


def test_a_candidate_reads_as_one_line():
    assert settings({"model__C": 0.1, "a__n": 1, "b__n": None}) == "C=0.1 a__n=1 b__n=None"
    assert settings({}) == "defaults"
