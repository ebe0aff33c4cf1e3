"""Findings to the terminal, Markdown and HTML."""
