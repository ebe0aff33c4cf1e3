"""LightGBM with fewer rounds predicts as the first rounds of a longer run do."""

from typing import Any

from mlflow_tune.engine.sharing.rules import Derived, Rule, predicting_with

# LightGBM takes any keyword, under many aliases. These have no bearing on the rounds.
_HARMLESS = {
    "bagging_fraction",
    "bagging_freq",
    "deterministic",
    "feature_fraction",
    "force_col_wise",
    "force_row_wise",
    "lambda_l1",
    "lambda_l2",
    "max_bin",
    "min_data_in_leaf",
    "num_threads",
    "scale_pos_weight",
    "verbose",
    "verbosity",
}


def is_exact(model: Any) -> bool:
    """Return whether the model boosts plainly, with no extra keyword that may affect rounds.

    Dropout, for one, reweights earlier trees.
    """
    extra = model.get_params().keys() - type(model)().get_params().keys()
    return model.boosting_type == "gbdt" and _HARMLESS.issuperset(extra)


def derive(fitted: Any, rounds: int) -> Derived | None:
    # A round that finds no split leaves no tree, and then trees no longer count rounds.
    if fitted.booster_.current_iteration() < fitted.n_estimators:
        return None
    return Derived(predicting_with(fitted, num_iteration=rounds), rounds / fitted.n_estimators)


_CLASSES = ["lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor"]
RULE = Rule(dict.fromkeys(_CLASSES, "n_estimators"), is_exact, derive, is_size=True)
