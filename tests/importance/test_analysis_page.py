"""The page of an analysis, from made-up records."""

import json
import math
from dataclasses import replace

import pytest
from scipy import stats
from sklearn.preprocessing import StandardScaler

from mlflow_tune.importance.analysis_json import summary_json
from mlflow_tune.importance.analysis_page import analysis_page
from mlflow_tune.importance.space_config import space_as_config
from mlflow_tune.importance.study import Study
from mlflow_tune.importance.suggestion import Range
from mlflow_tune.project.config.safe_yaml import parse_yaml
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.result import ShownResult
from mlflow_tune.values import plain
from tests.support.made_up import made_up

MARKUP = "<script>alert('$x$')</script>|[a](b)"
SPACE = {"m__a": stats.uniform(0, 1), "m__b": [2, 10, 50, None], "m__c": [MARKUP, "plain"]}


def search(name="random", n=60, data="table"):
    def score(m__a, m__b, m__c):
        return -1 - abs(m__a - 0.5) * (2 if m__b else 1) - (m__c == "plain")

    return made_up(
        score, SPACE, n, noise=0.1, seconds=lambda m__b, **_: m__b or 99, name=name, data=data
    )


def shown(*records, failures=None):
    study = Study.of(records, failures or {})
    json.dumps(summary_json(study), allow_nan=False)
    return ShownResult(analysis_page(study))


def test_one_search_shows_its_advice_and_pictures_and_keeps_users_text_as_text():
    result = shown(search(MARKUP))
    assert str(result).startswith("c matters most: fix it at <script>")
    assert "m__a: {uniform: [" in str(result)
    assert set(result.pictures) >= {"effects", "importance", "surrogate", "fit_time"}
    assert "<script>alert" not in result.to_html()
    assert "<script" not in to_markdown(result.page).partition("```")[0].replace("\\<", "")


def test_errors_read_as_positive_numbers():
    record = search()
    scoring = replace(record.setup.scoring, name="neg_mean_absolute_error", negated=True)
    result = shown(replace(record, setup=replace(record.setup, scoring=scoring)))
    assert "mean_absolute_error (lower is better)" in str(result)
    assert (result.frames["effects"]["score"] > 1).all()
    assert (result.frames["surrogate"] > 0).all(axis=None)


def test_a_study_shows_every_data_set_and_names_the_one_that_failed():
    records = [search(f"{name}/random", n, name) for name, n in [("x", 40), ("y", 50), ("few", 2)]]
    result = shown(*records, failures={"bad": "It has no target."})
    assert "bad is left out: It has no target." in str(result)
    assert "Matters on 2 of 2 data sets" in str(result)
    assert set(result.frames["score_ranges"].index) == {"x", "y", "few"}
    assert result.frames["importance_by_search"].loc["few/random"].isna().all()
    assert set(result.pictures) >= {"effects", "effects_by_data_set", "fit_time"}
    assert result.to_html().count("data:image/png") == len(result.pictures)


@pytest.mark.parametrize("data_sets", ["x", "xy"])
@pytest.mark.parametrize(
    ("score", "n", "headline"),
    [
        (lambda **_: 0.5, 40, "No parameter measurably matters"),
        (lambda m__a, **_: m__a, 8, "Too few candidates"),
        (lambda **_: None, 8, "Too few candidates"),
    ],
)
def test_without_advice_the_page_says_why_and_suggests_nothing(score, n, headline, data_sets):
    result = shown(*(made_up(score, SPACE, n, noise=0, data=name) for name in data_sets))
    assert str(result).startswith(headline)
    assert "For the next search" not in result.to_html()


def test_the_space_reads_back_as_config():
    values = [None, "no", "a: #b", 1e-7, math.inf, (5, 5), plain(StandardScaler(with_mean=False))]
    branches = [{"C": Range(1e-7, 0.1, log=True, integer=False), "odd: name": values}, {"k": [1]}]
    scaler = {"class": "StandardScaler", "params": {"with_mean": False}}
    assert parse_yaml(space_as_config(branches).encode(), "space")["space"] == [
        {"C": {"loguniform": [1e-7, 0.1]}, "odd: name": [*values[:5], [5, 5], scaler]},
        {"k": [1]},
    ]
