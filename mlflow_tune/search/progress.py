"""A search's progress: a bar in a terminal or a notebook, and now and then a line in a log."""

import html
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlflow_tune.report.escape import one_line
from mlflow_tune.report.wording import duration, reuse_of, score_text
from mlflow_tune.search.standing import Standing


class Progress:
    """Shows nothing. Its subclasses show how far the search has got."""

    interval = math.inf  # seconds between showings

    def __init__(self, standing: Standing, address: str) -> None:
        self.standing, self.address = standing, address
        self.name, self.total = one_line(standing.record.name), standing.record.setup.budget
        self._shown = time.monotonic()

    def update(self) -> None:
        if (now := time.monotonic()) - self._shown >= self.interval:
            self._shown = now
            self.show()

    @property
    def is_closed(self) -> bool:
        return self.standing.is_over

    def close(self) -> None:
        if not self.is_closed:
            self.standing.is_over = True
            self.show()

    def show(self) -> None:
        """Display `status`. This base class displays nothing."""

    @property
    def status(self) -> str:
        standing = self.standing
        parts = [f"{standing.done}/{self.total}" if self.total else f"{standing.done} candidates"]
        if standing.leader:
            parts.append(f"best {score_text(standing.best, standing.record.setup.scoring)}")
        if standing.reused:
            parts.append(
                reuse_of(standing.reused) if self.is_closed else f"{len(standing.reused)} reused"
            )
        left = None if self.is_closed else standing.seconds_left
        parts.append(f"about {duration(left)} left" if left else duration(standing.seconds))
        return one_line(", ".join(parts))


class _Lines(Progress):
    interval = 15.0

    def __init__(self, standing: Standing, address: str, *, always: bool) -> None:
        super().__init__(standing, address)
        self._has_spoken = always

    def show(self) -> None:
        if self._has_spoken or self.standing.reused or not self.is_closed:
            self._has_spoken = True
            print(f"{self.name}: {self.status}", file=sys.stderr)


class _Bar(Progress):
    interval = 0.0

    def __init__(self, standing: Standing, address: str) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__(standing, address)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(24),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self.name, total=self.total, status="starting")
        self._bar.start()

    def show(self) -> None:
        total = self.total or (self.standing.done if self.is_closed else None)
        self._bar.update(self._task, completed=self.standing.done, total=total, status=self.status)
        if self.is_closed:
            self._bar.stop()


class _NotebookBar(Progress):
    """Shows a bar in plain HTML, which needs no widgets and stays in the saved notebook."""

    interval = 0.25

    def __init__(self, standing: Standing, address: str) -> None:
        from IPython.display import display

        super().__init__(standing, address)
        self._output: Any = display(self._bundle(), raw=True, display_id=True)

    def show(self) -> None:
        self._output.update(self._bundle(), raw=True)

    def _bundle(self) -> dict[str, str]:
        name, status, address = map(html.escape, (self.name, self.status, self.address))
        total = self.total or (self.standing.done if self.is_closed else None)
        amount = f' value="{self.standing.done}" max="{total}"' if total else ""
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
def progress_display(wanted: bool | str, standing: Standing, address: str) -> Iterator[Progress]:
    """Show progress in the way that suits a notebook, a terminal or a log.

    `address` is the run's page, or the command that starts a UI.
    """
    if not wanted:
        progress = Progress(standing, address)
    elif _in_notebook():
        progress = _NotebookBar(standing, address)
    elif sys.stderr.isatty():
        progress = _Bar(standing, address)
    else:
        progress = _Lines(standing, address, always=wanted is True)
    try:
        yield progress
    finally:
        progress.close()
