"""Every link of every kind of page, live or saved, followed in real Chromium."""

import queue
import shutil
import signal
from urllib.parse import urldefrag

import pytest
from dashboard_browser import REFUSAL, serving, waiting
from eval_examples import answer, make_suite, make_suite_of_unrelated, proposing
from playwright.sync_api import expect
from projects import debugloop, start
from sample_sessions import WHEN, hypothesis
from scripted import analysis, purpose_of, text_of
from shop import FILES, fixing

from debugloop.agent.evaluation.suite import Case
from debugloop.graphs import api
from debugloop.graphs.sessions import create_session, prune
from debugloop.graphs.triage import triage

pytestmark = pytest.mark.usefixtures("toy")

_LOOK = """() => ({
    links: [...document.querySelectorAll("a[href]")].map(link => link.href),
    ids: [...document.querySelectorAll("[id]")].map(each => each.id),
    width: document.documentElement.scrollWidth,
})"""


def follow_all(page, first):
    """Gives the pages that can be reached from this one. Each must open, and fit a narrow window."""
    page.set_viewport_size({"width": 360, "height": 640})
    ids, links = {}, [first]
    for link in links:
        address, anchor = urldefrag(link)
        if address.endswith(".patch"):
            assert page.request.get(address).text().startswith("diff --git"), link
        elif address not in ids:
            assert page.goto(address).ok, link
            seen = page.evaluate(_LOOK)
            assert len(set(seen["ids"])) == len(seen["ids"]) and seen["width"] <= 360, link
            ids[address] = seen["ids"]
            links += seen["links"]
        assert not anchor or anchor in ids[address], link
    return list(ids)


def count(pages, part):
    return sum(part in each for each in pages)


def test_the_links_of_sessions_and_triages(page, project, server, tmp_path):
    repo = project(FILES)
    server.answer = fixing
    pruned = triage(repo.path, fix=True)
    assert prune(repo.path, days=0, undelivered=True).sessions == [pruned.groups[0].session_id]
    kept, resolved = triage(repo.path, fix=True), api.fix(repo.path)
    dead_end = {"id": "h1", "title": "Clock", "reason": "At noon too.", "evidence": [], "timestamp": WHEN}
    theirs = {"hypotheses": [hypothesis(status="rejected")], "ruledOut": [dead_end]}
    create_session("SHOP-7", theirs, repo=repo.path)
    server.script(REFUSAL)
    assert api.fix(repo.path).outcome == "model_unavailable"
    with serving(repo.path, page) as address, waiting(server, repo.path, "triage", "--fix"):
        pages = follow_all(page, f"{address}/")
    assert (count(pages, "/sessions/"), count(pages, "/triage/")) == (5, 3)
    for name in (pruned.id, kept.id, resolved.session_id, "SHOP-7"):
        assert repo.run("report", name, "--out", report := tmp_path / f"{name}.html").status == 0
        assert follow_all(page, report.as_uri()) == [report.as_uri()]


@pytest.mark.matrix
def test_the_links_of_an_evaluation_that_is_under_way_stopped_and_finished(page, server, tmp_path):
    make_suite(tmp_path, "deleted", "rejected", "last", check="false")
    suite, out = tmp_path / "suite.toml", tmp_path / "out"
    suite.write_text(Case(id="unbuilt", setup="false").as_toml() + suite.read_text())
    words, report = ["eval", "suite.toml", "--out", "out"], (out / "report.html").as_uri()
    server.script(*[answer] * 6)
    with serving(tmp_path, page) as address:
        with waiting(server, tmp_path, *words) as process:
            shutil.rmtree(*out.glob("sessions/deleted-*"))
            [listed] = (tmp_path / ".debugloop/evals").iterdir()
            page.goto(live := f"{address}/evals/{listed.name}")
            marks = page.locator(".results .badge")
            expect(marks).to_have_text(["setup error", "check failed", "check failed", "running"])
            assert count(follow_all(page, live), "/sessions/") == 2
            process.send_signal(signal.SIGINT)
            process.wait(timeout=120)
        page.goto(live)
        page.get_by_role("link", name="stopped").click()
        expect(page.locator("#heading .badge")).to_have_text("Interrupted")
        page.go_back()
        page.get_by_role("link", name="check failed").click()
        expect(page.locator("#verdict")).to_contain_text("Not fixed")
        assert count(follow_all(page, report), "/sessions/") == 2
        server.answer = answer
        debugloop(*words, cwd=tmp_path)
        assert count(follow_all(page, live), "/sessions/") == 2
    *_, last = follow_all(page, report)
    assert "/last-" in last
    expect(page.locator("#heading .badge")).to_have_text("Check failed")


@pytest.mark.matrix
def test_the_links_of_an_improvement(page, server, tmp_path):
    make_suite_of_unrelated(tmp_path)
    rule, asked, replies = "Mind the order of a sort.", queue.Queue(), queue.Queue()

    def needs_the_rule(request):
        if purpose_of(request) == "improve":
            return proposing(rule)
        return answer(request) if rule in text_of(request) else analysis(handover="Unsure.")

    def until_the_held_out_cases(request):
        if (tmp_path / "out/held-out").exists():
            return asked.put(request) or replies.get(timeout=120)
        return needs_the_rule(request)

    server.answer = until_the_held_out_cases
    words, report = ["improve", ".", "--out", "out", "--candidates", 1], tmp_path / "out/report.html"
    with serving(tmp_path, page) as address, start(*words, cwd=tmp_path) as process:
        try:
            asked.get(timeout=240)
            assert count(follow_all(page, f"{address}/"), "/sessions/") == 1
            expect(page.locator("#heading .badge")).to_have_text("Running")
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(timeout=120)
            replies.put(REFUSAL)
    assert count(follow_all(page, report.as_uri()), "/held-out/sessions/") == 1
    server.answer = needs_the_rule
    assert debugloop(*words, cwd=tmp_path).status == 0
    pages = follow_all(page, report.as_uri())
    assert (count(pages, "/learning/"), count(pages, "/held-out/sessions/")) == (10, 12)
