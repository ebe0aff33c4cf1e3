"""Imports the classes, factories and scorers that a config names: the only code in a config."""

import importlib
import sys
from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

from sklearn.utils import all_estimators

from mlflow_tune.errors import InputError, unknown

# Looked through first, since listing all of scikit-learn imports all of it.
_USUAL_HOMES = ("preprocessing", "linear_model", "tree", "ensemble", "compose", "neural_network")


def make_importable(folders: Iterable[str]) -> None:
    """Put `folders` on `sys.path`, and leave them there.

    Process workers start with this process's path, and unpickling needs it too.
    """
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()


def imported(reference: str, kind: str) -> Any:
    """Import and return the object that `module:name` or `module.name` stands for."""
    module_name, _, path = reference.rpartition(":" if ":" in reference else ".")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:  # noqa: BLE001 - the module is the user's, and may raise anything
        raise InputError(
            f"Cannot import the {kind} {reference!r} ({type(error).__name__}: {error}). "
            "Its module must be installed, or lie beside the config."
        ) from None
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError:
        public = (name for name in dir(module) if not name.startswith("_"))
        raise unknown(
            kind, reference, (reference.removesuffix(path) + name for name in public)
        ) from None


def estimator_class(name: str) -> type:
    """Return the estimator class `name`, or raise, so that `class` constructs nothing else."""
    found = imported(name, "class") if "." in name or ":" in name else _from_sklearn(name)
    if not (isinstance(found, type) and is_estimator(found)):
        raise InputError(
            f"{name} is not an estimator class (one with fit and get_params), and `class` "
            "constructs nothing else. For other code, use factory: module:function."
        )
    return found


def is_estimator(candidate: object) -> bool:
    return hasattr(candidate, "fit") and hasattr(candidate, "get_params")


@cache
def _from_sklearn(name: str) -> Any:
    for home in _USUAL_HOMES:
        module = importlib.import_module(f"sklearn.{home}")
        if name in module.__all__:
            return getattr(module, name)
    classes = dict(all_estimators())
    if name not in classes:
        raise unknown("class", name, classes)
    return classes[name]
