"""Renders a page as HTML that needs no network: a whole document, or a piece of a notebook."""

import base64
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from mlflow_tune.report.page import Page

if TYPE_CHECKING:
    from jinja2 import Environment

RunUrl: TypeAlias = Callable[[str, str], str | None]  # from an experiment's and a run's id


def to_html(page: Page) -> str:
    """Render a page as a document. It has no links, which MLflow's viewer would not follow."""
    return _templates().get_template("document.html").render(page=page, run_url=None)


def to_notebook(page: Page, run_url: RunUrl | None = None) -> str:
    """Render a page for a notebook, with its details folded and its styles kept to itself."""
    return _templates().get_template("page.html").render(page=page, run_url=run_url, folded=True)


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
    return templates
