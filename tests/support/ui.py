"""Reads the MLflow UI as a person does: what is on the screen, with nothing unfolded."""

import os
import re
from pathlib import Path

from tests.support.browser import Tab

DESCRIPTION = ".note-editor-preview-content, div:has(> p > a[href*='=tune-runs'])"
_UNFOLDED_TEXT = """description => {
    let fold = Infinity;
    for (let box = description; box; box = box.parentElement)
        if (getComputedStyle(box).overflowY === "hidden" && box.clientHeight < 400)
            fold = Math.min(fold, box.getBoundingClientRect().bottom);
    const texts = document.createTreeWalker(description, NodeFilter.SHOW_TEXT);
    const letter = document.createRange();
    let shown = "";
    while (texts.nextNode())
        for (let at = 0; at < texts.currentNode.length; at++) {
            letter.setStart(texts.currentNode, at);
            letter.setEnd(texts.currentNode, at + 1);
            if (letter.getBoundingClientRect().bottom <= fold + 3) shown += letter.toString();
        }
    return shown;
}"""


class UiTab(Tab):
    """Set MLFLOW_TUNE_SCREENSHOTS to a folder to keep a picture of each page that is read."""

    def __init__(self, browser, site):
        super().__init__(browser, site, width=1400, height=800)
        self.site = site
        self._followed = set()
        # On a first visit the UI opens a side panel, which people close.
        self.page.add_init_script("localStorage['mlflow.assistant.panelOpen_v1'] = 'false'")
        self.open("models")
        self.page.get_by_text("Registered Models").first.wait_for()

    def open(self, route):
        self._go(f"{self.site}/#/{route}?workflowType=machine_learning")

    def _go(self, address):
        self.page.goto("about:blank")
        self.page.goto(address)

    def read(self, route, picture):
        self.open(route)
        description = self.page.locator(DESCRIPTION).first
        description.wait_for()
        self._keep(picture)
        return " ".join(description.evaluate(_UNFOLDED_TEXT).split())

    def click(self, text):
        """Follow a link. In this tab, as the UI would open another."""
        link = self.page.get_by_role("link", name=text).first
        self._go(link.evaluate("link => link.href"))

    def table(self, column, row, picture):
        """Return the text of the table's rows, top down, once it has this column and row."""
        for text in (column, row):
            self.page.locator(".ag-root").get_by_text(text).first.wait_for()
        self._keep(picture)
        by_place = "rows => rows.map(row => [row.getBoundingClientRect().top, row.innerText])"
        return " ".join(
            text for _, text in sorted(self.page.locator(".ag-row").evaluate_all(by_place))
        )

    def follow_links(self):
        """Open each link of the description, see that it shows what it names, and come back."""
        here = self.page.url
        links = self.page.locator(DESCRIPTION).first.locator("a")
        addresses = links.evaluate_all("links => links.map(link => link.href)")
        assert addresses and all(each.startswith(f"{self.site}/#/") for each in addresses)
        for address in set(addresses) - self._followed:
            self._followed.add(address)
            self._go(address)
            self._landmark(address).first.wait_for(timeout=30_000)
        self._go(here)
        return addresses

    def _landmark(self, address):
        if "/artifacts/" in address:
            return self.page.frame_locator("iframe").locator("h1")
        if "viewStateShareKey" in address:
            return self.page.locator("input[value*='tags.']")
        if version := re.search(r"/versions/(\d+)", address):
            return self.page.get_by_role("heading", name=f"Version {version[1]}")
        return self.page.get_by_text(re.search(r"/runs/(\w+)", address)[1], exact=True)

    def _keep(self, picture):
        if folder := os.environ.get("MLFLOW_TUNE_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{picture}.png"))
