"""All that a run will do, worked out and checked before anything is fitted or stored."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.named_code import names_code
from mlflow_tune.project.config.schema import Config, SearchKeys
from mlflow_tune.project.data.dataset import identifier_columns, load_dataset
from mlflow_tune.project.data.rows import Rows
from mlflow_tune.project.data.splits import make_folds, split_holdout
from mlflow_tune.project.presets import Task
from mlflow_tune.project.scoring import ScoringPlan, check_splits, choose_scoring, task_of_scorer
from mlflow_tune.project.searches import (
    build_estimator,
    build_search,
    decide_preprocessing,
    searches_by_model,
    spelt_out,
    task_of_model,
)
from mlflow_tune.project.user_code import make_importable
from mlflow_tune.search.checks import check_options


@dataclass(frozen=True)
class Plan:
    """Holds the rows, folds, scorers and unfitted searches of one run."""

    config: Config  # with every choice spelt out, so that it gives this plan again
    data: Rows
    train: Rows
    holdout: Rows | None
    folds: Any
    scoring: ScoringPlan
    searches: dict[str, Any]  # unfitted
    notes: tuple[str, ...]
    identifiers: tuple[str, ...]
    holdout_table: pd.DataFrame | None  # the holdout's rows, with every column of the file


def with_seed(config: Config) -> Config:
    """Give the config a fixed seed if it has none, so that attempts share folds and holdout."""
    return config.but(seed=config.seed or 0)


def implied_task(config: Config) -> Task | None:
    """Return the task that the models and scorers ask for, if any.

    Their names are checked here, without the data.
    """
    if names_code(config):
        make_importable(config.code)
    models = [search.model or config.model[0] for search in searches_by_model(config).values()]
    scorers = [*config.scoring, *filter(None, [config.threshold])]
    tasks = [*map(task_of_model, models), *map(task_of_scorer, scorers)]
    return next(filter(None, tasks), None)


def make_plan(config: Config) -> Plan:
    """Read the data, split it, and build and check every search of the config."""
    dataset = load_dataset(with_seed(config), implied_task(config))
    config, scoring = choose_scoring(dataset.config, dataset.rows.y)
    train, holdout = split_holdout(dataset.rows, config)
    folds = make_folds(train, config)
    check_splits(train, holdout, folds, config)
    config = _with_preprocessing_decided(config, dataset.rows)
    specs, searches = {}, {}
    for name, spec in config.searches.items():
        try:
            specs[name], searches[name] = _planned(name, spec, dataset.rows, folds, scoring, config)
        except InputError as error:
            raise InputError(f"In the search {name}: {error}") from None
    notes = (*dataset.notes, *scoring.notes)
    config = config.but(searches=specs)
    ids = tuple(identifier_columns(dataset))
    held = dataset.table.loc[holdout.y.index] if holdout else None
    return Plan(config, dataset.rows, train, holdout, folds, scoring, searches, notes, ids, held)


def _with_preprocessing_decided(config: Config, data: Rows) -> Config:
    task = config.data.task
    assert task
    searches = {
        name: search.but(model=search.model and decide_preprocessing(search.model, task, data.X))
        for name, search in searches_by_model(config).items()
    }
    shared = decide_preprocessing(config.model[0], task, data.X)
    return config.but(model=[shared], searches=searches)


def _planned(
    name: str, spec: SearchKeys, data: Rows, folds: Any, scoring: ScoringPlan, config: Config
) -> tuple[SearchKeys, Any]:
    assert config.data.task
    model = spec.model or config.model[0]
    estimator = build_estimator(model, config.data.task, data.X)
    spec = spelt_out(name, spec, model, estimator, config)
    search = build_search(spec, estimator, folds, scoring.scorers, config)
    check_options(search, config.options)
    return spec, search
