"""`promote`: moves the champion alias on fair evidence, and records every attempt."""

import math
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError, StoreError, TuneError
from mlflow_tune.plain_text import for_json
from mlflow_tune.project.tables import ReadOptions
from mlflow_tune.promotion import evidence, versions
from mlflow_tune.promotion.attempt_record import (
    METRICS,
    log_attempt,
    metrics_of,
    subject_tags,
    tell_the_registry,
)
from mlflow_tune.promotion.decision import (
    Decision,
    Evidence,
    Rules,
    Unfair,
    Version,
    broken_calls,
    decide,
)
from mlflow_tune.promotion.promotion_page import promotion_page
from mlflow_tune.report.page import Page
from mlflow_tune.report.result import ShownResult
from mlflow_tune.tracking import models, names
from mlflow_tune.tracking.experiments import if_active
from mlflow_tune.tracking.mlflow_private import autologging_paused
from mlflow_tune.tracking.publish import publish
from mlflow_tune.tracking.registry import check_names
from mlflow_tune.tracking.scope import connect, open_run
from mlflow_tune.tracking.store import Store

FIX = (
    "To judge a version, give `promote --data FILE` rows that no model was trained on. To make "
    "later runs comparable, give each the same holdout: {key: COLUMN} or cv: {time: COLUMN}. "
    "`promote --force REASON` needs no evidence."
)
_ALLOW = "Once the callers are ready, promote it with --allow-new-inputs."

FindEvidence = Callable[[Store, Version, Version | None], Evidence]


class Promotion(ShownResult):
    """Holds the result of `promote`: whether the champion changed, and why.

    It prints as a short report and renders in a notebook. `to_html()` returns that report, and
    `to_json()` its facts and scores.

    Attributes
    ----------
    promoted : bool
        Whether the `champion` alias was moved. It is always False for a dry run.
    reason : str
        Why, in words. For a forced promotion it is the reason that was given.
    run_id : str or None
        The run that records the attempt, or None for a dry run.
    decision : Decision
        The two versions, the evidence and the `outcome`. That is "promoted", "forced", "kept" or,
        where the two could not be judged, "refused".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, promote
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> tracked = TrackedSearch(search, register_as="iris", seed=0)
    >>> tracked = tracked.fit(*load_iris(return_X_y=True))
    >>> trial = promote("iris", dry_run=True)
    >>> trial.promoted, trial.run_id, trial.to_json()["would_promote"]
    (False, None, True)
    """

    def __init__(self, decision: Decision, page: Page, store: Store, run_id: str | None) -> None:
        super().__init__(page, store.url_of)
        self.decision = decision
        self.run_id = run_id
        self.promoted = decision.moves and run_id is not None
        self.reason = decision.reason

    def to_json(self) -> dict[str, Any]:
        """Return the attempt as data that JSON can hold.

        Returns
        -------
        dict
            It has `promoted`, `would_promote`, `outcome`, `reason`, `run_id`, `model`, `version`,
            `previous_champion`, `champion`, `evidence`, `scoring`, `notes`, `challenger_score`,
            `champion_score`, `gain`, `gain_low` and `gain_high`. Scores keep scikit-learn's sign,
            and one that is missing or not finite is None. Before a first champion,
            `champion_score` is that of a constant prediction. `side_by_side` has both versions'
            usual `scores` and the segments in which the challenger is `worse`, or is None.
        """
        decision = self.decision
        before = decision.champion.number if decision.champion else None
        scores = metrics_of(decision.evidence)
        both = decision.evidence.side_by_side if decision.evidence else None
        return {
            "promoted": self.promoted,
            "would_promote": decision.moves,
            "outcome": decision.outcome,
            "reason": self.reason,
            "run_id": self.run_id,
            "model": decision.challenger.name,
            "version": decision.challenger.number,
            "previous_champion": before,
            "champion": decision.challenger.number if self.promoted else before,
            "evidence": decision.evidence.kind if decision.evidence else None,
            "scoring": decision.evidence.scoring.name if decision.evidence else None,
            "notes": list(decision.evidence.notes) if decision.evidence else [],
            "side_by_side": for_json(asdict(both)) if both else None,
            **{name: scores.get(name) for name in METRICS},
        }


