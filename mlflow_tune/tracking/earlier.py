"""Finds the candidates of an experiment that a new search could take in place of fitting them.

Each candidate that may be reused has a tag whose name holds its search's reuse key, and whose value
is a digest of its settings. So the search for them does not grow with the rest of the store.
"""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from functools import cache

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from mlflow_tune.errors import TuneError
from mlflow_tune.records import Candidate, SearchRecord, Setup, Value, changed_code
from mlflow_tune.tracking import codec, names, reader
from mlflow_tune.tracking.queries import get_run
from mlflow_tune.tracking.store import Store

_log = logging.getLogger("mlflow_tune")
_PAGE = 1000


def reusable_tag(setup: Setup, candidate: Candidate) -> dict[str, str]:
    """Return the tag by which later searches find a candidate, or none if they must not."""
    is_whole = len(candidate.folds) == len(setup.fold_sizes) and not candidate.error
    if not (setup.reuse_key and candidate.lineage and is_whole) or candidate.reused_from:
        return {}
    return {names.REUSABLE + setup.reuse_key: _settings_key(candidate.params)}


def _settings_key(params: Mapping[str, Value]) -> str:
    return hashlib.sha256(codec.dumps(sorted(params.items())).encode()).hexdigest()[:32]


class EarlierCandidates:
    """Answers one search's questions for earlier candidates. A store that fails has none."""

    def __init__(self, store: Store, search: SearchRecord) -> None:
        self._store, self._search = store, search
        self._tag = names.REUSABLE + search.setup.reuse_key
        self._children: dict[str, list[Run]] = {}  # by their settings, newest first
        self._knows_all = False
        self._is_alike = cache(self._compare_with)

    def __call__(self, proposed: Sequence[Mapping[str, Value]]) -> list[Candidate | None]:
        keys = [_settings_key(params) for params in proposed]
        try:
            self._look_up(keys)
            return [self._newest_that_stands(key) for key in keys]
        except (TuneError, MlflowException) as error:
            _log.warning("Earlier candidates cannot be looked up: %s", self._store.reason(error))
            self._knows_all, self._children = True, {}
        return [None] * len(keys)

    def _look_up(self, keys: Sequence[str]) -> None:
        if keys and not (self._children or self._knows_all):
            # A query costs about what ten runs in its answer do. Past that, ask for each.
            self._knows_all = self._read("!= ''", max(100, 10 * len(keys)))
        for key in keys:
            if not (self._knows_all or key in self._children):
                self._read(f"= '{key}'", 100)
                self._children.setdefault(key, [])

    def _read(self, condition: str, most: int) -> bool:
        """Take in up to about `most` of the newest matches, and return whether that was all."""
        where, token = f"tags.`{self._tag}` {condition}", None
        for _ in range(0, most, _PAGE):
            page = self._store.client.search_runs(
                [self._search.experiment_id], where, max_results=min(most, _PAGE), page_token=token
            )
            for child in page:
                self._children.setdefault(child.data.tags[self._tag], []).append(child)
            if not (token := page.token):
                return True
        return False

    def _newest_that_stands(self, key: str) -> Candidate | None:
        for child in self._children.get(key, ()):
            is_alike = self._is_alike(child.data.tags.get(names.PARENT, ""))
            if is_alike and (candidate := reader.candidate_of(child)):
                return candidate
        return None

    def _stands(self, run: Run) -> bool:
        outer = get_run(self._store, it) if (it := run.data.tags.get(names.PARENT)) else None
        return all(each.info.lifecycle_stage == "active" for each in (run, outer) if each)

    def _compare_with(self, parent_id: str) -> bool:
        """Return whether a search still stands, and had the same code and libraries as this one."""
        parent = get_run(self._store, parent_id) if parent_id != self._search.run_id else None
        if parent is None or not self._stands(parent):
            return False
        theirs, ours = reader.read_setup(parent), self._search.setup
        moved = set(changed_code(theirs.versions, ours.versions)) - {"mlflow"}
        is_repeatable = parent.data.tags.get(names.REPEATABLE) == "true"
        return is_repeatable and not (moved or changed_code(theirs.code, ours.code))
