"""The pages, the terminal and the reports say what happened, and nothing else."""

import pytest
from dashboard_browser import serving, waiting
from playwright.sync_api import expect
from scripted import analysis, change, conclusion
from shop import BUGGY, FILES, fixing

from debugloop.agent.host.locks import sole_writer
from debugloop.agent.triage.batch import Batch, triage_folder
from debugloop.agent.triage.history import load_with_status
from debugloop.graphs import api
from debugloop.graphs.sessions import create_session, list_sessions, read_session
from debugloop.graphs.triage import apply_triage, triage

pytestmark = pytest.mark.usefixtures("toy")


def test_another_agents_session_shows_what_it_spent_and_plans_and_no_default(page, project):
    repo = project(FILES)
    diff = "--- a/cache.py\n+++ b/cache.py\n@@ -1 +1 @@\n-keep()\n+drop()\n"
    plan = {"iteration": 1, "reason": "Drop the cache.", "files": ["cache.py"], "diff": diff}
    values = {
        "bugSummary": {"title": "Logout fails", "ticketId": "SHOP-7"},
        "phases.phase-1.summary": "Looked around",
        "plannedChanges": [plan | {"linesChanged": 1}],
        "usage": {"prompt_tokens": 12345, "cost_usd": 1.25},
    }
    create_session("s", values, repo=repo.path)
    create_session("other", repo=repo.path)
    with serving(repo.path, page) as address:
        page.goto(f"{address}/?q=shop-7")
        row = page.locator("#sessions tbody").inner_text()
        assert "SHOP-7" in row and "$1.25" in row and "other" not in row
        page.get_by_role("link", name="Logout fails").click()
        shown = page.locator("main").inner_text()
    for text in (shown, repo.run("report", "s", "--format", "markdown").stdout):
        assert [each for each in ("12,345", "$1.25", "Drop the cache.", "+drop()") if each not in text] == []
    unsaid = ("Medium", "Unknown", "Dev", "Standard", "High", "Phase 0")
    assert [each for each in (*unsaid, "phase-0", "phase-2", "/ 10", "0%", "calls") if each in shown] == []
    assert [each for each in unsaid if each in str(read_session("s", repo=repo.path))] == []


def test_a_patch_that_makes_empties_renames_and_deletes_files_and_the_failing_line(page, project, server):
    test = "import os\nfrom shop.cart import total\n\ndef test_files():\n    assert total([]) == 0\n"
    others = {"old name.py": "A = 1\nB = 2\n", "gone.py": "C = 3\n", "shop/notes.py": "D = 4\n"}
    repo = project(FILES | others | {"tests/test_cart.py": test})
    plan = "PLAN: tidy up\nRENAME `old name.py` -> `né.py`\nDELETE gone.py\n"
    plan += change("shop/cart.py", BUGGY, "    return sum(prices)", "")
    plan += change("shop/notes.py", "D = 4", "", "").replace("=======\n\n", "=======\n")
    plan += change("shop/fresh.py", "", "E = 5", "")
    server.script(analysis(), plan, conclusion())
    done = repo.run("fix", "--apply")
    assert done.status == 0, done.text
    headings = {"old name.py renamed to né.py", "gone.py (deleted)", "shop/cart.py"}
    headings |= {"shop/notes.py (emptied)", "shop/fresh.py (new)"}
    assert headings <= {line.strip() for line in done.stdout.splitlines()}
    assert repo.run("apply").status == 0
    with serving(repo.path, page) as address:
        page.goto(f"{address}/sessions/{list_sessions(repo.path)[0].id}")
        for card in ("#what", "#iterations"):
            assert set(page.locator(f"{card} .file").all_inner_texts()) == headings
        assert "fails at tests/test_cart.py:5" in page.locator("#bug").inner_text()
    assert "at `tests/test_cart.py:5`" in repo.run("report", "--format", "markdown").stdout


def test_a_delivered_patch_stays_delivered_and_no_longer_waits(page, project, server):
    repo = project(FILES)
    server.answer = fixing
    session, batch = api.fix(repo.path).session_id, triage(repo.path, fix=True)
    create_session("theirs", repo=repo.path)
    before = repo.read("shop/cart.py")
    with serving(repo.path, page) as address:
        page.goto(address)
        page.get_by_role("link", name="To apply 3").click()
        expect(page.locator("tbody .badge")).to_have_text(["Resolved"] * 3)
        assert apply_triage(repo.path, batch.id).exit_status == 0
        waits = repo.run("session", "list", "--to-apply", "--json").json["sessions"]
        assert [each["id"] for each in waits] == [session]
        assert repo.run("apply", "--json").json["id"] == batch.id
        assert api.apply(repo.path, session).exit_status == 0
        repo.write({"shop/cart.py": before.replace(BUGGY, "    return sum(prices, 0)")})
        for again in (api.apply(repo.path, session), apply_triage(repo.path, batch.id)):
            assert (again.exit_status, again.stage, again.next_steps) == (1, "delivered", [])
            assert "no longer fits" in again.delivery_error
        page.reload()
        assert page.locator("tbody .badge").count() == 0
        page.locator("#state-resolved").click()
        expect(page.locator("tbody .badge")).to_have_text(["Delivered"] * 3)


def test_a_triage_that_is_explaining_runs_until_it_is_killed(page, project, server):
    repo = project(FILES)
    with serving(repo.path, page) as address:
        with waiting(server, repo.path, "triage", "--explain"):
            page.goto(address)
            page.locator("#triage tbody a").click()
            assert page.locator("#heading .badge").inner_text() == "Running"
            expect(page.locator("#groups")).to_contain_text("fails at tests/test_cart.py:4")
        expect(page.locator("#heading .badge")).to_have_text("Killed")


def test_a_suggested_triage_names_its_baseline(project):
    repo = project(FILES)
    first, second = triage(repo.path), triage(repo.path, baseline="last")
    assert f"--baseline {first.id} " in second.next_steps[0]
    assert second.arguments == ["--baseline", first.id]
    folder, second.arguments = triage_folder(repo.path) / second.id, ["--baseline", "last"]
    second.save(folder / "triage.json")
    assert load_with_status(folder)[1].next_steps == second.next_steps


def test_a_group_whose_session_is_on_a_worker_is_shown_as_running(tmp_path):
    group = {"id": "g1", "kind": "bug", "title": "KeyError", "tests": ["test_a"], "session_id": "t-g1"}
    folder = triage_folder(tmp_path) / "t"
    Batch(id="t", fix=True, groups=[group]).save(folder / "triage.json")
    with sole_writer(folder, AssertionError()):
        assert load_with_status(folder)[0].groups[0].state == "Running"
    assert load_with_status(folder)[0].groups[0].state == "Killed"
