"""How every command ends: results on stdout, all else on stderr, and an exit code."""

import functools
import json
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any, BinaryIO

import click

from mlflow_tune.cli.launcher import explain_on_launchers_run
from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError, TuneError, reason_of
from mlflow_tune.plain_text import for_json
from mlflow_tune.report.escape import one_line

_DEBUG = "MLFLOW_TUNE_DEBUG"
_QUIET_MLFLOW = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@dataclass(frozen=True)
class Output:
    """Holds what a command has to print: facts for `--json`, or else pages and lines."""

    facts: dict[str, Any]  # for --json
    pages: Sequence[Any] = ()
    lines: Sequence[str] = ()
    failure: str | None = None  # exit 1, after the results
    write: Callable[[BinaryIO], None] | None = None  # of data, which is too long for `lines`


def reported(command: Callable[..., Output]) -> Callable[..., None]:
    """Give a command `--tracking-uri` and `--json`, and print what it returns or raises."""

    @click.option(
        "--tracking-uri",
        metavar="URI",
        help="Use this MLflow tracking store. Default: MLFLOW_TRACKING_URI, or else ./mlflow.db.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @functools.wraps(command)
    def wrapper(as_json: bool, **arguments: Any) -> None:
        try:
            with _all_to_stderr():
                output = command(**arguments)
        except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 - no traceback, whatever it is
            if os.environ.get(_DEBUG):
                click.echo(redact(traceback.format_exc()), err=True)
            code, message = _explained(error)
            explain_on_launchers_run(redact(message))
            _end(Output({}, failure=message), as_json, code)
        else:
            _end(output, as_json, 1)

    return wrapper


def _explained(error: BaseException) -> tuple[int, str]:
    """Return the exit code and the message for an error."""
    if isinstance(error, KeyboardInterrupt):
        return 130, " ".join(["Stopped.", *getattr(error, "__notes__", [])])
    if isinstance(error, TuneError):
        return 2 if isinstance(error, InputError) else 1, reason_of(error)
    return 1, f"{reason_of(error)}\nSet {_DEBUG}=1 to see where it was raised."


def _end(output: Output, as_json: bool, failure_code: int) -> None:
    failure = output.failure and redact(output.failure)
    if as_json:
        facts = output.facts | ({"error": failure} if failure else {})
        click.echo(json.dumps(for_json(facts), allow_nan=False))
    else:
        _print(output)
    if failure:
        text = _printable(failure)
        click.echo(text if failure_code == 130 else f"Error: {text}", err=True)
        raise click.exceptions.Exit(failure_code)


def _print(output: Output) -> None:
    if output.pages:
        from rich.console import Console

        for page in output.pages:
            Console().print("", page, "", sep="\n", crop=False)
    if output.write:
        output.write(sys.stdout.buffer)
        sys.stdout.flush()
    for line in output.lines:
        click.echo(line)


def _printable(text: str) -> str:
    return "\n".join(
        " " * (len(line) - len(line.lstrip(" "))) + one_line(line) for line in text.splitlines()
    )


class _Notes(logging.Handler):
    """Prints the package's log messages on stderr, without credentials."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar takes stderr over to print above itself.
        print(_printable(redact(record.getMessage())), file=sys.stderr)


def _take_over_process() -> None:
    """Point the process's stdout at stderr, keeping a copy for the results, and quieten MLflow.

    This is never undone, since C libraries flush their buffers only as the process ends.
    """
    sys.stdout.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
    os.dup2(2, 1)
    for name, value in _QUIET_MLFLOW.items():
        os.environ.setdefault(name, value)


@contextmanager
def _all_to_stderr() -> Iterator[None]:
    """Send all that is printed, logged or warned of inside the block to stderr.

    So whatever estimators print, from Python, from C or from a worker, stays out of the results.
    """
    if sys.stdout is sys.__stdout__:
        _take_over_process()
    log, notes = logging.getLogger("mlflow_tune"), _Notes()
    level = log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = lambda text, kind, *_, **__: log.warning(
                "%s: %s", kind.__name__, text
            )
            yield
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
