"""Our own logic between records and the store."""

import math
import pickle
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES as MAX_RETRIES
from mlflow.utils import autologging_utils
from mlflow.utils.validation import _validate_model_name, _validate_param_name

from mlflow_tune import TuneError
from mlflow_tune.records import Candidate, FoldResult, Opaque
from mlflow_tune.tracking import codec, mlflow_private, names
from mlflow_tune.tracking.delivery.outbox import Outbox
from mlflow_tune.tracking.registry import check_names, model_name_from
from mlflow_tune.tracking.store import Store

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("$")
values = st.recursive(
    scalars | st.builds(Opaque, st.text(), st.text()),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(scalars, inner),
    max_leaves=12,
)


@given(st.dictionaries(st.text(), values, max_size=4), st.floats())
def test_a_record_keeps_every_value_and_type(params, score):
    fold = FoldResult({"score": score}, {}, 0.1, 0.2, warnings=("w",))
    candidate = Candidate(3, params, (fold,), 1.0, 2.0)
    # By repr, under which NaN equals itself and 1, 1.0 and True all differ.
    assert repr(codec.from_tags("r", codec.to_tags("r", candidate))) == repr(candidate)


def test_a_long_record_spans_tags_and_a_partial_one_reads_as_absent():
    tags = codec.to_tags("r", ("x" * 12_000, math.inf))
    assert len(tags) == 3 and max(map(len, tags.values())) <= 5000
    assert codec.from_tags("r", tags) == ("x" * 12_000, math.inf)
    assert codec.from_tags("r", tags | codec.to_tags("r", ("short",))) == ("short",)
    del tags["r.2"]
    assert codec.from_tags("r", tags) is None


@given(st.lists(st.text(max_size=300) | st.text("a./:@", max_size=4), unique=True))
def test_keys_are_taken_by_mlflow_and_never_collide(texts):
    keys = [names.key(text) for text in texts]
    assert len(set(keys)) == len(texts)
    for key in keys:
        assert len(key) <= 250
        _validate_param_name(key)


@given(st.text(max_size=300) | st.text("a./: ", max_size=4))
def test_any_text_gives_a_model_name_that_the_registry_takes(text):
    check_names(model_name_from(text))
    _validate_model_name(model_name_from(text))


@pytest.mark.parametrize(
    "uri",
    [
        "http://me:hunter2@127.0.0.1:1",
        "http://me:a/hunter2#b@127.0.0.1:1/prefix",
        "postgresql://me:p@ss hunter2@127.0.0.1:1/db",
        "postgresql://127.0.0.1:1/db?user=me&password=hunter2",
    ],
)
def test_a_store_never_shows_or_pickles_its_credentials(uri):
    store = Store(uri)
    shown = [store, store.ui_command(), store.run_url("1", "2"), store.unreachable(OSError(uri))]
    assert "hunter2" not in f"{shown}{pickle.dumps(store)}"
    assert "127.0.0.1:1" in store.public_uri


def test_a_journal_line_cut_short_spoils_no_other():
    outbox = Outbox.create("sqlite:///x.db")
    outbox.append({"kind": "log", "run": "a", "number": 0})
    outbox.release()
    with (outbox.folder / "journal.jsonl").open("a") as journal:
        journal.write('\n{"kind": "lo')
    assert outbox.claim()
    outbox.append({"kind": "log", "run": "b", "number": 1})
    assert [message.run for message in outbox.read().waiting] == ["a", "b"]
    assert not Outbox(outbox.folder).claim()
    outbox.release()


def test_an_outbox_of_a_later_format_is_refused_and_kept():
    outbox = Outbox.create("sqlite:///x.db")
    outbox.release()
    (outbox.folder / "journal.jsonl").write_text('{"format": 2}')
    with pytest.raises(TuneError, match="newer mlflow-tune"):
        outbox.read()


def test_mlflows_retries_are_off_for_this_thread_alone():
    elsewhere = []
    with mlflow_private.single_attempt(3):
        thread = threading.Thread(target=lambda: elsewhere.append(MAX_RETRIES.get()))
        thread.start()
        thread.join()
        assert MAX_RETRIES.get() == 0
    assert elsewhere == [MAX_RETRIES.get()] and MAX_RETRIES.get() > 0


def test_pausing_mlflows_autologging_nests():
    with mlflow_private.autologging_paused():
        with mlflow_private.autologging_paused():
            pass
        assert autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED
    assert not autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED
