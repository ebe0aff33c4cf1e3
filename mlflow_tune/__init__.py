"""scikit-learn tuning that is visible in MLflow, repeatable and ready to hand over."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlflow_tune.version import __version__ as __version__

if TYPE_CHECKING:
    from mlflow_tune.comparison.compare import Comparison, compare
    from mlflow_tune.comparison.history import history
    from mlflow_tune.distributions import int_loguniform
    from mlflow_tune.errors import InputError, StoreError, TuneError, TuneWarning
    from mlflow_tune.evaluation.evaluate import Evaluation, evaluate
    from mlflow_tune.importance.analyze import Analysis, analyze
    from mlflow_tune.promotion.promote import Promotion, promote
    from mlflow_tune.search.autolog import autolog
    from mlflow_tune.search.lookup import register, score_holdout
    from mlflow_tune.search.tracked_search import TrackedSearch
    from mlflow_tune.strategies.tpe import TPESearchCV

__all__ = [
    "Analysis",
    "Comparison",
    "Evaluation",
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
    "evaluate",
    "history",
    "int_loguniform",
    "promote",
    "register",
    "score_holdout",
]

# Imported on first use, so that `--help` and workers do not wait for MLflow.
_HOMES = {
    "distributions": ["int_loguniform"],
    "errors": ["InputError", "StoreError", "TuneError", "TuneWarning"],
    "search.tracked_search": ["TrackedSearch"],
    "strategies.tpe": ["TPESearchCV"],
    "importance.analyze": ["Analysis", "analyze"],
    "search.autolog": ["autolog"],
    "comparison.compare": ["Comparison", "compare"],
    "comparison.history": ["history"],
    "evaluation.evaluate": ["Evaluation", "evaluate"],
    "promotion.promote": ["Promotion", "promote"],
    "search.lookup": ["register", "score_holdout"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
