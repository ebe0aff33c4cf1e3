"""Makes the tags that say who started a run, and from which code."""

import subprocess
import sys
from pathlib import Path

from mlflow_tune.credentials import redact
from mlflow_tune.tracking import mlflow_private, names

_COMMIT = "mlflow.source.git.commit"
_CODE_SUFFIXES = (".py", ".ipynb", ".yaml", ".yml")


def source_tags(folder: Path | None = None) -> dict[str, str]:
    """Return MLflow's user, source and commit tags, and `tune.dirty`, for the code in `folder`."""
    return mlflow_private.context_tags() | _git_tags(folder or _script_folder())


def only_source(tags: dict[str, str]) -> dict[str, str]:
    prefixes = ("mlflow.source.", names.USER, names.DIRTY)
    return {name: value for name, value in tags.items() if name.startswith(prefixes)}


def _script_folder() -> Path:
    """Return the folder of the user's script or, under a launcher or notebook, the current one."""
    main = sys.modules.get("__main__")
    script = getattr(main, "__file__", None) or ""
    is_own_script = script.endswith(".py") and getattr(main, "__spec__", None) is None
    return Path(script).parent if is_own_script else Path()


def _git_tags(folder: Path) -> dict[str, str]:
    lines = _git(folder, "status", "--porcelain=v2", "--branch", "-uall", "-z").split("\0")
    header = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# branch."))
    if header.get("branch.oid", "(initial)") == "(initial)":
        return {}
    tags = {_COMMIT: header["branch.oid"], names.DIRTY: str(any(map(_is_change, lines))).lower()}
    if header["branch.head"] != "(detached)":
        tags["mlflow.source.git.branch"] = header["branch.head"]
    if remote := _git(folder, "config", "remote.origin.url").strip():
        tags["mlflow.source.git.repoURL"] = redact(remote)
    return tags


def _is_change(line: str) -> bool:
    """Return whether a line of `git status` makes the code dirty.

    Untracked files count only where they are code: stores and exports lie there too.
    """
    if line.startswith("? "):
        return line.endswith(_CODE_SUFFIXES) and not {"mlruns", "mlartifacts"} & {
            *Path(line[2:]).parts
        }
    return line.startswith(("1 ", "2 ", "u "))


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout
