"""The tools that run tests, through a real MCP client and the installed command."""

import os
import subprocess
import time
from functools import partial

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

    def heard(self, words):
        return any(words in message for _, message in self.progress)


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    project = Project.create(folder / "project", HALF_MENDED)
    with ScriptedServer() as model, start_blocking_portal() as portal:
        variables = {"OPENAI_BASE_URL": model.url, "DEBUGLOOP_MODEL": "scripted", "PATH": os.environ["PATH"]}
        variables["XDG_CONFIG_HOME"] = str(folder / "config")
        variables["DEBUGLOOP_SANDBOX"] = str(has("a sandbox")).lower()
        command = StdioServerParameters(
            command=DEBUGLOOP, args=["mcp", "--repo", "project"], cwd=folder, env=variables
        )
        with portal.wrap_async_context_manager(Client(command)) as client:
            yield Agent(project, model, portal, client)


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


def test_cancelling_stops_the_tests_and_leaves_a_resumable_session(agent):
    sleepers = Sleepers()
    call = agent.start("fix", test_cmd=f"sleep {sleepers.seconds}")
    eventually(sleepers.running)
    call.cancel()
    eventually(lambda: list_sessions(agent.project.path)[0].state == "interrupted")
    eventually(lambda: not sleepers.running())


def test_a_wrong_argument_is_explained(agent):
    result = agent.start("fix", max_iterations=11).result(timeout=60)
    assert result.is_error
    assert "max_iterations: Input should be less than or equal to 10" in result.content[0].text


def test_a_signal_ends_the_server_while_its_stdin_is_open(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([DEBUGLOOP, "mcp"], cwd=tmp_path, **pipes) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert b'"id":1' in process.stdout.readline()
        process.terminate()
        assert (process.wait(timeout=60), process.stderr.read()) == (130, b"")
