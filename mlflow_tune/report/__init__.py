"""Holds `Page`, its renderers for the terminal, Markdown and HTML, and shared wording."""
