"""Promotion, through the command line, on each kind of evidence and against each trap."""

from pathlib import Path

import mlflow.sklearn
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold

from mlflow_tune import TrackedSearch
from mlflow_tune.project.data.splits import in_keyed_holdout
from mlflow_tune.promotion import evidence, rescoring
from mlflow_tune.promotion.promote import promote
from mlflow_tune.tracking.models import fetch_model
from mlflow_tune.tracking.store import Store
from tests.support.churn import run, table
from tests.support.commands import facts_of, invoke
from tests.support.searches import runs

FEATURES = ["signal", "noise"]
KEYED = {"key": "id"}


def refused_run(frame, **keys):
    with pytest.raises(AssertionError, match="no fair evidence") as refusal:
        run(frame, "--promote", **keys)
    return str(refusal.value)


def champion(client):
    version = client.get_registered_model("churn").aliases.get("champion")
    return version and int(version)


def auc(version, rows):
    model = mlflow.sklearn.load_model(f"models:/churn/{version}")
    return get_scorer("roc_auc")(model, rows[list(model.feature_names_in_)], rows["churned"])


def saved(frame, name="fresh.csv"):
    frame.to_csv(name, index=False)
    return name


def from_python(frame, C, columns=FEATURES, cv=3, as_array=False):
    search = GridSearchCV(LogisticRegression(), {"C": [C]}, cv=cv, scoring="neg_log_loss")
    X = frame[columns].to_numpy() if as_array else frame[columns]
    return TrackedSearch(search, register_as="churn", progress=False).fit(X, frame["churned"])


@pytest.fixture(autouse=True)
def quick(monkeypatch, client):
    """The comparison's page, and most resamples, are beside the point here."""
    monkeypatch.setattr("mlflow_tune.comparison.compare.publish", lambda *_: None)
    monkeypatch.setattr("mlflow_tune.search.resampling._RESAMPLES", 30)


def test_by_key_a_better_model_moves_the_alias_and_the_attempt_is_on_record(client):
    run(table(200), weak=True, holdout=KEYED)
    facts_of("promote", "churn", "--force", "the first")
    grown = table(300)
    facts = run(grown, "--promote", "--allow-new-inputs", holdout=KEYED, strength=0.5, seed=2)
    result, held = facts["promotion"], grown[in_keyed_holdout(grown["id"], 0.2)]
    assert (facts["promoted"], result["evidence"], champion(client)) == (True, "key", 2)
    assert (result["challenger_score"], result["champion_score"]) == (auc(2, held), auc(1, held))
    assert 0 < result["gain_low"] < result["gain"] < result["gain_high"]

    entered = next(each for each in facts["searches"] if each["name"] == "live-settings")
    assert (entered["n_candidates"], entered["best_params"]) == (1, {"C": 1.0})
    stored = Path(client.download_artifacts(facts["run_id"], "config.yaml")).read_text()
    assert "live-settings:" in stored

    record = client.get_run(result["run_id"])
    tags = record.data.tags
    assert (record.info.status, tags["mlflow.parentRunId"]) == ("FINISHED", facts["run_id"])
    assert (tags["tune.champion_version"], tags["tune.challenger_version"]) == ("1", "2")
    assert (tags["tune.role"], tags["tune.promoted"]) == ("promotion", "true")
    assert record.data.metrics["gain_low"] == result["gain_low"]
    assert "--version 1 --force REASON" in tags["mlflow.note.content"]
    for version in (client.get_model_version("churn", number) for number in "12"):
        assert version.tags["tune.promotion_run_id"] == result["run_id"]
        assert result["run_id"] in version.description


