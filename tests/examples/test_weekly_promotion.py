"""examples/team, week after week, and six months later."""

import re
import shlex
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from tests.support.searches import runs
from tests.support.team import EXAMPLE, Team

pytestmark = [pytest.mark.slow, pytest.mark.reuses]

GOOD = (EXAMPLE / "features.py").read_text()
POOR = GOOD.replace('X["logins"] / X["seats"]', 'X["seats"]')

# Notes, for each model that is scored outside a search, how many of the rows it had trained on.
SPY = """

import traceback

def _rows(X):
    return set(zip(X["spend"], X["logins"], X["seats"]))

class Engagement(Engagement):
    def fit(self, X, y=None):
        self.trained_ = _rows(X)
        return self

    def transform(self, X):
        callers = {{frame.name for frame in traceback.extract_stack()}}
        if "score_resampled" in callers:
            with open({log!r}, "a") as log:
                print("promote_own" in callers, len(_rows(X) & self.trained_), file=log)
        return super().transform(X)
"""


@pytest.mark.parametrize(
    ("config", "name", "kind"),
    [("tune.yaml", "churn", "key"), ("tune_by_time.yaml", "churn-by-time", "time")],
)
def test_three_weeks_promote_the_better_model_and_never_score_a_trained_row(
    client, tmp_path, config, name, kind
):
    team, log = Team(tmp_path / "team"), tmp_path / "scored.log"
    champions = []
    for week, features in enumerate([POOR, GOOD, POOR], start=1):
        team.commit(features + SPY.format(log=str(log)))
        team.launch(week, config)
        champions.append(int(client.get_registered_model(name).aliases["champion"]))
    assert champions == [1, 2, 2]

    third, second, _ = runs(client, "promotion")
    assert second.data.tags["tune.evidence"] == third.data.tags["tune.evidence"] == kind
    assert third.data.metrics["gain_high"] < 0 < second.data.metrics["gain_low"]
    scored = pd.read_csv(log, sep=" ", names=["for_promotion", "trained_on"])
    assert scored["for_promotion"].sum() >= 5
    assert scored["trained_on"].max() == 0


def test_a_version_leads_to_its_whole_story_and_its_command_repeats_it(client, tmp_path):
    team = Team(tmp_path / "team")
    team.launch(1)
    # An unlucky space, so that the winner is the champion's settings and not in this file at all.
    config = team.folder / "tune.yaml"
    config.write_text(config.read_text().replace("[0.01, 0.1, 1.0]", "[1.0e-6]"))
    team.commit(GOOD)
    team.launch(2)

    version = client.get_model_version("churn", "2")
    search = client.get_run(version.tags["tune.search_run_id"])
    child = client.get_run(version.tags["tune.best_run_id"])
    promotion = client.get_run(version.tags["tune.promotion_run_id"])
    outer = version.tags["tune.run_id"]
    assert (search.info.run_name, search.data.tags["mlflow.parentRunId"]) == (
        "live-settings",
        outer,
    )
    assert child.data.tags["mlflow.parentRunId"] == search.info.run_id
    assert child.data.tags["tune.best"] == "true"
    assert promotion.data.tags["tune.challenger_version"] == "2"
    assert "churn_model:build" in Path(client.download_artifacts(outer, "config.yaml")).read_text()
    commit = team.git("rev-parse", "HEAD")
    assert search.data.tags["mlflow.source.git.commit"] == commit
    assert "'models:/churn/2'" in version.description
    for link in (search.info.run_id, child.info.run_id, promotion.info.run_id, outer, commit):
        assert link in version.description

    team.shell(*shlex.split(re.search(r"^mlflow-tune run .*", version.description, re.M)[0]))
    again = client.get_model_version("churn", "3").tags["tune.search_run_id"]
    assert client.get_run(again).data.metrics["n_reused"] == 0
    rows, params = pd.read_csv(team.export(3)), {"method": "predict_proba"}
    original, repeated = (mlflow.pyfunc.load_model(f"models:/churn/{n}") for n in (2, 3))
    np.testing.assert_array_equal(repeated.predict(rows, params), original.predict(rows, params))
