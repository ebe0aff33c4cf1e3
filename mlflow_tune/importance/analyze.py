"""`analyze`: which hyperparameters mattered, in one search or across data sets."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.importance import sentences
from mlflow_tune.importance.analysis_json import summary_json
from mlflow_tune.importance.analysis_page import analysis_page
from mlflow_tune.importance.frames import importance_frame
from mlflow_tune.importance.space_config import space_as_config
from mlflow_tune.importance.study import Study
from mlflow_tune.importance.suggestion import Spaces, to_sklearn
from mlflow_tune.report.result import ShownResult
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.lookup import find_searches, run_about
from mlflow_tune.tracking import names
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.publish import publish

_log = logging.getLogger("mlflow_tune")


class Analysis(ShownResult):
    """It prints as a table, renders in a notebook, and is stored as the run `run_id`."""

    def __init__(
        self,
        searches: Sequence[FinishedSearch],
        failures: Mapping[str, str] | None = None,
        objects: Sequence[Any] = (),
    ) -> None:
        self._study = Study.of([each.record for each in searches], failures or {})
        self._objects = objects
        super().__init__(analysis_page(self._study), searches[0].store.run_url)
        self.run_id: str | None = None  # stays so if the analysis could not be stored

    @property
    def importance(self) -> pd.DataFrame:
        """Total-effect shares of the score's variance: a row per search, a column per parameter."""
        return importance_frame(self._study)

    @property
    def advice(self) -> dict[str, str]:
        """For each parameter: "fix", "tune" or "widen". Empty where the data cannot tell."""
        return {name: advice.action for name, advice in self._study.advice.items()}

    @property
    def suggested_space(self) -> Spaces:
        """For the next `RandomizedSearchCV`. Without advice, it is the space that was searched."""
        return self.space_with(*self._objects)

    def space_with(self, *objects: Any) -> Spaces:
        """`suggested_space`, given the estimators or functions among a stored search's values."""
        return to_sklearn(self._study.suggestion, objects)

    def space_as_config(self) -> str:
        return space_as_config(self._study.suggestion)

    def to_json(self) -> dict[str, Any]:
        return {"run_id": self.run_id, **summary_json(self._study)}


def analyze(*searches: Any, tracking_uri: str | None = None, launcher: bool = False) -> Analysis:
    """What mattered in fitted searches or stored runs. A study's run stands for its searches.

    With `launcher`, the result goes on the run that `mlflow run` made, if there is one.
    """
    if not searches:
        raise InputError("analyze needs a fitted search or a run id.")
    found = find_searches(searches, tracking_uri)
    analysis = Analysis(found, objects=[value for each in searches for value in _tried(each)])
    name = "analysis of " + (found[0].name if len(found) == 1 else f"{len(found)} searches")
    try:
        with run_about(found, name, "analysis", tracking_uri, launcher=launcher) as run:
            _write(analysis, run)
        analysis.run_id = run.id  # by now the store has answered, unless it is down
    except StoreError as error:
        _log.warning("The analysis is not stored: analyze again later. %s", error)
    return analysis


def analyze_in(
    run: OpenRun, searches: Sequence[FinishedSearch], failures: Mapping[str, str] | None = None
) -> Analysis:
    """Onto a study's outer run. `failures` says, by data set, why one has no search."""
    analysis = Analysis(searches, failures)
    _write(analysis, run)
    return analysis


def top_advice(winner: FinishedSearch, searches: Sequence[FinishedSearch] = ()) -> str:
    """One line, from all the searches of the winner's model. Nothing is drawn or stored."""
    model = winner.record.setup.estimator_digest
    alike = [each.record for each in searches if each.record.setup.estimator_digest == model]
    return sentences.top_line(Study.of(alike or [winner.record], {}))


def _tried(search: Any) -> list[Any]:
    """Only a live search still has its values as objects: a record keeps their names."""
    settings = getattr(search, "cv_results_", {}).get("params", ())
    return list({id(value): value for each in settings for value in each.values()}.values())


def _write(analysis: Analysis, run: OpenRun) -> None:
    analysis.run_id = run.id
    run.attach(names.ANALYSIS_FILE, json.dumps(analysis.to_json(), indent=2))
    if analysis.advice:
        run.attach(names.SUGGESTED_SPACE_FILE, f"{analysis.space_as_config()}\n")
    publish(run, analysis.page)
