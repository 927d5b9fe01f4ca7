import pytest
from dashboard_browser import chromium
from needs import require
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, a breach of its policy or a request to elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        own = ("http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield page
    assert faults == []
