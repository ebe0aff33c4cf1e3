"""A pytest plugin: runs scikit-learn's own tests with `autolog()` on, and notes what was stored.

It counts fitted searches by itself, so that one that autolog overlooked shows as such.
"""

import functools
import json
from pathlib import Path
from types import MethodType

from sklearn.model_selection._search import BaseSearchCV

import mlflow_tune
from mlflow_tune.engine.nesting import inside_search

REPORT = "report.json"
_fits = []
_tests = {}


def pytest_configure():
    mlflow_tune.autolog()
    tracked_lookup = BaseSearchCV.__getattribute__

    def counting_lookup(search, name):
        found = tracked_lookup(search, name)
        return _counted(search, found) if name == "fit" and not inside_search() else found

    BaseSearchCV.__getattribute__ = counting_lookup


def _counted(search, fit):
    @functools.wraps(type(search).fit)
    def counted(search, *arguments, **keywords):
        fitted = fit(*arguments, **keywords)
        if results := getattr(search, "cv_results_", None):
            run_id = getattr(search, "run_id_", None)
            _fits.append({"run_id": run_id, "rows": len(results["params"])})
        return fitted

    return MethodType(counted, search)


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        _tests[report.nodeid.partition("::")[2]] = {"outcome": report.outcome, "fits": _fits.copy()}
        _fits.clear()


def pytest_sessionfinish():
    Path(REPORT).write_text(json.dumps(_tests))
