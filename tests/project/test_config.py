from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.loading import load_config, parse_config
from mlflow_tune.project.config.printing import config_text

DATA = "data: {path: table.csv, target: y}\n"


def parsed(text, overrides=None):
    return parse_config(text.encode(), "tune.yaml", Path("/project"), overrides or {})


def space(text):
    return DATA + f"searches: {{one: {{space: {text}}}}}"


def test_the_file_is_yaml_1_2():
    config = parsed(space("{C: [1e-3, no, on, 010, null]}"))
    assert config.searches["one"].space == [{"C": [0.001, "no", "on", 10, None]}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "scorring: f1", "Unknown key 'scorring': did you mean scoring?"),
        (DATA + "cv: {fold: 3}", "In cv: Unknown key 'fold': did you mean folds?"),
        ("dat: {path: a.csv}", "did you mean data?"),
        (DATA + "model: forrest", "did you mean forest?"),
        (DATA + "model: {steps: {a: {clas: SVC}}}", "In model.steps.a: Unknown key 'clas'"),
        (DATA + "model: {class: SVC, factory: 'a:b'}", "exactly one of"),
        (DATA + "searches: {a: {strategy: randon}}", "searches.a.strategy: Unknown .* random?"),
        (DATA + "searches: {}", "In searches: It is empty"),
        (space("{}"), "The space is empty"),
        (space("{C: []}"), "The space is empty for C"),
        (space("{C: {loguniforn: [1, 2]}}"), "did you mean loguniform?"),
        (space("{C: {loguniform: [0, 2]}}"), "above 0"),
        (space("{C: {uniform: [2, 1]}}"), "low below high"),
        (space("{C: {uniform: [0, .inf]}}"), "finite"),
        (space("{C: {randint: [0.5, 3]}}"), "two whole numbers"),
        (DATA + "holdout: 20", "In holdout.size: It should be less than 1"),
        (DATA + "cv: {gap: 30d}", "gap needs time"),
        (DATA + "cv: {time: t, gap: a month}", "such as 30d"),
        (DATA + "cv: {time: t, groups: g}", "not both"),
        (DATA + "cv: {time: t, repeats: 2}", "repeats shuffles"),
        (DATA + "cv: {folds: 3, validation: 0.2}", "not both"),
        (DATA + "cv: {time: t}\nholdout: {key: id}", "cannot have a key"),
        (DATA + "seed: -1", "In seed"),
        (DATA + "seed: 1\nseed: 2", "line 3 is not valid YAML: found duplicate key"),
        (DATA + "seed: !!python/name:os.getcwd", "not valid YAML"),
        ("data: {path: a.csv, each: ['*.csv']}", "either path"),
        ("seed: 1", "needs the key data"),
        ("", "holds no keys"),
    ],
)
def test_a_mistake_is_named_with_its_fix(text, message):
    with pytest.raises(InputError, match=message):
        parsed(text)


def _doubling(level):
    return "a0: &a0 {k: x}\n" + "".join(level.format(n=n, m=n - 1) for n in range(1, 28))


@pytest.mark.parametrize(
    "text",
    [
        _doubling("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n"),
        _doubling("a{n}: &a{n} {{<<: [*a{m}, *a{m}, *a{m}]}}\n"),
        "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500)),
        f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]",
        "a: &a [*a]",
        "a: " + "[" * 5000,
        "# padding\n" * 50_000,
    ],
    ids=["lists", "merges", "chain", "text", "cycle", "depth", "size"],
)
def test_a_config_beyond_the_limits_is_refused(text):
    with pytest.raises(InputError, match="limit for a config"):
        parsed(text)


def test_aliases_within_the_limits_work():
    config = parsed(DATA + "searches: {a: {space: &s {C: [1, 2]}}, b: {space: *s, n_iter: 1}}")
    assert config.searches["a"].space == config.searches["b"].space == [{"C": [1, 2]}]


def test_a_syntax_error_does_not_quote_the_line():
    with pytest.raises(InputError, match="line") as raised:
        parsed(DATA + "model: {params: {password: hunter2]}")
    assert "hunter2" not in str(raised.value)


def test_paths_are_relative_to_the_config_and_options_to_the_current_folder():
    assert parsed(DATA).data.path == "/project/table.csv"
    assert parsed(DATA, {"data.path": "new.csv"}).data.path == str(Path("new.csv").absolute())
    assert load_config("my.csv").data.path == str(Path("my.csv").absolute())


def test_options_override_the_config():
    text = "data: {path: a.csv, drop: leak}\nholdout: 0.3\ncv: {validation: 0.2}\n"
    text += "searches: {random: {n_iter: 50}}"
    config = parsed(text, {"data.drop": ["b"], "holdout.size": 0, "cv.folds": 3, "budget": 4})
    assert config.data.drop == ["leak", "b"]
    assert (config.holdout.size, config.cv.folds, config.cv.validation) == (0, 3, None)
    assert (config.budget, config.searches["random"].n_iter) == (4, None)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@given(name=st.text(min_size=1, max_size=20), choices=st.lists(values, min_size=1, max_size=4))
def test_a_written_config_reads_back_equal(name, choices):
    overrides = {"data.target": name, "searches": {name: {"space": {name: choices}}}}
    config = parsed(DATA, overrides)
    again = parsed(config_text(config))
    assert repr(again.model_dump()) == repr(config.model_dump())
