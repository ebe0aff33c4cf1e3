"""Two of the reference cases, run from `examples/`."""

import warnings

import pytest
from sklearn.base import clone

from examples import errors_and_failures, nested_pipeline
from mlflow_tune import InputError, TrackedSearch
from tests.support.searches import assert_same_results, assert_stored_whole, children, runs


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_pipeline_with_nested_names(client, caplog):
    first, second = nested_pipeline.main()
    assert [len(children(client, each.run_id_)) for each in (first, second)] == [21, 42]
    logged = client.get_run(second.run_id_).data.params["seed.clf__random_state"]
    plain = clone(nested_pipeline.behind_pca).set_params(estimator__clf__random_state=int(logged))
    plain.fit(nested_pipeline.X, nested_pipeline.y)
    assert_same_results(second.cv_results_, plain.cv_results_)
    assert_stored_whole(client, second.run_id_, plain.cv_results_)
    sgd = [c for c in children(client, second.run_id_) if c.data.params["clf__solver"] == "sgd"]
    assert all("ConvergenceWarning" in child.data.tags["tune.warnings"] for child in sgd)
    summaries = [
        line for line in caplog.messages if line.startswith("pca: ") and "Stochastic" in line
    ]
    assert len(summaries) == 1


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        ({"scoring": "accuracy_score"}, "did you mean accuracy?"),
        ({"param_grid": {"clf__alpah": [0.1]}}, "did you mean clf__alpha?"),
    ],
)
def test_a_mistyped_name_gets_the_right_one_before_any_run(client, mistake, fix):
    search = clone(nested_pipeline.behind_pca).set_params(**mistake)
    with pytest.raises(InputError) as raised:
        TrackedSearch(search).fit(nested_pipeline.X, nested_pipeline.y)
    assert fix in str(raised.value)
    assert not runs(client)


def test_a_table_of_errors_reads_lower_is_better(client):
    comparison = errors_and_failures.table_of_errors()
    both = (errors_and_failures.grid, errors_and_failures.draws)
    fitted = (clone(each).fit(errors_and_failures.X, errors_and_failures.y) for each in both)
    plain = max(fitted, key=lambda each: each.best_score_)
    assert comparison.winner.best_params_ == plain.best_params_
    assert client.get_run(comparison.winner.run_id_).data.metrics["best_score"] == plain.best_score_
    text = str(comparison)
    assert "lower is better" in text and f" {-plain.best_score_:.4g}" in text
    assert any("heat" in name for name in comparison.frames)


def test_failing_candidates_are_four_failed_children_and_a_summary(client, caplog):
    tracked = errors_and_failures.failing_candidates()
    failed = [c for c in children(client, tracked.run_id_) if c.info.status == "FAILED"]
    assert [child.data.params["l1_ratio"] for child in failed] == ["1"] * 4
    assert all("lbfgs" in child.data.tags["tune.error"] for child in failed)
    assert "4 of 8 candidates failed" in caplog.text
    with warnings.catch_warnings(action="ignore"):
        plain = clone(errors_and_failures.logistic)
        plain.fit(errors_and_failures.one_hot, errors_and_failures.is_severe)
    assert_same_results(tracked.cv_results_, plain.cv_results_)
