"""Gets records to the store: first onto disk, then to MLflow from one writer."""
