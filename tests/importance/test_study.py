"""Several searches: advice across data sets, and grid against random."""

from dataclasses import replace

from scipy import stats

from mlflow_tune.importance.study import Study
from tests.support.made_up import made_up

SPACE = {"a": stats.uniform(0, 1), "b": stats.uniform(0, 1), "kind": ["x", "y"]}


def on_data_sets(scores):
    records = [
        made_up(score, SPACE, 60, noise=0.2, seed=at, name=f"set{at}/random", data=f"set{at}")
        for at, score in enumerate(scores)
    ]
    return Study.of(records, {})


def actions(study):
    return {name: advice.action for name, advice in study.advice.items()}


def test_the_range_covers_the_optimum_of_each_data_set():
    peaks = [0.3, 0.35, 0.7]
    study = on_data_sets([lambda a, peak=peak, **_: -abs(a - peak) for peak in peaks])
    assert actions(study) == {"a": "tune", "b": "fix", "kind": "fix"}
    tuned = study.suggestion[0]["a"]
    assert 0 < tuned.low <= 0.35
    assert 0.62 <= tuned.high < 1
    assert "Matters on 3 of 3 data sets" in study.advice["a"].evidence


def test_values_that_each_win_somewhere_are_both_kept():
    study = on_data_sets([lambda kind, best=best, **_: kind == best for best in "xy"])
    assert actions(study)["kind"] == "tune"
    assert study.suggestion[0]["kind"] == ["x", "y"]


def test_a_value_that_wins_once_and_harms_nowhere_is_fixed():
    study = on_data_sets([lambda kind, **_: kind == "y", lambda **_: 0.5, lambda **_: 0.9])
    assert study.suggestion[0]["kind"] == ["y"]


def test_widening_takes_most_of_the_data_sets_whatever_their_scales():
    rising, peaked = (lambda a, **_: a), (lambda a, **_: -1000 * abs(a - 0.5))
    assert actions(on_data_sets([rising, rising, peaked]))["a"] == "widen"
    assert actions(on_data_sets([rising, peaked, peaked]))["a"] == "tune"


def test_noise_on_every_data_set_gives_no_advice():
    assert not on_data_sets([lambda **_: 0.5] * 3).advice


def test_searches_with_different_spaces_are_pooled_on_the_values_they_share():
    def score(a, **_):
        return -abs(a - 0.5)

    other = {"a": [0.25, 0.5, 0.75, 2.0], "kind": ["x", "z", "w"]}
    records = [made_up(score, SPACE, 60), made_up(score, other, None, noise=0.05, data="other")]
    study = Study.of(records, {})
    assert list(study.data_sets) == ["random (1)", "random (2)"]
    assert study.suggestion[0]["a"].low <= 0.5 <= study.suggestion[0]["a"].high


def test_the_advice_is_for_the_model_that_did_best():
    tree = made_up(lambda a, **_: a, SPACE, 40, name="tree", model="Tree")
    linear = made_up(lambda C: 5 + C, {"C": SPACE["a"]}, 20, noise=0.1, name="line", model="Linear")
    study = Study.of([tree, linear], {})
    assert list(study.advice) == list(study.suggestion[0]) == ["C"]


def test_grid_and_random_win_tie_and_lose():
    def pair(data, grid_gain):
        space = {"a": [0.0, 0.5, 1.0]}
        settings = {"noise": 0.01, "data": data}
        grid = made_up(lambda a: a / 2 + grid_gain, space, None, name=f"{data}/grid", **settings)
        return [grid, made_up(lambda a: a / 2, space, 3, name=f"{data}/random", **settings)]

    grid, random = pair("unfair", 0.3)
    unfair = [grid, replace(random, setup=replace(random.setup, folds_digest="other"))]
    study = Study.of([*pair("won", 0.3), *pair("tied", 0), *pair("lost", -0.3), *unfair], {})
    winners = {name: pair.winner for name, pair in study.grid_against_random.items()}
    assert winners == {"won": "grid", "tied": None, "lost": "random"}


def test_searches_on_the_same_folds_are_read_together_over_both_spaces():
    def search(name, space, n):
        return made_up(lambda a: -abs(a - 0.5), {"a": space}, n, noise=0.05, name=name)

    random, grid = (
        search("random", SPACE["a"], 9),
        search("grid", [0.1, 0.3, 0.5, 0.7, 0.9, 3], None),
    )
    assert not Study.of([random], {}).advice
    together = Study.of([grid, random], {})
    assert len(together.lead.seen.scores) == 9 + 6
    assert actions(together) == {"a": "tune"}

    other_folds = replace(grid, setup=replace(grid.setup, folds_digest="other"))
    assert len(Study.of([other_folds, random], {}).lead.seen.scores) == 9


def test_what_often_matters_is_tuned_although_one_value_would_do():
    peaked, flat = (lambda a, **_: -abs(a - 0.5)), (lambda **_: 0.5)
    assert actions(on_data_sets([peaked, flat]))["a"] == "tune"
    assert actions(on_data_sets([peaked, flat, flat]))["a"] == "fix"


def test_searches_of_one_table_are_one_data_set_whatever_their_names():
    records = [made_up(lambda a, **_: a, SPACE, 20, name=name) for name in ("svm/grid", "rf/grid")]
    assert [len(each) for each in Study.of(records, {}).data_sets.values()] == [2]
