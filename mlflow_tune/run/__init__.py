"""`mlflow-tune run`. Start at `table.py` for one table, or at `study.py` for many."""
