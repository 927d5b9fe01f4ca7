"""The pages in real Chromium."""

import os
import queue
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from dashboard_browser import serving
from playwright.sync_api import expect
from projects import DEBUGLOOP
from sample_sessions import LOGIN, event, finished, hypothesis
from scripted import analysis, change, conclusion

from debugloop.agent.session.store import SessionFolder
from debugloop.app.dashboard.pages import session_page
from debugloop.graphs import api
from debugloop.graphs.sessions import create_session, update_session


def markup(source):
    return f"</pre><b class=planted>{source}</b><img src=x onerror=planted=1><script>planted=1</script>"


def assert_nothing_was_planted(page):
    assert page.locator(".planted, img, main script").count() == 0
    assert page.evaluate("window.planted") is None
    for source in ("name", "output", "theory", "note", "code", "cause"):
        expect(page.locator("main")).to_contain_text(markup(source))


def test_a_live_run_moves_to_resolved_and_markup_stays_text(page, project, server, tmp_path):
    test = f"""
        import pytest
        from accounts import active_user

        @pytest.mark.parametrize("users", [[]], ids=["{markup("name")}"])
        def test_nobody(users):
            print("{markup("output")}")
            assert active_user(users) is None
    """
    repo = project({"accounts.py": LOGIN["accounts.py"], "test_accounts.py": test}).path
    guard = f"    return active[0] if active else None  # {markup('code')}"
    replies, cancel = queue.Queue(), threading.Event()
    server.answer = lambda _: replies.get(timeout=90)
    current = page.locator("#graph .current")

    with serving(repo, page) as address, ThreadPoolExecutor() as pool:
        page.goto(address)
        expect(page.locator("#sessions")).to_contain_text("No sessions yet")
        run = pool.submit(api.fix, repo, cancel=cancel)
        try:
            expect(page.locator("tbody .badge")).to_have_text("Running")
            page.locator("tbody a").click()
            page.evaluate("window.neverReloaded = true")
            expect(current).to_have_text("analyze")
            expect(page.locator("#verdict")).to_contain_text("Not fixed yet")
            replies.put(analysis(markup("theory")))
            expect(current).to_have_text("minimal change")
            expect(page.locator("#why")).to_contain_text(markup("theory"))
            replies.put(change("accounts.py", "    return active[0]", guard, markup("note")))
            replies.put(conclusion(explanation=markup("cause")))
            expect(page.locator("#verdict")).to_contain_text("Fixed with this patch")
        finally:
            cancel.set()
            replies.put(None)
        assert run.result().outcome == "resolved"
        assert page.evaluate("window.neverReloaded")
        assert page.title().startswith("Resolved")
        for answer in ("#verdict", "#why", "#what .added"):
            expect(page.locator(answer)).to_be_in_viewport(ratio=1)
        assert_nothing_was_planted(page)

    report = tmp_path / "report.html"
    report.write_text(session_page(SessionFolder(run.result().session_file.parent), live=False))
    page.goto(report.as_uri())
    assert_nothing_was_planted(page)


def test_a_refresh_keeps_focus_scroll_and_open_sections(page, tmp_path):
    clues = [f"Clue {number}" for number in range(80)]
    theories = [hypothesis("h1"), hypothesis("h2", status="rejected", evidence=clues)]
    create_session("s", {"hypotheses": theories}, repo=tmp_path)
    with serving(tmp_path, page) as address:
        page.goto(f"{address}/sessions/s")
        page.keyboard.press("Tab")
        expect(page.locator(".skip")).to_be_focused()
        page.locator("#hypothesis-1 summary").press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        reading = page.get_by_text("Clue 50")
        reading.scroll_into_view_if_needed()
        place = reading.bounding_box()["y"]

        advice = {"immediate": ["Roll back."], "shortTerm": [], "longTerm": [], "monitoring": []}
        update_session("s", {"recommendations": advice, "timeline[0]": event("News")}, repo=tmp_path)
        expect(page.locator("#timeline")).to_contain_text("News")
        expect(page.locator("#hypothesis-2 summary")).to_be_focused()
        assert page.locator("#hypotheses details").evaluate_all("all => all.map(d => d.open)") == [
            False,
            True,
        ]
        assert reading.bounding_box()["y"] == pytest.approx(place, abs=2)
    expect(page.locator("#connection")).to_have_text("Disconnected")


def test_only_the_printed_address_lets_a_browser_in_and_no_argument_shows_its_token(page, tmp_path):
    create_session("s", {"dashboard.title": "Logout fails"}, repo=tmp_path)
    os.mkfifo(arguments := tmp_path / "arguments")
    for name in ("xdg-open", "open"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" > {arguments}\n')
        (tmp_path / name).chmod(0o755)
    command = [DEBUGLOOP, "dashboard", "--port", "0", "--open"]
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, token = process.stdout.readline().strip().split("?token=")
            opened = Path(arguments.read_text().strip())
            assert token not in str(opened) and opened.stat().st_mode & 0o077 == 0
            assert page.goto(address).status == 403
            expect(page.locator("main")).to_contain_text("This needs the token")

            page.goto(opened.as_uri(), wait_until="commit")
            expect(page.locator("#sessions")).to_contain_text("Logout fails")
            expect(page).to_have_url(address)
            page.click('a[href="/sessions/s"]')
            with serving(tmp_path, page):  # A second dashboard does not put the first one's cookie out.
                update_session("s", {"dashboard.title": "Login fails"}, repo=tmp_path)
                expect(page.locator("main")).to_contain_text("Login fails")
            assert page.evaluate("document.cookie") == ""
            page.context.clear_cookies()
            expect(page.locator("#connection")).to_have_text("Disconnected")
        finally:
            process.terminate()
    assert not opened.exists()


def test_pages_fit_a_narrow_window_and_follow_the_theme(page, tmp_path):
    folder = finished(tmp_path)
    update_session(folder.id, {"dashboard.title": "x" * 100, "hypotheses[0].id": "y" * 300}, repo=tmp_path)
    page.set_viewport_size({"width": 360, "height": 640})
    with serving(tmp_path, page) as address:
        for path in ("/", f"/sessions/{folder.id}"):
            page.goto(address + path)
            page.locator("details").evaluate_all("all => all.forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        brightness = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)"
        assert page.evaluate(brightness) > 200
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(brightness) < 50
