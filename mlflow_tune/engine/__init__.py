"""Candidates in, fold results out. Never imports MLflow."""
