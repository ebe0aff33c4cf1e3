"""The model of a search's winner, in memory or in the store, and the rows that it has seen."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import is_not
from typing import Any

from mlflow_tune.digests import learned_by
from mlflow_tune.errors import TuneError
from mlflow_tune.packaging.folder import StoredModel, class_names, save_model
from mlflow_tune.packaging.inputs import describe_inputs
from mlflow_tune.seen.seen_rows import SeenRows
from mlflow_tune.tracking import models
from mlflow_tune.tracking.delivery.messages import LogModel
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.store import Store


class WinningModel:
    """Holds a live search's model, or downloads a stored one when it is first needed."""

    def __init__(
        self, store: Store, uri: Callable[[], str], live: StoredModel | None = None
    ) -> None:
        self._store, self._uri, self._model = store, uri, live
        self._seen: SeenRows | None = None
        self._as_stored: list[Any] = []  # the fitted attributes of the model in memory

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seen": None, "_as_stored": []}  # the hashes stay with the run

    def loaded(self) -> StoredModel:
        """Return the model. Loading a stored one runs the code in it."""
        self._model = self._model or models.fetch_model(self._store, self._uri())
        return self._model

    def as_stored(self) -> StoredModel:
        """Return the model as it is in the store, even if its user has fitted it again."""
        if any(map(is_not, self._as_stored, _fitted_parts(self.loaded().estimator))):
            self._model, self._as_stored = None, []
        return self.loaded()

    def classes(self) -> list[str]:
        """Return the labels that it predicts. A stored model's are read without running code."""
        if self._model:
            return class_names(self._model.estimator)
        with suppress(TuneError):
            return models.fetch_classes(self._store, self._uri())
        return []

    def seen_rows(self) -> SeenRows | None:
        return self._seen or models.fetch_seen_rows(self._store, self._uri())

    def exchange(self, estimator: Any) -> None:
        """Hold another estimator, with the same scorers."""
        self._model = replace(self.loaded(), estimator=estimator)

    def log(
        self, run: OpenRun, message: LogModel, X: Any, y: Any, params: Mapping[str, Any]
    ) -> str:
        """Store the model, which was fitted with X, y and `params`. Return a token for its id."""
        model = self.loaded()
        self._model = replace(model, inputs=describe_inputs(model.estimator, X))
        self._seen, self._as_stored = None, _fitted_parts(model.estimator)
        with suppress(TypeError, ValueError):  # an input of the user's own kind, without rows
            self._seen = SeenRows.of(X, y, params)
            models.write_seen_rows(run, message.name, self._seen)
        scorers = {"scorer": model.scorer, "other_scorers": model.other_scorers}
        return run.log_model(message, partial(save_model, model.estimator, X, **scorers))


def _fitted_parts(model: Any) -> list[Any]:
    return [part for attributes in learned_by(model) for part in attributes.values()]
