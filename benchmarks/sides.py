"""The ways to run a search that `benchmarks.speed` compares.

Each takes a fresh search and returns it fitted. The tracked ones return only when every run is
stored and the best model is registered.
"""

import uuid
from functools import partial
from unittest import mock

import mlflow
import sklearn

from mlflow_tune import TrackedSearch
from mlflow_tune.engine.sharing.verdicts import Verdicts


def product(search, X, y, name):
    """In a new experiment, so that it pays for looking for earlier candidates and finds none."""
    options = {"register_as": name, "experiment": uuid.uuid4().hex, "progress": False}
    tracked = TrackedSearch(search, **options).fit(X, y)
    assert not tracked.finished_.record.reused
    return tracked


class _Everything(frozenset):
    def __contains__(self, _):
        return True

    def __or__(self, _):
        return self

    __ror__ = __or__


def unaudited(search, X, y, name):
    """The product with every shortcut taken as proven, to show what the audit costs."""
    with mock.patch("mlflow_tune.engine.run_search.Verdicts", partial(Verdicts, _Everything())):
        return product(search, X, y, name)


def unwatched(search, X, y, name):
    """The product without its live descriptions, to show what they cost."""
    with mock.patch("mlflow_tune.tracking.delivery.live.FIRST_SECONDS", 86_400):
        return product(search, X, y, name)


def plain(search, X, y, name):
    return search.fit(X, y)


def autolog(search, X, y, name):
    mlflow.sklearn.autolog(max_tuning_runs=None, silent=True, serialization_format="cloudpickle")
    try:
        with mlflow.start_run() as run:
            search.fit(X, y)
        mlflow.register_model(f"runs:/{run.info.run_id}/best_estimator", name)
    finally:
        mlflow.sklearn.autolog(disable=True)
    return search


def loop(search, X, y, name, pip_requirements=None):
    """What tutorials write: fit, then a nested run per row, then log and register the best."""
    with mlflow.start_run():
        results = search.fit(X, y).cv_results_
        scores = [key for key in results if key.endswith("test_score") or key == "mean_fit_time"]
        for row, params in enumerate(results["params"]):
            with mlflow.start_run(nested=True):
                mlflow.log_params(params)
                mlflow.log_metrics({key: results[key][row] for key in scores})
        mlflow.log_params(search.best_params_)
        mlflow.log_metric("best_score", search.best_score_)
        mlflow.sklearn.log_model(
            search.best_estimator_,
            name="model",
            registered_model_name=name,
            serialization_format="cloudpickle",  # the default refuses trees and imputers
            pip_requirements=pip_requirements,
        )
    return search


def dask_ml(search, X, y, name):
    """Untracked, on its default scheduler."""
    from dask_ml.model_selection import GridSearchCV

    settings = {key: getattr(search, key) for key in ("scoring", "cv", "n_jobs")}
    return GridSearchCV(search.estimator, search.param_grid, iid=False, **settings).fit(X, y)


SIDES = {
    "product": product,
    "unaudited": unaudited,
    "unwatched": unwatched,
    "plain": plain,
    "autolog": autolog,
    "loop": loop,
    "loop+pip": partial(loop, pip_requirements=[f"scikit-learn=={sklearn.__version__}"]),
    "dask-ml": dask_ml,
}
