"""MLflow's own evaluation, and its settings that forbid pickles."""

import pickle
import subprocess
import sys

import cloudpickle
import mlflow
import pytest

from mlflow_tune import TuneError, evaluate, promote, score_holdout
from tests.support.evaluated import customers, encoded, tracked, two_classes

X, NUMBER = customers(400)
Y = two_classes(NUMBER)


@pytest.mark.slow
@pytest.mark.parametrize("evaluators", [None, "default"])
def test_mlflow_evaluates_our_model_as_it_does_its_own(client, evaluators):
    search = tracked(encoded(), X[:200], Y[:200], register_as="m")
    options = {"serialization_format": "cloudpickle", "pip_requirements": []}
    with mlflow.start_run():
        theirs = mlflow.sklearn.log_model(search.best_estimator_, name="theirs", **options)
    data = X[200:].assign(y=Y[200:])
    ours, theirs = (
        mlflow.models.evaluate(
            uri, data, targets="y", model_type="classifier", evaluators=evaluators
        )
        for uri in ("models:/m/1", theirs.model_uri)
    )
    assert {"roc_auc", "log_loss"} <= ours.metrics.keys() and ours.metrics == theirs.metrics
    assert "roc_curve_plot" in ours.artifacts and ours.artifacts.keys() == theirs.artifacts.keys()
    assert len(client.get_metric_history(ours.run_id, "accuracy_score")) == 1

    as_function = mlflow.models.evaluate(
        lambda X: search.predict(X), data, targets="y", model_type="classifier"
    )
    assert as_function.metrics["accuracy_score"] == ours.metrics["accuracy_score"]


@pytest.mark.slow
def test_importing_mlflow_imports_nothing_of_ours():
    code = "import sys, mlflow; print([name for name in sys.modules if 'mlflow_tune' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["PICKLE_DESERIALIZATION", "MODEL_CODE_EXECUTION"])
def test_nothing_is_unpickled_where_mlflow_forbids_it(client, monkeypatch, name):
    search = tracked(encoded(), X[:200], Y[:200], register_as="m")
    X[200:].join(Y).to_csv("new.csv", index=False)
    setting, unpickled = f"MLFLOW_ALLOW_{name}", []
    monkeypatch.setenv(setting, "False")
    for module in (pickle, cloudpickle):
        for function in ("load", "loads"):
            monkeypatch.setattr(module, function, unpickled.append)

    with pytest.raises(Exception, match=setting):
        mlflow.pyfunc.load_model("models:/m/1")
    for function in (score_holdout, evaluate):
        with pytest.raises(TuneError, match=setting):
            function(search.run_id_, X[200:], Y[200:])
    refused = promote("m", data="new.csv")
    assert not refused.promoted and setting in refused.reason
    assert not unpickled
