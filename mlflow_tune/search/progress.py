"""A search's progress: a bar in a terminal or a notebook, and now and then a line in a log."""

import html
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlflow_tune.records import Setup
from mlflow_tune.report.escape import one_line
from mlflow_tune.report.wording import duration, metric_label, number, readable


class Progress:
    """Keeps count and shows nothing. Its subclasses show it."""

    interval = math.inf  # seconds between showings

    def __init__(self, name: str, setup: Setup, address: str) -> None:
        self.name, self.setup, self.address = one_line(name), setup, address
        self.done, self.best = 0, -math.inf
        self.is_closed = False
        self._began = self._shown = time.monotonic()
        self._done_before = 0

    def update(self, done: int, best: float) -> None:
        self.done, self.best, now = done, best, time.monotonic()
        if now - self._shown >= self.interval:
            self._shown = now
            self.show()

    def restart_clock(self) -> None:
        """Start timing anew, as candidates from before a resume say nothing about the pace."""
        self._began, self._done_before = time.monotonic(), self.done

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self.show()

    def show(self) -> None:
        """Display `status`. This base class displays nothing."""

    @property
    def status(self) -> str:
        total, scoring = self.setup.budget, self.setup.scoring
        parts = [f"{self.done}/{total}" if total else f"{self.done} candidates"]
        if math.isfinite(self.best):
            parts.append(f"best {metric_label(scoring)} {number(readable(self.best, scoring))}")
        return one_line(", ".join([*parts, self._time()]))

    def _time(self) -> str:
        spent, fitted = time.monotonic() - self._began, self.done - self._done_before
        if self.is_closed or not (self.setup.budget and fitted):
            return duration(spent)
        left = spent / fitted * (self.setup.budget - self.done)
        left = min(left, (self.setup.time_budget or math.inf) - spent)
        return f"about {duration(max(left, 1))} left"


class _Lines(Progress):
    interval = 15.0

    def __init__(self, name: str, setup: Setup, address: str, *, always: bool) -> None:
        super().__init__(name, setup, address)
        self._has_spoken = always

    def show(self) -> None:
        if self._has_spoken or not self.is_closed:
            self._has_spoken = True
            print(f"{self.name}: {self.status}", file=sys.stderr)


class _Bar(Progress):
    interval = 0.0

    def __init__(self, name: str, setup: Setup, address: str) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__(name, setup, address)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(24),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self.name, total=setup.budget, status="starting")
        self._bar.start()

    def show(self) -> None:
        total = self.setup.budget or (self.done if self.is_closed else None)
        self._bar.update(self._task, completed=self.done, total=total, status=self.status)
        if self.is_closed:
            self._bar.stop()


class _NotebookBar(Progress):
    """Shows a bar in plain HTML, which needs no widgets and stays in the saved notebook."""

    interval = 0.25

    def __init__(self, name: str, setup: Setup, address: str) -> None:
        from IPython.display import display

        super().__init__(name, setup, address)
        self._output: Any = display(self._bundle(), raw=True, display_id=True)

    def show(self) -> None:
        self._output.update(self._bundle(), raw=True)

    def _bundle(self) -> dict[str, str]:
        name, status, address = map(html.escape, (self.name, self.status, self.address))
        total = self.setup.budget or (self.done if self.is_closed else None)
        amount = f' value="{self.done}" max="{total}"' if total else ""
        if self.address.startswith("http"):
            where = f'<a href="{address}" target="_blank" rel="noopener">open the run</a>'
        else:
            where = f"to watch: <code>{address}</code>"
        page = f"<b>{name}</b> <progress{amount}></progress> {status} · {where}"
        return {"text/html": page, "text/plain": f"{self.name}: {self.status}"}


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


@contextmanager
def progress_display(
    wanted: bool | str, name: str, setup: Setup, address: str
) -> Iterator[Progress]:
    """Show progress in the way that suits a notebook, a terminal or a log.

    `address` is the run's page, or the command that starts a UI.
    """
    if not wanted:
        progress = Progress(name, setup, address)
    elif _in_notebook():
        progress = _NotebookBar(name, setup, address)
    elif sys.stderr.isatty():
        progress = _Bar(name, setup, address)
    else:
        progress = _Lines(name, setup, address, always=wanted is True)
    try:
        yield progress
    finally:
        progress.close()
