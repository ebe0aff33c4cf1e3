"""`TrackedSearch`: a scikit-learn search whose every candidate becomes an MLflow run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from mlflow_tune.engine.nesting import inside_search
from mlflow_tune.errors import InputError
from mlflow_tune.search.checks import check_options, check_search
from mlflow_tune.search.delegation import SearchWrapper, guarded
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.search.request import FitRequest
from mlflow_tune.search.resuming import search_to_resume
from mlflow_tune.search.seeds import check_seed, seeded
from mlflow_tune.search.tracked_fit import track_fit
from mlflow_tune.tracking.scope import connect


class TrackedSearch(SearchWrapper):
    """Run a scikit-learn search, and store it in MLflow as it goes.

    The search becomes a parent run, and each candidate a child run as soon as it finishes. The
    refit model is logged too. With the same seeds the results are exactly the plain search's,
    unless `race` or `time_budget` is set.

    Parameters
    ----------
    search : BaseSearchCV
        A grid, random, halving or TPE search, or any other. A copy is fitted, so it never changes.
    name : str, default=None
        The parent run's name; by default the strategy, such as "grid".
    experiment : str, default=None
        The experiment, which is created if need be; by default the one that MLflow would use.
        Under an active run, that run's experiment is used.
    tracking_uri : str, default=None
        The tracking store; by default the one that MLflow would use.
    tags : dict, default=None
        More tags for the parent run.
    register_as : str, default=None
        The name under which to register the refit model, with the alias `challenger`.
    seed : int, default=None
        The seed for each `random_state` left at None; by default drawn from NumPy's global
        generator. XGBoost and LightGBM keep their None, which is itself a fixed seed.
    progress : "auto" or bool, default="auto"
        "auto" shows a bar in a terminal or a notebook, and elsewhere a line every 15 seconds.
        True also prints a last line there, however short the search. False shows nothing.
    share_work : bool, default=True
        Whether to do only once what candidates have in common. It never changes a result.
    reuse : bool, default=True
        Whether to take the scores of candidates that the experiment already holds, in place of
        fitting them again. One of them is fitted again as a check.
    race : bool, default=False
        Whether to drop the worse half of the candidates after each fold. It needs a grid or a
        random search, and can change the winner.
    time_budget : float, default=None
        The seconds after which no new candidate starts. It needs a grid or a random search, and
        can change the winner.
    resume : str, default=None
        The parent run of a search to continue, fitting only what it lacks. "last" is the newest
        search of the same name.

    Attributes
    ----------
    search_ : BaseSearchCV
        The fitted plain search. Its attributes and methods, such as `cv_results_`, `best_params_`
        and `predict`, can be used on this object too.
    seed_ : int
        The seed that repeats the search.
    run_id_ : str
        The id of the parent run.
    model_uri_ : str or None
        The URI of the logged model, or None if there is none, as with `refit=False`.
    model_version_ : int or None
        The model's registered version, or None until it is registered.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch
    >>> X, y = load_iris(return_X_y=True)
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> tracked = TrackedSearch(search, experiment="iris", seed=0).fit(X, y)
    >>> tracked.best_params_
    {'max_depth': 3}
    >>> tracked.predict(X[:2]).tolist()
    [0, 0]
    >>> tracked.register("iris")
    1
    """

    # It changes no result, and stored digests of a search around this one were made without it.
    _undigested = frozenset({"reuse"})

    def __init__(
        self,
        search: Any,
        *,
        name: str | None = None,
        experiment: str | None = None,
        tracking_uri: str | None = None,
        tags: Mapping[str, object] | None = None,
        register_as: str | None = None,
        seed: int | None = None,
        progress: bool | str = "auto",
        share_work: bool = True,
        reuse: bool = True,
        race: bool = False,
        time_budget: float | None = None,
        resume: str | None = None,
    ) -> None:
        self.search = search
        self.name = name
        self.experiment = experiment
        self.tracking_uri = guarded(tracking_uri)
        self.tags = tags
        self.register_as = register_as
        self.seed = seed
        self.progress = progress
        self.share_work = share_work
        self.reuse = reuse
        self.race = race
        self.time_budget = time_budget
        self.resume = resume

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit a seeded copy of the search, and store each candidate as it finishes.

        Inside the folds of another tracked search, it fits as usual but stores nothing.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to search on.
        y : array-like, default=None
            Their true values.
        **params : dict
            Passed to the wrapped search's `fit`, such as `groups` or `sample_weight`.

        Returns
        -------
        TrackedSearch
            This object, fitted.

        Raises
        ------
        InputError
            If the search or an option cannot work, or the run to resume was another search.
        StoreError
            If the store cannot be reached at the start.
        TuneError
            If `register_as` is set and the model cannot be saved.

        Warns
        -----
        TuneWarning
            If the best candidate has a failed fold or a score that is not finite.
        """
        request = self._checked_request()
        if inside_search() or "_is_nested" in vars(self):
            # Within another search's fold, runs would flood the store, and workers have no access.
            self.search_ = seeded(self.search, self.seed).search.fit(X, y, **params)
            return self
        store = connect(self.tracking_uri)
        resumed = search_to_resume(store, self.search, request, self.seed)
        ready = seeded(self.search, resumed.record.setup.seed if resumed else self.seed)
        finished = track_fit(ready, X, y, params, replace(request, tracking_uri=store), resumed)
        self.search_, self.seed_, self.finished_ = ready.search, ready.seed, finished
        return self

    def __sklearn_clone__(self) -> Self:
        """Mark a clone that is made inside a search, since it may be fitted in another process."""
        twin: Self = super().__sklearn_clone__()
        if inside_search() or "_is_nested" in vars(self):
            twin._is_nested = True
        return twin

    def score_holdout(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the refit model on held-out rows, and log that score with its 95% interval.

        This is the final test. Rows that the model has seen are left out.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows that were kept out of `fit`.
        y : array-like, default=None
            Their true values.
        **params : dict
            `sample_weight` for the scorer, and `groups`, which the interval resamples whole.

        Returns
        -------
        float
            The score by the metric that selected the winner, with scikit-learn's sign.

        Raises
        ------
        InputError
            If there is no stored model, or it has seen all or nearly all of the rows.
        """
        return self._finished().score_holdout(X, y, **params)

    def register(self, name: str, alias: str | None = "challenger") -> int | None:
        """Register the refit model, and return its version.

        Registering it twice under one name gives one version.

        Parameters
        ----------
        name : str
            The registered model's name. The model is created if need be.
        alias : str or None, default="challenger"
            The alias to move to this version. None moves no alias.

        Returns
        -------
        int or None
            The version's number, or None if the store has gone down and the request waits on disk.

        Raises
        ------
        InputError
            If there is no usable winner or no stored model, or the registry would refuse the name
            or the alias.
        """
        return self._finished().register(name, alias)

    @property
    def run_id_(self) -> str:
        """Return the id of the parent run."""
        return self._finished().run_id_

    @property
    def model_uri_(self) -> str | None:
        """Return the logged model's URI, `models:/m-…`, or None if the store holds no model."""
        return self._finished().model_uri_

    @property
    def model_version_(self) -> int | None:
        """Return the model's registered version, or None until it is registered."""
        return self._finished().model_version_

    def _finished(self) -> FinishedSearch:
        check_is_fitted(self, "finished_")
        assert self.finished_ is not None
        return self.finished_

    def _checked_request(self) -> FitRequest:
        options = self.get_params(deep=False)
        check_search(options.pop("search"))
        check_seed(options.pop("seed"))
        request = FitRequest(**options)
        check_options(self.search, request)
        if self.register_as and not self.search.refit:
            raise InputError("register_as needs a model, but the search has refit=False: drop one.")
        return request
