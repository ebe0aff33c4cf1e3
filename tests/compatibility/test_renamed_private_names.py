"""With any one private name gone, a search still gives scikit-learn's results and a whole run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mlflow_tune.engine.compat import sklearn_private
from mlflow_tune.tracking import mlflow_private
from tests.support.needs import ROOT

SKLEARN = """
    _fit_and_score _safe_split _score _warn_or_raise_about_fit_failures _insert_error_scores
    _format_results _select_best_index _checked_cv_orig base_estimator routed_params
    fit_and_score_kwargs all_candidate_params parallel candidate_progress fit_error _callbacks
    _skl_callbacks _parameter_constraints _validate_params _validate_steps _predictors
    _parallel_build_trees _validate_X_predict CRITERIA_CLF _score_func _Scorer _fit
"""
MLFLOW = """
    _AUTOLOGGING_GLOBALLY_DISABLED _tracking_client ManagedSessionMaker create_sqlalchemy_engine
    update_run_info _active_experiment_id GitRunContext resolve_tags _GENERATOR_NOUNS
    _GENERATOR_PREDICATES
"""
# `_run_search` is documented for subclasses. Two modules are named, and cannot be renamed here.
NOT_RENAMED = {"_run_search", "_forest", "_classes"}
NAMES = [
    (package, name)
    for package, names in (("sklearn", SKLEARN), ("mlflow", MLFLOW))
    for name in names.split()
]


def test_every_private_name_in_use_is_tried():
    for module in sklearn_private, mlflow_private:
        source = Path(module.__file__).read_text()
        own = re.findall(r"(?m)^(?:def |class )?(_\w+)|self\.(_\w+) =|def (_\w+)", source)
        used = set(re.findall(r"\b_[A-Za-z]\w+", source)) - {name for each in own for name in each}
        assert used - NOT_RENAMED <= {name for _, name in NAMES}


@pytest.mark.slow
@pytest.mark.parametrize(("package", "name"), NAMES)
def test_a_search_outlasts_the_renaming_of(client, package, name):
    command = [sys.executable, "-m", "tests.compatibility.renamed", package, name]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
