"""Records in, findings out, as pure functions. No MLflow, no drawing."""
