"""A person is told the command, the test that a run is stuck in, and the one that ran out of memory."""

import threading

import pytest
from node_projects import shop, spec
from shop import FILES

from debugloop.agent.domain.results import WHOLE_COMMAND
from debugloop.agent.frameworks import runner
from debugloop.agent.frameworks.go import output as go
from debugloop.agent.frameworks.memory import memory_as_cause
from debugloop.agent.frameworks.rust import output as rust
from debugloop.graphs import api
from debugloop.graphs.triage import triage


def test_fix_shows_its_command_and_then_the_test_that_it_is_stuck_in(project, server, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS_BETWEEN_NEWS", 0)
    repo = project(FILES | {"test_wait.py": "import time\ndef test_waits(): time.sleep(600)\n"})
    cancel, seen = threading.Event(), []

    def watch(session):
        if "now in test_wait.py::test_waits" in session.dashboard.current_step:
            seen.extend(each.event for each in session.timeline)
            cancel.set()

    settings = api.load_settings(test_cmd="python -m pytest -q", test_timeout=60)
    api.fix(repo.path, settings=settings, on_progress=watch, cancel=cancel)
    assert "Testing with `python -m pytest -q`" in seen


def test_go_and_cargo_tell_what_is_running_in_their_output():
    turns = ("run", "A"), ("pass", "A"), ("run", "B"), ("pause", "B"), ("run", "C"), ("run", "C/case")
    events = "".join(f'{{"Action":"{action}","Package":"m","Test":"Test{test}"}}\n' for action, test in turns)
    assert go.running_in(events) == ["m::TestC"]
    assert rust.running_in("running 2 tests\ntest a ... ok\ntest b ... ") == ["b"]
    slow = "".join(f"test {name} has been running for over 60 seconds\n" for name in "ab")
    assert rust.running_in(f"running 2 tests\n{slow}test a ... ok\n") == ["b"]


def test_memory_is_given_as_the_cause_only_where_it_is_likely(rig):
    tests = """
        import os
        def test_killed(): os.kill(os.getpid(), 9)
        def test_refused(): raise MemoryError
        def test_exits(): os._exit(3)
    """
    run = rig({"test_a.py": tests}).baseline()
    blamed = {test: "memory" in run.failure_of(test).message for test in run.results}
    assert [test for test in blamed if not blamed[test]] == ["test_a.py::test_exits"] and len(blamed) == 3


def test_a_plain_command_that_is_killed_points_to_memory(rig):
    run = rig({"a.py": "import os\nos.kill(os.getpid(), 9)"}, test_cmd="python a.py").runner.run()
    assert "memory" in run.failure_of(WHOLE_COMMAND).message


@pytest.mark.parametrize(
    "said",
    [
        "signal: killed",
        "fatal error: runtime: out of memory",
        "(signal: 9, SIGKILL: kill)",
        "memory allocation of 1152921504606846976 bytes failed",
    ],
)
def test_what_go_and_rust_say_of_memory_is_known(said):
    assert memory_as_cause(f"ok\n{said}\nFAIL") and not memory_as_cause("signal: 11, SIGSEGV")


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["jest", "vitest"])
def test_a_test_that_fills_a_small_heap_is_named(project, server, name):
    fill = 'it("fills", () => { const all = []; while (all.length < 300) all.push(Array(1e5).fill(0.5)); });'
    script = f'NODE_OPTIONS="$NODE_OPTIONS --max-old-space-size=96" {name}'
    [group] = triage(shop(project, name, {"cart.test.js": spec(name, fill)}, script).path).groups
    assert group.tests == ["cart.test.js::fills"] and "memory" in group.title
