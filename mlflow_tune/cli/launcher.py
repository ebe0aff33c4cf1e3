"""Makes a command that `mlflow run` starts mean what it would mean typed by hand."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

_SQLITE = "sqlite:///"
_PROJECT_FOLDER = "mlflow_tune.project_folder"
_SWITCH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class Launchable(click.Command):
    """A command that also understands its arguments as `mlflow run` passes them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if os.environ.get("MLFLOW_RUN_ID"):
            args = list(self._as_by_hand([_unquoted(word) for word in args]))
        return super().parse_args(ctx, args)

    def _as_by_hand(self, words: list[str]) -> Iterator[str]:
        """Yield a launcher's arguments as a person would have typed them.

        A launcher gives every option a value, even a flag, and has only '' for "not set".
        """
        options = {flag: each for each in self.params for flag in each.opts if flag[0] == "-"}
        takes_several = any(each.nargs == -1 for each in self.params)
        while words:
            word = words.pop(0)
            flag = word.replace("_", "-")
            if flag not in options:
                yield from word.replace(",", " ").split() if takes_several else filter(None, [word])
            elif getattr(options[flag], "is_flag", False):
                has_value = words and words[0].lower() in _SWITCH
                if not has_value or _SWITCH[words.pop(0).lower()]:
                    yield flag
            elif value := (words.pop(0) if words else ""):
                several = options[flag].multiple
                for each in value.split(",") if several else [value]:
                    yield from (flag, each.strip() if several else each)


def _unquoted(word: str) -> str:
    """Remove the quotes that MLflow puts round a value.

    An MLproject that quotes `"{data}"` too would otherwise pass them on.
    """
    with suppress(ValueError, IndexError):
        if word.startswith("'") and shlex.quote(bare := shlex.split(word)[0]) == word:
            return bare
    return word


def enter_folder(folder: str | None) -> None:
    """Change to the user's folder, since `mlflow run` starts the command in the project's."""
    if folder:
        click.get_current_context().meta[_PROJECT_FOLDER] = Path.cwd()
        sys.path[:] = [entry or str(Path.cwd()) for entry in sys.path]
        os.chdir(folder)
    _use_launchers_database()


def find_source(source: str) -> str:
    """Return the path of a config or table: the caller's file, or else the project's own."""
    project = click.get_current_context().meta.get(_PROJECT_FOLDER)
    if project and not Path(source).exists() and (project / source).exists():
        return str(project / source)
    return source


def explain_on_launchers_run(failure: str) -> None:
    """Say why the command failed on the run that `mlflow run` made, if no work has used it."""
    if not (run_id := os.environ.get("MLFLOW_RUN_ID")):
        return
    from mlflow_tune.report.markdown import to_markdown
    from mlflow_tune.report.page import Page, Paragraph
    from mlflow_tune.tracking import names
    from mlflow_tune.tracking.queries import get_run
    from mlflow_tune.tracking.scope import amend_run
    from mlflow_tune.tracking.store import Store

    with suppress(Exception):  # the failure itself is what the user must see
        store = Store.open()
        launched = get_run(store, run_id)
        if launched and not launched.data.tags.keys() & {names.ROLE, names.RESUMED_RUN_ID}:
            with amend_run(store, run_id, launched.info.experiment_id) as run:
                page = Page("", "Ended before any work began", [Paragraph.of(failure)])
                run.describe(to_markdown(page))


def _use_launchers_database() -> None:
    """Make a relative SQLite URI absolute, as the launcher meant it in its own folder."""
    run_id, uri = os.environ.get("MLFLOW_RUN_ID"), os.environ.get("MLFLOW_TRACKING_URI", "")
    path = Path(uri.removeprefix(_SQLITE))
    if not (run_id and uri.startswith(_SQLITE)) or path.is_absolute():
        return
    import psutil

    with suppress(psutil.Error, StopIteration):
        # The launcher set the variable for its child, so it is the nearest process without it.
        parents = psutil.Process().parents()
        launcher = next(it for it in parents if it.environ().get("MLFLOW_RUN_ID") != run_id)
        if (database := Path(launcher.cwd(), path)).exists():
            os.environ["MLFLOW_TRACKING_URI"] = f"{_SQLITE}{database}"
