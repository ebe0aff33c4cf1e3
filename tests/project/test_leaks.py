"""No split lets a model score on what it has seen: copies, one patient's rows, or the target."""

import numpy as np
import pandas as pd
import pytest

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.data.splits import FixedFolds
from mlflow_tune.project.plan import make_plan
from tests.support.commands import facts_of, numbers, plan_for, write_config
from tests.support.searches import runs


def coin_flips(rows=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 4)).round(4), columns=list("abcd"))
    return frame.assign(churned=random.choice(["yes", "no"], rows))


def patients():
    """Each has four visits, which look alike and share a label that is pure chance."""
    frame = coin_flips(100).loc[np.arange(400) // 4].reset_index(names="patient_id")
    frame[list("abcd")] += np.random.default_rng(1).normal(0, 0.01, (400, 4)).round(4)
    return frame


def sides(plan):
    folds = plan.folds.split(plan.train.X, plan.train.y)
    return [(plan.train, plan.holdout), *(map(plan.train.take, split) for split in folds)]


def notes(plan):
    return " ".join(plan.notes)


def test_coin_flips_that_are_each_present_twice_score_as_chance(client):
    twice = pd.concat([coin_flips()] * 2).sample(frac=1, random_state=0)
    facts = facts_of("run", write_config(twice, model="forest", budget=1, scoring="accuracy"))
    assert facts["holdout_score"] < 0.65
    assert all(search["best_score"] < 0.65 for search in facts["searches"])


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"cv": {"folds": 3, "repeats": 2}},
        {"cv": {"validation": 0.25}},
        {"cv": {"folds": 3, "groups": "shop"}},
        {"cv": {"folds": 3, "time": "shop"}},
        {"holdout": {"key": "row"}},
    ],
)
def test_no_split_scores_a_copy_of_a_training_row(keys):
    frame = pd.concat([coin_flips(), coin_flips()[:150]]).sample(frac=1, random_state=0)
    frame = frame.assign(row=np.arange(450), shop=np.arange(450) // 15)
    unused = [name for name in ("row", "shop") if name not in str(keys)]
    plan = plan_for(frame.drop(columns=unused), **keys)
    assert "Found 150 copies" in notes(plan)
    for train, test in sides(plan):
        assert len(test) > 20 and train.X.merge(test.X).empty


def test_wine_has_copies_and_the_titanic_splits_like_any_table(shared_data):
    options = {"data.target": "quality", "seed": 0}
    wine = make_plan(load_config(shared_data / "tables" / "winequality-red.csv", options))
    assert all(train.X.merge(test.X).empty for train, test in sides(wine))
    assert len(wine.train) + len(wine.holdout) == 1599
    titanic = make_plan(load_config(shared_data / "keel" / "titanic.dat", {"seed": 0}))
    assert not isinstance(titanic.folds, FixedFolds) and len(titanic.holdout) == 441


@pytest.mark.parametrize("name", ["patient_id", "who"])
@pytest.mark.parametrize("drop", [[], ["a"]])
def test_the_rows_of_a_repeating_id_stay_together(name, drop):
    frame = patients().rename(columns={"patient_id": name})
    plan = plan_for(frame, data={"drop": drop})
    assert (plan.config.cv.groups, name in plan.data.X) == (name, False)
    for train, test in sides(plan):
        assert set(frame[name][train.y.index]).isdisjoint(frame[name][test.y.index])
    kept = plan_for(frame, data={"keep": name})
    assert (kept.data.groups, name in kept.data.X) == (None, True)


def test_of_two_ids_the_one_that_tells_the_target_groups_and_rows_without_it_stay():
    frame = patients().assign(drug_id=np.random.default_rng(0).integers(0, 150, 400))
    frame["patient_id"] = frame["patient_id"].mask(frame.index < 8)
    plan = plan_for(frame)
    assert (plan.data.groups.name, len(plan.data), plan.data.groups.nunique()) == (
        "patient_id",
        400,
        106,
    )


def test_a_column_named_for_people_is_an_id_though_their_targets_vary():
    frame = (
        patients()
        .rename(columns={"patient_id": "Patient"})
        .assign(churned=lambda it: it.a + it.b**2)
    )
    assert plan_for(frame).config.cv.groups == "Patient"


def test_an_id_that_most_rows_share_stands_for_none():
    referrers = np.where(np.arange(300) % 5, 0, 1 + np.arange(300) // 10)
    plan = plan_for(coin_flips().assign(referrer_id=referrers))
    assert plan.data.groups.nunique() == 240 + 30 and 50 < len(plan.holdout) < 70


def test_copies_are_found_under_another_export_date():
    exports = pd.concat([coin_flips().assign(export=day) for day in ("2024-01-31", "2024-02-29")])
    assert "Found 300 copies" in notes(plan_for(exports))


def test_a_key_that_would_part_a_patients_rows_is_refused():
    with pytest.raises(InputError, match=r"'patient_id' repeats.*Make it the holdout's key"):
        plan_for(patients().assign(visit=np.arange(400)), holdout={"key": "visit"})


def test_keys_that_are_spelt_two_ways_are_one_group():
    frame = patients()
    frame["patient_id"] = [f"{id_}{'.0' * (row % 2)}" for row, id_ in enumerate(frame.patient_id)]
    plan = plan_for(frame, data={"text": "patient_id"}, cv={"folds": 3, "groups": "patient_id"})
    assert plan.data.groups.nunique() == 100


ECHOES = {
    "a relabelling": lambda gone, noise: np.where(gone, "gone", "here"),
    "finer labels": lambda gone, noise: np.where(
        gone, np.where(noise > 0.5, "moved", "died"), "here"
    ),
    "an amount that is else 0": lambda gone, noise: gone * (noise - 0.5),
    "a cell that is else empty": lambda gone, noise: np.where(gone, noise, np.nan),
    "the score behind it": lambda gone, noise: gone + noise,
}


@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.parametrize("blanks", [0, 3])
def test_a_column_from_which_the_class_follows_is_set_aside(echo, blanks):
    frame, noise = numbers(), np.random.default_rng(0).random(120).round(4)
    frame["status"] = ECHOES[echo](frame["churned"] == "yes", noise)
    frame["status"] = frame["status"].mask(frame.index < blanks * ("empty" not in echo))
    plan = plan_for(frame)
    assert list(plan.data.X) == ["tenure", "spend"]
    assert "follows from them exactly: status." in notes(plan)
    assert "status" in plan_for(frame, data={"keep": "status"}).data.X


def test_the_parts_of_a_sum_and_its_logarithm_are_set_aside():
    frame = numbers().assign(churned=lambda it: it.tenure + it.spend, age=np.arange(120) % 7)
    assert "exactly: tenure, spend." in notes(plan_for(frame))
    assert "exactly" not in notes(plan_for(frame, data={"drop": "spend"}))
    assert "exactly" in notes(plan_for(frame.assign(spend=frame["spend"].mask(frame.index < 3))))
    config = write_config(frame, data={"drop": ["spend", "tenure"]})
    assert load_config(config, {"data.keep": ["Spend"]}).data.drop == ["tenure"]
    logged = frame.assign(spend=np.log(frame["churned"]))
    assert list(plan_for(logged).data.X) == ["tenure", "age"]


def test_such_a_table_gets_no_champion_and_its_notes_are_on_the_run_and_the_version(client):
    frame = patients().assign(status=lambda it: it.churned.map({"yes": "gone", "no": "here"}))
    config = write_config(frame, model="forest", budget=1, scoring="accuracy", register_as="m")
    facts = facts_of("run", config, "--promote")
    assert facts["holdout_score"] < 0.75 and not facts["promoted"]
    version = client.get_model_version("m", "1")
    holders = [client.get_run(facts["run_id"]).data, runs(client, "search")[0].data, version]
    for holder in holders:
        assert holder.tags["tune.notes"].splitlines() == facts["notes"]
    assert "patient" in version.description and "exactly: status" in version.description
