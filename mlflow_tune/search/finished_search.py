"""A search that has ended, live or read back: what can still be done with its winner."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mlflow.entities import Run
from sklearn.utils.metaestimators import available_if

from mlflow_tune.digests import digest
from mlflow_tune.errors import InputError
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.records import Holdout, SearchRecord
from mlflow_tune.report.wording import why_no_winner
from mlflow_tune.search.final_test import HeldOut, log_holdout
from mlflow_tune.search.version_description import describe_version, later_holdout
from mlflow_tune.search.winning_model import WinningModel
from mlflow_tune.stats.intervals import distinct_results
from mlflow_tune.tracking import layout, names, reader
from mlflow_tune.tracking.delivery import sync
from mlflow_tune.tracking.delivery.messages import CreateVersion, DescribeModel, TagVersions
from mlflow_tune.tracking.delivery.tokens import is_token, record_with_ids
from mlflow_tune.tracking.mlflow_private import autologging_paused
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import find_run
from mlflow_tune.tracking.registry import check_names
from mlflow_tune.tracking.scope import amend_run, enclosing_run
from mlflow_tune.tracking.source import only_source
from mlflow_tune.tracking.store import Store


class FinishedSearch:
    """Holds a search that has ended, and scores or registers its winning model.

    It is what `Comparison.winner` gives, and what a fitted `TrackedSearch` acts through. It works
    alike for a search that has just been fitted and one that was read from the store.

    Attributes
    ----------
    name : str
        The name of the parent run.
    run_id_ : str
        The id of the parent run.
    best_params_ : dict
        The settings of the best candidate.
    best_estimator_ : estimator
        The refit model.
    model_uri_ : str or None
        The URI of the logged model.
    model_version_ : int or None
        The model's registered version.
    record : SearchRecord
        All that is stored of the search.
    """

    def __init__(
        self,
        store: Store,
        record: SearchRecord,
        *,
        ids: dict[str, str],
        source: Mapping[str, str],
        is_listed: bool = False,
    ) -> None:
        self.store = store
        self.source = source
        self._record = record
        self._is_listed = is_listed  # in its experiment's description
        self._ids = ids  # by token, filled in by the writer as the store answers
        self._best_params: Any = None
        self._model = WinningModel(store, self._needed_uri)
        self._model_id: str | None = None
        self._version: str | None = None
        self._trained_on_holdout: str | None = None
        self.chosen_from = distinct_results([record])  # more, once it has won a comparison

    @classmethod
    def from_store(cls, store: Store, run: Run) -> "FinishedSearch":
        """Read a finished search back from its parent run."""
        tags = run.data.tags
        record, is_listed = reader.read_finished(store, run), names.SUMMARY in tags
        search = cls(store, record, ids={}, source=only_source(tags), is_listed=is_listed)
        search._take_model_tags(tags)
        return search

    def _take_model_tags(self, tags: Mapping[str, str]) -> None:
        self._model_id = tags.get(names.MODEL_ID)
        self._version = tags.get(names.MODEL_VERSION, "").rpartition("/")[2] or None
        self._trained_on_holdout = tags.get(names.TRAINED_ON_HOLDOUT)

    def keep_live(self, best_params: Any, model: StoredModel | None) -> None:
        """Keep the settings and the model that are in memory, so that neither is read back."""
        self._best_params, self._model = (
            best_params,
            WinningModel(self.store, self._needed_uri, model),
        )

    def rename(self, name: str) -> None:
        """Call the search by another name in reports. Its run keeps its own."""
        self._record = replace(self._record, name=name)

    def __repr__(self) -> str:
        return f"<search {self.name!r}, run {self.run_id_}>"

    @property
    def record(self) -> SearchRecord:
        """Return all that is stored of the search: its setup, candidates and holdout score."""
        self._record = record_with_ids(self._record, self._ids)
        return self._record

    @property
    def name(self) -> str:
        """Return the name of the parent run."""
        return self._record.name

    @property
    def run_id_(self) -> str:
        """Return the id of the parent run, or a stand-in while that run still waits on disk."""
        return self._ids.get(self._record.run_id, self._record.run_id)

    @property
    def best_params_(self) -> dict[str, Any]:
        """Return the settings of the best candidate.

        In a search that was read from the store, an estimator among the values is a stand-in that
        prints like it.

        Raises
        ------
        AttributeError
            If the search picked no best candidate.
        """
        if self._record.best is None:
            raise AttributeError(why_no_winner(self._record))
        return dict(self._best_params or self._record.best.params)

    @property
    def best_estimator_(self) -> Any:
        """Return the refit model.

        A stored search's model is downloaded and unpickled on first use, which runs the code in it.

        Raises
        ------
        InputError
            If the search has no model, as with `refit=False`.
        """
        return self._model.loaded().estimator

    def predict(self, X: Any) -> Any:
        """Predict with the refit model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those that the search was fitted on. They are converted as the served model
            would convert them.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self.best_estimator_.predict(self._model.loaded().features(X))

    @available_if(lambda self: not self.has_model or self.best_estimator_.predict_proba)
    def predict_proba(self, X: Any) -> Any:
        """Give the refit model's probabilities, if it has any.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self.best_estimator_.predict_proba(self._model.loaded().features(X))

    @property
    def classes_(self) -> Any:
        """Return the labels that the refit model predicts."""
        return self.best_estimator_.classes_

    @property
    def has_model(self) -> bool:
        """Return whether the search stored a model."""
        return self._model_id is not None

    @property
    def winning_model(self) -> tuple[WinningModel, str]:
        """Return the holder of the model, and the model's id or, while it waits, its stand-in."""
        return self._model, self._need_model()

    @property
    def model_uri_(self) -> str | None:
        """Return the logged model's URI, `models:/m-…`, or None if the store holds no model."""
        model_id = self._arrived(self._model_id)
        return f"models:/{model_id}" if model_id else None

    @property
    def model_version_(self) -> int | None:
        """Return the model's registered version, or None until it is registered."""
        version = self._arrived(self._version)
        return int(version) if version else None

    def log_model(
        self,
        X: Any,
        y: Any,
        params: Mapping[str, Any],
        *,
        again: bool,
        name: str = "model",
        variant: str = "",
    ) -> None:
        """Store the model that is in memory, which was fitted with X, y and `params`."""
        message = layout.logged_model(self._record, self.source, name, variant)
        with self._amended() as run:
            self._model_id = self._model.log(run, replace(message, again=again), X, y, params)

    def replace_model(self, estimator: Any, X: Any, y: Any, variant: str) -> None:
        """Ship `estimator`, fitted on X and y, in place of the refit one. `variant` names how."""
        self._model.exchange(estimator)
        # Named by what it is, so that a resumed run finds it again.
        name = f"model-{digest(estimator, len(X))[:8]}"
        self.log_model(X, y, {}, again=True, name=name, variant=variant)
        if self._record.holdout and len(X) > self._record.setup.data.rows:
            self._trained_on_holdout = self._record.holdout.digest
            with self._amended() as run:
                run.log(tags={names.TRAINED_ON_HOLDOUT: self._trained_on_holdout})

    def score_holdout(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None
    ) -> float:
        """Score the refit model on held-out rows, and log that score with its 95% interval.

        This is the final test. Rows that the model has seen are left out.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows that were kept out of `fit`.
        y : array-like, default=None
            Their true values.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights to give the scorer.
        groups : array-like of shape (n_samples,), default=None
            The group of each row. The interval then resamples whole groups.

        Returns
        -------
        float
            The score by the metric that selected the winner, with scikit-learn's sign.

        Raises
        ------
        InputError
            If there is no stored model, or it has seen all or nearly all of the rows.
        """
        if digest(X, y) in (self._record.setup.data.digest, self._trained_on_holdout):
            raise InputError(
                "The model was trained on these very rows, so their score would flatter it. "
                "Pass rows that were kept out of `fit`."
            )
        rows, seen = HeldOut(X, y, sample_weight, groups), self._model.seen_rows()
        with autologging_paused():
            model = self._model.as_stored()
            return self.score_unseen(rows.unseen_by(model, seen) if seen else rows)

    def score_unseen(self, rows: HeldOut) -> float:
        """Score and log as `score_holdout` does, for a caller that has made the split itself."""
        with autologging_paused():
            holdout = rows.scored(self._model.loaded(), self._record)
        self._store_holdout(holdout)
        return holdout.score.value

    def _store_holdout(self, holdout: Holdout) -> None:
        with self._amended() as run:
            self._record = log_holdout(run, self.record, holdout)
            if self._version and self._model_id:
                tags = {names.HOLDOUT_SCORE: str(holdout.score.value)}
                line = later_holdout(self._record, holdout)
                run.send(TagVersions(model_id=self._model_id, tags=tags, line=line))

    def register(
        self,
        name: str,
        alias: str | None = "challenger",
        *,
        tags: Mapping[str, str] | None = None,
        description: str | None = None,
    ) -> int | None:
        """Register the refit model, and return its version.

        Registering it twice under one name gives one version, with its first tags and description.

        Parameters
        ----------
        name : str
            The registered model's name. The model is created if need be.
        alias : str or None, default="challenger"
            The alias to move to this version. None moves no alias.
        tags : dict of str to str, default=None
            More tags for the version.
        description : str, default=None
            The version's description; by default one that says how it was chosen and is loaded.

        Returns
        -------
        int or None
            The version's number, or None if the store has gone down and the request waits on disk.

        Raises
        ------
        InputError
            If there is no usable winner or no stored model, or the registry would refuse the name
            or the alias.
        """
        check_names(name, alias)
        if self._record.winner is None:
            raise InputError(f"{why_no_winner(self._record)} There is nothing to register.")
        with self._amended() as run:
            text = description or describe_version(
                self.record, self._model.classes(), name, self.source
            )
            self._version = run.create(
                CreateVersion(
                    name=name,
                    alias=alias,
                    model_id=self._need_model(),
                    tags=layout.version_tags(self.record, self.chosen_from) | dict(tags or {}),
                    description=names.storable(text, names.DESCRIPTION_LIMIT),
                )
            )
            run.send(DescribeModel(name=name))
            run.settle()
        return self.model_version_

    def catch_up(self) -> None:
        """Deliver what an outage left on disk, and learn the ids that the store gave."""
        enclosing = enclosing_run(self.store)
        if enclosing and enclosing.writer.ids is self._ids:
            return
        ids = [self.run_id_, self._model_id, self._version]
        ids += [candidate.run_id for candidate in self.record.candidates]
        if any(each and not self._arrived(each) for each in ids):
            sync.deliver_all(self.store.checked())
            run = find_run(self.store, self.run_id_)
            self._record = reader.read_finished(self.store, run)
            self._take_model_tags(run.data.tags)

    @contextmanager
    def _amended(self) -> Iterator[OpenRun]:
        self.catch_up()
        self._model_id = self._arrived(self._model_id) or self._model_id
        self._version = self._arrived(self._version) or self._version
        place = self.record.run_id, self._record.experiment_id
        with amend_run(self.store, *place, self._is_listed) as run:
            self._ids = run.writer.ids
            yield run

    def _arrived(self, id_or_token: str | None) -> str | None:
        """Return the store's id for an id or a token, or None while the store has given none."""
        resolved = self._ids.get(id_or_token or "", id_or_token)
        return None if is_token(resolved) else resolved

    def _needed_uri(self) -> str:
        return f"models:/{self._need_model()}"

    def _need_model(self) -> str:
        if self._model_id is None:
            raise InputError(
                f"The search {self.name!r} has no stored model: it ran with refit=False, or its "
                "model could not be saved. Fit it again with a refit."
            )
        return self._arrived(self._model_id) or self._model_id
