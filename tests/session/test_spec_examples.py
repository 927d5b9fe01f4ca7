"""Every example call of the session schema, through the Python API and through a real MCP client."""

import json
from functools import partial

import jsonschema
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from projects import DEBUGLOOP
from sample_sessions import WHEN, event, hypothesis

from debugloop.agent.errors import UsageError
from debugloop.graphs import sessions


class PythonSession:
    def __init__(self, repo, name):
        self.create = partial(sessions.create_session, name, repo=repo)
        self.read = partial(sessions.read_session, name, repo=repo)
        self.update = partial(sessions.update_session, name, repo=repo)


class McpSession:
    def __init__(self, call_tool, name):
        self.call_tool, self.ids = call_tool, {"workflowId": "bug-investigation", "sessionId": name}

    def call(self, verb, **arguments):
        result = self.call_tool(f"workrail_{verb}_session", self.ids | arguments)
        if result.is_error:
            raise UsageError(result.content[0].text)
        return json.loads(result.content[0].text)

    def create(self, data=None):
        return self.call("create", **({"initialData": data} if data else {}))

    def read(self, path=None):
        return self.call("read", **({"path": path} if path else {}))

    def update(self, updates):
        return self.call("update", updates=updates)


@pytest.fixture(scope="module")
def call_tool(tmp_path_factory):
    command = StdioServerParameters(command=DEBUGLOOP, args=["mcp"], cwd=tmp_path_factory.mktemp("repo"))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(command)) as client:
        yield partial(portal.call, client.call_tool)


@pytest.fixture(params=["python", "mcp"])
def uncreated(request, tmp_path):
    if request.param == "python":
        return PythonSession(tmp_path, "DASH-1")
    return McpSession(request.getfixturevalue("call_tool"), tmp_path.name)


@pytest.fixture
def session(uncreated):
    uncreated.create()
    return uncreated


def test_the_schema_can_be_read_before_any_session_exists(uncreated):
    schema = uncreated.read("$schema")
    assert {"dashboard", "bugSummary", "ruledOut", "confidenceJourney"} <= schema["properties"].keys()
    uncreated.create()
    jsonschema.validate(uncreated.read(), schema)


@pytest.mark.parametrize(
    "values", [(25, "Phase 1", "Breadth Scan Complete"), (35, "Phase 2", "Generating hypotheses")]
)
def test_progress(session, values):
    keys = ("progress", "currentPhase", "currentStep")
    session.update({f"dashboard.{key}": value for key, value in zip(keys, values, strict=True)})
    dashboard = session.read("dashboard")
    assert tuple(dashboard[key] for key in keys) == values
    assert json.dumps(session.read("dashboard.progress")) == str(values[0])


def test_adding_timeline_events(session):
    events = [event("Analysis complete", "phase_complete"), event("Generated 3 hypotheses", "milestone")]
    for each in events:
        timeline = session.read("timeline")
        timeline.append(each)
        session.update({"timeline": timeline})
    assert session.read("timeline") == events


def test_updating_a_hypothesis(session):
    session.update({"hypotheses": [hypothesis()]})
    session.update({"hypotheses[0].status": "confirmed", "hypotheses[0].evidence": ["a log", "a trace"]})
    assert session.read("hypotheses[0]") == hypothesis(status="confirmed", evidence=["a log", "a trace"])


def test_updating_confidence(session):
    step = {"phase": "4", "confidence": 8.5, "timestamp": WHEN}
    step["reasoning"] = "Strong evidence from logs confirms hypothesis h1"
    journey = session.read("confidenceJourney")
    journey.append(step)
    session.update({"dashboard.confidence": 8.5, "confidenceJourney": journey})
    assert (session.read("dashboard.confidence"), session.read("confidenceJourney")) == (8.5, [step])


def test_completing_a_phase(session):
    summary, done = "Analysis identified 5 suspicious components", event("Phase 1 complete", "phase_complete")
    session.update(
        {
            "phases.phase-1.complete": True,
            "phases.phase-1.summary": summary,
            "dashboard.progress": 40,
            "dashboard.currentPhase": "Phase 2",
            "timeline": [*session.read("timeline"), done],
        }
    )
    assert session.read("phases.phase-1") == {"complete": True, "summary": summary}
    assert (session.read("dashboard.progress"), session.read("timeline")) == (40, [done])


def test_special_paths_of_a_fresh_session(session):
    assert session.read("dashboard")["status"] == "in_progress"
    assert session.read("timeline") == []
    assert session.read("hypotheses[0]") is None
    assert session.read("phases.phase-1") == {"complete": False, "summary": ""}


def test_first_data_may_be_nested_or_by_path(uncreated):
    uncreated.create({"dashboard": {"title": "Logout fails"}, "bugSummary.impact": "High"})
    assert (uncreated.read("dashboard.title"), uncreated.read("bugSummary.impact")) == (
        "Logout fails",
        "High",
    )


def test_a_refusal_names_its_cause_and_changes_nothing(session):
    before = session.read()
    with pytest.raises(UsageError, match=r"dashboard\.progress: .* 100"):
        session.update({"dashboard.currentStep": "Done", "dashboard.progress": 101})
    with pytest.raises(UsageError, match="exists already"):
        session.create({"dashboard.title": "Another"})
    assert session.read() == before


def test_bad_first_data_leaves_no_session(uncreated):
    with pytest.raises(UsageError, match=r"dashboard\.status"):
        uncreated.create({"dashboard.status": "done"})
    with pytest.raises(UsageError, match="no session"):
        uncreated.read()
