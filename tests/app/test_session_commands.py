import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import debugloop
from typer.testing import CliRunner

from debugloop.agent.errors import UsageError
from debugloop.agent.session.run import Run
from debugloop.agent.session.session import Session
from debugloop.agent.session.store import SessionFolder, SessionHeldError, sessions_folder
from debugloop.agent.triage.batch import Batch, Group, triage_folder
from debugloop.app.cli import build
from debugloop.graphs.sessions import create_session, list_sessions, prune, read_session, update_session


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """The current folder. Pruning sees no workspace but those that the test makes."""
    for name in ("repo", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path / "repo"


def command(*arguments):
    result = CliRunner().invoke(build(), ["session", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def stored(repo, name, days_old=0, **run):
    folder = SessionFolder(sessions_folder(repo) / name)
    folder.save(Session(run=Run(id=name, repo=str(repo), **run)))
    os.utime(folder.file, (time.time() - days_old * 86_400,) * 2)
    return folder


def test_show_and_update(repo):
    create_session("DASH-1")
    command("update", "DASH-1", '{"dashboard.progress": 25, "dashboard.title": "Café"}')
    assert command("show", "DASH-1", "dashboard.progress") == "25\n"
    assert json.loads(command("show"))["dashboard"]["title"] == "Café"
    assert json.loads(command("show", "DASH-1", "$schema"))["title"] == "Session"
    assert (repo / ".debugloop" / ".gitignore").read_text() == "*\n"


def test_updates_from_a_file_as_windows_saves_it(repo):
    create_session("s")
    (repo / "updates.json").write_text('{\r\n"dashboard.title": "Café"\r\n}', encoding="utf-8-sig")
    assert json.loads(command("update", "s", "@updates.json", "--json"))["updated"] == ["dashboard.title"]
    assert read_session("s", "dashboard.title") == "Café"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["update", "s", "{dashboard.progress: 1}"], "not valid JSON"),
        (["update", "s", "[" * 100_000], "nested too deeply"),
        (["update", "s", "[1]"], "must be an object"),
        (["update", "s", "@missing.json"], "cannot read missing.json"),
        (["update", "other", "{}"], "no session other"),
        (["show", "../s"], "is no session id"),
        (["prune", "--older-than", "nan"], "0 or more"),
    ],
)
def test_bad_input_is_a_usage_error(repo, arguments, message):
    create_session("s")
    with pytest.raises(UsageError, match=message):
        command(*arguments)


def test_the_installed_command_exits_2_on_a_bad_path_and_loads_no_heavy_library(repo):
    create_session("s")
    done = debugloop("session", "show", "s", "dashboard.progres", cwd=repo, PYTHONPROFILEIMPORTTIME="1")
    assert done.status == 2
    assert "did you mean progress?" in done.stderr
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"langgraph", "openai", "mcp", "starlette", "git"}


def test_a_held_session_can_be_read_but_not_updated(repo):
    folder = stored(repo, "s")
    with folder.held():
        assert read_session("s", "dashboard.status") == "in_progress"
        with pytest.raises(SessionHeldError, match="held by a run"):
            update_session("s", {"dashboard.title": "Mine"})
    assert read_session("s", "dashboard.title") == ""


def test_updates_at_the_same_time_are_all_kept(repo):
    create_session("s")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: update_session("s", {f"phases.phase-0.findings.k{n}": n}), range(6)))
    assert read_session("s", "phases.phase-0.findings") == {f"k{n}": n for n in range(6)}


def test_the_list_tells_running_from_stopped(repo):
    create_session("by-an-agent")
    running = stored(repo, "running", days_old=1)
    stored(repo, "killed", days_old=2)
    stored(repo, "done", days_old=3, outcome="resolved")
    with running.held():
        listed = json.loads(command("list", "--json"))["sessions"]
    assert [(each["id"], each["state"]) for each in listed] == [
        ("by-an-agent", "in_progress"),
        ("running", "running"),
        ("killed", "stopped"),
        ("done", "resolved"),
    ]
    assert list_sessions()[1].state == "stopped"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"\xff\x00\x01", "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "not a valid session"),
        (b'{"dashboard": {"progress": "far"}}', "dashboard.progress"),
        (b'{"dashboard": {}, "usage": {}, "metadata": {"formatVersion": 99}}', "upgrade debugloop"),
    ],
    ids=range(6),
)
def test_a_corrupt_file_spoils_only_its_own_row(repo, content, message):
    create_session("good", {"bugSummary.title": "\x1b[31m[bold]Logout"})
    stored(repo, "bad").file.write_bytes(content)
    rows = {line.split()[0]: line for line in command("list").splitlines()}
    assert "unreadable" in rows["bad"]
    assert message in rows["bad"]
    assert rows["good"].endswith("  [bold]Logout")


