"""Finds where a module comes from: an installed distribution to pin, or code to carry."""

import functools
import importlib.metadata
import importlib.util
import json
import sys
from collections.abc import Iterable
from pathlib import Path

_SERVING = ("cloudpickle", "numpy", "pandas", "scipy", "sklearn")
_DISTRIBUTION_NAMES = {"sklearn": "scikit_learn", "imblearn": "imbalanced_learn"}
_SYSTEM_FOLDERS = ("site-packages", "dist-packages")


def is_carried(module: str) -> bool:
    """Return whether `module` must travel in the pickle, since no requirement could bring it."""
    if module.partition(".")[0] in ("__main__", "mlflow_tune"):
        return True
    path = _path_of(module)
    return path is not None and _requirement(module, path) is None


def requirements(modules: Iterable[str], mlflow_version: str) -> list[str]:
    """Return pins for the distributions of `modules`, and for what serving any model needs."""
    # Three distributions ship MLflow's files, and only the full one serves.
    others = {name for name in (*_SERVING, *modules) if name.partition(".")[0] != "mlflow"}
    pins = {_requirement(name, path) for name in others if (path := _path_of(name))}
    return [f"mlflow=={mlflow_version}", *sorted(pin for pin in pins if pin)]


def _path_of(name: str) -> Path | None:
    """Return a module's file or folder, or None if it is in the standard library or not found."""
    top = name.partition(".")[0]
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(top)
    if spec is None:
        return None
    location = spec.origin if spec.has_location else None
    location = location or next(iter(spec.submodule_search_locations or ()), None)
    if location is None or (top in sys.stdlib_module_names and _is_standard(location)):
        return None
    return Path(location)


def _is_standard(location: str) -> bool:
    return location.startswith((sys.base_prefix, sys.base_exec_prefix))


def _requirement(module: str, path: Path) -> str | None:
    top = module.partition(".")[0]
    entry = next((each for each in (path, *path.parents) if each.name.split(".")[0] == top), path)
    site = next((each for each in path.parents if each.name in _SYSTEM_FOLDERS), entry.parent)
    parts = path.relative_to(site).parts
    # Several distributions may share a namespace package, each with a folder of its own in it.
    shared = len(parts) > 1 and not (site / parts[0] / "__init__.py").exists()
    return _owner(site, "/".join(parts[: 2 if shared else 1]))


@functools.cache
def _owner(site: Path, entry: str) -> str | None:
    """Return the pin of the distribution that installed `entry`, trying the likeliest first."""
    top = entry.partition("/")[0].partition(".")[0]
    likely = _DISTRIBUTION_NAMES.get(top, top).lower()
    folders = sorted(
        site.glob("*.dist-info"), key=lambda each: not each.name.lower().startswith(likely)
    )
    for folder in folders:
        distribution = importlib.metadata.Distribution.at(folder)
        files = f"\n{distribution.read_text('RECORD')}"
        if f"\n{entry}/" in files or f"\n{entry}," in files:
            if top not in _SERVING and _is_own_project(distribution, files):
                return None
            return _pin(*folder.stem.split("-", 1))
    if site.name in _SYSTEM_FOLDERS:  # a system package, which lists no files
        for name in importlib.metadata.packages_distributions().get(top, []):
            return _pin(name, importlib.metadata.version(name))
    return None


def _is_own_project(distribution: importlib.metadata.Distribution, files: str) -> bool:
    """Return whether a distribution is pure Python, installed from a folder or a repository.

    An index lacks such a distribution, or has another under its name.
    """
    source = json.loads(distribution.read_text("direct_url.json") or "{}")
    by_conda = "conda" in (distribution.read_text("INSTALLER") or "")
    compiled = ".so," in files or ".pyd," in files
    return ("dir_info" in source or "vcs_info" in source) and not by_conda and not compiled


def _pin(name: str, version: str) -> str:
    return f"{name.replace('_', '-').lower()}=={version.partition('+')[0]}"
