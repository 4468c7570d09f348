import re
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from kit.project import lacking
from report_samples import on_the_cpu

from torchfarm.site.site import write_report


@pytest.fixture(scope="module")
def browser():
    playwright_api = pytest.importorskip("playwright.sync_api", reason="the page's tests need Playwright")
    with playwright_api.sync_playwright() as playwright:
        executable = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(executable).exists():
            lacking("no Chromium: install the chromium package, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. Every test also fails on a script's error, or on a request for anything but its own files."""
    page = browser.new_page()
    page.set_default_timeout(10_000)
    page.set_default_navigation_timeout(60_000)
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on(
        "request",
        lambda request: re.search(r"/index.html$|/contents/block-", request.url) or troubles.append(request.url),
    )

    def open_report(results=None, **state):
        index = write_report(results or on_the_cpu(), tmp_path)
        page.goto(f"{index.as_uri()}#{urlencode(state)}")
        return page

    yield open_report
    page.close()
    assert troubles == []
