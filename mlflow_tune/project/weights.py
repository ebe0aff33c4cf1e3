"""Routes sample weights to the predictor and the scorers.

Without scikit-learn's metadata routing, weights that reach a pipeline's last step cannot also
reach the scorer, and the search would select on unweighted scores.
"""

import copy
import functools
import inspect
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import sklearn
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mlflow_tune.engine.compat.sklearn_private import scorer_parts
from mlflow_tune.errors import InputError


def routing(weighted: bool) -> AbstractContextManager[Any]:
    """Return a context that turns metadata routing on if the run is weighted."""
    return sklearn.config_context(enable_metadata_routing=True) if weighted else nullcontext()


def request_weights(estimator: Any) -> None:
    """Make the predictors in `estimator` ask for sample weights, or raise if none can.

    Transformers learn from the rows as they are.
    """
    with routing(True):
        for part in (estimator, *estimator.get_params().values()):
            if hasattr(part, "set_fit_request") and has_fit_parameter(part, "sample_weight"):
                part.set_fit_request(sample_weight=is_classifier(part) or is_regressor(part))
        predicts = is_classifier(estimator) or is_regressor(estimator)
        if predicts and not get_routing_for_object(estimator).consumes("fit", ["sample_weight"]):
            last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
            raise InputError(
                f"{type(last).__name__} takes no sample weights. Choose another model, or leave "
                "data.weight out."
            )


def weighted_scorer(name: str, scorer: Any) -> Any:
    """Return a copy of `scorer` that asks for sample weights, or raise if it takes none."""
    parts = scorer_parts(scorer)
    if "sample_weight" not in inspect.signature(parts[0] if parts else scorer).parameters:
        raise InputError(
            f"With data.weight, the scorer {name} must take a sample_weight argument. Add one, "
            "or choose another scorer."
        )
    if parts:
        with routing(True):
            return copy.deepcopy(scorer).set_score_request(sample_weight=True)
    request = MetadataRequest(owner=name)
    request.score.add_request(param="sample_weight", alias=True)
    # Built from the standard library alone, since the scorer is stored with the model.
    routed: Any = functools.partial(scorer)
    routed.__name__ = getattr(scorer, "__name__", name)
    routed.get_metadata_routing = functools.partial(copy.copy, request)
    return routed
