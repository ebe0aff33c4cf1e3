"""Random searches, drawn from the libraries' own lists of estimators and declared constraints."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from numbers import Integral

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline as SamplingPipeline
from imblearn.utils.testing import all_estimators as imbalanced_estimators
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification, make_regression
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags
from xgboost import XGBClassifier, XGBRegressor

from mlflow_tune.engine.sharing.rules import limits_of

ROWS, COLUMNS = 72, 5
# Each takes seconds a fit, or reads something other than a table of numbers.
LEFT_OUT = ("CV", "TSNE", "Dictionary", "SparsePCA", "Vectorizer", "Label", "Hasher", "Patch")
NOT_DRAWN = ("n_jobs", "verbose", "random_state", "memory", "callback", "cache_size", "degree")
SIZES = ("n_estimators", "max_iter")
SCORERS = {
    True: ["accuracy", "f1_macro", "neg_log_loss", "roc_auc", "roc_auc_ovr", "neg_brier_score"],
    False: ["r2", "neg_mean_squared_error", "neg_median_absolute_error"],
}
_BOOSTING = {
    "n_estimators": [1, 2, 5, 9],
    "learning_rate": [0.05, 0.5],
    "subsample": [0.6, 1.0],
    "colsample_bytree": [0.5, 1.0],
    "reg_lambda": [0.0, 5.0],
    "max_depth": [1, 3],
}
_XGBOOST = _BOOSTING | {
    "booster": ["gbtree", "dart", "gblinear"],
    "tree_method": ["hist", "exact", "approx"],
    "num_parallel_tree": [1, 2],
    "gamma": [0.0, 50.0],
}
_LIGHTGBM = _BOOSTING | {
    "boosting_type": ["gbdt", "dart", "rf"],
    "subsample_freq": [0, 1],
    "min_child_samples": [2, 10, 40],
    "min_split_gain": [0.0, 5.0],
}
BOOSTERS = {
    XGBClassifier: _XGBOOST,
    XGBRegressor: _XGBOOST,
    LGBMClassifier: _LIGHTGBM,
    LGBMRegressor: _LIGHTGBM,
}


@dataclass
class Case:
    search: object
    X: object
    y: object
    params: dict


def draw_case(seed):
    return _Drawer(seed).case()


def _construct(kind, classes):
    arguments = inspect.signature(kind).parameters
    if kind in BOOSTERS:
        quiet = {"verbose": -1, "min_child_samples": 3} if "LGBM" in kind.__name__ else {}
        return kind(n_estimators=4, n_jobs=1, **quiet)
    linear = LogisticRegression() if classes else Ridge()
    tree = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=2)
    inner = {"estimator": linear, "estimators": [("a", linear), ("b", tree)]}
    required = [name for name, each in arguments.items() if each.default is each.empty]
    small = {"n_estimators": 4, "max_iter": 12, "n_components": 2, "k": 2, "n_clusters": 3}
    given = {name: value for name, value in small.items() if name in arguments}
    return kind(**{name: inner[name] for name in required}, **given)


@cache
def _kinds(classes):
    """The predictors, those of them that have a sharing rule, the transformers and the samplers."""
    listed = [*all_estimators(), *imbalanced_estimators(), *((it.__name__, it) for it in BOOSTERS)]
    made = []
    for name, kind in listed:
        with suppress(KeyError, AttributeError):  # it needs an argument that only a person can give
            if not any(word in name for word in LEFT_OUT) and get_tags(_construct(kind, classes)):
                made.append(_construct(kind, classes))
    predictors = [it for it in made if (is_classifier if classes else is_regressor)(it)]
    groups = (
        predictors,
        [it for it in predictors if limits_of(it)],
        [it for it in made if hasattr(it, "transform")],
        [it for it in made if hasattr(it, "fit_resample")],
    )
    return [[type(it) for it in group] for group in groups]


def _values(constraint):
    if constraint is None:
        return [None]
    if isinstance(constraint, str) or constraint is bool:
        return [True, False] if constraint in ("boolean", bool) else []
    if hasattr(constraint, "options"):
        return sorted((it for it in constraint.options if it != "precomputed"), key=repr)
    if not hasattr(constraint, "left"):
        return []
    whole = constraint.type is Integral
    tried = [1, 2, 3, 5, 9, 30] if whole else [0.0, 0.001, 0.1, 0.4, 0.8, 1.0, 3.0]
    return [value for value in tried if constraint.is_satisfied_by(value)]


def _choices(estimator):
    """Legal values for each parameter, by what the class declares."""
    if type(estimator) in BOOSTERS:
        return BOOSTERS[type(estimator)]
    declared = getattr(estimator, "_parameter_constraints", {})
    choices = {
        name: [value for each in declared[name] for value in _values(each)]
        for name in estimator.get_params(deep=False)
        if isinstance(declared.get(name), list) and name not in NOT_DRAWN
    }
    if "scoring" in choices:
        choices["scoring"] = [None, "loss", *SCORERS[is_classifier(estimator)]]
    return {name: values for name, values in choices.items() if values}


class _Drawer:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.classes = self.chance(0.6)
        self.seeded = self.chance(0.85)

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, options, count=None):
        options = list(options)
        chosen = [options[at] for at in self.rng.permutation(len(options))[: count or 1]]
        return chosen if count else chosen[0]

    def estimator(self, kinds):
        estimator = _construct(self.pick(kinds), self.classes)
        choices = _choices(estimator)
        for name in self.pick(choices, 3) if choices else ():
            if self.chance(0.6):
                estimator.set_params(**{name: self.pick(choices[name])})
        seeds = [name for name in estimator.get_params() if name.endswith("random_state")]
        estimator.set_params(**dict.fromkeys(seeds if self.seeded else (), 0))
        return estimator

    def step(self):
        _, _, transformers, samplers = _kinds(self.classes)
        if self.classes and self.chance(0.15):
            return self.estimator(samplers)
        if self.chance(0.15):
            imputers = [kind for kind in transformers if "Imputer" in kind.__name__]
            return self.estimator(imputers)
        first, second = self.estimator(transformers), self.estimator(transformers)
        if self.chance(0.1):
            return FeatureUnion([("a", first), ("b", second)])
        if self.chance(0.1):
            return ColumnTransformer([("a", first, [0, 1, 2])], remainder="passthrough")
        return first

    def model(self):
        predictors, with_rules, _, _ = _kinds(self.classes)
        return self.estimator(with_rules if self.chance(0.6) else predictors)

    def space(self, steps):
        space = {}
        for prefix, step in steps.items():
            choices = _choices(step)
            names = self.pick(choices, 1) if choices and self.chance(0.5) else []
            names += [
                name for name in (*SIZES, "max_depth") if name in choices and self.chance(0.6)
            ]
            for name in names[: 3 - len(space)]:
                values = self.pick(choices[name], 3 if len(space) < 1 else 2)
                space[prefix + name] = values + values[: self.chance(0.1)]
        return space

    def data(self):
        seed = int(self.rng.integers(1000))
        if self.classes:
            shares = self.pick([[0.6, 0.4], [0.4, 0.35, 0.25]])
            shape = {"n_informative": 4, "n_redundant": 0, "n_classes": len(shares)}
            X, y = make_classification(ROWS, COLUMNS, weights=shares, random_state=seed, **shape)
            y = np.array(list("abc"))[y] if self.chance(0.15) else y
        else:
            X, y = make_regression(ROWS, COLUMNS, noise=20, random_state=seed)
            y = np.abs(y) / 50
        X = np.abs(X) if self.chance(0.4) else X
        return (X.round() if self.chance(0.15) else X), y

    def container(self, X, first_step):
        if self.chance(0.8 if "Imputer" in type(first_step).__name__ else 0.05):
            X = np.where(self.rng.random(X.shape) < 0.1, np.nan, X)
        forms = [np.asarray, np.asarray, np.asfortranarray, pd.DataFrame, np.float32]
        return self.pick([*forms, sparse.csr_matrix, np.ndarray.tolist])(X)

    def search(self, estimator, space):
        scorers = self.pick(SCORERS[self.classes], 2)
        scoring = self.pick([None, scorers[0], scorers, scorers])
        options = {
            "cv": self.pick([2, 3, model_selection.KFold(2, shuffle=True, random_state=0)]),
            "scoring": scoring,
            "refit": scorers[0] if scoring is scorers else True,
            "return_train_score": self.chance(0.5),
            "error_score": self.pick([np.nan, np.nan, np.nan, 0.0, "raise"]),
            "n_jobs": 2 if self.seeded and self.chance(0.05) else None,
        }
        if self.chance(0.2):
            kind, options = model_selection.RandomizedSearchCV, options | {"n_iter": 4}
        elif scoring is not scorers and self.chance(0.2):
            kind, options = model_selection.HalvingGridSearchCV, options | {"min_resources": 36}
            options |= {"factor": 2}
        else:
            return model_selection.GridSearchCV(estimator, space, **options)
        return kind(estimator, space, random_state=0, **options)

    def case(self):
        steps = [(f"s{at}", self.step()) for at in range(self.pick([0, 1, 1, 2]))]
        steps.append(("model", self.model()))
        if len(steps) == 1 and self.chance(0.7):
            estimator, prefix = steps[0][1], ""
            space = self.space({"": estimator})
        else:
            resamples = any(hasattr(step, "fit_resample") for _, step in steps)
            estimator, prefix = (SamplingPipeline if resamples else Pipeline)(steps), "model__"
            space = self.space({f"{name}__": step for name, step in reversed(steps)})
            if self.chance(0.15):
                space = [space, {"model": [self.model(), self.model()]}]
        X, y = self.data()
        weights = {f"{prefix}sample_weight": self.rng.integers(1, 4, ROWS).astype(float)}
        is_weighted = "sample_weight" in inspect.signature(steps[-1][1].fit).parameters
        params = weights if is_weighted and self.chance(0.15) else {}
        return Case(self.search(estimator, space), self.container(X, steps[0][1]), y, params)
