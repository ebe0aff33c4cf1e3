"""Each state of a run, read from the screen with nothing unfolded, and every link followed."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import churn
from tests.support.browser import Tab, chromium
from tests.support.commands import invoke
from tests.support.gated import GATE, environment, gated_config, start_run, until
from tests.support.needs import ROOT
from tests.support.servers import free_port, is_healthy
from tests.support.ui import DESCRIPTION

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def run_named(store, experiment, name):
    found = store.get_experiment_by_name(experiment)
    runs = found and store.search_runs([found.experiment_id], f"run_name LIKE '{name}'")
    return runs[0] if runs else None


def route(run):
    return f"experiments/{run.info.experiment_id}/runs/{run.info.run_id}"


def note(run):
    return run.data.tags.get("mlflow.note.content", "") if run else ""


def test_a_run_midway_stopped_and_resumed_by_the_launcher(store, tab):
    config = gated_config(experiment="story")
    process = start_run(config)
    try:
        until(lambda: "4 of 8" in note(run_named(store, "story", "%:__ story")))
        outer, search = run_named(store, "story", "%:__ story"), run_named(store, "story", "first")
        shown = tab.read(route(outer), "running")
        assert re.search(
            r"Running: 4 of 8 candidates done \(2 failed\), about .* left · as of .* UTC", shown
        )
        assert re.search(r"Leading: max_depth=\d, with accuracy 0\.\d+", shown)
        assert "Still to come: second" in shown
        assert "2 of 4 candidates failed: ValueError: A depth of 100 is too much" in shown
        assert outer.data.params["run.data"] == "table.csv" and outer.data.metrics["best_so_far"]
        tab.follow_links()
        assert "Running: 4 of 6 candidates done" in tab.read(route(search), "running-search")
        runs = f"experiments/{outer.info.experiment_id}/runs"
        assert "Running" in tab.read(runs, "running-experiment")
        note_of_a_person = f"{note(store.get_run(outer.info.run_id))}\n\nAsk Ana before you ship."
        store.set_tag(outer.info.run_id, "mlflow.note.content", note_of_a_person)
    finally:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130

    shown = tab.read(route(outer), "stopped")
    assert "Stopped: 4 of 8 candidates finished and are stored" in shown
    assert f"run tune.yaml --resume {outer.info.run_id}" in shown
    assert "Stopped: 4 of 6" in tab.read(route(search), "stopped-search")
    child = run_named(store, "story", "#2 %")
    assert "Failed on 3 of 3 folds: ValueError: A depth of 100" in tab.read(route(child), "child")

    GATE.touch()
    launch = ["run", str(ROOT), "--env-manager", "local", "--experiment-name", "story"]
    launch += ["-P", f"config={config}", "-P", "resume=last"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        [sys.executable, "-m", "mlflow", *launch], env=environment(PATH=path), check=True
    )
    launcher = run_named(store, "story", "resume of % story")
    assert f"This launch resumed the run {outer.info.run_name}" in tab.read(
        route(launcher), "launcher"
    )
    assert [outer.info.run_id in each for each in tab.follow_links()] == [True]
    shown = tab.read(route(outer), "resumed")
    assert "Version 1 of story is registered" in shown and "Best model: GatedTree" in shown
    text = note(store.get_run(outer.info.run_id))
    assert "Ask Ana before you ship." in text and "Stopped" not in text


def test_a_run_whose_candidates_all_fail(store, tab):
    assert invoke("run", gated_config([100, 200], experiment="broken")).exit_code == 1
    for name in ("% broken", "first"):
        shown = tab.read(route(run_named(store, "broken", name)), f"failed-{name[-1]}")
        assert "Failed: all 2 candidates of first failed" in shown and "Traceback" not in shown
        assert (
            "2 of 2 candidates failed: ValueError: A depth" in shown and "start a new run" in shown
        )
        tab.follow_links()


def test_two_weeks_in_the_experiment_the_models_tab_and_the_registry(store, tab):
    keys = {
        "holdout": {"size": 0.25, "key": "id"},
        "experiment": "weeks",
        "register_as": "Ana's (b)",
    }
    searches = {"grid": {"space": {"C": [1e-6, 0.01, 1.0]}}}
    weeks = [
        churn.run(churn.table(rows), "--promote", weak=weak, searches=searches, **keys)
        for rows, weak in [(300, False), (400, True)]
    ]
    assert [each["promoted"] for each in weeks] == [True, False]
    first, second = (store.get_run(each["run_id"]) for each in weeks)
    experiment = f"experiments/{first.info.experiment_id}"

    shown = tab.read(route(second), "rejected")
    assert shown.startswith("Version 1 of Ana's (b) stays live: version 2 was not promoted")
    assert "Best model: LogisticRegression with C=" in shown and "roc_auc 0." in shown
    tab.follow_links()

    shown = tab.read(f"{experiment}/runs", "experiment")
    assert re.search(
        r"Latest: LogisticRegression, roc_auc 0\.\d+, holdout 0\.\d+\. Version 1", shown
    )
    listed = tab.page.locator(DESCRIPTION).first.text_content()
    assert first.info.run_name in listed and second.info.run_name in listed
    assert first.info.run_name != second.info.run_name
    tab.follow_links()
    store.create_run(first.info.experiment_id, run_name="by hand")
    tab.click("All runs, without candidates")
    rows = tab.table("best_score", first.info.run_name, "all-runs")
    assert second.info.run_name in rows and "by hand" in rows and "#0 C" not in rows
    assert f"{weeks[0]['holdout_score']:.2f}"[:3] in rows

    search = store.get_run(first.data.tags["tune.winner_run_id"])
    assert tab.read(route(search), "search").startswith("LogisticRegression: roc_auc 0.")
    tab.click("all candidates, best first")
    rows = tab.table("mean_test_score", "#2 C=1.0", "candidates")
    children = store.search_runs(
        [first.info.experiment_id],
        f"tags.mlflow.parentRunId = '{search.info.run_id}'",
        order_by=["metrics.mean_test_score DESC"],
    )
    assert re.findall(r"#\d(?= C=)", rows) == [each.info.run_name[:2] for each in children]

    tab.open(f"{experiment}/models")
    tab.page.set_viewport_size({"width": 2400, "height": 800})
    rows = tab.table(
        "Registered models", f"grid-{search.info.run_id[:6]}-LogisticRegression", "models"
    )
    assert "Ana's (b)" in rows and "v1" in rows and "v2" in rows
    tab.page.set_viewport_size({"width": 1400, "height": 800})

    shown = tab.read("models/Ana's%20(b)", "registry")
    assert re.match(r"Live: Version 1 has the alias champion. Promoted on .* a constant", shown)
    assert re.search(r"Version 2.*Not promoted on .* worse than version 1", shown, re.S)
    tab.page.get_by_text(re.compile("^Predicts churned")).first.wait_for()
    tab.follow_links()
    shown = tab.read("models/Ana's%20(b)/versions/2", "version")
    assert shown.startswith("Predicts churned (no or yes) with LogisticRegression. It scores")
    assert "where a constant prediction scores 0.5000" in shown
    tab.follow_links()


def test_the_printed_command_starts_a_ui_that_shows_the_printed_address(client, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # as under `make demo`, with no environment active
    GATE.touch()
    lines = dict(re.findall(r"^(.*?): (.*)$", invoke("run", gated_config([1])).stdout, re.M))
    port = free_port()
    uri, words = f"http://127.0.0.1:{port}", shlex.split(lines["Start the MLflow UI"])
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    ui = subprocess.Popen([*words, "--port", str(port), "--workers", "1"], start_new_session=True)
    try:
        until(lambda: is_healthy(uri))
        with chromium() as browser:
            tab = Tab(browser, uri)
            tab.page.goto(lines["Then open the run"].replace(":5000", f":{port}"))
            tab.page.get_by_text("Version 1 of table is registered").first.wait_for()
    finally:
        os.killpg(ui.pid, signal.SIGKILL)
        ui.wait()
