"""`mlflow-tune run`. Start at `one_table.py`, or at `many_tables.py` for a study."""
