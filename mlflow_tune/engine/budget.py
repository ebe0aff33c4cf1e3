"""A time budget: when to stop starting candidates, and in which order to try them."""

from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from typing import Any

import numpy as np

from mlflow_tune.engine.options import Options
from mlflow_tune.engine.work import Fit


class Budget:
    def __init__(self, search: Any, options: Options) -> None:
        self.is_set = options.time_budget is not None
        # After its first fold a race has almost as many fits still to do.
        share = 0.5 if options.race else 1.0
        self._deadline = monotonic() + share * (options.time_budget or 0.0)
        self._shuffled = self.is_set and hasattr(search, "param_grid")
        self._seed = options.seed or 0

    def order(self, n_candidates: int) -> list[int]:
        """A grid's own order would spend the whole budget in one corner of it."""
        if not self._shuffled:
            return list(range(n_candidates))
        return [int(each) for each in np.random.default_rng(self._seed).permutation(n_candidates)]

    def limit(
        self, blocks: Iterable[tuple[Fit, ...]], may_have_winner: Callable[[], bool]
    ) -> Iterator[tuple[Fit, ...]]:
        """The blocks that start in time, and as many more as it takes to have a model to refit."""
        for block in blocks:
            if self.is_set and monotonic() >= self._deadline and may_have_winner():
                return
            yield block
