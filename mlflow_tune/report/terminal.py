"""Renders a page's summary for the terminal, or as plain text."""

import io
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, JustifyMethod, RenderableType, RenderResult
from rich.table import Table as RichTable
from rich.text import Text

from mlflow_tune.report.escape import one_line
from mlflow_tune.report.page import Block, Code, Findings, Heading, Page, Paragraph, TableBlock

_TONES = {"good": "bold green", "neutral": "bold", "warning": "bold yellow"}
_WIDTH = 100
_GAP = 2  # between two columns


def to_rich(page: Page) -> RenderableType:
    """Render a page for `Console.print`, which adds colour and fits the terminal's width."""
    parts: list[RenderableType] = [Text(one_line(page.headline), _TONES[page.tone])]
    for block in page.summary:
        if (part := _block(block)) is not None:
            parts += ["", part]
    return Group(*parts)


def to_text(page: Page) -> str:
    text = io.StringIO()
    width = min(_WIDTH, shutil.get_terminal_size((_WIDTH, 24)).columns)
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    console.print(to_rich(page), crop=False)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _block(block: Block) -> RenderableType | None:
    # Always `Text`: rich would read markup in a plain string.
    match block:
        case Heading():
            return Text(one_line(block.text), "bold")
        case Paragraph():
            words = "".join(part if isinstance(part, str) else part.text for part in block.parts)
            label = f"{one_line(block.label)}: " if block.label else ""
            return Text.assemble((label, "bold"), one_line(words))
        case Findings() if block.items:
            return _findings(block)
        case Code():
            lines = ("".join(filter(str.isprintable, line)) for line in block.text.splitlines())
            # Never wrapped, so that it can be copied. Print it with `crop=False`.
            return Text("\n".join(lines), overflow="ignore", no_wrap=True)
        case TableBlock():
            return _Table(block)
    return None


def _findings(findings: Findings) -> RichTable:
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for finding in findings.items:
        bullet = Text("!", "bold yellow") if finding.warning else Text("-")
        grid.add_row(bullet, Text(one_line(finding.text)))
    return grid


@dataclass(frozen=True)
class _Table:
    """A table that wraps its cells between words, as a number cut in two reads as another."""

    block: TableBlock

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        table = self.block
        # A note such as "(lower is better)" gets a line of its own, so that it stays in one piece.
        header = [one_line(name).replace(" (", "\n(") for name in table.header]
        rows = [[one_line(cell.text) for cell in row] for row in table.cells]
        room = options.max_width - _GAP * (len(header) - 1)
        widths = _widths(["\n".join(column) for column in zip(header, *rows, strict=True)], room)
        if widths is None:
            yield from _row_by_row(table.header, rows)
            return
        grid = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for name, numeric, width in zip(header, table.numeric, widths, strict=True):
            side: JustifyMethod = "right" if numeric else "left"
            grid.add_column(Text(name), justify=side, overflow="fold", max_width=width)
        for position, row in enumerate(rows):
            grid.add_row(*map(Text, row), style="bold" if position == table.highlight else None)
        yield grid


def _widths(columns: list[str], room: int) -> list[int] | None:
    """Narrow the widest columns until all fit. Return None if that would cut into a word."""
    words = [max(map(cell_len, text.split()), default=1) for text in columns]
    if sum(words) > room:
        return None
    widths = [min(room, max(1, *map(cell_len, text.split("\n")))) for text in columns]
    while sum(widths) > room:
        with_slack = [column for column, width in enumerate(widths) if width > words[column]]
        widths[max(with_slack, key=widths.__getitem__)] -= 1
    return widths


def _row_by_row(header: Sequence[str], rows: list[list[str]]) -> Iterator[Text]:
    """Show a table that is too wide with a line for each cell."""
    for position, row in enumerate(rows):
        if position:
            yield Text()
        for name, cell in zip(header, row, strict=True):
            if cell:
                yield Text.assemble((f"{one_line(name)}: ", "bold"), cell)