@pytest.mark.slow
def test_a_worse_model_is_kept_out_until_forced_and_a_dry_run_changes_nothing(client):
    assert run(table(200), "--promote", holdout=KEYED)["promoted"]
    run(table(300), weak=True, holdout={"key": "id", "size": 0.5})
    before = len(runs(client))
    dry = facts_of("promote", "churn", "--dry-run", "--min-gain", "-1")
    assert (dry["would_promote"], dry["promoted"], dry["run_id"]) == (True, False, None)
    assert (len(runs(client)), champion(client)) == (before, 1)

    kept = facts_of("promote", "churn")
    held = table(300)[in_keyed_holdout(table(300)["id"], 0.2)]  # the smaller of the two holdouts
    assert (kept["outcome"], kept["champion_score"], champion(client)) == ("kept", auc(1, held), 1)

    forced = facts_of("promote", "churn", "--force", "<b>audit</b>")
    assert (forced["gain"], champion(client)) == (kept["gain"], 2)
    tags = client.get_run(forced["run_id"]).data.tags
    assert tags["tune.reason"] == "<b>audit</b>"
    assert "<b>" not in tags["mlflow.note.content"]
    assert facts_of("promote", "churn", "--version", 1, "--force", "roll back")["champion"] == 1
    assert len(runs(client, "promotion")) == 4


@pytest.mark.slow
def test_a_random_holdout_or_another_key_of_a_grown_table_is_no_evidence(client):
    run(table(200), "--promote")
    before = len(runs(client))
    assert "holdout: {key: COLUMN}" in refused_run(table(300))
    assert "drawn at random" in refused_run(table(300), holdout=KEYED)
    assert "no fair evidence" in refused_run(table(200), seed=2)
    assert len(runs(client)) == before

    run(table(300), holdout=KEYED)
    result = facts_of("promote", "churn")
    assert (result["outcome"], result["gain"], champion(client)) == ("refused", None, 1)
    assert "--data FILE" in client.get_run(result["run_id"]).data.tags["tune.reason"]
    facts_of("promote", "churn", "--force", "keys from now on")
    assert "by the key 'shop'" in refused_run(table(400), holdout={"key": "shop"})


@pytest.mark.slow
@pytest.mark.reuses
def test_keys_that_were_numbered_anew_do_not_bring_training_rows_back():
    first = table(300)
    run(first, "--promote", holdout=KEYED)
    second = first.assign(id=first["id"] + 1000)
    result = run(second, "--promote", holdout=KEYED)["promotion"]
    new_to_both = in_keyed_holdout(first["id"], 0.2) & in_keyed_holdout(second["id"], 0.2)
    assert result["champion_score"] == auc(1, first[new_to_both])


@pytest.mark.slow
@pytest.mark.reuses
def test_by_time_a_champion_refit_on_all_rows_is_scored_only_after_them_and_the_gap():
    keys = {"cv": {"folds": 2, "time": "day", "gap": "2d"}, "refit_on": "all"}
    run(table(280), "--promote", **keys)
    facts = run(table(320), "--promote", **keys)  # its holdout starts at row 256
    result = facts["promotion"]
    assert (result["evidence"], result["champion_score"]) == ("time", auc(1, table(320)[284:]))
    assert result["challenger_score"] != auc(2, table(320)[284:])  # the model before its refit
    facts_of("promote", "churn", "--force", "the latest")
    assert "Only 2 rows" in refused_run(table(326), **keys)


@pytest.mark.slow
def test_by_key_both_refit_models_are_judged_as_they_were_before_their_refit(client):
    first = run(table(200), "--promote", holdout=KEYED, refit_on="all")
    second = run(table(200)[::-1], holdout=KEYED, refit_on="all", strength=0.01)
    result = facts_of("promote", "churn")
    scores = [result["champion_score"], result["challenger_score"]]
    assert scores == pytest.approx([first["holdout_score"], second["holdout_score"]], abs=1e-12)
    version = client.get_model_version("churn", "2")
    assert (version.tags["tune.refit_on"], "**Refit:**" in version.description) == ("all", True)


