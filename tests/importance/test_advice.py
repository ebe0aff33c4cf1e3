"""Fix, tune or widen, and the space that follows from it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.model_selection import ParameterSampler
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from mlflow_tune.distributions import int_loguniform
from mlflow_tune.errors import InputError
from mlflow_tune.importance.axes import Axis
from mlflow_tune.importance.study import Study
from mlflow_tune.importance.suggestion import Range, to_sklearn
from tests.support.made_up import made_up

UNIT = stats.uniform(0, 1)


def advised(score, space, n=100, noise=0.2, **settings):
    """The actions and the first suggested sub-space."""
    study = Study.of([made_up(score, space, n, noise=noise, **settings)], {})
    return {name: each.action for name, each in study.advice.items()}, study.suggestion[0]


def test_a_peak_is_tuned_over_a_narrower_range_on_the_same_scale():
    actions, space = advised(
        lambda C: -((np.log10(C) - 1) ** 2), {"C": stats.loguniform(1e-3, 1e3)}
    )
    assert actions == {"C": "tune"}
    assert space["C"].kind == "loguniform"
    assert 0.1 <= space["C"].low < 10 < space["C"].high < 1e3


def test_a_range_is_widened_towards_an_optimum_below_it():
    actions, space = advised(
        lambda C: -((np.log10(C) + 3) ** 2), {"C": stats.loguniform(0.01, 100)}
    )
    assert actions == {"C": "widen"}
    assert space["C"].low < 1e-3 < 0.01 < space["C"].high < 1


def test_a_grid_is_widened_too():
    grid = {"C": [0.001, 0.01, 0.1, 1.0], "b": ["x", "y", "z"]}
    actions, space = advised(lambda C, b: np.log10(C), grid, None, 0.05)
    assert actions == {"C": "widen", "b": "fix"}
    assert space["C"].high > 10


def test_an_edge_that_the_estimator_sets_is_not_widened():
    actions, space = advised(lambda a: a, {"a": UNIT}, legal={"a": (0, 1)})
    assert actions == {"a": "tune"}
    assert 0.5 < space["a"].low < space["a"].high == 1


def test_a_depth_is_not_widened_where_none_is_as_good():
    space = {"depth": [1, 2, 3, 4, None], "b": UNIT}
    actions, suggested = advised(lambda depth, b: depth or 4.2, space)
    assert actions["depth"] != "widen"
    assert None in suggested["depth"]


def test_a_curve_that_has_flattened_is_not_widened():
    assert advised(lambda a: -np.exp(-8 * a), {"a": UNIT})[0] == {"a": "tune"}


def test_a_costly_parameter_is_fixed_where_it_levels_off():
    space = {"trees": int_loguniform(10, 1000)}
    actions, suggested = advised(lambda trees: -1 / trees, space, seconds=lambda trees: trees)
    assert actions == {"trees": "fix"}
    assert 80 <= suggested["trees"][0] <= 500


def test_where_scores_tie_the_cheaper_value_is_fixed():
    space = {"a": UNIT, "solver": ["dear", "quick", "slow"]}
    cost = {"dear": 3, "quick": 1, "slow": 2}
    _, suggested = advised(lambda a, solver: a, space, 150, seconds=lambda a, solver: cost[solver])
    assert suggested["solver"] == ["quick"]


def test_a_better_value_is_fixed_whatever_it_costs():
    space = {"a": UNIT, "solver": ["good", "quick"]}
    actions, suggested = advised(
        lambda a, solver: solver == "good",
        space,
        seconds=lambda a, solver: 1 + 9 * (solver == "good"),
    )
    assert (actions["solver"], suggested["solver"]) == ("fix", ["good"])


def test_parameters_that_matter_only_together_are_tuned():
    actions, _ = advised(lambda a, b, c: (a - 0.5) * (b - 0.5), dict.fromkeys("abc", UNIT), 150)
    assert actions == {"a": "tune", "b": "tune", "c": "fix"}


def test_a_sub_space_with_the_best_candidates_survives_a_poor_average():
    def score(kernel, gamma=None):
        return (
            0.8
            if kernel == "linear"
            else 1 - 2 * abs(gamma - 0.3) * (kernel == "rbf") - (kernel == "poly")
        )

    space = [
        {"kernel": ["linear"]},
        {"kernel": ["rbf"], "gamma": UNIT},
        {"kernel": ["poly"], "gamma": UNIT},
    ]
    study = Study.of([made_up(score, space, noise=0.05)], {})
    kernels = [branch["kernel"] for branch in study.suggestion]
    assert ["rbf"] in kernels
    assert ["poly"] not in kernels


def test_values_that_always_failed_are_not_suggested():
    space = {"a": UNIT, "penalty": ["l1", "l2"]}
    _, suggested = advised(lambda a, penalty: None if penalty == "l1" or a > 0.7 else a, space)
    assert suggested["penalty"] == ["l2"]
    assert suggested["a"].high <= 0.7


def test_fixed_values_are_ones_that_worked_together():
    def score(a, penalty, solver):
        return None if (penalty, solver) == ("l1", "lbfgs") else -abs(a - 0.5)

    def seconds(a, penalty, solver):
        return (1 if penalty == "l1" else 2) * (1 if solver == "lbfgs" else 2)

    space = {"a": UNIT, "penalty": ["l1", "l2"], "solver": ["lbfgs", "saga"]}
    _, suggested = advised(score, space, seconds=seconds)
    assert (suggested["penalty"], suggested["solver"]) != (["l1"], ["lbfgs"])


def test_shares_and_counts_are_not_turned_into_one_range():
    space = {"features": [0.2, 0.5, 2, 4, 8], "b": UNIT}
    _, suggested = advised(lambda features, b: features in (0.5, 2), space)
    assert suggested["features"] == [0.5, 2]


def test_without_advice_the_space_stays_as_it_was():
    space = {"C": stats.loguniform(0.1, 10), "k": stats.randint(1, 6), "w": [None, "balanced"]}
    actions, suggested = advised(lambda **_: 0.5, space)
    assert not actions
    assert suggested == {
        "C": Range(0.1, 10, log=True, integer=False),
        "k": Range(1, 5, log=False, integer=True),
        "w": [None, "balanced"],
    }


def test_an_estimator_among_the_values_comes_back_only_from_an_object():
    scalers = [StandardScaler(), MinMaxScaler(), "passthrough"]
    _, suggested = advised(lambda scale, b: scale is scalers[1], {"scale": scalers, "b": UNIT})
    assert to_sklearn([suggested], scalers)["scale"] == [scalers[1]]
    with pytest.raises(InputError, match=r"space_with\(MinMaxScaler\(\)"):
        to_sklearn([suggested], [])


@given(
    low=st.floats(1e-6, 1e3),
    ratio=st.floats(1.001, 1e6),
    log=st.booleans(),
    integer=st.booleans(),
    room=st.sampled_from([1, 1.01, 2, math.inf]),
    direction=st.sampled_from([-1, 1]),
)
def test_a_widened_end_is_legal_and_of_the_same_type(low, ratio, log, integer, room, direction):
    ends = (math.ceil(low), math.ceil(low * ratio) + 1) if integer else (low, low * ratio)
    axis = Axis("p", ends, (), log, ends[0] / room, ends[1] * room)
    if axis.can_move(direction):
        end = axis.beyond(direction)
        assert axis.legal_low <= end <= axis.legal_high
        assert end > 0
        assert type(end) is type(ends[0])
    else:
        assert room == 1 or integer


OFFERS = [
    UNIT,
    stats.loguniform(1e-8, 1e-2),
    stats.uniform(0.999, 0.0009),
    stats.norm(-5, 2),
    stats.randint(0, 3),
    int_loguniform(1, 500),
    [2, 10, None],
    [True, False],
    [(5,), (5, 5)],
    [0, 0.5, 1, math.inf],
    list(range(0, 200, 2)),
    [{"a": 1}, None, math.nan],
    ["only"],
]


@given(st.lists(st.sampled_from(OFFERS), min_size=1, max_size=3), st.sampled_from([3, 12, 40]))
@pytest.mark.filterwarnings("ignore:The total space", "error::RuntimeWarning")
def test_any_suggested_space_can_be_sampled(offers, n):
    space = {f"p{at}": offer for at, offer in enumerate(offers)}

    def score(**params):
        return sum(
            v if type(v) in (int, float) and v < 1e3 else len(str(v)) for v in params.values()
        )

    _, suggested = advised(score, space, n, 0.05)
    drawn = next(iter(ParameterSampler(to_sklearn([suggested], []), 1, random_state=0)))
    assert drawn.keys() == space.keys()
