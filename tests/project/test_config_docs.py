import re
from pathlib import Path

import pytest

from mlflow_tune.project.config import schema
from mlflow_tune.project.config.loading import load_config
from mlflow_tune.project.data.sources import study_sources
from mlflow_tune.project.plan import make_plan
from mlflow_tune.project.presets import PRESETS
from tests.support.needs import ROOT

PAGE = (ROOT / "docs" / "config.md").read_text()


def first_column(header, text):
    rows = re.search(rf"^\| {header} \|.*?\n\n", text, re.M | re.S)[0].splitlines()[2:-1]
    return {name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[1])}


@pytest.mark.parametrize(
    ("heading", "sections"),
    [
        ("Top level", [schema.Config]),
        ("data", [schema.DataKeys]),
        ("cv and holdout", [schema.FoldKeys, schema.HoldoutKeys]),
        ("model", [schema.ModelKeys]),
        ("searches", [schema.SearchKeys]),
    ],
)
def test_the_page_lists_exactly_the_keys(heading, sections):
    keys = {field.alias or name for each in sections for name, field in each.model_fields.items()}
    assert first_column("key", PAGE.partition(f"## {heading}\n")[2]) == keys


def test_the_page_lists_exactly_the_presets():
    assert first_column("preset", PAGE) == set(PRESETS)


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", PAGE, re.S), ids=["run", "study"])
def test_the_pages_configs_can_be_run(text):
    Path("tune.yaml").write_text(text)
    loaded = load_config("tune.yaml")
    for path in study_sources(loaded.data.each or [loaded.data.path]).values():
        plan = make_plan(loaded.but(data=loaded.data.but(path=path, each=[])))
        assert plan.searches.keys() == loaded.searches.keys()
