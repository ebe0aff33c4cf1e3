"""`compare`: which search won, and whether the difference is real."""

import json
import logging
from collections.abc import Sequence
from typing import Any

from mlflow_tune.comparison import comparison_tables
from mlflow_tune.comparison.compared import compare_records
from mlflow_tune.comparison.comparison_page import comparison_page
from mlflow_tune.comparison.entries import Entry, enter
from mlflow_tune.comparison.verdict import judge
from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.plain_text import for_json
from mlflow_tune.report.result import ShownResult
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.lookup import find_searches, run_about
from mlflow_tune.stats.intervals import distinct_results
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.publish import publish

_log = logging.getLogger("mlflow_tune")


class Comparison(ShownResult):
    """Prints as a table, renders in a notebook, and is stored as the run `run_id`.

    `verdict` is "clear_winner", "no_clear_difference" or "not_comparable", and `reason` says why.
    `winner` is the search to ship, or None. `table` has a row per search; there, as on the page,
    errors are positive numbers.
    """

    def __init__(
        self,
        searches: Sequence[FinishedSearch],
        model_uri: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._compared = compared = compare_records([each.record for each in searches])
        super().__init__(comparison_page(compared, model_uri, notes), searches[0].store.run_url)
        winner = compared.verdict.winner
        self.verdict = compared.verdict.kind
        self.reason = compared.verdict.reason
        self.winner = _crowned(searches, winner)
        self.table = comparison_tables.frame(compared)
        self.run_id: str | None = None  # stays so if the comparison could not be stored

    def to_json(self) -> dict[str, Any]:
        """For programs: scores keep scikit-learn's sign, and one that is not finite is None."""
        winner = self._compared.verdict.winner
        holdout = winner.record.holdout if winner else None
        return {
            "run_id": self.run_id,
            "verdict": self.verdict,
            "reason": self.reason,
            "winner": winner.name if winner else None,
            "holdout_score": for_json(holdout.score.value) if holdout else None,
            "searches": [_search_json(entry) for entry in self._compared.entries],
            "findings": [finding.text for finding in self._compared.findings()],
        }


def compare(*searches: Any, tracking_uri: str | None = None, launcher: bool = False) -> Comparison:
    """Compare fitted searches, or stored ones by run id, id prefix or name, and store the result.

    A run that holds searches stands for all of them. With `launcher`, the result goes on the run
    that `mlflow run` made, if there is one.
    """
    found = find_searches(searches, tracking_uri)
    if len(found) < 2:
        given = f"only {found[0].name!r}" if found else "none"
        raise InputError(f"A comparison needs two or more different searches, but got {given}.")
    comparison = Comparison(found)
    name = " vs ".join(each.name for each in found)
    try:
        with run_about(found, name, "comparison", tracking_uri, launcher=launcher) as run:
            _write(comparison, found, run)
        comparison.run_id = run.id  # by now the store has answered, unless it is down
    except StoreError as error:
        _log.warning("The comparison is not stored: compare again later. %s", error)
    return comparison


def pick_winner(searches: Sequence[FinishedSearch]) -> FinishedSearch | None:
    """The winner that a comparison will name. It draws nothing and stores nothing."""
    return _crowned(searches, judge(enter([each.record for each in searches])).winner)


def _crowned(searches: Sequence[FinishedSearch], winner: Entry | None) -> FinishedSearch | None:
    """Its promotion must allow for all the candidates that it was picked from."""
    if winner is None:
        return None
    search, rivals = searches[winner.position], distinct_results(each.record for each in searches)
    search.chosen_from = max(search.chosen_from, rivals)
    return search


def compare_in(
    run: OpenRun,
    searches: Sequence[FinishedSearch],
    *,
    model_uri: str | None = None,
    notes: Sequence[str] = (),
) -> Comparison:
    """Show the comparison of one or more searches on a run that is open."""
    comparison = Comparison(searches, model_uri, notes)
    _write(comparison, searches, run)
    return comparison


def _write(comparison: Comparison, searches: Sequence[FinishedSearch], run: OpenRun) -> None:
    tags = {
        names.VERDICT: comparison.verdict,
        names.COMPARED: json.dumps([each.run_id_ for each in searches]),
    }
    if comparison.winner:
        tags[names.WINNER_RUN_ID] = comparison.winner.run_id_
    run.log(tags=tags)
    publish(run, comparison.page)
    comparison.run_id = run.id


def _search_json(entry: Entry) -> dict[str, Any]:
    record = entry.record
    return {
        "name": entry.name,
        "run_id": record.run_id,
        "strategy": record.setup.strategy,
        "n_candidates": len(record.candidates),
        "n_failed": record.n_failed,
        "best_score": for_json(record.best_score),
        "compared_score": for_json(entry.score),
        "best_params": for_json(record.best.params) if record.best else None,
        "fit_seconds": entry.fit_seconds,
    }
