"""Lets a wrapper stand wherever the search inside it could, and keeps secrets out of its repr."""

from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mlflow_tune.credentials import without_credentials


def _delegated(name: str) -> Any:
    def method(self: "SearchWrapper", X: Any, *args: Any, **params: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.search_, name)(X, *args, **params)

    method.__name__, method.__doc__ = name, f"Call `{name}` on the fitted search."
    return available_if(lambda self: getattr(self._inner(), name))(method)


class SearchWrapper(MetaEstimatorMixin, BaseEstimator):
    """Holds `search` and, once fitted, its fitted copy `search_`."""

    search: Any
    search_: Any

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    # Stored format: this source, docstring included, names the scorer of a search around a wrapper.
    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The fitted search's score. It logs nothing: see `score_holdout`."""
        check_is_fitted(self)
        return self.search_.score(X, y, **params)

    def _inner(self) -> Any:
        return vars(self).get("search_", vars(self).get("search"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._inner(), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._inner(), name)

    def __dir__(self) -> list[str]:
        fitted = (name for name in dir(vars(self).get("search_")) if not name.startswith("_"))
        return sorted({*super().__dir__(), *fitted})

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.search)

    def get_metadata_routing(self) -> Any:
        """Return the wrapped search's metadata routing.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
            Where `fit` sends sample weights, groups and other metadata.
        """
        return self.search.get_metadata_routing()


class SecretUri(str):
    """Holds a whole URI, but leaves the credentials out of its repr."""

    def __repr__(self) -> str:
        return repr(without_credentials(self))


def guarded(uri: Any) -> Any:
    """Wrap a URI that has credentials in a `SecretUri`.

    Any other value stays the very same object, as `clone` demands.
    """
    has_secret = type(uri) is str and without_credentials(uri) != uri
    return SecretUri(uri) if has_secret else uri
