"""What a reader sees in Chromium, on a real `mlflow server`."""

import io

import mlflow
import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import TrackedSearch, compare
from mlflow_tune.report.escape import one_line
from tests.support.browser import Tab, chromium
from tests.support.comparisons import HOSTILE, case_1
from tests.support.searches import X, small_grid, y

pytestmark = [pytest.mark.slow, pytest.mark.browser]

DESCRIPTION = ".note-editor-preview-content"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def comparison(server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("browser"))
        return compare(*case_1(experiment="in-browser", tracking_uri=server))


@pytest.fixture
def tab(browser, server):
    tab = Tab(browser, server, width=1400)
    yield tab
    tab.page.close()


def address(comparison):
    search = comparison.winner
    return search.store.run_url(search.record.experiment_id, comparison.run_id)


def test_the_children_are_nested_under_their_search(tab, comparison):
    search = comparison.winner
    runs = f"experiments/{search.record.experiment_id}/runs?workflowType=machine_learning"
    tab.page.goto(f"{search.store.public_uri}/#/{runs}")
    grid = tab.page.locator(".ag-row", has=tab.page.get_by_role("link", name="grid", exact=True))
    grid.wait_for()
    children = tab.page.get_by_role("link", name=" class_weight=")
    assert children.count() == 0
    grid.get_by_role("button").first.click()
    children.nth(7).wait_for()
    assert children.count() == 8
    assert "#3 C=0.1 class_weight=balanced" in children.all_inner_texts()


def test_the_description_shows_the_verdict_its_pictures_and_links_that_work(
    tab, comparison, server
):
    tab.page.goto(address(comparison))
    description = tab.page.locator(DESCRIPTION)
    tab.page.get_by_text("Show more").click()
    assert "No clear difference between" in description.locator("h3").inner_text()
    assert description.locator("tbody tr").count() == 2
    widths = "images => Promise.all(images.map(each => each.decode().then(() => each.width)))"
    assert description.locator("img").evaluate_all(widths) == [646, 646]

    client = mlflow.MlflowClient(server)
    links = description.locator("table a").evaluate_all("links => links.map(each => each.href)")
    parents = [client.get_run(run_id) for run_id in comparison.table.run_id]
    expected = {*comparison.table.run_id, *(run.data.tags["tune.best_run_id"] for run in parents)}
    assert {link.partition("?")[0].rpartition("/")[2] for link in links} == expected
    tab.page.goto(
        description.locator("table a", has_text="C=0.1 class").evaluate("link => link.href")
    )
    tab.page.get_by_role("heading", name="#3 C=0.1 class_weight=balanced").wait_for()


def test_the_report_works_in_the_artifact_viewer(tab, comparison, server):
    tab.page.goto(address(comparison))
    tab.page.goto(tab.page.get_by_role("link", name="full report").evaluate("link => link.href"))
    report = tab.page.frame_locator("iframe")
    assert report.locator("h1").inner_text() == comparison.page.headline
    assert report.locator("img").count() == 5
    by_c = report.locator(".sortable th:nth-child(5) button")
    for descending in (False, True):
        by_c.click()
        cells = report.locator(".sortable td:nth-child(5)").all_inner_texts()
        assert len(cells) == 16 and cells == sorted(cells, key=float, reverse=descending)
    # The UI's own complaints come from the server's addresses; the report has one of its own.
    assert not [error for error in tab.errors if not error[0].startswith(server)]
    assert not tab.blocked


@pytest.mark.parametrize("width", [650, 1600])
def test_the_report_alone_asks_for_nothing_and_fits_its_width(browser, comparison, width):
    tab = Tab(browser, width=width)
    tab.page.set_content(comparison.to_html())
    assert tab.page.evaluate("[...document.images].every(each => each.naturalWidth > 0)")
    overflow = "boxes => boxes.map(each => each.scrollWidth - each.clientWidth)"
    assert max(tab.page.locator("html, .table").evaluate_all(overflow)) == 0
    assert not tab.errors and not tab.blocked


_SPLIT_WORDS = """() => {
    const texts = document.createTreeWalker(document.querySelector("div"), NodeFilter.SHOW_TEXT);
    const word = document.createRange(), split = [];
    while (texts.nextNode())
        for (const found of texts.currentNode.data.matchAll(/\\S+/g)) {
            word.setStart(texts.currentNode, found.index);
            word.setEnd(texts.currentNode, found.index + found[0].length);
            const lines = new Set([...word.getClientRects()].map(box => box.top));
            if (lines.size > 1) split.push(found[0]);
        }
    return split;
}"""


@pytest.mark.reuses
def test_on_a_phone_the_report_splits_no_word_and_follows_dark_mode(browser, client):
    space = {
        "min_weight_fraction_leaf": [1e-5, 0.0123456, -1.5],
        "min_impurity_decrease": [1e-7, 0],
    }
    search = GridSearchCV(DecisionTreeClassifier(), space, scoring="neg_root_mean_squared_error")
    both = [TrackedSearch(search, name=name, seed=0).fit(X, y) for name in ("one-tree", "another")]
    report, shades = compare(*both).to_html(), {}
    for scheme in ("light", "dark"):
        tab = Tab(browser, width=390, color_scheme=scheme)
        tab.page.set_content(report)
        assert tab.page.evaluate(_SPLIT_WORDS) == []
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 390
        picture = Image.open(io.BytesIO(tab.page.screenshot(full_page=True)))
        shades[scheme] = np.mean(np.asarray(picture.convert("L")) > 128)
    assert shades["dark"] < 0.15 and shades["light"] > 0.85


def test_hostile_names_stay_text_in_the_ui(tab, server):
    tracking = {"experiment": "in-browser-hostile", "tracking_uri": server}
    searches = [TrackedSearch(small_grid([1]), name=name, **tracking).fit(X, y) for name in HOSTILE]
    comparison = compare(*searches)
    tab.page.goto(address(comparison))
    description = tab.page.locator(DESCRIPTION)
    description.wait_for()
    names = description.locator("td:first-child").all_text_contents()
    assert sorted(map(str.strip, names)) == sorted(map(one_line, HOSTILE))
    foreign = (
        "iframe, script, em, code, img:not([src^=get-artifact]), a:not([href^='#/experiments'])"
    )
    assert description.locator(foreign).count() == 0

    for page in (comparison.to_html(), comparison._repr_html_()):
        tab.page.goto("about:blank")
        tab.page.set_content(page)
        names = tab.page.locator("table").first.locator("td:first-child").all_text_contents()
        assert sorted(names) == sorted(HOSTILE)
    assert not tab.blocked
