"""Grid search: every point of the space is tried."""

from mlflow_tune.strategies import Strategy

STRATEGY = Strategy(
    search_class="sklearn.model_selection:GridSearchCV",
    arguments=lambda search, estimator, config: {},
    proposes_at_once=True,
)
