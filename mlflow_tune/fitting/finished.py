"""A search that has ended, live or read back: what can still be done with its winner."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import is_not
from typing import Any
from weakref import WeakKeyDictionary

from mlflow.entities import Run

from mlflow_tune.analysis.promotion import distinct_results
from mlflow_tune.digests import digest, learned_by
from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.fitting.final_test import HeldOut
from mlflow_tune.packaging.folder import StoredModel, save_model
from mlflow_tune.packaging.inputs import describe_inputs
from mlflow_tune.records import Holdout, SearchRecord
from mlflow_tune.report.search import describe_search, why_no_winner
from mlflow_tune.report.version import describe_version
from mlflow_tune.seen_rows import SeenRows
from mlflow_tune.tracking import layout, leftovers, models, names, reader
from mlflow_tune.tracking.mlflow_private import autologging_paused
from mlflow_tune.tracking.registry import check_names
from mlflow_tune.tracking.run import OpenRun
from mlflow_tune.tracking.scope import amend_run, enclosing_run
from mlflow_tune.tracking.source import only_source
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.tokens import is_token, record_with_ids

_DESCRIPTION_LIMIT = 5000
_of_plain_searches: WeakKeyDictionary[Any, tuple[Any, "FinishedSearch"]] = WeakKeyDictionary()


def remember(search: Any, finished: "FinishedSearch") -> None:
    """Tie a plain search to its run from outside, so that its pickle needs nothing of ours."""
    _of_plain_searches[search] = search.cv_results_, finished


def remembered(search: Any) -> "FinishedSearch | None":
    results, finished = _of_plain_searches.get(search, (None, None))
    if finished and results is not search.cv_results_:
        raise InputError(
            f"This {type(search).__name__} has no run for its latest fit, which was not tracked. "
            "Fit it again with mlflow_tune.autolog() on."
        )
    return finished


def _fitted_parts(model: Any) -> list[Any]:
    return [part for attributes in learned_by(model) for part in attributes.values()]


class FinishedSearch:
    """It is what `Comparison.winner` gives, and what a fitted `TrackedSearch` acts through."""

    def __init__(
        self, store: Store, record: SearchRecord, *, ids: dict[str, str], source: Mapping[str, str]
    ) -> None:
        self.store = store
        self.source = source
        self._record = record
        self._ids = ids  # by token, filled in by the writer as the store answers
        self._best_params: Any = None
        self._model: StoredModel | None = None
        self._seen: SeenRows | None = None
        self._as_stored: list[Any] = []  # the fitted attributes of the model in memory
        self._model_id: str | None = None
        self._version: str | None = None
        self._trained_on_holdout: str | None = None
        self.chosen_from = distinct_results([record])  # more, once it has won a comparison

    @classmethod
    def from_store(cls, store: Store, run: Run) -> "FinishedSearch":
        tags = run.data.tags
        search = cls(store, reader.read_finished(store, run), ids={}, source=only_source(tags))
        search._take_model_tags(tags)
        return search

    def _take_model_tags(self, tags: Mapping[str, str]) -> None:
        self._model_id = tags.get(names.MODEL_ID)
        self._version = tags.get(names.MODEL_VERSION, "").rpartition("/")[2] or None
        self._trained_on_holdout = tags.get(names.TRAINED_ON_HOLDOUT)

    def keep_live(self, best_params: Any, model: StoredModel | None) -> None:
        self._best_params, self._model = best_params, model

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seen": None, "_as_stored": []}  # the hashes stay with the run

    def __repr__(self) -> str:
        return f"<search {self.name!r}, run {self.run_id_}>"

    @property
    def record(self) -> SearchRecord:
        self._record = record_with_ids(self._record, self._ids)
        return self._record

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def run_id_(self) -> str:
        return self._ids.get(self._record.run_id, self._record.run_id)

    @property
    def best_params_(self) -> dict[str, Any]:
        """Of a stored search, an estimator among the values is a stand-in that prints like it."""
        if self._record.best is None:
            raise AttributeError(why_no_winner(self._record))
        return dict(self._best_params or self._record.best.params)

    @property
    def best_estimator_(self) -> Any:
        """A stored search's model is downloaded and unpickled on first use."""
        return self._loaded().estimator

    def _loaded(self) -> StoredModel:
        self._model = self._model or models.fetch_model(self.store, f"models:/{self._need_model()}")
        return self._model

    @property
    def model_uri_(self) -> str | None:
        model_id = self._arrived(self._model_id)
        return f"models:/{model_id}" if model_id else None

    @property
    def model_version_(self) -> int | None:
        version = self._arrived(self._version)
        return int(version) if version else None

    def log_model(
        self, X: Any, y: Any, params: Mapping[str, Any], name: str, *, again: bool
    ) -> None:
        """Store the model that is in memory, which was fitted with X, y and `params`."""
        model = self._loaded()
        self._model = replace(model, inputs=describe_inputs(model.estimator, X))
        self._seen, self._as_stored = None, _fitted_parts(model.estimator)
        with suppress(
            TypeError, ValueError
        ):  # an input of the user's own kind, without rows to read
            self._seen = SeenRows.of(X, y, params)
        scorers = {"scorer": model.scorer, "other_scorers": model.other_scorers}
        with self._amended() as run:
            if self._seen:
                models.write_seen_rows(run, name, self._seen)
            save = partial(save_model, model.estimator, X, **scorers)
            self._model_id = run.log_model(name, save, again=again)

    def replace_model(self, estimator: Any, X: Any, y: Any) -> None:
        """Ship `estimator`, fitted on X and y, in place of the refit one."""
        self._model = replace(self._loaded(), estimator=estimator)
        # Named by what it is, so that a resumed run finds it again.
        self.log_model(X, y, {}, f"model-{digest(estimator, len(X))[:8]}", again=True)
        if self._record.holdout and len(X) > self._record.setup.data.rows:
            self._trained_on_holdout = self._record.holdout.digest
            with self._amended() as run:
                run.log(tags={names.TRAINED_ON_HOLDOUT: self._trained_on_holdout})

    def score_holdout(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None
    ) -> float:
        """The final test: returns and logs the score on the rows that the model has not seen."""
        if digest(X, y) in (self._record.setup.data.digest, self._trained_on_holdout):
            raise InputError(
                "The model was trained on these very rows, so their score would flatter it. "
                "Pass rows that were kept out of `fit`."
            )
        if self._as_stored and any(
            map(is_not, self._as_stored, _fitted_parts(self.best_estimator_))
        ):
            self._model, self._as_stored = (
                None,
                [],
            )  # its user has fitted it again: load the stored one
        rows = HeldOut(X, y, sample_weight, groups)
        seen = self._seen or models.fetch_seen_rows(self.store, f"models:/{self._need_model()}")
        with autologging_paused():
            return self.score_unseen(rows.unseen_by(self._loaded(), seen) if seen else rows)

    def score_unseen(self, rows: HeldOut) -> float:
        """As `score_holdout`, for a caller that has made the split itself."""
        with autologging_paused():
            holdout = rows.scored(self._loaded(), self._record)
        self._store_holdout(holdout)
        return holdout.score.value

    def _store_holdout(self, holdout: Holdout) -> None:
        with self._amended() as run:
            earlier = {}
            with suppress(StoreError):  # the score matters more than its count
                if run.settle():
                    earlier = reader.holdout_scorings(self.store, run.experiment_id, holdout.digest)
            holdout = replace(holdout, times_scored=sum(earlier.values()) + 1)
            self._record = replace(self.record, holdout=holdout)
            layout.write_holdout(run, holdout, earlier.get(run.id, 0) + 1)
            run.describe(describe_search(self._record))
            if self._version:
                tags = {names.HOLDOUT_SCORE: str(holdout.score.value)}
                run.send("version_tags", model_id=self._model_id, tags=tags)

    def register(
        self,
        name: str,
        alias: str | None = "challenger",
        *,
        tags: Mapping[str, str] | None = None,
        description: str | None = None,
    ) -> int | None:
        """Returns the version, or None if the store is down and the request waits on disk."""
        check_names(name, alias)
        if self._record.winner is None:
            raise InputError(f"{why_no_winner(self._record)} There is nothing to register.")
        with self._amended() as run:
            text = description or describe_version(self.record, model_name=name, source=self.source)
            self._version = run.create(
                "version",
                name=name,
                alias=alias,
                model_id=self._need_model(),
                tags=layout.version_tags(self.record, self.chosen_from) | dict(tags or {}),
                description=names.storable(text, _DESCRIPTION_LIMIT),
            )
            run.settle()
        return self.model_version_

    def catch_up(self) -> None:
        """After an outage: deliver what waits on disk, and learn the ids that the store gave."""
        enclosing = enclosing_run(self.store)
        if enclosing and enclosing.writer.ids is self._ids:
            return
        ids = [self.run_id_, self._model_id, self._version]
        ids += [candidate.run_id for candidate in self.record.candidates]
        if any(each and not self._arrived(each) for each in ids):
            leftovers.deliver_all(self.store.checked())
            run = self.store.find_run(self.run_id_)
            self._record = reader.read_finished(self.store, run)
            self._take_model_tags(run.data.tags)

    @contextmanager
    def _amended(self) -> Iterator[OpenRun]:
        self.catch_up()
        self._model_id = self._arrived(self._model_id) or self._model_id
        self._version = self._arrived(self._version) or self._version
        with amend_run(self.store, self.record.run_id, self._record.experiment_id) as run:
            self._ids = run.writer.ids
            yield run

    def _arrived(self, id_or_token: str | None) -> str | None:
        resolved = self._ids.get(id_or_token or "", id_or_token)
        return None if is_token(resolved) else resolved

    def _need_model(self) -> str:
        if self._model_id is None:
            raise InputError(
                f"The search {self.name!r} has no stored model: it ran with refit=False, or its "
                "model could not be saved. Fit it again with a refit."
            )
        return self._arrived(self._model_id) or self._model_id
