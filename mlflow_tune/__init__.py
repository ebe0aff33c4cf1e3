"""scikit-learn tuning that is visible in MLflow, repeatable and ready to hand over."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlflow_tune.version import __version__ as __version__

if TYPE_CHECKING:
    from mlflow_tune.distributions import int_loguniform
    from mlflow_tune.errors import InputError, StoreError, TuneError, TuneWarning
    from mlflow_tune.search import TrackedSearch
    from mlflow_tune.tpe import TPESearchCV
    from mlflow_tune.workflows.analyze import Analysis, analyze
    from mlflow_tune.workflows.autolog import autolog
    from mlflow_tune.workflows.compare import Comparison, compare
    from mlflow_tune.workflows.promote import Promotion, promote
    from mlflow_tune.workflows.searches import register, score_holdout

__all__ = [
    "Analysis",
    "Comparison",
    "InputError",
    "Promotion",
    "StoreError",
    "TPESearchCV",
    "TrackedSearch",
    "TuneError",
    "TuneWarning",
    "analyze",
    "autolog",
    "compare",
    "int_loguniform",
    "promote",
    "register",
    "score_holdout",
]

# Imported on first use, so that `--help` and workers do not wait for MLflow.
_HOMES = {
    "distributions": ["int_loguniform"],
    "errors": ["InputError", "StoreError", "TuneError", "TuneWarning"],
    "search": ["TrackedSearch"],
    "tpe": ["TPESearchCV"],
    "workflows.analyze": ["Analysis", "analyze"],
    "workflows.autolog": ["autolog"],
    "workflows.compare": ["Comparison", "compare"],
    "workflows.promote": ["Promotion", "promote"],
    "workflows.searches": ["register", "score_holdout"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
