"""Renders a page's summary as Markdown, for a run's description in the MLflow UI."""

import re
from collections.abc import Iterator

from mlflow_tune.report import escape
from mlflow_tune.report.page import (
    Block,
    Cell,
    Code,
    Findings,
    Heading,
    Link,
    Page,
    Paragraph,
    Picture,
    TableBlock,
)

REPORT = "report.html"
_LIMIT = 7800  # MLflow cuts a tag at 8,000 characters; the ids of undelivered runs may yet grow
_CUT = "\n*There is more than a description can hold.*\n"


def to_markdown(page: Page, experiment_id: str = "", run_id: str = "") -> str:
    """Render a page's summary, in as many whole lines as a description can hold.

    With `run_id`, it shows the pictures and links to the report among that run's artifacts.
    """
    # The link goes on top, since the UI folds away all but a description's first lines.
    report = escape.run_link("full report", experiment_id, f"{run_id}/artifacts/{REPORT}")
    text = f"### {escape.markdown(page.headline[:500])}{f' · {report}' if run_id else ''}\n"
    for block in page.summary:
        for line in ("", *_lines(block, run_id)):
            if len(text) + len(line) >= _LIMIT - len(_CUT):
                return text + _CUT
            text += f"{line}\n"
    return text


def _lines(block: Block, run_id: str) -> Iterator[str]:
    match block:
        case Heading():
            yield f"#### {escape.markdown(block.text)}"
        case Paragraph():
            label = f"**{escape.markdown(block.label)}:** " if block.label else ""
            yield label + _unlisted("".join(map(_part, block.parts)))
        case Findings():
            for finding in block.items:
                label = "**Warning:** " if finding.warning else ""
                yield f"- {label}{_unlisted(escape.markdown(finding.text))}"
        case Code():
            fence = "`" * max(3, 1 + max(map(len, re.findall("`*", block.text))))
            yield f"{fence}\n{block.text}\n{fence}"
        case TableBlock():
            yield from table_lines(block)
        case Picture() if run_id:
            source = f"get-artifact?path={block.path}&run_uuid={run_id}"
            yield f"![{escape.markdown(block.title)}]({source})"


def _part(part: str | Link) -> str:
    if isinstance(part, Link):
        return escape.run_link(part.text, part.experiment_id, part.run_id)
    # Between brackets, so that the spaces around a link survive.
    return escape.markdown(f"({part})")[1:-1]


def _unlisted(line: str) -> str:
    """Escape the start of a line, so that a user's name there does not open a list."""
    return re.sub(r"^\s*(\d+(?=[.)]\s)|(?=[-+]))", r"\1\\", line)


def table_lines(table: TableBlock) -> Iterator[str]:
    """Yield the Markdown of a table, with the padding and the margin that the UI leaves out."""
    header = _row([escape.markdown(name) for name in table.header])
    yield header + "\n|" + "".join("---:|" if right else ":---|" for right in table.numeric)
    for position, cells in enumerate(table.cells):
        yield _row([_cell(cell, bold=position == table.highlight) for cell in cells])
    yield "\n<p></p>"


def _cell(cell: Cell, bold: bool) -> str:
    text = _part(cell.link) if cell.link else escape.markdown(cell.text)
    if cell.order is not None:
        text = text.replace(" ", "\N{NO-BREAK SPACE}")
    return f"**{text}**" if bold and text else text


def _row(cells: list[str]) -> str:
    return f"| {' &emsp;| '.join(cells)} |"
