"""Lets `mlflow.models.evaluate` see our models' probabilities.

MLflow asks for probabilities only from models that one of its own flavours loaded. This plugin is
registered under the name of MLflow's evaluator for classifiers, so that it also serves
`evaluators="default"` and nothing is logged twice. It is that evaluator, and hands it any other
model untouched. MLflow imports this file when it first evaluates, so it imports little.
"""

import copy
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from mlflow.models.evaluation.evaluators.classifier import ClassifierEvaluator
from mlflow.pyfunc import PyFuncModel

_OUR_LOADERS = "tuned_model_"


class Evaluator(ClassifierEvaluator):
    def evaluate(self, *, model: Any = None, **arguments: Any) -> Any:
        flavors = getattr(getattr(model, "metadata", None), "flavors", {})
        if flavors.get("python_function", {}).get("loader_module", "").startswith(_OUR_LOADERS):
            with suppress(NotImplementedError):  # it is served by another process
                model = _as_if_from_sklearn(model, model.get_raw_model())
        return super().evaluate(model=model, **arguments)


def _as_if_from_sklearn(model: Any, estimator: Any) -> Any:
    """Return a model that MLflow takes for its own, and that still converts its input as ours."""

    def score(X: Any, y: Any, sample_weight: Any = None) -> Any:
        from sklearn.metrics import accuracy_score

        return accuracy_score(y, model.predict(X), sample_weight=sample_weight)

    methods = SimpleNamespace(predict=model.predict, score=score)
    if hasattr(estimator, "predict_proba"):
        methods.predict_proba = lambda X: model.predict(X, params={"method": "predict_proba"})
    metadata = copy.deepcopy(model.metadata)
    metadata.flavors["python_function"]["loader_module"] = "mlflow.sklearn"
    return PyFuncModel(metadata, methods, model_id=model.model_id)
