"""Two of the reference cases, run from `examples/`."""

import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from examples import choosing_honestly, grid_against_random
from tests.support.commands import facts_of
from tests.support.needs import ROOT
from tests.support.searches import assert_stored_whole, children, runs

SAMPLED = [0.0022, 0.0022, 0.0126, 0.1005, 0.1767, 0.4731, 3.9080, 17.7188]


def test_grid_against_random_from_the_config(client):
    facts = facts_of("run", ROOT / "examples" / "cancer.yaml")
    grid, random = facts["searches"]
    assert round(grid["best_score"], 4) == round(random["best_score"], 4) == 0.9754
    assert grid["best_params"] == {"model__C": 0.1, "model__class_weight": "balanced"}
    sampled = [float(each.data.params["model__C"]) for each in children(client, random["run_id"])]
    assert sorted(sampled) == pytest.approx(SAMPLED, abs=5e-5)
    assert (facts["verdict"], facts["holdout_score"]) == ("no_clear_difference", None)
    assert (facts["data"]["rows"], len(runs(client, "candidate"))) == (569, 16)
    assert int(client.get_model_version_by_alias("cancer", "challenger").version) == 1


@pytest.mark.slow
def test_grid_against_random_from_python(client):
    example = grid_against_random
    comparison = example.main()
    assert comparison.verdict == "no_clear_difference"
    assert all(words in comparison.to_html() for words in ("0.9754", "plateau", "decades"))
    for run in runs(client, "search"):
        plain = clone(getattr(example, run.info.run_name)).fit(example.X, example.y)
        assert_stored_whole(client, run.info.run_id, plain.cv_results_)
    assert (
        client.get_model_version_by_alias("cancer", "challenger").run_id
        == comparison.winner.run_id_
    )


@pytest.mark.slow
def test_choosing_honestly(client):
    example = choosing_honestly
    on_one_split, on_folds, final = example.main()
    assert on_one_split.verdict == "no_clear_difference"
    assert "single split" in on_one_split.reason
    fits = on_one_split.frames["overfitting"]
    assert fits[fits.overfitted].search.tolist() == ["deep tree"]
    assert on_folds.winner.name != "deep tree"

    model, grid = {**example.FAMILIES, "tree grid": (example.tree, example.TREE_GRID)}[
        final.winner.name
    ]
    plain = GridSearchCV(model, grid, cv=example.FOLDS).fit(example.X_train, example.y_train)
    (scored,) = [each for each in runs(client, "search") if "holdout_score" in each.data.metrics]
    assert scored.info.run_id == final.winner.run_id_
    assert scored.data.metrics["holdout_score"] == plain.score(example.X_test, example.y_test)
    assert "80 rows" in " ".join(str(final).split())