def promote(
    model_name: str,
    *,
    version: int | None = None,
    data: str | os.PathLike[str] | None = None,
    target: str | None = None,
    read_options: ReadOptions | None = None,
    min_gain: float = 0.0,
    allow_new_inputs: bool = False,
    dry_run: bool = False,
    force: str | None = None,
    tracking_uri: str | None = None,
) -> Promotion:
    """Make the challenger the champion, if fair evidence shows that it is no worse.

    The challenger must score no lower than the champion by the scorer that selected it, must not
    be clearly worse by its other scorers, and must work for the champion's callers. A first
    champion must clearly beat a constant prediction. Keeping the champion, or finding no fair
    evidence, is a result and raises nothing. Each attempt but a dry run is stored as a run.

    Judging may load both models, which runs the code in them.

    Parameters
    ----------
    model_name : str
        The registered model's name.
    version : int, default=None
        The version to judge; by default the one with the alias `challenger`.
    data : str or path-like, default=None
        A file of rows that neither version was trained on. By default they are judged on a
        holdout or on folds that are fair to both.
    target : str, default=None
        The column of `data` that holds the true values; by default the target that the version's
        run or the file names, or else the only column that no model reads.
    read_options : mlflow_tune.project.tables.ReadOptions, default=None
        How to read `data`, such as its encoding; by default as the version's run read its table.
    min_gain : float, default=0.0
        The least gain that promotes, in the units of the score. Below 0, it allows a loss.
    allow_new_inputs : bool, default=False
        Whether to promote even if the champion's callers would have to change, as when the
        challenger needs more columns.
    dry_run : bool, default=False
        Whether only to say what would happen, and change and record nothing.
    force : str, default=None
        A reason to promote whatever the evidence, as in a rollback. It goes on the record.
    tracking_uri : str, default=None
        The store that holds the registry; by default the one that MLflow would use.

    Returns
    -------
    Promotion
        Whether the alias moved, and why.

    Raises
    ------
    InputError
        If the model or the version does not exist, `data` cannot be read or does not fit the
        models, or another argument has a bad value.
    StoreError
        If the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, promote
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> tracked = TrackedSearch(search, register_as="iris", seed=0)
    >>> tracked = tracked.fit(*load_iris(return_X_y=True))
    >>> promotion = promote("iris")  # now models:/iris@champion
    >>> promotion.promoted
    True
    >>> print(promotion.reason)
    Version 1 scores 0.6267 better than a constant prediction.
    """
    _check(model_name, data, target, min_gain, force)
    find: FindEvidence = evidence.from_records
    if data is not None:
        options = read_options or ReadOptions()
        find = partial(evidence.from_file, path=Path(data), target=target, options=options)
    store = connect(tracking_uri)
    rules = Rules(min_gain, allow_new_inputs)
    return attempt(store, model_name, version, find, rules, dry_run=dry_run, force=force)


def _check(name: str, data: object, target: str | None, min_gain: float, force: str | None) -> None:
    check_names(name)
    if not math.isfinite(min_gain):
        raise InputError("--min-gain must be a finite number, in the units of the score.")
    if force is not None and not force.strip():
        raise InputError('--force needs a reason for the record, as in --force "7 is too slow".')
    if target and data is None:
        raise InputError("--target names a column of --data FILE: give that too.")
    if data is not None and not Path(str(data)).exists():
        raise InputError(f"{data} does not exist. Check --data.")


def attempt(
    store: Store,
    name: str,
    number: int | None,
    find: FindEvidence,
    rules: Rules,
    *,
    dry_run: bool = False,
    force: str | None = None,
) -> Promotion:
    """Judge a version against the champion and, unless it is a dry run, act on the decision.

    Without a `number`, the version is the challenger.
    """
    challenger = versions.find_challenger(store, name, number)

    def against_the_champion() -> Decision:
        champion = versions.find_champion(store, name)
        if champion and champion.number == challenger.number:
            return Decision(challenger, champion, "kept", "It is the champion already.")
        decision = _judge(store, challenger, champion, find, rules)
        return (
            replace(decision, outcome="forced", reason=redact(force.strip())) if force else decision
        )

    decision = against_the_champion()
    if dry_run:
        return Promotion(decision, promotion_page(decision, store, attempt=""), store, None)
    return _carry_out(store, decision, against_the_champion, rules)


def _judge(
    store: Store, challenger: Version, champion: Version | None, find: FindEvidence, rules: Rules
) -> Decision:
    try:
        with autologging_paused():
            decision = decide(challenger, champion, find(store, challenger, champion), rules)
        if not (decision.moves and champion) or rules.allow_new_inputs:
            return decision
        return _unless_inputs_changed(store, decision, champion)
    except Unfair as why:
        return Decision(challenger, champion, "refused", f"There is no fair evidence. {why} {FIX}")


def _unless_inputs_changed(store: Store, decision: Decision, champion: Version) -> Decision:
    both = decision.challenger, champion
    try:
        changed = broken_calls(*(models.fetch_interface(store, each.uri) for each in both))
    except TuneError as error:
        reason = f"The inputs of the two cannot be compared. {error} {_ALLOW}"
        return replace(decision, outcome="refused", reason=reason)
    if not changed:
        return decision
    reason = f"But {', and '.join(changed)}."
    return replace(decision, outcome="kept", reason=f"{decision.reason} {reason} {_ALLOW}")


def _carry_out(
    store: Store, decision: Decision, judge_again: Callable[[], Decision], rules: Rules
) -> Promotion:
    challenger, now = decision.challenger, datetime.now(UTC)
    with open_run(
        f"promote {challenger.name} v{challenger.number}",
        role="promotion",
        tracking_uri=store,
        experiment_id=if_active(store, challenger.record),
        tags=subject_tags(decision),
    ) as run:
        if not run.settle():  # no alias moves without a run that says why
            raise StoreError("The tracking store has gone down, so the champion was not moved.")
        # Judging takes time, and says nothing about a champion that has come meanwhile.
        while decision.moves and not versions.make_champion(
            store, challenger, decision.champion, run.id
        ):
            decision = judge_again()
        user = run.source.get(names.USER, "an unknown user")
        page = promotion_page(
            decision, store, attempt=f"Attempted by {user} on {now:%Y-%m-%d at %H:%M} UTC."
        )
        log_attempt(run, decision, rules)
        forced = "Forced: " if decision.outcome == "forced" else ""
        publish(run, page, f"{page.headline}. {forced}{decision.reason}")
        tell_the_registry(run, decision, f"{now:%Y-%m-%d}")
        return Promotion(decision, page, store, run.id)
