import json
import shlex
import signal
import subprocess
import time
from pathlib import Path

import mlflow
import pytest

from mlflow_tune.plain_text import program
from tests.support.commands import command, facts_of, invoke, numbers, scores_of, write_config
from tests.support.counted import Counted
from tests.support.needs import ROOT
from tests.support.proxy import faulty_proxy
from tests.support.searches import OUTSIDE, runs

SPACE = {"max_depth": [1, 2, 3], "max_features": [1]}
SEARCHES = {"grid": {"space": SPACE}, "random": {"space": SPACE, "n_iter": 3}}
PROGRAM = program("mlflow-tune")  # which depends on whether the environment is activated
MODEL = "tests.support.counted.Counted"


@pytest.fixture(autouse=True)
def fits(monkeypatch):
    monkeypatch.setattr(Counted, "fits", [])
    return Counted.fits


def config(frame=None, **keys):
    return write_config(
        frame, **{"model": MODEL, "searches": SEARCHES, "seed": None, "reuse": False, **keys}
    )


def stopped(monkeypatch, after, *arguments):
    """Ctrl-C at a given fit. Returns the arguments of the command that it says to resume with."""
    with monkeypatch.context() as patch:
        patch.setattr(OUTSIDE, "stop_after", after)
        result = invoke("run", *arguments)
    assert result.exit_code == 130
    return shlex.split(result.stderr.splitlines()[-1].strip().removeprefix(PROGRAM))


@pytest.mark.slow
def test_a_stopped_run_resumes_as_a_whole_and_only_once(client, monkeypatch, fits):
    resume = stopped(monkeypatch, 14, config(), "--experiment", "it's mine")
    (outer,) = runs(client, "comparison")
    assert outer.info.status == "KILLED"
    assert not client.search_registered_models()
    missing = 6 - len(runs(client, "candidate"))
    assert 0 < missing < 3

    fits.clear()
    facts = facts_of(*resume)
    assert len(fits) == 3 * missing + 2  # and each search's refit
    assert facts["run_id"] == outer.info.run_id
    assert (len(runs(client)), {each.info.status for each in runs(client)}) == (9, {"FINISHED"})

    again = facts_of(*resume[:-1], "last")
    assert (scores_of(again), again["model_version"]) == (scores_of(facts), 1)
    scorings = [
        client.get_metric_history(each.info.run_id, "holdout_score")
        for each in runs(client, "search")
    ]
    assert sum(map(len, scorings)) == len(client.search_model_versions()) == 1

    whole = facts_of("run", "tune.yaml", "--seed", outer.data.tags["tune.seed"])
    assert scores_of(whole) == scores_of(facts)


@pytest.mark.slow
def test_resuming_makes_no_second_version_of_a_thresholded_and_refit_model(client):
    path = config(threshold="f1", refit_on="all", seed=3)
    first, again = facts_of("run", path), facts_of("run", path, "--resume", "last")
    assert again["model_version"] == len(client.search_model_versions()) == 1
    assert (scores_of(again), again["threshold"]) == (scores_of(first), first["threshold"])


def test_resuming_refuses_and_says_what_differs(client, monkeypatch):
    resume = stopped(monkeypatch, 4, config())
    before = {each.info.run_id: each.info.status for each in runs(client)}
    other_space = SEARCHES | {"grid": {"space": {"max_depth": [9]}}}
    for change, message in [
        ({"frame": numbers(seed=5)}, "the data"),
        ({"cv": 4}, "the folds (cv.folds)"),
        ({"scoring": "f1"}, "the scoring"),
        ({"model": "DecisionTreeClassifier"}, "the estimator"),
        ({"searches": other_space}, "the space (searches.grid.space.max_depth)"),
        ({"seed": 2**31}, "its seed is"),
    ]:
        config(**change)
        result = invoke(*resume)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert {each.info.run_id: each.info.status for each in runs(client)} == before


def test_resuming_refuses_a_model_whose_code_has_changed(client, monkeypatch):
    resume = stopped(monkeypatch, 4, config())
    monkeypatch.setitem(Counted.__init__.__kwdefaults__, "min_samples_leaf", 9)
    result = invoke(*resume)
    assert (result.exit_code, "in the estimator" in result.stderr) == (2, True)
    assert [each.info.status for each in runs(client, "comparison")] == ["KILLED"]


