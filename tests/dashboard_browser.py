"""The dashboard on a free loopback port, and the machine's own Chromium to look at it."""

import secrets
import threading
from contextlib import contextmanager

from needs import chromium_program
from playwright.sync_api import sync_playwright

from debugloop.app.dashboard.server import LOOPBACK, listen, web_server

_NO_TRAFFIC_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@contextmanager
def serving(repo, page):
    """Yields the address, with no slash at its end, once the page's browser has been let in."""
    token = secrets.token_urlsafe()
    server = web_server(repo, token)
    with listen(0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
            assert page.request.get(f"{address}/?token={token}").ok
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def chromium():
    program = chromium_program()
    assert program, "Chromium must be on PATH: run `make tools`"
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", *_NO_TRAFFIC_OF_ITS_OWN]
        with playwright.chromium.launch(executable_path=program, args=arguments) as browser:
            yield browser
