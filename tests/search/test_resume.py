"""Interruptions inside one process. Kills from outside are in test_kills.py."""

import signal

import numpy as np
import pytest
from scipy.stats import randint
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, KFold, RandomizedSearchCV

from mlflow_tune import InputError, TPESearchCV, TrackedSearch
from tests.support.searches import (
    OUTSIDE,
    Scripted,
    X,
    assert_same_results,
    assert_stored_whole,
    children,
    runs,
    scripted_grid,
    y,
)

SPACE = {"level": randint(0, 10_000)}
FOLDS = KFold(3, shuffle=True)
SEARCHES = {
    "grid": scripted_grid(12, cv=FOLDS),
    "random": RandomizedSearchCV(Scripted(), SPACE, n_iter=12, cv=FOLDS),
    "halving": HalvingRandomSearchCV(Scripted(), SPACE, n_candidates=6, min_resources=30, cv=FOLDS),
    "tpe": TPESearchCV(Scripted(), SPACE, n_iter=14, cv=FOLDS),
}


@pytest.fixture
def fits(monkeypatch):
    """Counts the fits; `fits.stop_at = n` sends `fits.signal` during the nth."""

    class Fits:
        count, stop_at, signal = 0, None, signal.SIGINT

    def count(estimator, X):
        Fits.count += 1
        if Fits.count == Fits.stop_at:
            signal.raise_signal(Fits.signal)

    monkeypatch.setattr(OUTSIDE, "hook", count)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield Fits
    signal.signal(signal.SIGINT, before)


def interrupted(client, fits, search, stop_at=20, **options):
    fits.count, fits.stop_at = 0, stop_at
    with pytest.raises(KeyboardInterrupt):
        TrackedSearch(search, **options).fit(X, y)
    fits.count, fits.stop_at = 0, None
    return runs(client, "search")[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_delivers_what_finished_and_registers_nothing(client, fits, caplog, number):
    fits.signal = number
    parent = interrupted(client, fits, scripted_grid(12), register_as="m")
    assert parent.info.status == "KILLED"
    assert [child.info.status for child in children(client, parent.info.run_id)] == ["FINISHED"] * 6
    assert not client.search_registered_models()
    assert f"resume='{parent.info.run_id}'" in caplog.text


@pytest.mark.parametrize("kind", SEARCHES)
def test_resuming_fits_only_what_is_missing_and_ends_as_if_uninterrupted(client, fits, kind):
    parent = interrupted(client, fits, SEARCHES[kind])
    stored = len(children(client, parent.info.run_id))
    resumed = TrackedSearch(SEARCHES[kind], resume="last", register_as="m").fit(X, y)
    fits_to_resume, fits.count = fits.count, 0
    whole = TrackedSearch(SEARCHES[kind], seed=int(parent.data.params["seed"]), reuse=False).fit(
        X, y
    )
    assert stored > 0 and fits_to_resume == fits.count - 3 * stored
    assert resumed.run_id_ == parent.info.run_id
    assert_same_results(resumed.cv_results_, whole.cv_results_)
    assert_stored_whole(client, resumed.run_id_, whole.cv_results_)
    assert resumed.model_version_ == 1


def test_a_candidate_whose_error_ended_the_search_is_tried_again(client, monkeypatch):
    def fail_at_level_2(estimator, X):
        if estimator.level == 2:
            raise MemoryError

    search = scripted_grid(4, error_score="raise")
    with monkeypatch.context() as while_short_of_memory, pytest.raises(MemoryError):
        while_short_of_memory.setattr(OUTSIDE, "hook", fail_at_level_2)
        TrackedSearch(search).fit(X, y)
    resumed = TrackedSearch(search, resume="last").fit(X, y)
    assert_stored_whole(client, resumed.run_id_, resumed.cv_results_)
    assert {run.info.status for run in runs(client)} == {"FINISHED"}
    assert not client.get_run(resumed.run_id_).data.tags.get("tune.error")


def test_resuming_a_finished_search_changes_nothing(client, fits):
    first = TrackedSearch(scripted_grid(), register_as="m").fit(X, y)
    fits.count = 0
    again = TrackedSearch(scripted_grid(), register_as="m", resume=first.run_id_).fit(X, y)
    assert fits.count == 1  # the refit, as nothing is unpickled from the store
    assert (again.model_uri_, again.model_version_) == (first.model_uri_, 1)
    assert again.finished_.record == first.finished_.record
    assert_stored_whole(client, first.run_id_, first.cv_results_)


def test_a_search_that_spent_its_time_budget_keeps_its_winner(client):
    search = scripted_grid(100, seconds=0.03)
    first = TrackedSearch(search, time_budget=0.2).fit(X, y)
    again = TrackedSearch(search, resume="last").fit(X, y)
    assert_same_results(again.cv_results_, first.cv_results_)


def test_last_means_the_newest_search_of_the_same_name(client):
    first = TrackedSearch(scripted_grid(2), name="a").fit(X, y)
    TrackedSearch(scripted_grid(3), name="b").fit(X, y)
    assert (
        TrackedSearch(scripted_grid(2), name="a", resume="last").fit(X, y).run_id_ == first.run_id_
    )


def test_a_different_search_is_refused_by_what_differs(client, fits):
    search = scripted_grid(12)
    run_id = interrupted(client, fits, search, seed=1).info.run_id
    other_rows = np.vstack([X[:-1], X[:1]])
    for part, rows, changes in [
        ("the data", other_rows, {}),
        ("the folds", X, {"cv": 4}),
        ("the estimator", X, {"estimator__seconds": 1e-9}),
        ("the space", X, {"param_grid": {"level": [1, 2]}}),
        ("the scoring", X, {"scoring": "f1"}),
    ]:
        with pytest.raises(InputError, match=f"in {part}\\. "):
            TrackedSearch(clone(search).set_params(**changes), resume=run_id).fit(rows, y)
    with pytest.raises(InputError, match="its seed is 1"):
        TrackedSearch(search, resume=run_id, seed=2).fit(X, y)
    with pytest.raises(InputError, match="not a tracked search"):
        TrackedSearch(search, resume=children(client, run_id)[0].info.run_id).fit(X, y)
    assert (fits.count, client.get_run(run_id).info.status) == (0, "KILLED")


def test_a_search_that_is_still_running_here_is_not_resumed(client, monkeypatch):
    from concurrent.futures import ThreadPoolExecutor

    errors = []

    def try_to_resume(estimator, _):
        if not errors:
            with ThreadPoolExecutor(1) as thread:
                errors.append(None)
                errors.append(thread.submit(rival.fit, X, y).exception())

    rival = TrackedSearch(scripted_grid(2), resume="last")
    monkeypatch.setattr(OUTSIDE, "hook", try_to_resume)
    TrackedSearch(scripted_grid(2)).fit(X, y)
    assert "still running" in str(errors[1])
