"""A slow suite runs whole twice: at the start, and on the final patch."""

import subprocess

import pytest
from scripted import analysis, change, conclusion, purpose_of, text_of

from debugloop.agent.frameworks import runner
from debugloop.app.fix_view import LiveRun
from debugloop.graphs import api, triage

pytestmark = pytest.mark.usefixtures("toy")

NAMES = ("tax", "fee", "tip")


@pytest.fixture
def slow(project, tmp_path, unconfined):
    """Three bugs, and a slow test that counts its runs and reads what no import shows."""
    counter = tmp_path / "runs"
    files = {f"{name}.py": f"def {name}():\n    return 0\n" for name in NAMES}
    files |= {
        f"test_{name}.py": f"from {name} import *\ndef test_{name}():\n    assert {name}() == 1\n"
        for name in NAMES
    }
    files["test_slow.py"] = f"""
        import time
        def test_slow():
            open({str(counter)!r}, "a").write("x")
            time.sleep(1.1)
            assert "True" not in open("tax" + ".py").read()
        """
    repo = project(files | {".gitignore": "*.xml\n__pycache__\n"})
    repo.runs = lambda: len(counter.read_text())
    return repo


def returns(name, value):
    return change(f"{name}.py", "    return 0", f"    return {value}")


def mend(request):
    name = next(name for name in NAMES if f"test_{name}" in text_of(request))
    return {"analyze": analysis(), "change": returns(name, 1), "conclude": conclusion()}[purpose_of(request)]


@pytest.mark.real_runner
def test_a_fix_whose_third_try_is_right_runs_it_twice_and_shows_how_far_it_is(slow, server, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS_BETWEEN_NEWS", 0.3)
    server.script(analysis(), returns("tax", "0 * 2"), analysis(), returns("tax", 2))
    server.script(analysis(), change("tax.py", "return 2", "return 1"), conclusion())
    steps = []
    settings = api.load_settings(max_consults=0)
    result = api.fix(
        slow.path,
        ["test_tax.py"],
        settings=settings,
        on_progress=lambda s: steps.append(s.dashboard.current_step),
    )
    assert (result.outcome, slow.runs()) == ("resolved", 2)
    assert any(" of 4 tests, " in step for step in steps)


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_check_that_fails_beside_the_tests_costs_no_more_whole_runs(slow, server):
    slow.write({"fee.py": "def fee():\n    return 1\n", "tip.py": "def tip():\n    return 1\n"})
    slow.write({"check_tax.py": "import tax\nassert tax.tax()\n"})
    server.script(analysis(), returns("tax", "0 * 2"), analysis(), returns("tax", 1), conclusion())
    result = api.fix(slow.path, settings=api.load_settings(test_cmd="pytest && python check_tax.py"))
    assert (result.outcome, len(result.session().run.trees.start.targets), slow.runs()) == ("resolved", 2, 2)


def test_a_regression_that_only_the_whole_suite_shows_is_undone(slow, server):
    server.script(analysis(), returns("tax", "True"), analysis(), returns("tax", 1), conclusion())
    session = api.fix(slow.path, ["test_tax.py"]).session()
    assert [each.test_result.compared_to_previous for each in session.iterations] == ["regression", "passed"]


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_change_that_hangs_is_waited_for_once(slow, server, monkeypatch):
    runs, run = [], runner.Runner.run
    monkeypatch.setattr(runner.Runner, "run", lambda *a, **k: runs.append(run(*a, **k)) or runs[-1])
    monkeypatch.setattr(runner, "SLOWDOWN", 2)
    slow.write({"test_tax_too.py": "import tax\ndef test_name():\n    assert tax.tax\n"})
    server.script(analysis(), returns("tax", "all(1 for _ in iter(int, 1))"))
    settings = api.load_settings(max_iterations=1, test_timeout_floor=1)
    [iteration] = api.fix(slow.path, ["test_tax.py"], settings=settings).session().iterations
    assert iteration.test_result.compared_to_previous == "regression"
    assert [each.finished for each in runs].count(False) == 1


def test_news_of_a_long_run_does_not_repeat_the_change(slow, server, monkeypatch, capsys):
    monkeypatch.setattr(runner, "SECONDS_BETWEEN_NEWS", 0.3)
    server.script(analysis(), returns("tax", 1), conclusion())
    settings = api.load_settings(test_cmd="sleep 1; python -c 'import tax; assert tax.tax()'", reruns=1)
    api.fix(slow.path, settings=settings, on_progress=LiveRun())
    shown = capsys.readouterr().err
    assert ("Testing the change: running" in shown, shown.count("Change: ")) == (True, 1)


def test_a_partial_patch_that_breaks_a_far_test_is_given_up(slow, server):
    server.script(analysis(), returns("tax", "True"))
    result = api.fix(slow.path, settings=api.load_settings(max_iterations=1))
    assert (result.outcome, result.partial_patch_file) == ("escalated", None)


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_triage_of_three_bugs_runs_it_twice(slow, server):
    server.answer = mend
    batch = triage.triage(slow.path, fix=True)
    assert (batch.outcome, len(batch.groups), slow.runs(), batch.warnings) == ("resolved", 3, 2, [])


@pytest.mark.parametrize(("command", "is_fresh"), [("fix", True), ("fix", False), ("triage", True)])
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_a_fresh_report_serves_as_the_start(slow, server, command, is_fresh):
    subprocess.run(
        ["pytest", "-p", "no:cacheprovider", "--junitxml=ci.xml"], cwd=slow.path, capture_output=True
    )
    slow.write({} if is_fresh else {"new.py": ""})
    server.answer = mend
    done = slow.run(command, "--fix" if command == "triage" else "test_tax.py", "--junit", "ci.xml")
    assert (done.status, slow.runs()) == (0, 2 if is_fresh else 3)