@pytest.mark.slow
@pytest.mark.reuses
def test_the_same_holdout_needs_no_file_unless_the_scorer_has_changed(monkeypatch):
    first = run(table(200), "--promote", scoring="f1")
    second = run(table(200), scoring="f1", threshold="f1")
    with monkeypatch.context() as patch:
        patch.setattr(rescoring, "fetch_model", None)
        result = facts_of("promote", "churn", "--dry-run", "--min-gain", 0.5)
    assert (result["evidence"], result["would_promote"]) == ("holdout", False)
    assert result["gain"] == second["holdout_score"] - first["holdout_score"]

    third = run(table(200), scoring="accuracy")
    result = promote("churn", dry_run=True)
    assert result.decision.evidence.rival == third["holdout_score"]
    assert "another scorer" in " ".join(str(result).split())
    Path("table.csv").unlink()
    assert "cannot be read again" in promote("churn", dry_run=True).reason


@pytest.mark.slow
@pytest.mark.reuses
def test_the_same_folds_serve_without_a_holdout_but_not_for_a_threshold():
    first = run(table(200), "--promote", holdout=0)
    second = run(table(200), "--promote", holdout=0, strength=0.5)
    assert first["promotion"]["champion_score"] == 0.5
    assert (first["promoted"], second["promotion"]["evidence"]) == (True, "folds")
    third = run(table(200), "--promote", holdout=0, weak=True)["promotion"]
    assert (third["evidence"], third["outcome"]) == ("folds", "kept")
    assert "no holdout" in refused_run(table(200), holdout=0, threshold="f1")


@pytest.mark.slow
def test_a_first_champion_must_beat_a_constant(client):
    facts = run(table(300), "--promote", weak=True)
    assert (facts["promotion"]["champion_score"], champion(client)) == (0.5, None)


def test_a_file_is_refused_if_it_is_contains_or_overlaps_a_training_table(client):
    from_python(table(200), 0.02)
    assert promote("churn").promoted
    from_python(table(300), 1.0)
    again = table(200).sample(frac=1, random_state=0).iloc[:, ::-1].astype({"noise": "float32"})
    again.to_parquet("again.parquet")
    for path in ("again.parquet", saved(table(900), "all.csv"), saved(table(100, 295), "part.csv")):
        result = facts_of("promote", "churn", "--data", path, "--target", "churned")
        assert (result["outcome"], "was trained on" in result["reason"]) == ("refused", True)
    assert champion(client) == 1
    fresh = saved(table(100, 300)[[*FEATURES, "churned"]])
    result = facts_of("promote", "churn", "--data", fresh)
    assert (result["promoted"], result["evidence"], champion(client)) == (True, "data", 2)


@pytest.mark.slow
def test_a_file_is_read_as_the_run_read_its_own_and_trained_groups_are_left_out():
    keys = {"cv": {"folds": 3, "groups": "shop"}, "holdout": 0}
    run(table(200), "--promote", **keys)
    run(table(200), weak=True, **keys)
    fresh = table(100, 200)
    fresh.loc[:29, "shop"] = 3
    fresh.assign(churned=fresh["churned"].mask(fresh.index == 99)).to_csv(
        "fresh.csv", sep=";", decimal=",", index=False
    )
    result = promote("churn", data="fresh.csv")
    assert result.decision.evidence.rival == auc(1, fresh[30:99])
    assert "Left out 30 rows of groups that were trained on." in result.to_json()["notes"]


def test_models_from_python_are_paired_on_their_folds_or_their_holdout():
    train, test = table(200), table(60, 200)
    first = from_python(train, 0.02)
    promote("churn")
    second = from_python(train, 1.0)
    result = promote("churn", dry_run=True).to_json()
    assert result["evidence"] == "folds"
    assert result["gain"] == pytest.approx(second.best_score_ - first.best_score_)

    third = from_python(train, 1.0, cv=KFold(4))
    assert promote("churn").to_json()["outcome"] == "refused"
    scores = [each.score_holdout(test[FEATURES], test["churned"]) for each in (first, third)]
    result = promote("churn").to_json()
    assert [result["champion_score"], result["challenger_score"]] == scores
    assert (result["evidence"], result["gain_low"] > 0) == ("holdout", True)


