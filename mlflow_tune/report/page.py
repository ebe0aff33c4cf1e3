"""What a report says, apart from where it is shown: one page feeds all four outputs.

All text here is plain. Each renderer escapes it for its own medium.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal, TypeAlias

from mlflow_tune.report import routes
from mlflow_tune.report.wording import Finding as Finding
from mlflow_tune.report.wording import number, share

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Tone: TypeAlias = Literal["good", "neutral", "warning"]


@dataclass(frozen=True)
class Link:
    """The name of a page in the UI: a link where the medium can follow one, else just the name."""

    text: str
    route: str  # from `routes`

    @classmethod
    def to_run(cls, text: str, experiment_id: str, run_id: str) -> "Link":
        return cls(text, routes.run(experiment_id, run_id))


@dataclass(frozen=True)
class Cell:
    """A table cell. With an `order` it sorts as that number and is aligned like one."""

    text: str
    order: float | None = None
    link: Link | None = None

    @classmethod
    def of(cls, value: object) -> "Cell":
        if isinstance(value, Cell):
            return value
        if isinstance(value, Link):
            return cls(value.text, link=value)
        if isinstance(value, bool) or not isinstance(value, Real):
            return cls(str(value))
        text = f"{value:,}" if isinstance(value, Integral) else number(float(value))
        return cls(text, float(value))

    @classmethod
    def of_share(cls, value: float) -> "Cell":
        return cls(share(value), value)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    parts: Sequence[str | Link]  # joined with nothing between them
    label: str = ""  # a word or two in bold before the text: "Holdout"

    @classmethod
    def of(cls, *parts: str | Link, label: str = "") -> "Paragraph":
        return cls(parts, label)


@dataclass(frozen=True)
class Findings:
    items: Sequence[Finding]


@dataclass(frozen=True)
class Code:
    """A command or a piece of config, to copy."""

    text: str
    label: str = ""  # in Markdown, a labelled command follows its label and wraps like text


@dataclass(frozen=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # of text, numbers, Links and Cells
    highlight: int | None = None  # the winner's row
    sortable: bool = False  # in HTML, where it also scrolls if it is long

    @cached_property
    def cells(self) -> list[list[Cell]]:
        return [[Cell.of(value) for value in row] for row in self.rows]

    @cached_property
    def numeric(self) -> list[bool]:
        """For each column, whether it is aligned to the right."""
        columns = range(len(self.header))
        return [any(row[at].order is not None for row in self.cells) for at in columns]


@dataclass(frozen=True, eq=False)
class Picture:
    """A chart with its numbers. It is drawn only when an output shows it."""

    name: str  # of its file and its DataFrame: letters, digits and underscores
    title: str  # its finding, as a sentence; drawn into the picture
    caption: str  # how to read it
    frame: "pd.DataFrame"
    draw: "Callable[[Figure], None]"  # adds axes to an empty figure of `style.WIDTH` inches
    height: float = 3.0  # in inches, without the title

    @property
    def path(self) -> str:
        """Where it is among a run's artifacts."""
        return f"pictures/{self.name}.png"

    @cached_property
    def png(self) -> bytes:
        """The picture as a PNG, drawn on first use."""
        from mlflow_tune.report.style import render

        return render(self.draw, self.title, self.height)


Block: TypeAlias = Heading | Paragraph | Findings | Code | TableBlock | Picture


@dataclass(frozen=True)
class Page:
    """A whole report: its headline, its summary and its details."""

    title: str  # what this is: "Comparison of grid and random"
    headline: str  # the answer, in a few words
    summary: Sequence[Block]  # in every output, most important first; the terminal has no pictures
    details: Sequence[Block] = ()  # in HTML only
    tone: Tone = "neutral"

    @property
    def pictures(self) -> list[Picture]:
        return [block for block in (*self.summary, *self.details) if isinstance(block, Picture)]
