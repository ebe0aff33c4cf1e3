"""A time budget: when to stop starting candidates, and in which order to try them."""

from collections.abc import Callable, Iterable, Iterator
from time import monotonic

import numpy as np

from mlflow_tune.engine.work import EngineOptions, PlannedFit


class Budget:
    """Keeps a search within its time budget. Without one, it changes nothing."""

    def __init__(self, options: EngineOptions) -> None:
        self.is_set = options.time_budget is not None
        # After its first fold a race has almost as many fits still to do.
        share = 0.5 if options.race else 1.0
        self._deadline = monotonic() + share * (options.time_budget or 0.0)
        self._seed = options.shuffle_seed if self.is_set else None

    def order(self, n_candidates: int) -> list[int]:
        """Return the candidates' positions in the order in which to try them."""
        if self._seed is None:
            return list(range(n_candidates))
        return [int(each) for each in np.random.default_rng(self._seed).permutation(n_candidates)]

    def limit(
        self, blocks: Iterable[tuple[PlannedFit, ...]], may_have_winner: Callable[[], bool]
    ) -> Iterator[tuple[PlannedFit, ...]]:
        """Yield the blocks that start in time, and more until there may be a model to refit."""
        for block in blocks:
            if self.is_set and monotonic() >= self._deadline and may_have_winner():
                return
            yield block
