"""Random search: `n_iter` points are drawn from the space."""

from mlflow_tune.strategies import Strategy

STRATEGY = Strategy(
    search_class="sklearn.model_selection:RandomizedSearchCV",
    arguments=lambda search, _, config: {"n_iter": search.n_iter, "random_state": config.seed},
    draws="n_iter",
    proposes_at_once=True,
)
