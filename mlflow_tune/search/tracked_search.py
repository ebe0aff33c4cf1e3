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
    """Runs `search` with scikit-learn's exact answers, and stores it in MLflow as it goes.

    Parameters
    ----------
    search : a grid, random or halving search, or any other `BaseSearchCV`. It is never changed.
    name : the parent run's name; by default the strategy, such as "grid".
    experiment, tracking_uri : where to store it; by default where MLflow would.
    tags : more tags for the parent run.
    register_as : register the refit model under this name, with the alias `challenger`.
    seed : for each `random_state` left at None; by default drawn from NumPy's global generator.
    progress : "auto", True or False.
    share_work : do once what candidates have in common. It never changes a result.
    race : after each fold, drop the worse half of the candidates.
    time_budget : seconds after which no new candidate starts.
    resume : a run id, or "last": continue that search, and fit only what it lacks.

    After `fit` it has all that the plain search has, and `run_id_`, `seed_`, `model_uri_`,
    `model_version_` and `search_`, the fitted plain search.
    """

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
        self.race = race
        self.time_budget = time_budget
        self.resume = resume

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Takes what the wrapped search's `fit` takes."""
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
        """The final test: returns the score and logs it. Takes `sample_weight` and `groups`."""
        return self._finished().score_holdout(X, y, **params)

    def register(self, name: str, alias: str | None = "challenger") -> int | None:
        """Register the refit model, and return its version."""
        return self._finished().register(name, alias)

    @property
    def run_id_(self) -> str:
        return self._finished().run_id_

    @property
    def model_uri_(self) -> str | None:
        return self._finished().model_uri_

    @property
    def model_version_(self) -> int | None:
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
