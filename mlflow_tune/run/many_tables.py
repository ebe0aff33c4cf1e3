"""`mlflow-tune run` on `data.each`: the same searches on each data set, then one analysis."""

import glob
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from mlflow_tune.comparison.compare import Comparison, pick_winner
from mlflow_tune.errors import InputError, StoreError, TuneError, reason_of
from mlflow_tune.importance.analyze import analyze_in
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.data.sources import source_checksum, study_sources
from mlflow_tune.project.plan import Plan, implied_task, make_plan, with_seed
from mlflow_tune.project.plan_summary import plan_notes
from mlflow_tune.report import routes
from mlflow_tune.report.page import Block, Link, TableBlock
from mlflow_tune.run.handoff import register_winner
from mlflow_tune.run.outer_run import outer_run
from mlflow_tune.run.progress_pages import RunProgress
from mlflow_tune.run.resumed_run import ResumedRun, find_resumed_run
from mlflow_tune.run.run_request import RunRequest, with_names
from mlflow_tune.run.run_result import RunResult, closing_lines
from mlflow_tune.run.tuning import finish_winner, fit_searches
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.tracking.registry import model_name_from
from mlflow_tune.tracking.store import Store

_log = logging.getLogger("mlflow_tune")


def run_study(request: RunRequest) -> RunResult:
    """Run the searches on each data set and analyse them together, leaving out sets that fail."""
    config = with_names(request.config, promote=request.promote)
    implied_task(config)  # a wrong name is the config's fault, not each data set's
    sources = study_sources(config.data.each)
    resumed = find_resumed_run(request.tracking_uri, request.resume, config)
    config = resumed.seeded(config) if resumed else with_seed(config)
    config = config.but(data=config.data.but(each=[*map(glob.escape, sources.values())]))
    failures: dict[str, str] = {}
    plans = _plans(config, sources, failures)
    first = next(plans, None)
    if first is None:
        raise InputError(f"No data set can be used. The first: {next(iter(failures.values()))}")
    origins = [{"path": path, "sha256": source_checksum(path)} for path in sources.values()]

    searches: list[FinishedSearch] = []
    outcomes = []
    with outer_run(request, config, origins, Store.open(request.tracking_uri), resumed) as progress:
        run = progress.run
        for name, plan in chain([first], plans):
            position = [*sources].index(name) + 1
            _log.info("Data set %d of %d: %s", position, len(sources), name)
            progress.later_tables = [*sources][position:]
            try:
                found, outcome = _tune(progress, name, plan, resumed)
            except Exception as error:
                if isinstance(error, StoreError) or (resumed and isinstance(error, InputError)):
                    raise
                _give_up(name, error, failures)
            else:
                searches += found
                outcomes.append(outcome)
        if not searches:
            raise TuneError("The searches failed on every data set, for the reasons above.")
        progress.stop()
        analysis = analyze_in(run, searches, failures, _registered(config, outcomes))

    facts = analysis.to_json() | {"run_id": run.id, "seed": config.seed, "data_sets": outcomes}
    return RunResult([analysis], closing_lines(run), facts).unless_waiting(run)


def _plans(
    config: Config, sources: dict[str, str], failures: dict[str, str]
) -> Iterator[tuple[str, Plan]]:
    """Yield each data set's plan in turn, so that a study holds one table in memory, not all."""
    for name, path in sources.items():
        try:
            plan = make_plan(config_for_one(config, path))
        except Exception as error:  # noqa: BLE001 - no one data set may end the study
            _give_up(name, error, failures)
        else:
            yield name, plan


def config_for_one(config: Config, path: str) -> Config:
    """Return the study's config for one of its tables.

    A bare class is preprocessed on every table, so that its parameters are named alike on all.
    """

    def alike(model: Any) -> Any:
        is_open = model and model.class_ and model.preprocess is None
        return model.but(preprocess=True) if is_open else model

    return config.but(
        data=config.data.but(path=path, each=[]),
        model=[alike(model) for model in config.model],
        searches={
            name: each.but(model=alike(each.model)) for name, each in config.searches.items()
        },
    )


def _tune(
    progress: RunProgress, name: str, plan: Plan, resumed: ResumedRun | None
) -> tuple[list[FinishedSearch], dict[str, Any]]:
    for note in plan_notes(plan):
        _log.info("  %s", note)
    run, searches = progress.run, fit_searches(progress, plan, resumed, name)
    if winner := pick_winner(searches):
        report_run = run.other(winner.run_id_) if plan.config.register_as else None
        touches = finish_winner(run, winner, plan, report_run=report_run)
        if plan.config.register_as:
            model_name = _model_name(plan.config, name)
            plan = replace(plan, config=plan.config.but(register_as=model_name))
            register_winner(run, winner, plan, model_name, touches)
    version = winner.model_version_ if winner else None
    own = {"run_id": run.id, "name": name, "rows": len(plan.data), "model_version": version}
    return searches, Comparison(searches).to_json() | own


def _model_name(config: Config, table: str) -> str:
    return model_name_from(f"{config.register_as}-{table}")


def _registered(config: Config, outcomes: list[dict[str, Any]]) -> list[Block]:
    rows = [
        [each["name"], Link(f"{name}, version {version}", routes.model(name, version))]
        for each in outcomes
        if (version := each["model_version"])
        for name in [_model_name(config, each["name"])]
    ]
    return [TableBlock(["data set", "registered as"], rows)] if rows else []


def _give_up(name: str, error: Exception, failures: dict[str, str]) -> None:
    failures[name] = reason_of(error)
    _log.warning("Leaving out %s: %s", name, failures[name])
