"""Turns a table into the rows, columns and splits that the searches use."""
