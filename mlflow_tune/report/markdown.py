"""Renders a page's summary as Markdown, for a run's description in the MLflow UI."""

import re
from collections.abc import Iterable, Iterator

from mlflow_tune.plain_text import shortened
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
_CUT = "\n\n*There is more than a description can hold.*"


def to_markdown(page: Page, experiment_id: str = "", run_id: str = "", file: str = REPORT) -> str:
    """Render a page's summary, in as many whole lines as a description can hold.

    With `run_id`, it shows the pictures and links to the report among that run's artifacts.
    """
    # The link goes on top, since the UI folds away all but a description's first lines.
    report = _part(Link.to_run("full report", experiment_id, f"{run_id}/artifacts/{file}"))
    headline = escape.markdown(shortened(page.headline, 500)) + (f" · {report}" if run_id else "")
    return within(_LIMIT, f"### {headline}\n\n{as_markdown(page.summary, run_id)}")


def as_markdown(blocks: Iterable[Block], run_id: str = "") -> str:
    paragraphs = ("\n".join(_lines(block, run_id)) for block in blocks)
    return "\n\n".join(filter(None, paragraphs))


def within(limit: int, markdown: str) -> str:
    """Return as many of the first lines as fit in `limit` characters, and say if some are lost."""
    if len(markdown) <= limit:
        return markdown
    kept = markdown[: max(0, limit - len(_CUT))].rpartition("\n")[0]
    if len(fences := list(re.finditer("^```", kept, re.MULTILINE))) % 2:
        kept = kept[: fences[-1].start()]  # half a command would be a wrong one
    return kept and kept.rstrip() + _CUT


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
            yield _code(block)
        case TableBlock():
            yield from _table_lines(block)
        case Picture() if run_id:
            source = f"get-artifact?path={block.path}&run_uuid={run_id}"
            yield f"![{escape.markdown(block.title)}]({source})"


def _code(code: Code) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`*", code.text))))
    if code.label:  # a long block would widen the whole page
        return f"**{escape.markdown(code.label)}:** {fence} {escape.one_line(code.text)} {fence}"
    return f"{fence:`<3}\n{code.text}\n{fence:`<3}"


def _part(part: str | Link) -> str:
    if isinstance(part, Link):
        return f"[{escape.markdown(part.text)}]({part.route})"
    # Between brackets, so that the spaces around a link survive.
    return escape.markdown(f"({part})")[1:-1]


def _unlisted(line: str) -> str:
    """Escape the start of a line, so that a user's name there does not open a list."""
    return re.sub(r"^\s*(\d+(?=[.)]\s)|(?=[-+]))", r"\1\\", line)


def _table_lines(table: TableBlock) -> Iterator[str]:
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
