"""Writes records to MLflow and reads them back. It never fits anything."""
