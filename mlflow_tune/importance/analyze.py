"""`analyze`: which hyperparameters mattered, in one search or across data sets."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.importance import sentences
from mlflow_tune.importance.analysis_json import summary_json
from mlflow_tune.importance.analysis_page import analysis_page
from mlflow_tune.importance.frames import importance_frame
from mlflow_tune.importance.other_attempts import how_to_add_candidates, with_other_attempts
from mlflow_tune.importance.space_config import space_as_config
from mlflow_tune.importance.study import Study
from mlflow_tune.importance.suggestion import Spaces, to_sklearn
from mlflow_tune.report.page import Block
from mlflow_tune.report.result import ShownResult
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.lookup import experiments_of, find_searches, run_about
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.publish import publish

_log = logging.getLogger("mlflow_tune")


class Analysis(ShownResult):
    """Holds the result of `analyze`: which parameters mattered, and what to try next.

    It prints as a table and renders in a notebook. `to_html()` returns the whole report.

    Attributes
    ----------
    importance : pandas.DataFrame
        Each parameter's share of the score's variance, with a row for each search.
    advice : dict of str to str
        "fix", "tune" or "widen" for each parameter. It is empty where the data cannot tell.
    suggested_space : dict or list of dict
        The space for the next `RandomizedSearchCV`.
    run_id : str or None
        The run that stores the analysis, or None if it could not be stored.
    pictures : dict of str to Picture
        The report's pictures by name, each with its `title`, `png` and `frame`.
    frames : dict of str to pandas.DataFrame
        The numbers behind each picture.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from mlflow_tune import TrackedSearch, analyze
    >>> space = {"alpha": [0.1, 0.3, 1, 3, 10, 30], "tol": [1e-4, 1e-3]}
    >>> search = GridSearchCV(Ridge(), space, cv=3, refit=False)
    >>> analysis = analyze(TrackedSearch(search, seed=0).fit(*load_diabetes(return_X_y=True)))
    >>> analysis.importance.round(1)
            alpha  tol
    search
    grid      1.0  0.0
    >>> sorted(analysis.suggested_space)
    ['alpha', 'tol']
    """

    def __init__(
        self,
        searches: Sequence[FinishedSearch],
        failures: Mapping[str, str] | None = None,
        objects: Sequence[Any] = (),
    ) -> None:
        self._study = Study.of([each.record for each in searches], failures or {})
        self._objects = objects
        page = analysis_page(self._study, experiments_of(searches))
        page = replace(page, summary=[*page.summary, *how_to_add_candidates(self._study, searches)])
        super().__init__(page, searches[0].store.url_of)
        self.run_id: str | None = None  # stays so if the analysis could not be stored

    @property
    def importance(self) -> pd.DataFrame:
        """Return each parameter's share of the score's variance.

        Returns
        -------
        pandas.DataFrame
            A row for each search and a column for each parameter, largest share first. A share is
            a total effect, alone and with others, so a row may sum to more than 1. It is 0 where
            the scores differ only by noise, and NaN where the search did not vary the parameter
            or has too few candidates to estimate it.
        """
        return importance_frame(self._study)

    @property
    def advice(self) -> dict[str, str]:
        """Return what to do with each parameter in the next search.

        Returns
        -------
        dict of str to str
            "fix", "tune" or "widen" for each parameter that was varied, the most important first.
            It is empty where the data cannot tell.
        """
        return {name: advice.action for name, advice in self._study.advice.items()}

    @property
    def suggested_space(self) -> Spaces:
        """Return the space for the next `RandomizedSearchCV`, with the advice applied.

        Without advice, it is the space that was searched, less the values that the candidates
        cannot speak for, such as those that always failed.

        Returns
        -------
        dict or list of dict
            A list of values or a distribution for each parameter; a list for several sub-spaces.

        Raises
        ------
        InputError
            If it holds an estimator or a function that a stored run can only name. Use
            `space_with` then.
        """
        return self.space_with(*self._objects)

    def space_with(self, *objects: Any) -> Spaces:
        """Return `suggested_space`, given the objects that a stored search can only name.

        Parameters
        ----------
        *objects : estimator or callable
            The estimators and functions among the values of the searched space.

        Returns
        -------
        dict or list of dict
            The suggested space, with those objects in it.

        Raises
        ------
        InputError
            If the space holds an object that is not among `objects`.
        """
        return to_sklearn(self._study.suggestion, objects)

    def space_as_config(self) -> str:
        """Return the suggested space as YAML, to paste into a search of a config file.

        Returns
        -------
        str
            The `space` key, with each parameter on one line.
        """
        return space_as_config(self._study.suggestion)

    def to_json(self) -> dict[str, Any]:
        """Return the analysis as data that JSON can hold.

        Returns
        -------
        dict
            It has `run_id`, `headline`, `advice`, `evidence`, `suggested_space`, `importance`,
            `searches`, `grid_against_random` and `failures`.
        """
        return {"run_id": self.run_id, **summary_json(self._study)}


def analyze(*searches: Any, tracking_uri: str | None = None, launcher: bool = False) -> Analysis:
    """Say which parameters mattered and what to try next, and store that as a run.

    It learns from the candidates' stored scores, and fits none of them again. The experiment's
    other searches with the same model, data, folds and scoring are read too. Searches on several
    data sets give one piece of advice for all. If the result cannot be stored, it is still
    returned, and a warning is logged.

    Parameters
    ----------
    *searches : fitted search or str
        Each is a `TrackedSearch`, a search fitted under `autolog`, or the id, unique id prefix or
        name of a run. A run that holds searches, such as a study's, stands for all of them.
    tracking_uri : str, default=None
        The store in which to look up runs and store the result; by default that of the fitted
        searches, or else the one that MLflow would use.
    launcher : bool, default=False
        Whether the result goes on the run that `mlflow run` made, if there is one.

    Returns
    -------
    Analysis
        The importance of each parameter, the advice, the next space and the report.

    Raises
    ------
    InputError
        If no search is given, or an argument names no finished search.
    StoreError
        If a run has to be looked up and the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from mlflow_tune import TrackedSearch, analyze
    >>> space = {"alpha": [0.1, 0.3, 1, 3, 10, 30], "tol": [1e-4, 1e-3]}
    >>> search = GridSearchCV(Ridge(), space, cv=3, refit=False)
    >>> tracked = TrackedSearch(search, seed=0).fit(*load_diabetes(return_X_y=True))
    >>> analyze(tracked).advice
    {'alpha': 'widen', 'tol': 'fix'}
    """
    if not searches:
        raise InputError("analyze needs a fitted search or a run id.")
    found = find_searches(searches, tracking_uri)
    together = with_other_attempts(found)
    analysis = Analysis(together, objects=[value for each in searches for value in _tried(each)])
    name = "analysis of " + (found[0].name if len(found) == 1 else f"{len(found)} searches")
    try:
        with run_about(found, name, "analysis", tracking_uri, launcher=launcher) as run:
            _write(analysis, run)
        analysis.run_id = run.id  # by now the store has answered, unless it is down
    except StoreError as error:
        _log.warning("The analysis is not stored: analyze again later. %s", error)
    return analysis


def analyze_in(
    run: OpenRun,
    searches: Sequence[FinishedSearch],
    failures: Mapping[str, str],
    closing: Sequence[Block],
) -> Analysis:
    """Analyse the searches, and store the result on a study's outer run.

    `failures` says, by data set, why one has no search. `closing` ends the page's summary.
    """
    analysis = Analysis(searches, failures)
    analysis.page = replace(analysis.page, summary=[*analysis.page.summary, *closing])
    _write(analysis, run)
    return analysis


def top_advice(winner: FinishedSearch, searches: Sequence[FinishedSearch]) -> tuple[str, bool]:
    """Return a line of advice from all the searches of the winner's model, and if they can tell.

    Nothing is drawn or stored.
    """
    model = winner.record.setup.estimator_digest
    alike = [each.record for each in searches if each.record.setup.estimator_digest == model]
    study = Study.of(alike or [winner.record], {})
    return sentences.top_line(study), study.lead.verdict != "too_few"


def _tried(search: Any) -> list[Any]:
    """List the parameter values of a live search as objects. A record keeps only their names."""
    settings = getattr(search, "cv_results_", {}).get("params", ())
    return list({id(value): value for each in settings for value in each.values()}.values())


def _write(analysis: Analysis, run: OpenRun) -> None:
    analysis.run_id = run.id
    run.attach(names.ANALYSIS_FILE, json.dumps(analysis.to_json(), indent=2))
    if analysis.advice:
        run.attach(names.SUGGESTED_SPACE_FILE, f"{analysis.space_as_config()}\n")
    publish(run, analysis.page, f"{analysis.page.headline}.")