@pytest.mark.slow
def test_a_champion_that_other_tools_logged_is_judged_with_a_caveat(client):
    rows = table(200)
    model = LogisticRegression().fit(rows[["noise"]], rows["churned"])
    mlflow.sklearn.save_model(model, "old", pip_requirements=[])
    client.create_registered_model("churn")
    client.create_model_version("churn", Path("old").absolute().as_uri())
    client.set_registered_model_alias("churn", "champion", "1")
    from_python(rows, 1.0, as_array=True)
    result = promote("churn", data=saved(table(80, 200)[[*FEATURES, "churned"]]), target="churned")
    assert result.promoted
    assert "Nothing tells which rows version 1" in result.decision.evidence.notes[0]


@pytest.mark.slow
@pytest.mark.reuses
def test_a_run_promotes_its_own_version_and_is_judged_again_if_the_champion_has_moved(
    client, monkeypatch
):
    from_python(table(200), 1.0)
    judge = evidence.from_records

    def meanwhile(alias):
        def interfering(*arguments, **options):
            client.set_registered_model_alias("churn", alias, "1")
            return judge(*arguments, **options)

        monkeypatch.setattr(evidence, "from_records", interfering)

    meanwhile("challenger")
    assert run(table(200), "--promote")["promotion"]["champion"] == champion(client) == 2
    meanwhile("champion")
    result = run(table(200), "--promote")["promotion"]
    assert (result["previous_champion"], result["outcome"], champion(client)) == (1, "refused", 1)


def test_bad_input_gets_one_message_and_no_run(client):
    from_python(table(100), 1.0)
    fresh = table(50, 100)
    narrow, coded = fresh[["noise", "churned"]], fresh.assign(churned=fresh["id"] % 2)
    cases = {
        "did you mean churn": ["chrun"],
        "no version 9": ["churn", "--version", 9],
        "needs a reason": ["churn", "--force", " "],
        "finite": ["churn", "--min-gain", "nan"],
        "does not exist": ["churn", "--data", "nowhere.csv"],
        "--target COLUMN": ["churn", "--data", saved(fresh)],
        "lacks: signal": ["churn", "--data", saved(narrow, "narrow.csv")],
        "model's classes": ["churn", "--data", saved(coded, "coded.csv"), "--target", "churned"],
    }
    for message, arguments in cases.items():
        result = invoke("promote", *arguments)
        assert (result.exit_code, message in " ".join(result.stderr.split())) == (2, True), message
    assert runs(client, "promotion") == []


@pytest.mark.slow
def test_with_weights_and_groups_on_a_server_that_is_not_the_global_store(server, client):
    def weighted(rows, start=0):
        return table(rows, start).assign(weight=lambda frame: 1 + frame["id"] % 3)

    keys = {"holdout": {"key": "shop"}, "refit_on": "all", "data": {"weight": "weight"}}
    keys |= {"experiment": "weighted-churn", "register_as": "weighted-churn"}
    for rows in (300, 400):
        facts = run(weighted(rows), "--promote", "--tracking-uri", server, **keys)
    result = facts["promotion"]
    assert (result["evidence"], result["challenger_score"]) == ("key", facts["holdout_score"])

    fresh = weighted(80, 400).assign(shop=lambda frame: frame["shop"].mask(frame.index < 20, 3))
    other = 1 if facts["promoted"] else 2
    options = {"version": other, "data": saved(fresh), "tracking_uri": server}
    found = promote("weighted-churn", **options).decision.evidence
    model = fetch_model(Store(server), f"models:/weighted-churn/{other}").estimator
    new = fresh[20:]
    expected = get_scorer("roc_auc")(
        model, new[FEATURES], new["churned"], sample_weight=new["weight"]
    )
    assert found.challenger == expected
    assert client.search_registered_models() == runs(client) == []
