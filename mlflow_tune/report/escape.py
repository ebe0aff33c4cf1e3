"""Keeps users' text as text in Markdown, spreadsheets and the terminal."""

import re

# The MLflow UI ignores a backslash before these, so they become entities, which any Markdown reads.
_NEED_ENTITIES = r"[\\`<>|&$@]|:(?=\S)"
_NEED_BACKSLASH = r"[*\[\]~#!]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
_MARKDOWN_SIGNS = re.compile(f"({_NEED_ENTITIES})|{_NEED_BACKSLASH}", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def one_line(text: object) -> str:
    """Return `text` without line breaks, and without control codes that a terminal would obey."""
    return _CONTROL.sub(" ", str(text)).strip()


def markdown(text: object) -> str:
    """Escape `text` for use inside a line or a table cell of Markdown."""
    return _MARKDOWN_SIGNS.sub(
        lambda sign: f"&#{ord(sign[0])};" if sign[1] else f"\\{sign[0]}", one_line(text)
    )


def spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
