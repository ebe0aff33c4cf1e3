"""`compare`: which search won, and whether the difference is real."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlflow_tune.comparison import comparison_tables
from mlflow_tune.comparison.compared import compare_records
from mlflow_tune.comparison.comparison_page import Outcome, comparison_page
from mlflow_tune.comparison.entries import Entry, enter
from mlflow_tune.comparison.verdict import judge
from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.plain_text import for_json
from mlflow_tune.report.result import ShownResult
from mlflow_tune.report.search_words import summary_of
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.lookup import experiments_of, find_searches, run_about
from mlflow_tune.stats.intervals import distinct_results
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.publish import publish

_log = logging.getLogger("mlflow_tune")


class Comparison(ShownResult):
    """Holds the result of `compare`: which search won, and whether the difference is real.

    It prints as a table and renders in a notebook. `to_html()` returns the whole report.

    Attributes
    ----------
    verdict : {"clear_winner", "no_clear_difference", "not_comparable"}
        Whether one search beats every other by more than the noise of the folds.
    reason : str
        Why, in words.
    winner : FinishedSearch or None
        The search to ship: the one with the best mean, also where its lead is not clear. It has
        `best_params_`, `best_estimator_`, `score_holdout` and `register`. None if the verdict is
        "not_comparable".
    table : pandas.DataFrame
        A row for each search, in the order given. Here, as in the report, errors are positive.
    run_id : str or None
        The run that stores the comparison, or None if it could not be stored.
    pictures : dict of str to Picture
        The report's pictures by name, each with its `title`, `png` and `frame`.
    frames : dict of str to pandas.DataFrame
        The numbers behind each picture.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, compare
    >>> def fitted(name, depths):
    ...     search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": depths}, refit=False)
    ...     return TrackedSearch(search, name=name, seed=0).fit(*load_iris(return_X_y=True))
    >>> comparison = compare(fitted("stump", [1]), fitted("deeper", [2, 3]))
    >>> comparison.table[["name", "n_candidates", "winner"]]
         name  n_candidates  winner
    0   stump             1   False
    1  deeper             2    True
    >>> comparison.winner.best_params_
    {'max_depth': 3}
    """

    def __init__(self, searches: Sequence[FinishedSearch], outcome: Outcome | None = None) -> None:
        compared = compare_records([each.record for each in searches])
        if outcome:
            tested, advised = outcome.constant_is_tested, bool(outcome.advice)
            compared = replace(compared, constant_is_tested=tested, ranges_are_advised=advised)
        self._compared = compared
        page = comparison_page(compared, experiments_of(searches), outcome)
        super().__init__(page, searches[0].store.url_of)
        winner = compared.verdict.winner
        self.verdict = compared.verdict.kind
        self.reason = compared.verdict.reason
        self.winner = _crowned(searches, winner)
        self.table = comparison_tables.frame(compared)
        self.run_id: str | None = None  # stays so if the comparison could not be stored

    def to_json(self) -> dict[str, Any]:
        """Return the comparison as data that JSON can hold.

        Returns
        -------
        dict
            It has `run_id`, `verdict`, `reason`, `winner` (a name), `holdout_score`, `searches`
            and `findings`. Scores keep scikit-learn's sign, and one that is not finite is None.
        """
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
    """Say which search won and whether the difference is real, and store that as a run.

    The best candidates of the searches are compared fold by fold, and nothing is fitted again.
    Searches with different data, folds or scoring get the verdict "not_comparable" and no winner.
    If the result cannot be stored, it is still returned, and a warning is logged.

    Parameters
    ----------
    *searches : fitted search or str
        Each is a `TrackedSearch`, a search fitted under `autolog`, or the id, unique id prefix or
        name of a run. A run that holds searches stands for all of them.
    tracking_uri : str, default=None
        The store in which to look up runs and store the result; by default that of the fitted
        searches, or else the one that MLflow would use.
    launcher : bool, default=False
        Whether the result goes on the run that `mlflow run` made, if there is one.

    Returns
    -------
    Comparison
        The verdict, the winner and the report.

    Raises
    ------
    InputError
        If there are fewer than two different searches, or an argument names no finished search.
    StoreError
        If a run has to be looked up and the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, compare
    >>> def fitted(name, depths):
    ...     search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": depths}, refit=False)
    ...     return TrackedSearch(search, name=name, seed=0).fit(*load_iris(return_X_y=True))
    >>> comparison = compare(fitted("stump", [1]), fitted("deeper", [2, 3]))
    >>> comparison.verdict, comparison.winner.name
    ('clear_winner', 'deeper')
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
    """Return the winner that a comparison will name, without drawing or storing anything."""
    return _crowned(searches, judge(enter([each.record for each in searches])).winner)


def _crowned(searches: Sequence[FinishedSearch], winner: Entry | None) -> FinishedSearch | None:
    """Return the winning search, and note on it how many candidates it was picked from.

    Its promotion must allow for all of them.
    """
    if winner is None:
        return None
    search, rivals = searches[winner.position], distinct_results(each.record for each in searches)
    search.chosen_from = max(search.chosen_from, rivals)
    return search


def compare_in(run: OpenRun, searches: Sequence[FinishedSearch], outcome: Outcome) -> Comparison:
    """Show the comparison of one or more searches on a run that is open."""
    comparison = Comparison(searches, outcome)
    _write(comparison, searches, run)
    return comparison


def _write(comparison: Comparison, searches: Sequence[FinishedSearch], run: OpenRun) -> None:
    tags = {
        names.VERDICT: comparison.verdict,
        names.COMPARED: json.dumps([each.run_id_ for each in searches]),
    }
    metrics, summary = {}, f"{comparison.page.headline}."
    if winner := comparison.winner:
        tags[names.WINNER_RUN_ID] = winner.run_id_
        record = winner.record
        metrics["best_score"] = record.winner.mean(record.metric) if record.winner else math.nan
        metrics |= {"holdout_score": record.holdout.score.value} if record.holdout else {}
        summary = f"{summary_of(record)} {summary}"
    run.log(tags=tags, metrics=metrics)
    publish(run, comparison.page, summary)
    comparison.run_id = run.id


def _search_json(entry: Entry) -> dict[str, Any]:
    record = entry.record
    return {
        "name": entry.name,
        "run_id": record.run_id,
        "strategy": record.setup.strategy,
        "n_candidates": len(record.candidates),
        "n_failed": record.n_failed,
        "n_reused": len(record.reused),
        "best_score": for_json(record.best_score),
        "compared_score": for_json(entry.score),
        "best_params": for_json(record.best.params) if record.best else None,
        "fit_seconds": entry.fit_seconds,
    }
