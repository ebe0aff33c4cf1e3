"""Finishes the model that ships: tunes its decision threshold, or refits it on all rows."""

import copy
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import TunedThresholdClassifierCV

from mlflow_tune.errors import TuneError
from mlflow_tune.project.plan import Plan


def with_tuned_threshold(winner: Any, plan: Plan) -> Any:
    """Return a copy of the winner, fitted with a tuned decision threshold.

    It is tuned on the searches' own folds, so that it too respects groups and time.
    """
    train = plan.train
    tuned = TunedThresholdClassifierCV(
        clone(winner),
        scoring=plan.scoring.threshold,
        cv=list(plan.folds.split(train.X, train.y)),
        n_jobs=plan.config.jobs,
    )
    try:
        tuned.fit(train.X, train.y, **train.fit_params)
    except (ValueError, AttributeError) as error:
        raise TuneError(f"The winner's threshold could not be tuned: {error}") from error
    return tuned.set_params(cv=None, n_jobs=None)  # the model need not carry the folds around


def refit_on_all_rows(model: Any, plan: Plan) -> Any:
    """Return a copy of the model, fitted on the training rows and the holdout together.

    A tuned threshold stays the one that the holdout was scored with.
    """
    data = plan.data
    if not plan.scoring.threshold:
        return clone(model).fit(data.X, data.y, **data.fit_params)
    refit = copy.copy(model)
    refit.estimator_ = clone(model.estimator).fit(data.X, data.y, **data.fit_params)
    return refit
