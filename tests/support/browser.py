"""Chromium, which may reach one loopback server and nothing else."""

import shutil
from contextlib import contextmanager

from tests.support.needs import need

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Tab:
    def __init__(self, browser, server=None, width=1300, height=900, **options):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **options)
        self.page.set_default_timeout(90_000)
        self.blocked, self.errors = [], []
        self._server = server
        self.page.route("**/*", self._route)
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(("", str(error))))

    def _route(self, route):
        if "/mlflow/assistant/" in route.request.url:
            route.abort()  # it would have the server look for language models on other ports
        elif self._server and route.request.url.startswith(f"{self._server}/"):
            route.continue_()
        else:
            self.blocked.append(route.request.url)
            route.abort()

    def _note(self, message):
        if message.type == "error":
            self.errors.append((message.location["url"], message.text))


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = need(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()
