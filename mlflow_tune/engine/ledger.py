"""Collects a batch's fold results, and announces each candidate once, as it finishes."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from mlflow_tune.engine.compat.seam import Batch
from mlflow_tune.engine.sharing.verdicts import Use, Verdicts
from mlflow_tune.engine.work import FoldOutcome, TaskResult
from mlflow_tune.errors import InputError
from mlflow_tune.records import Candidate, FoldResult, Value
from mlflow_tune.values import plain, settings

_log = logging.getLogger("mlflow_tune")


class Ledger:
    """Holds one batch's results so far, and the verdicts on the shortcuts that they took."""

    def __init__(
        self,
        batch: Batch,
        round_: int,
        stored: Mapping[int, Candidate],
        announce: Callable[[Candidate], None],
        verdicts: Verdicts,
        lineage: str = "",
    ) -> None:
        self._batch = batch
        self._lineage = lineage
        self._drew: set[int] = set()  # the candidates that may have drawn global random numbers
        self._round = round_
        self._announce = announce
        self._outcomes: dict[int, dict[int, FoldOutcome]] = defaultdict(dict)
        self.finished = _stored_part(batch, stored)  # by position in the batch
        self._hopeful = {
            position
            for position, each in self.finished.items()
            if not each.dropped and each.error is None
        }
        self._uses: dict[int, set[Use]] = defaultdict(set)
        self.verdicts = verdicts
        self.is_spoilt = False  # a shortcut was refuted after some of its results had counted
        self.saved_seconds = 0.0
        self.scorer_gave_dict = False

    @property
    def drew_globally(self) -> bool:
        return bool(self._drew)

    def start(self, candidates: Iterable[int]) -> None:
        self._hopeful.update(candidates)

    def may_have_winner(self) -> bool:
        """Return whether any candidate has started and has not failed."""
        return bool(self._hopeful)

    def add(self, done: TaskResult) -> None:
        """Take in a task's results, announce what is complete, and raise any fatal error."""
        self._drew.update(outcome.candidate for outcome in done.outcomes if done.drew_globally)
        self._hear_verdicts(done)
        if self.is_spoilt:
            return
        for outcome in done.outcomes:
            self._outcomes[outcome.candidate][done.fold] = outcome
            self.saved_seconds += outcome.saved_seconds
            self.scorer_gave_dict |= outcome.scorer_gave_dict
            if outcome.result.error:
                self._hopeful.discard(outcome.candidate)
        try:
            self._finish_complete(done)
        except KeyboardInterrupt:
            self._finish_complete(done)  # the rest of the block is finished work too
            raise
        last = done.outcomes[-1]
        if last.raised:
            if last.raised.__traceback__ is None:  # it was left behind in the worker
                raise last.raised from RuntimeError(f"In a worker:\n{last.result.traceback}")
            raise last.raised

    def _hear_verdicts(self, done: TaskResult) -> None:
        news = {
            k: why for k, why in done.verdicts.refuted.items() if k not in self.verdicts.refuted
        }
        self.verdicts |= done.verdicts
        for outcome in done.outcomes:
            self._uses[outcome.candidate].update(outcome.uses)
        if faults := {kind: why for kind, why in news.items() if why}:
            kinds, reason = " or ".join(faults), [*faults.values()][-1]
            _log.warning("This search goes on without sharing %s: %s.", kinds, reason)
        affected = self._uses if news else [outcome.candidate for outcome in done.outcomes]
        self.is_spoilt |= not all(map(self.is_sound, affected))

    def is_sound(self, position: int) -> bool:
        """Return whether the candidate owes nothing to a shortcut that has been refuted."""
        return self.verdicts.allow(self._uses.get(position, ()))

    def _finish_complete(self, done: TaskResult) -> None:
        for outcome in done.outcomes:
            folds = self._outcomes.get(outcome.candidate, ())
            if folds and (outcome.raised or len(folds) == len(self._batch.folds)):
                self.finish(outcome.candidate)

    def finish(self, position: int, *, dropped: bool = False) -> None:
        self.finished[position] = self._so_far(position, dropped)
        del self._outcomes[position]
        self._announce(self.finished[position])

    def candidate(self, position: int) -> Candidate | None:
        """Return a candidate with the folds that it has so far, or None if it has none."""
        if position in self._outcomes:
            return self._so_far(position, dropped=False)
        return self.finished.get(position)

    def rows(self) -> list[tuple[FoldResult, ...]]:
        """Return each candidate's fold results, in the batch's order; none if it is unfinished."""
        found = (self.finished.get(position) for position in range(len(self._batch.params)))
        return [candidate.folds if candidate else () for candidate in found]

    def _so_far(self, position: int, dropped: bool) -> Candidate:
        outcomes = [outcome for _, outcome in sorted(self._outcomes[position].items())]
        resources = self._batch.resources
        return Candidate(
            index=self._batch.first_row + position,
            params=plain(dict(self._batch.params[position])),
            folds=tuple(outcome.result for outcome in outcomes),
            started=min(outcome.started for outcome in outcomes),
            ended=max(outcome.ended for outcome in outcomes),
            round=self._round,
            resources=None if resources is None else int(resources[position]),
            dropped=dropped,
            lineage="" if position in self._drew else self._lineage,
        )


def _stored_part(batch: Batch, stored: Mapping[int, Candidate]) -> dict[int, Candidate]:
    found = {}
    for position, params in enumerate(batch.params):
        candidate = stored.get(batch.first_row + position)
        if candidate is None:
            continue
        proposed = plain(dict(params))
        if not _same(proposed, plain(dict(candidate.params))):
            raise InputError(
                f"Cannot resume: candidate {candidate.index} was {settings(candidate.params)}, "
                f"but the search now proposes {settings(proposed)}. Start a new search."
            )
        # One whose error ended the search has folds missing, and would leave a hole in the table.
        if candidate.dropped or len(candidate.folds) == len(batch.folds):
            found[position] = candidate
    return found


def _same(first: Value, second: Value) -> bool:
    """Return whether two values are equal, where NaN, as in `missing_values=nan`, is itself."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return bool(first == second or (first != first and second != second))
