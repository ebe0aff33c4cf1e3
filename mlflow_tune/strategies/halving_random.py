"""Successive halving of candidates that are drawn at random."""

from dataclasses import replace

from mlflow_tune.strategies import halving_grid

STRATEGY = replace(
    halving_grid.STRATEGY,
    search_class="sklearn.experimental.enable_halving_search_cv:HalvingRandomSearchCV",
    draws="n_candidates",
)