def test_prune_removes_the_old_and_spares_the_held_and_what_links_point_to(repo, tmp_path):
    stored(repo, "recent", days_old=29)
    stored(repo, "old", days_old=31)
    elsewhere = stored(tmp_path, "elsewhere", days_old=32)
    (sessions_folder(repo) / "linked").symlink_to(elsewhere.path)
    with stored(repo, "held", days_old=40).held():
        assert json.loads(command("prune", "--dry-run", "--json"))["sessions"] == ["old", "linked"]
        assert len(list_sessions()) == 4
        assert command("prune").split() == ["old", "linked"]
    assert sorted(path.name for path in sessions_folder(repo).iterdir()) == ["held", "recent"]
    assert elsewhere.file.exists()
    assert prune(days=0, keep=1).sessions == ["held"]


def test_prune_keeps_a_patch_that_was_never_delivered_unless_told_otherwise(repo):
    def old(name, file="fix.patch", **run):
        folder = stored(repo, name, days_old=31, **run)
        (folder.path / file).write_text("+ the fix")
        return folder

    for name, delivery in {"applied": ["a.py"], "branch": "fix", "pull_request": "url"}.items():
        old(name, outcome="resolved", delivery={name: delivery})
    for name, branch in {"sent": "fix", "unsent": ""}.items():
        groups = [
            Group(id=id, kind="bug", title="", tests=[], outcome=outcome, session_id=old(f"{name}-{id}").id)
            for id, outcome in {"in": "resolved", "out": "dropped", "resumed": "resolved"}.items()
        ]
        groups[-1].usage.calls = 3
        Batch(id=name, groups=groups, branch=branch).save(triage_folder(repo) / name / "triage.json")
    kept = ["sent-out", "sent-resumed", "unsent-in", "unsent-out", "unsent-resumed"]
    kept += [
        old("whole", outcome="resolved").id,
        old("refused", outcome="resolved", delivery={"error": "it no longer fits"}).id,
        old("partial", "partial.patch", outcome="escalated").id,
        old("test", "test.patch", outcome="reproduced").id,
        stored(repo, "killed", days_old=31, trees={"kept": {"patch": "1.patch"}}).id,
        (damaged := old("damaged")).id,
    ]
    damaged.file.write_text("{")
    result = CliRunner().invoke(build(), ["session", "prune", "--older-than", "0"])
    assert sorted(result.stdout.split()) == ["applied", "branch", "pull_request", "sent-in"]
    assert "Kept 11 old sessions" in result.stderr and "--undelivered" in result.stderr
    assert sorted(json.loads(command("prune", "--older-than", "0", "--json"))["kept"]) == sorted(kept)
    assert sorted(command("prune", "--older-than", "0", "--undelivered").split()) == sorted(kept)


def test_prune_removes_the_workspace_of_a_killed_run(repo, project):
    script = (
        "import os, pathlib, sys; from debugloop.agent.host.settings import Settings;"
        "from debugloop.agent.workspace.copy import Workspace;"
        "workspace = Workspace.create(pathlib.Path(sys.argv[1]), Settings()); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script, project({"a.py": ""}).path])
    (left,) = prune(dry_run=True).workspaces
    assert left.exists()
    assert prune().workspaces == [left]
    assert not left.exists()


@pytest.mark.parametrize(("name", "module"), [("mcp", "mcp"), ("dashboard", "uvicorn")])
def test_a_missing_extra_says_what_to_install(repo, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"needs {module}.*\.\[{name}\]"):
        CliRunner().invoke(build(), [name], catch_exceptions=False)
