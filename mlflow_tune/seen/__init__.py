"""Recognises rows that a model has seen, and copies within a table."""
