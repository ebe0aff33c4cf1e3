"""Takes candidates from earlier searches, once a fit done again has shown that they still hold.

No digest sees a file that a step reads, or the machine. So each lineage of earlier candidates is
audited by one fit. A search joins the lineage that it has proven, and so a long series of attempts
still costs one such fit each.
"""

import logging
import math
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from mlflow_tune.engine import global_rng
from mlflow_tune.engine.compat.seam import Batch
from mlflow_tune.engine.pool import Pool
from mlflow_tune.engine.sharing.audit import scores_agree
from mlflow_tune.engine.sharing.verdicts import Verdicts
from mlflow_tune.engine.work import PlannedFit, Task, TaskResult
from mlflow_tune.records import Candidate, FoldResult, Opaque, Value
from mlflow_tune.values import plain

# For each proposal, the newest earlier candidate with its settings.
FindEarlier: TypeAlias = Callable[[Sequence[Mapping[str, Value]]], Sequence[Candidate | None]]

_log = logging.getLogger("mlflow_tune")
_REFUTED = (
    "Earlier scores are not reused, since one of those fits gave other results when it was done "
    "again. Something that no digest shows has changed, such as a file or the machine."
)


def none_earlier(proposed: Sequence[Any]) -> list[None]:
    return [None] * len(proposed)


class Reuse:
    """Finds and audits the earlier candidates of one search, across its rounds."""

    def __init__(self, find: FindEarlier, pool: Pool) -> None:
        self._find, self._pool = find, pool
        self._holds: dict[tuple[Any, ...], bool] = {}
        self._own = uuid.uuid4().hex[:12]

    @property
    def lineage(self) -> str:
        """The lineage of the candidates that this search fits."""
        is_sound = all(self._holds.values())
        return next(iter(self._holds))[0] if self._holds and is_sound else self._own

    @property
    def refuted(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(case[0] for case, holds in self._holds.items() if not holds))

    def take(self, batch: Batch, round_: int, known: Mapping[int, Candidate]) -> list[Candidate]:
        """Return a candidate for each row that is not `known` and need not be fitted."""
        proposed = {
            position: plain(dict(params))
            for position, params in enumerate(batch.params)
            if batch.first_row + position not in known
        }
        cases: dict[tuple[Any, ...], dict[int, Candidate]] = defaultdict(dict)
        for position, found in zip(proposed, self._find([*proposed.values()]), strict=True):
            if found:
                cases[_case(found)][position] = found
        taken, now = dict[int, Candidate](), time.time()
        for case, candidates in cases.items():
            if case not in self._holds and case[0] not in self.refuted:
                self._holds[case] = self._audit(batch, candidates)
        for case, candidates in cases.items():
            taken |= {} if case[0] in self.refuted else candidates
        return [
            replace(
                earlier,
                index=batch.first_row + position,
                params=proposed[position],
                started=now,
                ended=now,
                round=round_,
                run_id=None,
                reused_from=earlier.run_id,
            )
            for position, earlier in sorted(taken.items())
        ]

    def _audit(self, batch: Batch, candidates: Mapping[int, Candidate]) -> bool:
        """Fit one of the candidates on the first fold again, and return whether it agrees."""
        # A poor candidate may ignore its input, so this takes the quickest of the better half.
        by_score = sorted(candidates, key=lambda at: -candidates[at].mean("score"))
        position = min(by_score[: len(by_score) // 2 + 1], key=lambda at: candidates[at].seconds)
        fit, sizes = (
            PlannedFit(position, batch.params[position]),
            (len(batch.folds), len(batch.params)),
        )
        results: list[TaskResult] = []
        with global_rng.undisturbed():
            self._pool.run([Task((fit,), 0, *sizes, {}, Verdicts())], batch.folds, results.append)
        again = results[0].outcomes[0].result
        holds = not results[0].drew_globally and _agree(candidates[position].folds[0], again)
        if not holds and all(self._holds.values()):
            _log.warning(_REFUTED)
        return holds


def _case(candidate: Candidate) -> tuple[Any, ...]:
    """Return what one audit speaks for: a lineage's candidates that run the same steps."""
    steps = (
        (name, value)
        for name, value in candidate.params.items()
        if isinstance(value, Opaque) or value in ("passthrough", "drop")
    )
    return candidate.lineage, frozenset(steps)


def _agree(stored: FoldResult, again: FoldResult) -> bool:
    if again.error or not scores_agree(stored, again):
        return False
    if stored.checksum is None or again.checksum is None:
        return True
    # Shared steps transform all test rows at once, which may round otherwise than a few do.
    return math.isclose(stored.checksum, again.checksum, rel_tol=1e-5, abs_tol=1e-5)
