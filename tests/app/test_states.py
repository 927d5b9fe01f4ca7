"""Real runs through each state: what their pages say, and that every suggested command works as printed."""

import json
import shlex
import signal

import pytest
from dashboard_browser import REFUSAL, serving, waiting
from eval_examples import answer, make_suite
from playwright.sync_api import expect
from projects import debugloop
from sample_sessions import hypothesis
from scripted import analysis
from shop import FILES, FIX, fixing

from debugloop.graphs import api
from debugloop.graphs.sessions import list_sessions

pytestmark = pytest.mark.usefixtures("toy")


def follow(step, cwd):
    """Run a suggested command as it is printed."""
    program, *words = shlex.split(step)
    assert program == "debugloop"
    return debugloop(*words, cwd=cwd)


def shows(page, label, *commands):
    """Gives the commands on the page."""
    expect(page.locator("#heading .badge")).to_have_text(label)
    expect(page.locator("code.command")).to_contain_text([f"debugloop {each}" for each in commands])
    return page.locator("code.command").all_inner_texts()


def test_a_session_runs_is_killed_stops_fails_and_is_delivered(page, project, server, tmp_path):
    repo = project(FILES)
    with serving(repo.path, page) as address:
        with waiting(server, repo.path, "fix"):
            page.goto(f"{address}/sessions/{list_sessions(repo.path)[0].id}")
            assert shows(page, "Running") == []
        [resume] = shows(page, "Killed", "resume")
        server.script(REFUSAL)
        assert follow(resume, tmp_path).status == 4
        doctor, resume = shows(page, "Model unavailable", "doctor", "resume")
        server.answer = fixing
        assert follow(doctor, tmp_path).status == 0
        assert repo.run("resume", "--max-calls", 1).status == 5
        [resume] = shows(page, "Budget spent", "resume")
        assert follow(resume, tmp_path).status == 0
        [apply] = shows(page, "Resolved", "apply")
        assert list_sessions(repo.path)[0].next_steps == [apply]

        repo.write({"shop/cart.py": repo.read("shop/cart.py").replace("(prices):", "(prices, /):")})
        assert follow(apply, tmp_path).status == 1
        [afresh] = shows(page, "Not delivered", "fix")
        expect(page.locator("#verdict")).to_contain_text("no longer fits")
        assert follow(afresh.replace("--max-calls 1", ""), tmp_path).status == 0
        latest = list_sessions(repo.path)[0]
        page.goto(f"{address}/sessions/{latest.id}")
        assert follow(*latest.next_steps, tmp_path).status == 0
        assert shows(page, "Delivered") == []
        expect(page.locator("#verdict")).to_contain_text("Applied to: shop/cart.py")


def test_a_triage_runs_is_killed_follows_its_session_and_is_delivered(page, project, server, tmp_path):
    repo = project(FILES)
    [fix] = repo.run("triage", "--json", "--max-iterations", 2).json["next_steps"]
    with serving(repo.path, page) as address:
        with waiting(server, repo.path, *shlex.split(fix)[1:]):
            page.goto(f"{address}/sessions/{list_sessions(repo.path)[0].id}")
            page.get_by_role("link", name="Its triage").click()
            shows(page, "Running")
            expect(page.locator("#groups .badge")).to_have_text("Analyzing the error")
        [again] = shows(page, "Killed", "triage --fix --max-iterations 2")
        server.script(REFUSAL)
        assert follow(again, tmp_path).status == 4
        [again] = shows(page, "Model unavailable", "triage")
        server.script(analysis(handover="Unsure."))
        assert follow(again, tmp_path).status == 1
        [resume] = shows(page, "Escalated", "resume")
        server.answer = fixing
        assert follow(resume, tmp_path).status == 0
        expect(page.locator("#groups .badge")).to_have_text("Resolved")

        repo.write(
            {"tests/test_new.py": "from shop.cart import total\n\ndef test_new():\n    assert not total([])"}
        )
        stopped = repo.run("triage", "--fix", "--json", "--baseline", "last", "--max-calls", 1).json
        page.goto(f"{address}/triage/{stopped['id']}")
        [again] = shows(page, "Budget spent", "triage")
        assert follow(again, tmp_path).status == 0
        [apply] = shows(page, "Resolved", "apply")
        expect(page.locator("#result")).to_contain_text("tests/test_new.py::test_new")
        assert "+    return sum(prices)" in page.request.get(page.url + "/fix.patch").text()
        before = repo.read("shop/cart.py")
        repo.write({"shop/cart.py": "total = count = len"})
        assert follow(apply, tmp_path).status == 1
        shows(page, "Not delivered", "triage")
        expect(page.locator("#result")).to_contain_text("no longer fits")
        repo.write({"shop/cart.py": before})
        assert follow(apply, tmp_path).status == 0
        assert shows(page, "Delivered") == []


