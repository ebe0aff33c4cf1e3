"""Where `run` meets the registry: before its searches, and after its winner is known."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from mlflow_tune.digests import digest
from mlflow_tune.engine.work import Terms
from mlflow_tune.errors import InputError
from mlflow_tune.evaluation.new_rows import with_columns_for
from mlflow_tune.options import SearchOptions
from mlflow_tune.packaging.folder import class_names
from mlflow_tune.project.plan import Plan
from mlflow_tune.project.plan_summary import notes_text
from mlflow_tune.promotion import evidence, rescoring, versions
from mlflow_tune.promotion.decision import Rules, Unfair, Version
from mlflow_tune.promotion.promote import FIX, Promotion, attempt
from mlflow_tune.promotion.stored_scores import same_task, shares_folds
from mlflow_tune.promotion.training_split import TableSplit
from mlflow_tune.records import Setup
from mlflow_tune.report.page import Block, Link, Paragraph
from mlflow_tune.report.wording import number
from mlflow_tune.run.tuning import FinalTouches
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.search_setup import describe
from mlflow_tune.search.seeds import unseeded
from mlflow_tune.search.version_description import describe_version
from mlflow_tune.seen import fingerprints
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun, tag_texts
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.trainings import training_tags, write_trained_groups


def champion_to_beat(plan: Plan, model_name: str, store: Store) -> Version | None:
    """Return the champion, if there is one. Refuse a run whose winner could not be judged."""
    champion = versions.find_champion(store, model_name)
    if champion is None:
        if plan.config.threshold and not plan.holdout:
            raise InputError("--promote needs a holdout on which to judge a tuned threshold.")
        return None
    try:
        _check_evidence_will_come(plan, champion, store)
    except Unfair as why:
        raise InputError(
            f"--promote would find no fair evidence against the champion, {champion}. {why} "
            f"Run without --promote. {FIX}"
        ) from None
    return champion


def _split(plan: Plan) -> TableSplit:
    return TableSplit(plan.config, plan.train, plan.holdout)


def _check_evidence_will_come(plan: Plan, champion: Version, store: Store) -> None:
    if _will_share_scores(plan, champion):
        return
    if champion.training is None:
        raise Unfair("It has other rows or folds, and no run's config says how it was split.")
    split = _split(plan)
    kind, rows = evidence.fair_rows(split, split.training(), champion.training)
    loaded_version = rescoring.load(store, champion, before_refit=kind != "time")
    rescoring.check_same_classes(loaded_version.classes, plan.data.y.unique())
    loaded_version.features(with_columns_for([loaded_version.model], rows, plan.config))


def _will_share_scores(plan: Plan, champion: Version) -> bool:
    record = champion.record
    if record is None or record.setup.data.rows != len(plan.train):
        return False
    setup, held = _setup(plan, next(iter(plan.searches.values()))), plan.holdout
    same_holdout = held and record.holdout and record.holdout.digest == digest(held.X, held.y)
    if same_holdout and same_task(setup, record.setup):
        return True
    return shares_folds(setup, _split(plan).training(), champion) and not plan.config.threshold


def _setup(plan: Plan, search: Any) -> Setup:
    X, y, weights = plan.train.X, plan.train.y, plan.train.fit_params
    scorer, folds = next(iter(plan.scoring.scorers.values())), list(plan.folds.split(X, y))
    terms = Terms(X, y, folds, scorer, weights, weights)
    return describe(unseeded(search), terms, SearchOptions())


def register_winner(
    run: OpenRun,
    winner: FinishedSearch,
    plan: Plan,
    model_name: str,
    touches: FinalTouches,
) -> int | None:
    """Register the winner with all that a later promotion, or a reader months on, will need."""
    threshold = touches.threshold
    training = replace(_split(plan).training(run.id, threshold), identifiers=plan.identifiers)
    trained = plan.data if training.refit_on_all else plan.train
    if trained.groups is not None:
        write_trained_groups(run, fingerprints.of_keys(trained.groups))
    description = describe_version(
        winner.record,
        class_names(winner.best_estimator_),
        model_name,
        winner.source,
        report=touches.report.blocks if touches.report else (),
        notes=list(_notes(run, plan, threshold, training.refit_on_all)),
        command=shlex.join(
            [
                "mlflow-tune",
                "run",
                f"runs:/{run.id}/config.yaml",
                "--no-reuse",
                *run.store.as_option(),
            ]
        ),
    )
    tags = training_tags(training) | tag_texts({names.NOTES: notes_text(plan)})
    return winner.register(model_name, tags=tags, description=description)


def _notes(run: OpenRun, plan: Plan, threshold: float | None, refit: bool) -> Iterator[Block]:
    if threshold is not None:
        text = f"{number(threshold)}, tuned for {plan.config.threshold} on the same folds."
        yield Paragraph.of(text, label="Decision threshold")
    if refit:
        text = f"on all {len(plan.data):,} rows, the holdout's too, after it was scored."
        yield Paragraph.of(text, label="Refit")
    if plan.notes:
        yield Paragraph.of(names.storable(" ".join(plan.notes), 1500), label="Notes on the data")
    link = Link.to_run("its run", run.experiment_id, run.id)
    yield Paragraph.of("config.yaml and the report are in ", link, ".", label="Config")


def promote_own(
    model_name: str, version: int, plan: Plan, store: Store, allow_new_inputs: bool
) -> Promotion:
    """Try to promote the version that this run registered.

    It goes by the version's number, since another run may have moved `challenger` meanwhile.
    """
    find = partial(evidence.from_records, split=_split(plan))
    return attempt(store, model_name, version, find, Rules(allow_new_inputs=allow_new_inputs))
