"""Resuming a `run --promote`, which has added the champion's settings as a search."""

from pathlib import Path
from unittest.mock import Mock

import pytest

from mlflow_tune import promote
from mlflow_tune.run import champion_search, one_table
from tests.support.churn import run, table
from tests.support.searches import runs


@pytest.mark.slow
@pytest.mark.parametrize("entrant", ["live-settings", "champion", None])
@pytest.mark.reuses
def test_a_stopped_run_resumes_whoever_has_become_the_champion(client, monkeypatch, entrant):
    """The first release stored that search under the name `champion`."""
    had_champion = entrant is not None
    run(table(200), *["--promote"] * had_champion, strength=0.5)
    run(table(200), strength=2.0)
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Stopped"):
        patch.setattr(one_table, "pick_winner", Mock(side_effect=KeyboardInterrupt))
        patch.setattr(champion_search, "_NAME", entrant)
        run(table(200), "--promote", strength=3.0)
    promote("churn", version=2, force="It is needed today.")
    fitted = {each.info.run_id for each in runs(client, "candidate")}

    resumed = run(table(200), "--promote", "--resume", "last", strength=3.0)
    assert {each.info.run_id for each in runs(client, "candidate")} == fitted
    assert [each["name"] for each in resumed["searches"]][1:] == [entrant] * had_champion
    assert (resumed["model_version"], resumed["promotion"]["previous_champion"]) == (3, 2)
    assert run(table(200), "--resume", resumed["run_id"], strength=3.0)["model_version"] == 3


@pytest.mark.slow
@pytest.mark.reuses
def test_resuming_runs_no_code_that_only_the_stored_champion_search_names(client):
    run(table(200), "--promote", strength=0.5)
    run_id = run(table(200), "--promote")["run_id"]
    stored = Path(client.download_artifacts(run_id, "config.yaml")).read_text()
    assert stored.count("[0.5]") == 1
    Path("planted.py").write_text("open('ran', 'w').close()\ndef build(): pass")
    client.log_text(run_id, stored.replace("[0.5]", "[{factory: 'planted:build'}]"), "config.yaml")
    with pytest.raises(AssertionError, match=r"differs in searches\.live-settings"):
        run(table(200), "--resume", run_id)
    assert not Path("ran").exists()