def test_an_evaluation_runs_is_killed_stops_fails_and_completes(page, server, tmp_path):
    make_suite(tmp_path, "a", "b", check="false")
    out, words = tmp_path / "out", ["eval", "suite.toml", "--out", "out"]
    server.script(REFUSAL, REFUSAL)
    failed = debugloop(*words, "--json", cwd=tmp_path)
    assert (failed.status, failed.json["stage"]) == (4, "failed")
    with serving(tmp_path, page) as address:
        page.goto(f"{address}/evals/{failed.json['id']}")
        shows(page, "Model unavailable", "eval")
        server.script(answer, answer, answer)
        with waiting(server, tmp_path, *words):
            shows(page, "Running")
            expect(page.locator(".results .badge.warn").first).to_have_text("check failed")
            expect(page.locator(".results a[href] .badge.live")).to_have_text("running")
            expect(page.locator("main")).not_to_contain_text("report.html")
        [again] = shows(page, "Killed", "eval")
        with waiting(server, tmp_path, *shlex.split(again)[1:]) as process:
            process.send_signal(signal.SIGINT)
            process.wait(timeout=120)
        shows(page, "Interrupted", "eval")
        server.answer = answer
        done = debugloop(*words, "--case", "b", "--json", cwd=tmp_path).json
        assert ([each["case"] for each in done["results"]], done["next_steps"]) == (["a", "b"], [])
        assert shows(page, "Complete") == []
        expect(page.locator("#heading")).to_contain_text(done["id"])
    page.goto((out / "report.html").as_uri())
    page.locator("a.mark").first.click()
    expect(page.locator("#prompts")).to_contain_text("analyze")


def test_another_agents_session_shows_all_that_it_wrote(page, project):
    repo = project(FILES)
    values = {
        "bugSummary.impact": "Critical",
        "dashboard.topSuspects": ["the cache"],
        "phases.phase-6": {"complete": True, "summary": "Wrapped up", "rollout": "behind a flag"},
        "hypotheses": [
            hypothesis("H1") | {"description": "Likely.", "likelihood": 9, "status": "pending"},
            hypothesis("H2") | {"description": "Unlikely.", "likelihood": 2, "status": "testing"},
        ],
        "iterations": [
            {"iteration": 1, "error_analysis": {}, "change": {}, "test_result": {"passed": True}}
            | {"next_action": "resolved"}
        ],
    }
    assert repo.run("session", "create", "SHOP-7").json["dashboard"]["status"] == "in_progress"
    assert repo.run("session", "update", "SHOP-7", json.dumps(values)).status == 0
    repo.run("session", "create", "other", '{"dashboard.title": "Cart totals are wrong"}')
    page.set_viewport_size({"width": 360, "height": 700})
    with serving(repo.path, page) as address:
        page.goto(f"{address}/sessions/SHOP-7")
        for said in ("Critical", "the cache", "behind a flag", "the tests pass", "so far: Likely."):
            expect(page.locator("main")).to_contain_text(said)
        expect(page.locator("#clock")).not_to_have_text(page.locator("#clock").inner_text())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_role("link", name="All runs").click()
        page.wait_for_load_state()
        page.get_by_role("searchbox").fill("wrong cart")
        page.locator("#state-in_progress").click()
        page.get_by_role("searchbox").press("Enter")
        expect(page.locator("#sessions tbody tr")).to_have_count(1)
        page.get_by_role("link", name="Cart totals").click()
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("wrong cart")
        expect(page.locator("#state-in_progress")).to_have_attribute("aria-current", "true")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


TWO = FILES | {"tests/test_more.py": "import os\n\ndef test_more():\n    assert os.sep == '?'\n"}


def test_an_escalation_offers_its_partial_patch_and_never_a_refused_resume(project, server, tmp_path):
    repo = project(TWO)
    server.script(analysis(), FIX, analysis(handover="Unsure."))
    result = api.fix(repo.path, settings=api.load_settings(max_iterations=2))
    partial, resume = result.next_steps
    assert repo.run("resume", "--max-iterations", 2).status == 2
    stored = json.loads(result.session_file.read_text())
    stored["run"]["progress"]["earlierIterations"] = 8
    result.session_file.write_text(json.dumps(stored))
    assert follow(partial, tmp_path).status == 0
    [summary] = repo.run("session", "list", "--json").json["sessions"]
    assert (summary["stage"], summary["next_steps"]) == ("delivered", ["debugloop fix --max-iterations 2"])
    assert "resume" in resume and "--partial" in partial


def test_a_target_found_flaky_on_resume_keeps_the_partial_patch(project, server, tmp_path):
    repo = project(TWO)
    server.script(analysis(), FIX, analysis(handover="Unsure."))
    patch = api.fix(repo.path).partial_patch_file.read_bytes()
    flaky = f"""
        from pathlib import Path

        def test_more():
            mark = Path({str(tmp_path / "mark")!r})
            with mark.open("a") as file:
                assert file.write("x") and file.tell() % 2 == 0
        """
    repo.write({"tests/test_more.py": flaky})
    result = api.resume(repo.path)
    assert "test_more --flaky" in result.next_steps[-1] and result.patch_file.read_bytes() == patch


@pytest.mark.parametrize("name", ["fix", "triage", "eval", "session"])
def test_help_has_examples_and_names_its_values(tmp_path, name):
    text = debugloop(name, "--help", cwd=tmp_path).stdout
    assert f"  debugloop {name}" in text.partition("Examples:")[2] and "<" not in text
