from unittest import mock

import pytest

from mlflow_tune.engine import worker
from mlflow_tune.engine.sharing.rules import Derived
from mlflow_tune.engine.sharing.shortcut import SharedModel
from tests.fuzz.differential import fuzz


@pytest.mark.slow
def test_random_searches_give_scikit_learns_results():
    assert fuzz(80).differences == {}


def test_the_fuzzer_notices_a_wrong_shortcut_that_no_audit_stops():
    with (
        mock.patch.object(SharedModel, "derive", lambda self, _: Derived(self.model)),
        mock.patch.object(worker, "needs_audit", return_value=False),
    ):
        assert fuzz(12).differences
