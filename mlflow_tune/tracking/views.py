"""Saved views of the UI's table of runs: a filter, an order and columns, behind one link.

MLflow keeps a view in a tag of the experiment, and reads all those tags for each run that it
creates. So only the newest searches keep theirs. Older ones link to the same rows in the same
order, with the UI's usual columns.
"""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from mlflow_tune.records import Setup
from mlflow_tune.report import routes
from mlflow_tune.tracking import names

KEPT = 50
_MOST_PARAMS = 10
_OF_CANDIDATES = "tune-candidates-"


@dataclass(frozen=True)
class View:
    key: str
    where: str
    order: str
    columns: Sequence[str]

    @property
    def tag(self) -> dict[str, str]:
        state: dict[str, Any] = {
            "searchFilter": self.where,
            "orderByKey": self.order,
            "orderByAsc": False,
        }
        state |= {"selectedColumns": self.columns, "saved": time.time()}
        return {names.SAVED_VIEW + self.key: json.dumps(state)}

    def route(self, experiment_id: str) -> str:
        return routes.runs(experiment_id, viewStateShareKey=self.key)


WITHOUT_CANDIDATES = View(
    "tune-runs",
    # The UI takes a filter without a comparison for a run's name.
    f"tags.`{names.CANDIDATE}` IS NULL and attributes.start_time > 0",
    "attributes.start_time",
    ["metrics.`best_score`", "metrics.`holdout_score`"],
)


def of_candidates(run_id: str, setup: Setup) -> View:
    """Return the view of a search's candidates, best first, with their scores and settings."""
    scorings = (setup.scoring, *setup.other_scorings)
    metrics = [f"mean_test_{each.metric}" for each in scorings]
    metrics += ["n_resources"] * setup.strategy.startswith("halving")
    searched = list(dict.fromkeys(name for space in setup.space for name in space))
    columns = [f"metrics.`{names.key(name)}`" for name in metrics]
    columns += [f"params.`{names.of_param(name)}`" for name in searched[:_MOST_PARAMS]]
    where = f"tags.`{names.PARENT}` = '{run_id}'"
    return View(_OF_CANDIDATES + run_id, where, columns[0], columns)


def drop_old(client: Any, experiment_id: str, tags: Mapping[str, str]) -> None:
    """Delete all but the newest views of candidates, and mend the links that led to them."""
    prefix = names.SAVED_VIEW + _OF_CANDIDATES
    states = {key: json.loads(tags[key]) for key in tags if key.startswith(prefix)}
    for key in sorted(states, key=lambda key: states[key].get("saved", 0))[:-KEPT]:
        with suppress(MlflowException):  # the search is gone, and its link with it
            _relink(client, experiment_id, key, states[key])
        client.delete_experiment_tag(experiment_id, key)


def _relink(client: Any, experiment_id: str, key: str, state: Mapping[str, Any]) -> None:
    saved = routes.runs(experiment_id, viewStateShareKey=key.removeprefix(names.SAVED_VIEW))
    facets = {name: state[name] for name in ("searchFilter", "orderByKey")}
    run_id = key.rpartition("-")[2]
    text = client.get_run(run_id).data.tags.get(names.DESCRIPTION, "")
    if saved in text:
        text = text.replace(saved, routes.runs(experiment_id, **facets, orderByAsc="false"))
        client.set_tag(run_id, names.DESCRIPTION, text, synchronous=True)
