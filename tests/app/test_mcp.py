"""The tools that run tests, through a real MCP client and the installed command."""

import os
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from machines import Sleepers
from mcp import Client, StdioServerParameters
from needs import has
from projects import DEBUGLOOP, Project
from sample_sessions import HALF_MENDED, ONE_STEP_FIX
from scripted import ScriptedServer, analysis, text_of

from debugloop.graphs.sessions import list_sessions

FAILING = "test_login.py::test_login_with_nobody_active"


class Agent:
    def __init__(self, project, model, portal, client):
        self.project, self.model, self.portal, self.client = project, model, portal, client
        self.progress = []

    def start(self, tool, **arguments):
        async def record(progress, total, message):
            self.progress.append((progress, message))

        self.progress.clear()
        return self.portal.start_task_soon(
            partial(self.client.call_tool, tool, arguments, progress_callback=record)
        )

    def call(self, tool, **arguments):
        result = self.start(tool, **arguments).result(timeout=120)
        assert not result.is_error, result.content
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.start(tool, **arguments).result(timeout=120)
        assert result.is_error, result.content
        return result.content[0].text

    def heard(self, words):
        return any(words in message for _, message in self.progress)


@contextmanager
def serving(project, model, *flags):
    folder = project.path.parent
    variables = {"OPENAI_BASE_URL": model.url, "DEBUGLOOP_MODEL": "scripted", "PATH": os.environ["PATH"]}
    variables["XDG_CONFIG_HOME"] = str(folder / "config")
    variables["DEBUGLOOP_SANDBOX"] = str(has("a sandbox")).lower()
    command = StdioServerParameters(
        command=DEBUGLOOP, args=["mcp", "--repo", "project", *flags], cwd=folder, env=variables
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(command)) as client:
        yield Agent(project, model, portal, client)


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("mcp") / "project", HALF_MENDED)
    with ScriptedServer() as model, serving(project, model, "--wait", "100") as agent:
        yield agent


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_tools_and_their_argument_names(agent):
    tools = {tool.name: tool.input_schema for tool in agent.portal.call(agent.client.list_tools).tools}
    assert {"locate", "triage", "fix", "resume", "list_sessions"} < tools.keys()
    assert list(tools["workrail_read_session"]["properties"]) == ["workflowId", "sessionId", "path"]
    assert tools["workrail_update_session"]["required"] == ["workflowId", "sessionId", "updates"]
    assert tools["workrail_create_session"]["required"] == ["workflowId", "sessionId"]


def test_locate(agent):
    suspects = {each["function"]: each for each in agent.call("locate", limit=2)["suspects"]}
    assert suspects.keys() == {"active_user", "login"}
    assert "return active[0]" in suspects["active_user"]["source"]
    assert agent.heard("1 failed")


def test_triage_reads_reports_from_the_projects_folder(agent):
    failure = """<failure message="KeyError: 'id'">views.py:6: KeyError</failure>"""
    case = f'<testcase classname="t" name="test_login[{{}}]">{failure}</testcase>'
    agent.project.write({"ci.xml": f"<testsuite>{''.join(map(case.format, range(30)))}</testsuite>"})
    batch = agent.call("triage", junit=["ci.xml"])
    (group,) = batch["groups"]
    assert (batch["outcome"], group["test_count"], len(group["tests"])) == ("failing", 30, 20)
    assert len(agent.progress) > 1


def test_fix_hands_over_and_resume_finishes_with_a_hint(agent):
    before = agent.project.snapshot()
    agent.model.script(analysis(handover="I cannot tell what is wanted."), *ONE_STEP_FIX)
    first = agent.call("fix", tests=[FAILING])
    assert (first["outcome"], first["patch"]) == ("escalated", None)
    assert FAILING in first["handover"]["failing"][0]

    second = agent.call("resume", session_id=first["session_id"], hint="Nobody active means None.")
    assert second["outcome"] == "resolved"
    assert "+    return active[0] if active else None" in second["patch"]
    assert any("Nobody active means None." in text_of(request) for request in agent.model.requests)
    assert agent.heard("Testing the change")
    assert [number for number, _ in agent.progress] == list(range(1, len(agent.progress) + 1))
    assert agent.call("list_sessions", limit=1)["sessions"][0]["id"] == first["session_id"]
    assert agent.project.snapshot() == before
    assert agent.call("poll", session_id=first["session_id"]) == second


