"""Renders a page as HTML that needs no network: a whole document, or a piece of a notebook."""

import base64
import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from mlflow_tune.report.page import Page

if TYPE_CHECKING:
    from jinja2 import Environment

_WIDEST_WORD = 40  # in characters: a longer one would not fit on a phone

UrlOf: TypeAlias = Callable[[str], str | None]  # from a route to its address, if it has one


def to_html(page: Page, url_of: UrlOf | None = None) -> str:
    """Render a page as a document. It has links only with `url_of`."""
    return _templates().get_template("document.html").render(page=page, url_of=url_of)


def to_notebook(page: Page, url_of: UrlOf | None = None) -> str:
    """Render a page for a notebook, with its details folded and its styles kept to itself."""
    return _templates().get_template("page.html").render(page=page, url_of=url_of, folded=True)


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    templates = Environment(
        loader=PackageLoader("mlflow_tune.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["unbroken"] = _unbroken
    return templates


def _unbroken(text: str) -> str:
    """Return `text` as HTML in which no line ends inside a word such as `1e-05`."""
    from markupsafe import Markup

    whole = Markup('<span class="word">{}</span>')
    return Markup().join(
        whole.format(word) if "-" in word[1:] and len(word) <= _WIDEST_WORD else word
        for word in re.split(r"(\s+)", text)
    )
