"""`history`: an experiment's attempts, and the best among those that can be compared."""

import os
from contextlib import suppress
from typing import Any

import pandas as pd

from mlflow_tune.errors import InputError, unknown
from mlflow_tune.plain_text import for_json
from mlflow_tune.report.page import Page
from mlflow_tune.report.result import ShownResult
from mlflow_tune.report.search_words import model_of
from mlflow_tune.tracking.history.attempts import attempts_among, recent_runs
from mlflow_tune.tracking.history.ranking import Entry, history_of
from mlflow_tune.tracking.history.words import history_table, verdict
from mlflow_tune.tracking.mlflow_private import active_experiment_id
from mlflow_tune.tracking.queries import all_experiments, find_run
from mlflow_tune.tracking.scope import connect
from mlflow_tune.tracking.store import Store

_TYPES = {
    "name": str,
    "run_id": str,
    "started": "datetime64[ms, UTC]",
    "status": str,
    "model": str,
    "changed": str,
    "n_candidates": "Int64",
    "n_reused": int,
    "seconds": float,
    "scoring": str,
    "best_score": float,
    "holdout_score": float,
    "group": "Int64",
    "rank": "Int64",
    "within_noise": bool,
    "ship": bool,
    "registered_as": str,
    "version": "Int64",
    "note": str,
}


class History(ShownResult):
    """Holds an experiment's attempts, as the command line shows them."""

    def __init__(self, experiment: str | None, tracking_uri: str | None) -> None:
        store = connect(tracking_uri)
        found = _experiment(store, experiment)
        runs = recent_runs(store.client, found.experiment_id)
        entries = history_of(store.client, attempts_among(store.client, runs))
        headline, blocks = verdict(entries, store.as_option())
        blocks += history_table(entries) if entries else []
        headline = headline if entries else f"The experiment {found.name} has no attempts"
        super().__init__(Page(f"History of {found.name}", headline, blocks), store.url_of)
        self.experiment = found.name
        self.rows = [_row(each) for each in entries]

    def to_json(self) -> dict[str, Any]:
        ship = next((row for row in self.rows if row["ship"]), None)
        return {"experiment": self.experiment, **for_json({"best": ship, "attempts": self.rows})}


def history(experiment: str | None = None, *, tracking_uri: str | None = None) -> pd.DataFrame:
    """List an experiment's attempts: each `run`, and each search that was fitted from Python.

    Parameters
    ----------
    experiment : str, default=None
        The experiment's name; by default the one that MLflow has been given, or else that of your
        latest attempt.
    tracking_uri : str, default=None
        The store; by default the one that MLflow would use.

    Returns
    -------
    pandas.DataFrame
        A row for each attempt, oldest first. It has the `name`, `run_id`, `started`, `status`,
        `model`, what `changed` from the attempt before, `n_candidates`, `n_reused`, `seconds`,
        `scoring`, `best_score`, `holdout_score`, `registered_as`, `version` and `note`. Scores keep
        scikit-learn's sign. Attempts with the same data, folds and scoring share a `group`, in
        which they have a `rank` and may lie `within_noise` of the best. `ship` marks the best of
        the newest group.

    Raises
    ------
    InputError
        If there is no such experiment.
    StoreError
        If the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, history
    >>> for name, depths in (("stump", [1]), ("deeper", [1, 2, 3])):
    ...     search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": depths})
    ...     tracked = TrackedSearch(search, name=name, experiment="iris", seed=0, progress=False)
    ...     _ = tracked.fit(*load_iris(return_X_y=True))
    >>> history("iris")[["name", "n_reused", "rank"]]
         name  n_reused  rank
    0   stump         0     2
    1  deeper         1     1
    """
    return pd.DataFrame(History(experiment, tracking_uri).rows, columns=[*_TYPES]).astype(_TYPES)


def _experiment(store: Store, name: str | None) -> Any:
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if name is None:
        chosen = active_experiment_id()
        with suppress(InputError):
            chosen = chosen or find_run(store, "last").info.experiment_id
        return store.client.get_experiment(chosen or "0")
    found = store.client.get_experiment_by_name(name)
    if found is None or found.lifecycle_stage != "active":
        raise unknown("experiment", name, [each.name for each in all_experiments(store)])
    return found


def _row(entry: Entry) -> dict[str, Any]:
    attempt, info, lead = entry.attempt, entry.attempt.run.info, entry.attempt.lead
    holdout = attempt.winner.holdout if attempt.winner else None
    registered_as, version = attempt.version or ("", None)
    return {
        "name": attempt.name,
        "run_id": info.run_id,
        "started": pd.Timestamp(info.start_time, unit="ms", tz="UTC"),
        "status": info.status,
        "model": model_of(lead) if lead else "",
        "changed": entry.changed,
        "n_candidates": attempt.count("n_candidates") or None,
        "n_reused": attempt.count("n_reused"),
        "seconds": attempt.seconds,
        "scoring": lead.setup.scoring.name if lead else "",
        "best_score": entry.score,
        "holdout_score": holdout.score.value if holdout else None,
        "group": entry.group,
        "rank": entry.rank,
        "within_noise": entry.is_within_noise,
        "ship": entry.is_to_ship,
        "registered_as": registered_as,
        "version": version,
        "note": attempt.note,
    }
