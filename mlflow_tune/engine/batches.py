"""Runs one batch: every candidate on every fold, or a race."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlflow_tune.engine.budget import Budget
from mlflow_tune.engine.compat.seam import Batch
from mlflow_tune.engine.ledger import Ledger
from mlflow_tune.engine.pool import Pool
from mlflow_tune.engine.racing import better_half
from mlflow_tune.engine.schedule import Blocks
from mlflow_tune.engine.sharing.grouping import Group, Planner
from mlflow_tune.engine.sharing.verdicts import ANY_ORDER, Verdicts
from mlflow_tune.engine.work import Task, TaskResult


class BatchRun:
    """Hands the fits of one batch to the pool, and their results to the ledger."""

    def __init__(self, batch: Batch, ledger: Ledger, planner: Planner, pool: Pool) -> None:
        self._batch = batch
        self._ledger = ledger
        self._planner = planner
        self._pool = pool
        self._out_of_turn: set[int] = set()

    def run(self, budget: Budget) -> None:
        """Fit every candidate that starts within the budget on every fold."""
        order = budget.order(len(self._batch.params))
        self._fit(order, range(len(self._batch.folds)), budget)

    def race(self, budget: Budget, metric: str) -> None:
        """Fit one fold at a time, and drop the worse half of the candidates after each.

        Stored candidates take part with their scores, so a resumed race drops the same ones.
        """
        field = budget.order(len(self._batch.params))
        self._fit(field, [0], budget)
        for fold in range(1, len(self._batch.folds)):
            if self._ledger.is_spoilt:
                return
            so_far = {position: self._ledger.candidate(position) for position in field}
            scores = {
                position: list(candidate.scores(metric)[:fold])
                for position, candidate in so_far.items()
                if candidate and len(candidate.folds) >= fold
            }
            kept = better_half(scores)
            running = set(scores) - set(self._ledger.finished)
            if not self._has_finalist(kept):
                kept |= better_half({position: scores[position] for position in running})
            for position in sorted(running - kept):
                self._ledger.finish(position, dropped=True)
            field = sorted(kept)
            self._fit(field, [fold])

    def _has_finalist(self, kept: set[int]) -> bool:
        """Return whether any of `kept` can still reach the last fold.

        That fails only on resuming, if all of them were dropped in the earlier attempt.
        """
        finished = self._ledger.finished
        return any(position not in finished or not finished[position].dropped for position in kept)

    def _fit(
        self, order: Sequence[int], folds: Sequence[int], budget: Budget | None = None
    ) -> None:
        missing = [position for position in order if position not in self._ledger.finished]
        if not missing:
            return
        blocks = Blocks(one_worker=self._pool.size == 1)

        def receive(done: TaskResult) -> None:
            blocks.learn(done)
            self._ledger.add(self._with_order_checked(done))

        self._pool.run(self._tasks(missing, folds, blocks, budget), self._batch.folds, receive)

    def _with_order_checked(self, done: TaskResult) -> TaskResult:
        """Refute `ANY_ORDER` if a fit that may be out of turn drew global random numbers.

        Only a pool of one worker has an order to keep.
        """
        is_out_of_turn = done.outcomes[0].candidate in self._out_of_turn
        if not (done.drew_globally and is_out_of_turn and self._pool.size == 1):
            return done
        outcomes = [replace(outcome, uses=(ANY_ORDER,)) for outcome in done.outcomes]
        return replace(done, outcomes=outcomes, verdicts=Verdicts(refuted={ANY_ORDER.kind: ""}))

    def _noting_turns(self, groups: Iterator[Group]) -> Iterator[Group]:
        for group in groups:
            if not group.may_draw:
                self._out_of_turn.update(fit.candidate for fit in group.fits)
            yield group

    def _tasks(
        self, order: Sequence[int], folds: Sequence[int], blocks: Blocks, budget: Budget | None
    ) -> Iterator[Task]:
        batch = self._batch
        groups = self._planner.plan(
            batch.params,
            order,
            # Callbacks are owed every fit, with its data.
            share=not batch.callbacks,
            any_may_draw=not self._ledger.verdicts.allow([ANY_ORDER]),
            keep_order=bool(budget and budget.is_set),
        )
        cut = blocks.cut(self._noting_turns(groups))
        for fits in budget.limit(cut, self._ledger.may_have_winner) if budget else cut:
            if self._ledger.is_spoilt:
                return
            positions = [fit.candidate for fit in fits]
            self._ledger.start(positions)
            for fold in folds:
                callbacks = {each: batch.callbacks.get((each, fold), {}) for each in positions}
                sizes = len(batch.folds), len(batch.params)
                yield Task(fits, fold, *sizes, callbacks, self._ledger.verdicts)
