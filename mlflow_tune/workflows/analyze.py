"""`analyze`: which hyperparameters mattered, in one search or across data sets."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mlflow_tune.analysis.importance.study import Study
from mlflow_tune.analysis.importance.suggestion import to_sklearn
from mlflow_tune.errors import InputError
from mlflow_tune.fitting.finished import FinishedSearch
from mlflow_tune.report.importance import words
from mlflow_tune.report.importance.config import space_as_config
from mlflow_tune.report.importance.frames import importance_frame
from mlflow_tune.report.importance.page import analysis_page
from mlflow_tune.report.importance.summary import summary_json
from mlflow_tune.report.result import Result
from mlflow_tune.tracking.run import OpenRun
from mlflow_tune.tracking.scope import open_run
from mlflow_tune.workflows.publish import publish
from mlflow_tune.workflows.searches import find_searches


class Analysis(Result):
    """It prints as a table, renders in a notebook, and is stored as the run `run_id`."""

    def __init__(self, study: Study, run: OpenRun, objects: Sequence[Any] = ()) -> None:
        super().__init__(analysis_page(study), run.store.run_url)
        self._study, self._run, self._objects = study, run, objects

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def importance(self) -> pd.DataFrame:
        """Total-effect shares of the score's variance: a row per search, a column per parameter."""
        return importance_frame(self._study)

    @property
    def advice(self) -> dict[str, str]:
        """ "fix", "tune" or "widen" for each parameter. Empty where the data cannot tell."""
        return {name: advice.action for name, advice in self._study.advice.items()}

    @property
    def suggested_space(self) -> dict[str, Any] | list[dict[str, Any]]:
        """For the next `RandomizedSearchCV`. Without advice, it is the space that was searched."""
        return self.space_with(*self._objects)

    def space_with(self, *objects: Any) -> dict[str, Any] | list[dict[str, Any]]:
        """`suggested_space`, given the estimators or functions among a stored search's values."""
        return to_sklearn(self._study.suggestion, objects)

    def space_as_config(self) -> str:
        return space_as_config(self._study.suggestion)

    def to_json(self) -> dict[str, Any]:
        return {"run_id": self.run_id, **summary_json(self._study)}


def analyze(*searches: Any, tracking_uri: str | None = None) -> Analysis:
    """What mattered in fitted searches or stored runs. A study's run stands for its searches."""
    if not searches:
        raise InputError("analyze needs a fitted search or a run id.")
    found = list({each.run_id_: each for each in find_searches(searches, tracking_uri)}.values())
    study = _study_of(found)
    objects = [value for search in searches for value in _values_tried(search)]
    with open_run(
        f"analysis of {found[0].name if len(found) == 1 else f'{len(found)} searches'}",
        role="analysis",
        tracking_uri=tracking_uri or found[0].store,
        experiment_id=found[0].record.experiment_id,
    ) as run:
        return _published(run, study, objects)


def analyze_in(
    run: OpenRun, searches: Sequence[FinishedSearch], failures: Mapping[str, str] | None = None
) -> Analysis:
    """Onto a study's outer run. `failures` says, by data set, why one has no search."""
    return _published(run, _study_of(searches, failures))


def top_advice(winner: FinishedSearch, searches: Sequence[FinishedSearch] = ()) -> str:
    """One line, from all the searches of the winner's model. Nothing is drawn or stored."""
    model = winner.record.setup.estimator_digest
    alike = [each for each in searches if each.record.setup.estimator_digest == model]
    return words.top_line(_study_of(alike or [winner]))


def _study_of(
    searches: Sequence[FinishedSearch], failures: Mapping[str, str] | None = None
) -> Study:
    return Study.of([each.record for each in searches], failures or {})


def _values_tried(search: Any) -> list[Any]:
    """Only a live search still has its values as objects: a record keeps their names."""
    settings = getattr(search, "cv_results_", {}).get("params", ())
    return list({id(value): value for each in settings for value in each.values()}.values())


def _published(run: OpenRun, study: Study, objects: Sequence[Any] = ()) -> Analysis:
    analysis = Analysis(study, run, objects)
    analyzed = [each.record.run_id for each in study.searches.values()]
    run.attach("analysis.json", json.dumps({"analyzed": analyzed, **summary_json(study)}, indent=2))
    if study.advice:
        run.attach("suggested_space.yaml", f"{analysis.space_as_config()}\n")
    publish(run, analysis.page)
    return analysis
