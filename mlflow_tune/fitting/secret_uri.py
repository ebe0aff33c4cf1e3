"""Keeps a tracking URI's credentials out of the places where scikit-learn shows parameters."""

from typing import Any

from mlflow_tune.tracking.store import without_credentials


class SecretUri(str):
    """The whole URI as a value, but without its credentials when shown."""

    def __repr__(self) -> str:
        return repr(without_credentials(self))


def guarded(uri: Any) -> Any:
    """Any other value stays the very same object, as `clone` demands."""
    has_secret = type(uri) is str and without_credentials(uri) != uri
    return SecretUri(uri) if has_secret else uri
