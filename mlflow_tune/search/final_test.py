"""A model's final test: its scores on those of the given rows that it has not seen."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import TunedThresholdClassifierCV

from mlflow_tune.digests import digest
from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.packaging.folder import StoredModel
from mlflow_tune.records import Holdout, HoldoutScore, Scoring, SearchRecord, Untuned
from mlflow_tune.search.resampling import Positions, count_rows, score_resampled, take_rows
from mlflow_tune.search.scorer_identity import describe_scorer, threshold_scorer
from mlflow_tune.search.search_description import describe_search
from mlflow_tune.seen.seen_rows import FEWEST_ROWS, SeenRows
from mlflow_tune.seen.twins import Mask
from mlflow_tune.stats.intervals import percentile_interval
from mlflow_tune.tracking import layout, reader
from mlflow_tune.tracking.open_run import OpenRun

_log = logging.getLogger("mlflow_tune")


@dataclass(frozen=True)
class HeldOut:
    """Holds the rows of a final test, and counts those that were left out of it."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None
    left_out: int = 0

    def __len__(self) -> int:
        return count_rows(self.X)

    def unseen_by(self, model: StoredModel, seen: SeenRows) -> "HeldOut":
        """Return these rows without those that the model has seen. Refuse if too few remain."""
        features = self.X
        with suppress(ValueError, KeyError):  # scoring will say what is wrong with the columns
            features = model.prepare(self.X)
        unseen = unseen_positions(seen.among(features, self.y, model.estimator), seen, features)
        if not (left_out := len(self) - len(unseen)):
            return self
        count = f"{left_out:,} of these {len(self):,} rows"
        _log.warning("Left out %s, since the model was trained on them.", count)
        parts = (
            take_rows(part, unseen) for part in (self.X, self.y, self.sample_weight, self.groups)
        )
        return replace(HeldOut(*parts), left_out=left_out)

    def scored(self, model: StoredModel, record: SearchRecord) -> Holdout:
        """Score the model on these rows, by every scorer that a promotion may ask about."""
        selecting = self._score(model, model.scorer, record.setup.scoring)
        listed = {each.metric: each for each in record.other_scorings}
        others = self._scores(model, model.other_scorers, listed)
        scorer = threshold_scorer(model.estimator)
        is_tuned_since = (
            scorer
            and not record.setup.threshold_scoring
            and isinstance(model.estimator, TunedThresholdClassifierCV)
        )
        return Holdout(
            percentile_interval(selecting.value, selecting.resampled),
            rows=len(self),
            digest=digest(self.X, self.y),
            resampled=selecting.resampled,
            params_digest=digest(self.sample_weight, self.groups),
            left_out=self.left_out,
            others=tuple(others),
            by_threshold_scorer=self._by(scorer, model),
            untuned=self._untuned(model, scorer, record) if is_tuned_since else None,
        )

    def _by(self, scorer: Any, model: StoredModel) -> HoldoutScore | None:
        if scorer is None:
            return None
        described = {"score": describe_scorer(scorer, "score")}
        return next(iter(self._scores(model, {"score": scorer}, described)), None)

    def _untuned(self, tuned: StoredModel, scorer: Any, record: SearchRecord) -> Untuned:
        model = replace(tuned, estimator=tuned.estimator.estimator_)
        score = self._score(model, model.scorer, record.setup.scoring)
        return Untuned(percentile_interval(score.value, score.resampled), self._by(scorer, model))

    def _scores(
        self, model: StoredModel, scorers: Mapping[str, Any], scorings: Mapping[str, Scoring]
    ) -> list[HoldoutScore]:
        scores = []
        for key in scorers:
            with suppress(Exception):  # a scorer that does not select must not cost the score
                scores.append(self._score(model, scorers[key], scorings[key]))
        return scores

    def _score(self, model: StoredModel, scorer: Any, scoring: Scoring) -> HoldoutScore:
        given = {"sample_weight": self.sample_weight, "groups": self.groups}
        value, resampled = score_resampled(model.estimator, scorer, self.X, self.y, **given)
        return HoldoutScore(scoring, value, tuple(map(float, resampled)))


def unseen_positions(is_seen: Mask, seen: SeenRows, X: Any) -> Positions:
    """Return the positions of the rows that are not seen. Refuse if they cannot give a score."""
    unseen, fix = np.flatnonzero(~is_seen), "Pass rows that were kept out of `fit`"
    if is_seen.any() and len(unseen) < max(FEWEST_ROWS, len(is_seen) / 10):
        raise InputError(
            f"The model was trained on {is_seen.sum():,} of these {len(is_seen):,} rows, and too "
            f"few remain for a score. {fix}, and out of its evaluation sets."
        )
    if is_seen.sum() < len(seen.trained.rows) <= len(is_seen) and seen.trained.lies_in(X):
        raise InputError(
            "These rows include all that the model was trained on, and rows recur too often here "
            f"to tell which those are. {fix}."
        )
    return unseen


def log_holdout(run: OpenRun, record: SearchRecord, holdout: Holdout) -> SearchRecord:
    """Store the score with a count of how often these rows were used, and return the new record."""
    earlier = {}
    with suppress(StoreError):  # the score matters more than its count
        if run.settle():
            earlier = reader.holdout_scorings(run.store, run.experiment_id, holdout.digest)
    holdout = replace(holdout, times_scored=sum(earlier.values()) + 1)
    record = replace(record, holdout=holdout)
    layout.write_holdout(run, holdout, earlier.get(run.id, 0) + 1)
    layout.write_view(run, record.setup)  # an old search's may have been dropped
    describe_search(run, record)
    return record
