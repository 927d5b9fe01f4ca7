"""The dashboard on a free loopback port, and the machine's own Chromium to look at it."""

import queue
import secrets
import threading
from contextlib import contextmanager

from needs import chromium_program
from playwright.sync_api import sync_playwright
from projects import start
from scripted import Raw

from debugloop.app.dashboard.server import LOOPBACK, listen, web_server

REFUSAL = Raw(401, {"error": {"message": "bad key"}})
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
def waiting(server, cwd, *words):
    """The command in a process of its own, while the model keeps it waiting for a reply."""
    asked, replies = queue.Queue(), queue.Queue()
    server.script(lambda request: asked.put(request) or replies.get(timeout=120))
    with start(*words, cwd=cwd) as process:
        try:
            asked.get(timeout=120)
            yield process
        finally:
            process.kill()
            process.wait()
            replies.put(REFUSAL)


@contextmanager
def chromium():
    program = chromium_program()
    assert program, "Chromium must be on PATH: run `make tools`"
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", *_NO_TRAFFIC_OF_ITS_OWN]
        with playwright.chromium.launch(executable_path=program, args=arguments) as browser:
            yield browser
