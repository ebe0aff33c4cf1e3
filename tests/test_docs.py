"""The docs' code runs, and their links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import mlflow_tune
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The tutorial's Python needs its commands to have run, so test_tutorial.py runs both.
STANDALONE = [page for page in PAGES if page.name != "tutorial.md"]


def code_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(code_of, STANDALONE)], ids=lambda page: page.name)
@pytest.mark.reuses
def test_the_code_on_a_page_runs(client, page):
    Path("page.py").write_text(code_of(page))
    try:
        runpy.run_path("page.py", run_name="__main__")
    finally:
        mlflow_tune.autolog(disable=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_paths_into_the_repository_exist(page):
    for path in re.findall(r"\b(?:mlflow_tune|tests|examples)/[\w/.-]*[\w/]", page.read_text()):
        assert (ROOT / path).exists(), path


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_python_page_names_all_of_the_api():
    text = (ROOT / "docs" / "python.md").read_text()
    arguments = mlflow_tune.TrackedSearch(None).get_params()
    assert not [name for name in [*mlflow_tune.__all__, *arguments] if f"`{name}" not in text]
