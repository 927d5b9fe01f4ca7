"""Hangs, crashes, floods of output, and processes that would outlive a run."""

import subprocess
import sys
import threading
import time
import tracemalloc
from textwrap import dedent

import pytest
from machines import LANDLOCK, NAMESPACES, Sleepers, under

from debugloop.agent.domain.results import WHOLE_COMMAND
from debugloop.agent.errors import CancelledError, UnrunnableTestsError
from debugloop.agent.frameworks.verdict import compare
from debugloop.agent.host.process import end_strays

SPIN = "def spin():\n    while True: time.sleep(0.05)\nimport time\n"
PARENT = """
    import os, subprocess, time

    def test_leaves_children():
        for own in (False, True):
            subprocess.Popen(["sleep", os.environ["SLEEP"]], start_new_session=own)
        time.sleep(float(os.environ["WAIT"]))
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def sleepers(monkeypatch):
    monkeypatch.setenv("SLEEP", (made := Sleepers()).seconds)
    monkeypatch.setenv("WAIT", "100")
    return made


def test_hanging_tests_are_named_with_their_stacks_and_the_rest_still_run(rig):
    tests = """
        import shop
        def test_a(): pass
        def test_b(): shop.spin()
        def test_c(): shop.spin()
        def test_d(): 1 / 0
    """
    run = rig({"shop.py": SPIN, "test_a.py": tests}, test_timeout=8).baseline()

    assert [each.failure and each.failure.kind for each in run.results.values()] == [
        None,
        "hang",
        "hang",
        "error",
    ]
    frames = run.failure_of("test_a.py::test_b").frames
    assert [(each.file, each.line, each.function) for each in frames] == [
        ("test_a.py", 3, "test_b"),
        ("shop.py", 2, "spin"),
    ]
    assert (run.finished, run.unreached) == (False, 0)


def test_a_plain_command_that_hangs_shows_where(rig):
    run = rig({"shop.py": SPIN + "spin()"}, test_cmd="python shop.py", test_timeout=3).baseline()
    failure = run.failure_of(WHOLE_COMMAND)
    assert (failure.kind, failure.frames[-1].function, run.finished) == ("hang", "spin", False)


def test_a_slow_suite_is_not_blamed_on_its_last_test(rig):
    tests = "import time, pytest\n@pytest.mark.parametrize('n', range(900))\ndef test_a(n): time.sleep(0.02)"
    with pytest.raises(UnrunnableTestsError, match="raise --test-timeout"):
        rig({"test_a.py": tests}, test_timeout=6).baseline()


def test_ending_the_process_halfway_fails_that_test_only(rig):
    suite = rig(
        {
            "test_a.py": "import os\nos._exit(0)",
            "test_b.py": "raise SystemExit(0)",
            "test_c.py": """
                import ctypes, os, pytest
                def test_before(): pass
                def test_exit_zero(): os._exit(0)
                def test_segfault(): ctypes.string_at(0)
                def test_pytest_exit(): pytest.exit("enough", returncode=0)
                def test_interrupt(): raise KeyboardInterrupt
                def test_after(): pass
            """,
        }
    )
    run = suite.baseline()

    assert run.having("passed") == ["test_c.py::test_before", "test_c.py::test_after"]
    assert [run.failure_of(test).kind for test in run.having("failed")] == ["crash"] * 6
    assert "exit status 0" in run.failure_of("test_c.py::test_exit_zero").message
    segfault = run.failure_of("test_c.py::test_segfault")
    assert (segfault.message, segfault.frames[0].line) == ("Segmentation fault", 4)
    assert not run.finished


def test_an_edit_that_exits_before_any_test_has_fixed_nothing(rig):
    suite = rig({"conftest.py": "import shop", "shop.py": "", "test_a.py": "def test_a(): assert False"})
    before = suite.baseline()
    suite.edit("shop.py", "import os; os._exit(0)")
    after = suite.run()
    verdict = compare(before, after, ["test_a.py::test_a"])
    assert (after.exit_status, after.finished, verdict.result, len(verdict.failing)) == (
        0,
        False,
        "new_error",
        2,
    )


def test_a_flood_of_output_is_bounded_in_memory_and_on_disk(rig):
    flood = (
        "import os\ndef test_a():\n  for _ in range(100): os.write(1, b'\\xff%099999d\\n' % 0 * 10)\n  1/0"
    )
    suite = rig({"test_a.py": flood}, test_cmd="pytest -s")
    tracemalloc.start()
    try:
        run = suite.run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    log = (suite.logs / run.log).read_text()

    assert peak < 20e6 and len(log) < 600_000 and len(run.output) <= 6_000
    assert "test session starts" in log and "bytes left out" in log and "1 failed" in log


@under(NAMESPACES, LANDLOCK)
def test_children_end_with_the_run(rig, sleepers, monkeypatch, confined):
    monkeypatch.setenv("WAIT", "0")
    assert rig({"test_a.py": PARENT}, test_cmd="pytest -s").run().having("passed")
    eventually(lambda: not sleepers.running())


@under(NAMESPACES, LANDLOCK)
def test_cancelling_ends_every_process(rig, sleepers, confined):
    cancel = threading.Event()
    suite = rig({"test_a.py": PARENT}, cancel=cancel)
    threading.Thread(target=lambda: (eventually(lambda: len(sleepers.running()) == 2), cancel.set())).start()
    with pytest.raises(CancelledError):
        suite.run()
    eventually(lambda: not sleepers.running())


@pytest.mark.parametrize("sandbox", [pytest.param(True, marks=pytest.mark.needs("namespaces")), False])
def test_nothing_outlives_a_killed_debugloop(project, sleepers, tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = f"""
        from pathlib import Path
        from debugloop.agent.host.settings import Settings
        from debugloop.agent.project import Project
        Project(Path.cwd(), Settings(sandbox={sandbox})).runner.run()
    """
    with subprocess.Popen(
        [sys.executable, "-c", dedent(script)], cwd=project({"test_a.py": PARENT}).path
    ) as ours:
        try:
            eventually(lambda: len(sleepers.running()) == 2)
        finally:
            ours.kill()

    # Without namespaces, one that left the group waits for the next run to end it.
    eventually(lambda: len(sleepers.running()) == (not sandbox))
    end_strays(tmp_path / "another")
    assert len(sleepers.running()) == (not sandbox)
    end_strays(tmp_path)
    eventually(lambda: not sleepers.running())


def test_what_tests_read_after_a_crash_is_still_known_for_their_expected_output(rig):
    tests = """
        import os, shop
        def test_a(): os._exit(3)
        def test_b(): assert shop.bill() == open("bill.html").read()
    """
    runner = rig({"shop.py": "def bill(): return '7'\n", "test_a.py": tests, "bill.html": "8"})
    assert runner.baseline().failure_of("test_a.py::test_b").type == "AssertionError"
    assert runner.workspace.is_protected("bill.html")