def test_a_request_that_is_given_up_leaves_the_work_for_cancel_to_stop(agent):
    sleepers = Sleepers()
    request = agent.start("fix", test_cmd=f"sleep {sleepers.seconds}")
    eventually(sleepers.running)
    request.cancel()
    (session,) = agent.call("list_sessions", limit=1)["sessions"]
    again = agent.call("fix", test_cmd=f"sleep {sleepers.seconds}", wait=0)
    assert (again["outcome"], again["session_id"], len(sleepers.running())) == ("running", session["id"], 1)
    assert "is running" in agent.refusal("resume", session_id=session["id"])

    stopped = agent.call("cancel", session_id=session["id"])
    assert (stopped["outcome"], stopped["stage"], sleepers.running()) == ("interrupted", "stopped", [])
    assert list_sessions(agent.project.path)[0].state == "interrupted"


@pytest.mark.matrix_after(1)
@pytest.mark.parametrize("tool", ["locate", "triage"])
def test_a_call_without_a_session_is_polled_and_cancelled_too(agent, tool):
    sleepers = Sleepers()
    call_id = agent.call(tool, test_cmd=f"sleep {sleepers.seconds}", wait=0)["session_id"]
    eventually(sleepers.running)
    assert "Running" in agent.call("poll", session_id=call_id, wait=0)["step"]
    assert (agent.call("cancel", session_id=call_id)["outcome"], sleepers.running()) == ("interrupted", [])


def test_a_wrong_argument_is_explained(agent):
    why = "max_iterations: Input should be less than or equal to 10"
    assert why in agent.refusal("fix", max_iterations=11)
    assert "no session absent" in agent.refusal("poll", session_id="absent")
    assert "is no session id" in agent.refusal("cancel", session_id="../a")


@pytest.mark.matrix
def test_a_slow_fix_is_polled_to_its_patch_and_outlives_the_server(project, server):
    repo, asked, goes_on = project(HALF_MENDED), threading.Event(), threading.Event()
    server.script(lambda _: asked.set() or (goes_on.wait(100) and analysis()))
    with serving(repo, server) as agent:
        call_id = agent.call("fix")["session_id"]
        eventually(asked.is_set)
        assert agent.call("poll", session_id=call_id)["outcome"] == "running"
        assert agent.call("cancel", session_id=call_id, wait=100)["outcome"] == "interrupted"
        goes_on.set()
        located = agent.call("locate", wait=0)["session_id"]
        suspects = agent.call("poll", session_id=located, wait=100)["suspects"]
        server.script(*ONE_STEP_FIX)
        result = agent.call("resume", session_id=call_id, apply=True, wait=0)
        while result["outcome"] == "running":
            result = agent.call("poll", session_id=call_id)
        assert "+    return active[0] if active else None" in result["patch"] and result["applied"]
    with serving(repo, server) as agent:
        assert agent.call("poll", session_id=located)["suspects"] == suspects != []
        assert agent.call("poll", session_id=call_id) == result
        shutil.rmtree(repo.path / ".debugloop/calls")
        assert agent.call("poll", session_id=call_id) == result


@pytest.mark.matrix
@pytest.mark.parametrize("stage", ["stopped", "killed"])
def test_the_end_of_the_server_leaves_no_test_running(project, server, stage):
    repo, sleepers = project(HALF_MENDED), Sleepers()
    with serving(repo, server) as agent:
        ids = [
            agent.call(tool, test_cmd=f"sleep {sleepers.seconds}", wait=0)["session_id"]
            for tool in ("fix", "triage")
        ]
        eventually(lambda: len(sleepers.running()) == 2)
        (process,) = [each for each in psutil.Process().children() if each.cwd() == str(repo.path)]
        with serving(repo, server) as other:
            assert other.call("poll", session_id=ids[0], wait=0)["outcome"] == "running"
            assert "another process" in other.refusal("cancel", session_id=ids[0])
        if stage == "killed":
            process.kill()
    eventually(lambda: not sleepers.running())
    with serving(repo, server) as agent:
        fixed, triaged = (agent.call("poll", session_id=each) for each in ids)
    assert (fixed["outcome"], fixed["stage"], triaged["outcome"]) == ("interrupted", stage, "interrupted")


def test_a_signal_ends_the_server_while_its_stdin_is_open(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([DEBUGLOOP, "mcp"], cwd=tmp_path, **pipes) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert b'"id":1' in process.stdout.readline()
        process.terminate()
        assert (process.wait(timeout=60), process.stderr.read()) == (130, b"")
