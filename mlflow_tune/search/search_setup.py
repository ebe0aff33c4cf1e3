"""Says what a search is, before its first fit. It draws no random number and keeps no cell."""

import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import PredefinedSplit, check_cv

from mlflow_tune import strategies
from mlflow_tune.credentials import redact
from mlflow_tune.digests import HOUSEKEEPING, digest
from mlflow_tune.engine.work import Terms
from mlflow_tune.options import SearchOptions
from mlflow_tune.records import DataSummary, Setup
from mlflow_tune.search.code_digests import reached_code
from mlflow_tune.search.dimensions import describe_space
from mlflow_tune.search.scorer_identity import describe_scorer, describe_scoring, threshold_scorer
from mlflow_tune.search.seeds import Seeded
from mlflow_tune.spaces import first_round_size, object_choices, settings_of, sub_spaces
from mlflow_tune.values import plain
from mlflow_tune.version import __version__

_DIGESTED_APART = {"estimator", "cv", "scoring"}
_LIBRARIES = {
    "scikit-learn": "sklearn",
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "mlflow": "mlflow",
}


def describe(seeded: Seeded, terms: Terms, options: SearchOptions) -> Setup:
    """Return the `Setup` of a search: all that is known of it before its first fit."""
    X, y = terms.X, terms.y
    search = seeded.search
    strategy = strategies.name_of(search)
    rows = [(_positions(train), _positions(test)) for train, test in terms.folds]
    scoring, *others = describe_scoring(search, terms.scorer)
    for_threshold = threshold_scorer(search.estimator)
    setup = Setup(
        strategy=strategy,
        estimator=estimator_text(search.estimator),
        estimator_digest=digest(search.estimator),
        space=describe_space(search),
        space_digest=_space_digest(search),
        scoring=scoring,
        cv=_cv_text(search, y, len(rows)),
        fold_sizes=tuple((len(train), len(test)) for train, test in rows),
        folds_digest=digest(rows),
        data=DataSummary(
            digest(X, y),
            *_shape(X),
            _params_digest(terms.fit_params),
            _params_digest(terms.score_params),
            target=_target_name(y),
        ),
        budget=budget_of(search),
        seed=seeded.seed,
        seeds=seeded.seeds,
        repeatable=seeded.repeatable,
        versions=_versions(search),
        race=options.race,
        time_budget=options.time_budget,
        code=reached_code(search.estimator, sub_spaces(search), search.scoring),
        other_scorings=tuple(others),
        threshold_scoring=for_threshold and describe_scorer(for_threshold, "score"),
    )
    return replace(setup, reuse_key=_reuse_key(setup, search, X)) if seeded.repeatable else setup


def _reuse_key(setup: Setup, search: Any, X: Any) -> str:
    """Digest all that a candidate's scores depend on, but for its settings, code and libraries.

    Those differ with the space, so they are compared piece by piece.
    """
    data, with_train = setup.data, bool(getattr(search, "return_train_score", False))
    rows = data.digest, data.fit_params_digest, data.score_params_digest, setup.folds_digest
    return digest(rows, _form_of(X), setup.estimator_digest, setup.scoring.all_digest, with_train)[
        :16
    ]


def _form_of(X: Any) -> list[Any]:
    """Return what the digest of data leaves out, and an estimator may still act on."""
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else ()
    columns = [
        (str(each), getattr(each, "categories", None), getattr(each, "ordered", None))
        for each in dtypes
    ]
    return [type(X).__name__, columns, isinstance(X, np.ndarray) and X.flags.f_contiguous]


def _target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return redact(name) if isinstance(name, str) else ""


def budget_of(search: Any) -> int | None:
    """Return how many rows `cv_results_` will have, where that can be known."""
    strategy = strategies.of(search)
    if strategy is None or strategy.repeats_candidates:
        return None
    return first_round_size(search, strategy.draws)


def _positions(side: Any) -> Any:
    """Return a side of a fold as row numbers, also where it was given as a mask."""
    rows = np.asarray(side)
    return np.flatnonzero(rows) if rows.dtype == bool else np.atleast_1d(rows)


def estimator_text(estimator: Any) -> str:
    """Name an estimator for people, as in "Pipeline(StandardScaler, LogisticRegression)"."""
    if estimator is None or isinstance(estimator, str):
        return "passthrough"
    inner = [step[1] for step in getattr(estimator, "steps", ())]
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    if hasattr(params.get("estimator"), "fit"):
        inner = [params["estimator"]]
    name = type(estimator).__name__
    return f"{name}({', '.join(map(estimator_text, inner))})" if inner else name


def best_estimator_text(search: Any) -> str:
    """Name the best candidate's estimator, if its settings exchange a step of the search's."""
    steps = {
        name: value
        for name, value in getattr(search, "best_params_", {}).items()
        if hasattr(value, "fit")
    }
    with suppress(Exception):  # a name for people must not cost a finished search
        if steps:
            return estimator_text(clone(search.estimator).set_params(**clone(steps, safe=False)))
    return ""


def _space_digest(search: Any) -> str:
    ignored = _DIGESTED_APART | HOUSEKEEPING
    settings = {name: value for name, value in settings_of(search).items() if name not in ignored}
    return digest(strategies.name_of(search), settings)


def _cv_text(search: Any, y: Any, n_folds: int) -> str:
    cv = search.cv
    if cv is None or isinstance(cv, int | np.integer):
        cv = check_cv(cv, y, classifier=is_classifier(search.estimator))
    if not hasattr(cv, "split"):
        return f"{n_folds} given splits"
    # Other splitters may print the data that they hold.
    if type(cv).__module__.startswith(("sklearn.", "mlflow_tune.")) and not isinstance(
        cv, PredefinedSplit
    ):
        return str(plain(cv))
    return f"{type(cv).__name__}(n_splits={n_folds})"


def _shape(X: Any) -> tuple[int, int]:
    if shape := getattr(X, "shape", None):
        return int(shape[0]), int(shape[1]) if len(shape) > 1 else 1
    rows = X if hasattr(X, "__len__") else np.asarray(X)
    first = next(iter(rows), None)
    is_row = isinstance(first, list | tuple | dict) or getattr(first, "ndim", 0) > 0
    return len(rows), len(first) if is_row else 1  # type: ignore[arg-type]


def _params_digest(params: Mapping[str, Any] | None) -> str:
    given = {name: value for name, value in (params or {}).items() if value is not None}
    return digest(given) if given else ""


def _versions(search: Any) -> dict[str, str]:
    """Return the versions of the libraries that every search uses, and of this one's own."""
    offered = (dimension for space in sub_spaces(search) for dimension in space.values())
    parts = [search, search.estimator, *search.estimator.get_params().values()]
    parts += [choice for dimension in offered for choice in object_choices(dimension)]
    used = {type(part).__module__.partition(".")[0] for part in parts if hasattr(part, "fit")}
    used.update(getattr(strategies.of(search), "libraries", ()))
    others = sorted(used - {*_LIBRARIES.values(), "mlflow_tune"})
    found = {
        name: getattr(sys.modules.get(module), "__version__", None)
        for name, module in (_LIBRARIES | dict(zip(others, others, strict=True))).items()
    }
    own = {"python": platform.python_version(), "mlflow-tune": __version__}
    return own | {name: str(version) for name, version in found.items() if version}
