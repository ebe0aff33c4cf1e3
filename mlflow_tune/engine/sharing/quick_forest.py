"""Fits and scores a forest without the set-up that scikit-learn repeats for each tree.

On a small table, cloning, validating and seeding a tree take longer than growing it. Here
scikit-learn fits the first tree, and its tree builders grow the rest directly. Each fit grows the
first tree that way too, and goes on only if the two are identical.
"""

import copy
import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import clone
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from mlflow_tune.engine.compat import sklearn_private as private
from mlflow_tune.engine.sharing.trust import class_name

FORESTS = tuple(
    f"sklearn.{kind}{task}"
    for kind in ("RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
)
_MAX_SEED = np.iinfo(np.int32).max
_SET_UP_SECONDS = 0.0005  # about what a tree saves


def applies(model: Any) -> bool:
    """Return whether `model` is a forest whose settings allow the quick fit."""
    return (
        class_name(model) in FORESTS
        and model.n_estimators != 1  # which would prove nothing in the audit
        and not (model.oob_score or model.warm_start or model.ccp_alpha)
        and not model.min_weight_fraction_leaf
        and model.monotonic_cst is None
    )


def fit(forest: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> None:
    """Fit `forest` the quick way, leaving it just as its own `fit` would."""
    grow = private.fit_first_tree(forest, X, y, fit_params)
    first = forest.estimators_[0]
    generator = check_random_state(forest.random_state)
    if forest.random_state is not None:
        generator.randint(_MAX_SEED)  # the first tree's
    seeds = generator.randint(_MAX_SEED, size=forest.n_estimators - 1)
    # The check costs one tree, which a few slow ones would not win back.
    quick = grow.seconds < len(seeds) * _SET_UP_SECONDS and _grows_alike(first, grow)

    def grow_all(part: NDArray[Any]) -> list[Any]:
        if not quick:
            return [grow(clone(first).set_params(random_state=int(seed))) for seed in part]
        builder = _TreeBuilder(first)
        return [builder.grown(int(seed), grow) for seed in part]

    n_threads = joblib.effective_n_jobs(forest.n_jobs) if forest.n_jobs else 1
    parts = joblib.Parallel(n_threads, require="sharedmem")(
        joblib.delayed(grow_all)(part) for part in np.array_split(seeds, n_threads)
    )
    forest.estimators_.extend(tree for part in parts for tree in part)


def _grows_alike(first: Any, grow: Callable[[Any], Any]) -> bool:
    try:
        ours = _TreeBuilder(first).grown(first.random_state, grow).tree_.__getstate__()
    except (TypeError, ValueError, AttributeError, KeyError):  # the builders have changed
        return False
    theirs = first.tree_.__getstate__()
    fields = theirs["nodes"].dtype.names
    return np.array_equal(ours["values"], theirs["values"], equal_nan=True) and all(
        np.array_equal(ours["nodes"][name], theirs["nodes"][name], equal_nan=True)
        for name in fields
    )


class _TreeBuilder:
    """Passes for a tree while scikit-learn draws its bootstrap sample, then builds it."""

    def __init__(self, first: Any) -> None:
        self._first = first
        self._parts = private.tree_parts()
        self._generator = np.random.RandomState(0)  # reseeding is far cheaper than making one
        self._is_classifier = is_classifier(first)
        self._seed = 0

    def grown(self, seed: int, grow: Callable[[Any], Any]) -> Any:
        self._seed = seed
        grow(self)
        tree = object.__new__(type(self._first))
        vars(tree).update(vars(self._first), random_state=seed, tree_=self._tree)
        return tree

    @property
    def random_state(self) -> np.random.RandomState:
        self._generator.seed(self._seed)
        return self._generator

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, missing_values_in_feature_mask: Any, **_: Any
    ) -> None:
        first, parts = self._first, self._parts
        if self._is_classifier:
            classes = np.array(first.n_classes_, dtype=np.intp, ndmin=1)
            criterion = parts.CRITERIA_CLF[first.criterion](first.n_outputs_, classes)
        else:
            classes = np.ones(first.n_outputs_, dtype=np.intp)
            criterion = parts.CRITERIA_REG[first.criterion](first.n_outputs_, len(y))
        leaf = _in_rows(first.min_samples_leaf, len(y))
        split = max(_in_rows(first.min_samples_split, len(y)), 2 * leaf)
        splitters = parts.SPARSE_SPLITTERS if sparse.issparse(X) else parts.DENSE_SPLITTERS
        splitter = splitters[first.splitter](
            criterion, first.max_features_, leaf, 0.0, self.random_state, None
        )
        common = splitter, split, leaf, 0.0, first.max_depth or _MAX_SEED
        if first.max_leaf_nodes is None:
            builder = parts.DepthFirstTreeBuilder(*common, first.min_impurity_decrease)
        else:
            builder = parts.BestFirstTreeBuilder(
                *common, first.max_leaf_nodes, first.min_impurity_decrease
            )
        self._tree = parts.Tree(first.n_features_in_, classes, first.n_outputs_)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        builder.build(self._tree, X, y, weights, missing_values_in_feature_mask)


def _in_rows(count_or_share: Any, rows: int) -> int:
    is_count = isinstance(count_or_share, Integral)
    return int(count_or_share) if is_count else math.ceil(count_or_share * rows)


def for_scoring(model: Any) -> Any:
    """Return a copy of the forest that adds up its trees without a joblib task for each.

    A forest with several outputs is returned as it is.
    """
    if model.n_outputs_ != 1:
        return model
    method = "predict_proba" if is_classifier(model) else "predict"

    def average(X: Any) -> Any:
        rows = private.forest_input(model, X)
        first, *others = model.estimators_
        total = getattr(first, method)(rows, check_input=False) + 0.0
        if not np.array_equal(total.ravel(), first.tree_.predict(rows).ravel()):
            return getattr(model, method)(X)
        for tree in others:
            total += tree.tree_.predict(rows).reshape(total.shape)
        return total / len(model.estimators_)

    average.__name__ = method  # scorers go by it
    quick = copy.copy(model)
    setattr(quick, method, average)
    return quick
