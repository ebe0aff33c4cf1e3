"""The model as it is handed over: an MLflow folder that loads and serves without this package."""