def test_resuming_runs_nothing_that_the_store_names(client, monkeypatch):
    resume = stopped(monkeypatch, 4, config())
    Path("planted.py").write_text("open('executed.txt', 'w')")
    client.log_text(resume[-1], "data: table.csv\nmodel: planted:build", "config.yaml")
    assert invoke(*resume).exit_code == 2
    assert not Path("executed.txt").exists()


def test_there_must_be_something_to_resume(client):
    result = invoke("run", config(), "--resume", "last")
    assert (result.exit_code, runs(client)) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_process_resumes(client, monkeypatch, stop):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    path = config(seed=1)
    with monkeypatch.context() as patch:
        patch.setenv("COUNTED_HANGS_AFTER", "14")
        process = subprocess.Popen(command("run", path), stderr=subprocess.PIPE, text=True)
    while not Path("hanging").exists() and process.poll() is None:
        time.sleep(0.1)
    process.send_signal(stop)
    said = process.communicate(timeout=120)[1]
    if stop == signal.SIGTERM:
        (outer,) = runs(client, "comparison")
        assert (process.returncode, outer.info.status) == (130, "KILLED")
        assert f"{PROGRAM} run tune.yaml --resume {outer.info.run_id}" in said
    assert facts_of("run", path, "--resume", "last")["model_version"] == 1
    assert (len(runs(client)), {each.info.status for each in runs(client)}) == (9, {"FINISHED"})


@pytest.mark.slow
def test_a_run_that_outlives_its_store_exits_1_and_sync_completes_it(server, fits):
    with faulty_proxy(server) as proxy:
        proxy.fault = lambda path: "down" if len(fits) > 4 else None
        store = ["--tracking-uri", proxy.uri]
        path = config(experiment="outlived", searches={"grid": SEARCHES["grid"]})
        result = invoke("run", path, *store, "--json")
        facts = json.loads(result.stdout)
        assert (result.exit_code, facts["winner"], facts["model_version"]) == (1, "grid", None)
        assert "mlflow-tune sync" in facts["error"]
        proxy.fault = lambda path: None
        assert facts_of("sync", *store)["remaining"] == 0
    client = mlflow.MlflowClient(server, server)
    stored = runs(client, None, [client.get_experiment_by_name("outlived").experiment_id])
    assert [each.info.status for each in stored] == ["FINISHED"] * 5
    version = client.get_model_version_by_alias("outlived", "challenger")
    assert float(version.tags["tune.holdout_score"]) == facts["holdout_score"]


def study(**keys):
    Path("sets").mkdir(exist_ok=True)
    for seed, name in enumerate(["first", "second [b]"]):
        numbers(seed=seed).to_csv(f"sets/{name}.csv", index=False)
    Path("sets/broken.csv").write_text("a,b\n1,2\n3,4\n")
    data = {"path": None, "each": "sets/*.csv"}
    return config(data=data, searches={"grid": SEARCHES["grid"]}, **keys)


@pytest.mark.slow
def test_a_study_reports_a_bad_data_set_goes_on_and_resumes(client, monkeypatch, fits):
    resume = stopped(monkeypatch, 16, study())
    fits.clear()
    facts = facts_of(*resume)
    assert len(fits) == 3 * 2 + 2 + 1  # two candidates, two refits and the audit
    assert [each["name"] for each in facts["data_sets"]] == ["first", "second [b]"]
    assert "Unknown column 'churned'" in facts["failures"]["broken"]
    (outer,) = runs(client, "analysis")
    assert (outer.info.run_id, outer.info.status) == (facts["run_id"], "FINISHED")
    assert {each.info.run_name for each in runs(client, "search")} == {
        "first/grid",
        "second [b]/grid",
    }
    assert not client.search_registered_models()

    repeated = facts_of("run", f"runs:/{facts['run_id']}/config.yaml", "--no-reuse")
    assert [*map(scores_of, repeated["data_sets"])] == [*map(scores_of, facts["data_sets"])]


@pytest.mark.slow
def test_a_study_takes_other_files_and_registers_when_asked(client):
    facts_of("run", study(), "--data", "sets/f*.csv", "--register-as", "churn")
    assert [each.name for each in client.search_registered_models()] == ["churn-first"]


@pytest.mark.parametrize(
    "options", [["--scoring", "f2"], ["--target", "nothing"], ["--data", "no/*.csv"], ["--promote"]]
)
def test_a_study_that_cannot_work_creates_no_run(client, options):
    assert (invoke("run", study(), *options).exit_code, runs(client)) == (2, [])
