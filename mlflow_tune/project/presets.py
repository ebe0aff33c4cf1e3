"""The models that a name such as `forest` stands for. A new preset is one more entry here.

They are written as a config would write them. A preset's grid is laid over its random space, so
both searches look in the same place; the first parameter gets the most values.
"""

from dataclasses import dataclass
from typing import Any, Literal

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Preset:
    estimator: str
    params: dict[str, Any]
    space: dict[str, Any]


def _for_both_tasks(
    family: str, params: dict[str, Any], space: dict[str, Any]
) -> dict[Task, Preset]:
    return {
        "classification": Preset(f"{family}Classifier", params, space),
        "regression": Preset(f"{family}Regressor", params, space),
    }


_NETWORK = {"hidden_layer_sizes": [64], "max_iter": 200}
_NETWORK_SPACE = {
    "alpha": {"loguniform": [1e-3, 10.0]},
    "learning_rate_init": {"loguniform": [1e-3, 3e-2]},
}

PRESETS: dict[str, dict[Task, Preset]] = {
    "linear": {
        "classification": Preset(
            "LogisticRegression",
            {"max_iter": 1000},
            {"C": {"loguniform": [1e-3, 1e2]}, "class_weight": [None, "balanced"]},
        ),
        "regression": Preset("Ridge", {}, {"alpha": {"loguniform": [0.1, 1e4]}}),
    },
    "tree": _for_both_tasks(
        "DecisionTree",
        {},
        {
            "min_samples_leaf": {"int_loguniform": [1, 100]},
            "max_depth": {"int_loguniform": [3, 20]},
        },
    ),
    "forest": _for_both_tasks(
        "RandomForest",
        {},
        {"max_features": {"uniform": [0.1, 1.0]}, "min_samples_leaf": {"int_loguniform": [1, 25]}},
    ),
    "boosting": _for_both_tasks(
        "HistGradientBoosting",
        # Early stopping would set random rows aside, across the groups and the order of time.
        {"early_stopping": False},
        {
            "learning_rate": {"loguniform": [0.02, 0.3]},
            "max_leaf_nodes": {"int_loguniform": [4, 36]},
        },
    ),
    "mlp": {
        "classification": Preset("MLPClassifier", _NETWORK, _NETWORK_SPACE),
        # A network cannot reach a target such as a house price unless that is scaled too.
        "regression": Preset(
            "TransformedTargetRegressor",
            {
                "regressor": {"class": "MLPRegressor", "params": _NETWORK},
                "transformer": {"class": "StandardScaler"},
            },
            _NETWORK_SPACE,
        ),
    },
}

DEFAULT_PRESET = "boosting"
