"""The base class through which a comparison, an analysis and a promotion show themselves."""

from typing import TYPE_CHECKING

from rich.console import RenderableType

from mlflow_tune.report.html import UrlOf, to_html, to_notebook
from mlflow_tune.report.page import Page, Picture
from mlflow_tune.report.terminal import to_rich, to_text

if TYPE_CHECKING:
    import pandas as pd


class ShownResult:
    """A result that shows its `page` in a terminal, in a notebook and as HTML."""

    def __init__(self, page: Page, url_of: UrlOf | None = None) -> None:
        self.page = page
        self._url_of = url_of

    @property
    def pictures(self) -> dict[str, Picture]:
        """The pictures by name. Each has its `title`, its `png` and its numbers as `frame`."""
        return {picture.name: picture for picture in self.page.pictures}

    @property
    def frames(self) -> "dict[str, pd.DataFrame]":
        """The numbers behind each picture."""
        return {name: picture.frame for name, picture in self.pictures.items()}

    def to_html(self) -> str:
        """Return the report as a self-contained HTML document, with links if there is a server."""
        return to_html(self.page, self._url_of)

    def __repr__(self) -> str:
        return to_text(self.page)

    def __rich__(self) -> RenderableType:
        return to_rich(self.page)

    def _repr_html_(self) -> str:
        return to_notebook(self.page, self._url_of)
