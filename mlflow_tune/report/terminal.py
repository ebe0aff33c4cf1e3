"""Renders a page's summary for the terminal, or as plain text."""

import io

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from mlflow_tune.report.escape import one_line
from mlflow_tune.report.page import Block, Code, Findings, Heading, Page, Paragraph, TableBlock

_TONES = {"good": "bold green", "neutral": "bold", "warning": "bold yellow"}
_WIDTH = 100


def to_rich(page: Page) -> RenderableType:
    """Render a page for `Console.print`, which adds colour and fits the terminal's width."""
    parts: list[RenderableType] = [Text(one_line(page.headline), _TONES[page.tone])]
    for block in page.summary:
        if (part := _block(block)) is not None:
            parts += ["", part]
    return Group(*parts)


def to_text(page: Page) -> str:
    text = io.StringIO()
    console = Console(file=text, width=_WIDTH, color_system=None, force_jupyter=False)
    console.print(to_rich(page))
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
            return Text("\n".join(lines), overflow="fold")
        case TableBlock():
            return _table(block)
    return None


def _findings(findings: Findings) -> RichTable:
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for finding in findings.items:
        bullet = Text("!", "bold yellow") if finding.warning else Text("-")
        grid.add_row(bullet, Text(one_line(finding.text)))
    return grid


def _table(table: TableBlock) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(table.header, table.numeric, strict=True):
        side = "right" if numeric else "left"
        # A note such as "(lower is better)" gets a line of its own, so that it stays in one piece.
        header = Text(one_line(name).replace(" (", "\n("))
        grid.add_column(header, justify=side, overflow="fold")  # type: ignore[arg-type]
    for position, row in enumerate(table.cells):
        style = "bold" if position == table.highlight else None
        grid.add_row(*(Text(one_line(cell.text)) for cell in row), style=style)
    return grid
