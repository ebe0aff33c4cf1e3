"""The outer run's description until its searches have ended: running, stopped or failed."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlflow_tune.report.page import Code
from mlflow_tune.report.wording import listed
from mlflow_tune.search.standing import Command, Standing
from mlflow_tune.search.unfinished_pages import count_of, ended_page, running_page
from mlflow_tune.tracking.delivery.tokens import is_token
from mlflow_tune.tracking.descriptions import RESUME
from mlflow_tune.tracking.open_run import LiveState, OpenRun


class RunProgress:
    """Follows the searches of one command, a table at a time."""

    def __init__(self, run: OpenRun, typed: str, subject: str) -> None:
        self.run = run
        self.command = Command(self._how_to_resume)
        self.later_tables: Sequence[str] = ()
        self._typed, self._subject, self._folder = typed, subject, Path.cwd()
        self._budgets: Mapping[str, int | None] = {}
        self._table = ""
        self._is_over = False

    def begin_table(self, budgets: Mapping[str, int | None], table: str = "") -> None:
        """Follow these searches from now on. `table` names their data set, in a study."""
        self.command.searches.clear()
        self._budgets, self._table = budgets, table

    def stop(self) -> None:
        """End the live updates, before the run's last description is written."""
        self._is_over = True

    def resume_command(self) -> str:
        return f"{self._typed} --resume {'last' if is_token(self.run.id) else self.run.id}"

    def _how_to_resume(self) -> Code:
        command = f"cd {shlex.quote(str(self._folder))} && {self._typed} --resume {self.run.id}"
        return Code(command, RESUME)

    def live_state(self) -> LiveState | None:
        searches = [*self.command.searches]
        if self._is_over or not searches:
            return None
        names = [*self._budgets]
        if searches[-1].is_over and len(searches) == len(names):
            left, step = None, " The searches have ended, and their winner is being finished."
        else:
            left, step = self._seconds_left(searches), f" Now: {searches[-1].record.name}."
        if to_come := [*names[len(searches) :], *self.later_tables]:
            step += f" Still to come: {listed(to_come)}."
        page = running_page(self._count(searches), left, searches, self._how_to_resume(), step)
        done, best = sum(each.done for each in searches), max(each.best for each in searches)
        has_best = not self._table and any(each.leader for each in searches)
        return LiveState(page, self._subject, {"best_so_far": best} if has_best else {}, done)

    def _count(self, searches: Sequence[Standing]) -> str:
        budgets = [*self._budgets.values()]
        total = sum(filter(None, budgets)) if all(budgets) else None
        return count_of(sum(each.done for each in searches), total) + (
            self._table and f" of {self._table}"
        )

    def _seconds_left(self, searches: Sequence[Standing]) -> float | None:
        """Estimate the time left on this table, as if the searches to come kept the latest pace."""
        now, to_come = searches[-1], [*self._budgets.values()][len(searches) :]
        if not (now.pace and now.seconds_left and all(to_come)):
            return None
        limit = now.record.setup.time_budget or float("inf")
        return now.seconds_left + sum(min(now.pace * each, limit) for each in filter(None, to_come))

    def end_early(self, error: BaseException) -> None:
        self.stop()
        searches = self.command.searches
        self.run.describe(
            *ended_page(error, self._count(searches), searches, self._how_to_resume())
        )
