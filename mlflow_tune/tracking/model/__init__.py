"""The model as it is handed over: an MLflow folder that loads and serves without this package."""

from mlflow_tune.tracking.model.folder import StoredModel, fetch_model, load_model, save_model

__all__ = ["StoredModel", "fetch_model", "load_model", "save_model"]
