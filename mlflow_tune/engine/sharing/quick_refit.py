"""Gives the refit, which scikit-learn's own `fit` makes, the quick forest too."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sklearn import clone

from mlflow_tune.engine.sharing import quick_forest
from mlflow_tune.engine.sharing.trust import PIPELINES, Trust, class_name, trust


@contextmanager
def quick_refit(template: Any) -> Iterator[None]:
    """If `template` ends in a forest, the first fit of its next clone is a quick one.

    `template` is the search's private clone of its estimator. Each hook removes itself when used.
    """
    forest = template
    while class_name(forest) in PIPELINES:
        forest = forest.steps[-1][1]
    if class_name(forest) not in quick_forest.FORESTS:
        yield
        return
    hooked = [forest]

    def clone_with_quick_fit() -> Any:
        del forest.__sklearn_clone__
        hooked.append(twin := clone(forest))
        twin.fit = partial(_fit_once, twin)
        return twin

    forest.__sklearn_clone__ = clone_with_quick_fit
    try:
        yield
    finally:
        vars(forest).pop("__sklearn_clone__", None)
        vars(hooked[-1]).pop("fit", None)


def _fit_once(forest: Any, X: Any, y: Any, **fit_params: Any) -> Any:
    del forest.fit
    if trust(forest) is Trust.UNKNOWN or not quick_forest.applies(forest):
        return forest.fit(X, y, **fit_params)
    quick_forest.fit(forest, X, y, fit_params)
    return forest
