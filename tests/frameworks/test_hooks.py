"""Real runners under a hook of ours that has been made to fail, as it would on a release that is too new."""

import shutil

import pytest
from node_projects import ADDS_UP, COUNTS, MENDED, SCRIPTS, shop, spec, with_tools
from scripted import change
from toolchains import fix_with, places, statuses

from debugloop.agent.domain.results import WHOLE_COMMAND
from debugloop.agent.domain.traces import TraceRequest
from debugloop.agent.frameworks.verdict import compare

matrix = pytest.mark.matrix


def damage(suite, pattern, old, new):
    """In the copy of our hooks that this suite runs."""
    [file] = suite.runner.suite.environment.folder.glob(pattern)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


NODE_FAULTS = {
    "does not load": ("coverage.cjs", '"use strict";', 'require("a-part-that-has-moved");'),
    "throws": ("coverage.cjs", "function record(test) {", "function record(test) { test.renamed();"),
    "hears nothing": ("events.cjs", "result(id, status, failure = null) {", "result() { return;"),
}


@pytest.mark.parametrize(
    ("runner", "fault"),
    [
        ("jest", "throws"),
        ("jest", "does not load"),
        ("vitest", "throws"),
        ("vitest", "does not load"),
        ("mocha", "throws"),
        ("mocha", "hears nothing"),
        ("node:test", "throws"),
        ("node:test", "hears nothing"),
    ],
)
@matrix
@pytest.mark.parametrize("release", ["newest"], indirect=True)
def test_a_node_runners_own_report_gives_the_same_ids(project, rig, release, runner, fault):
    files = {"more.test.js": spec(runner, 'it("twice", () => {}); it.skip("twice", () => {});')}
    flags = {"jest": " --bail --reporters jest-junit", "mocha": " --bail -R dot"}.get(runner, "")
    script = f"{SCRIPTS[runner]}{flags} && node -e \"console.log('went ' + 'on')\""
    suite = rig(shop(project, runner, files, script, release), test_timeout=120)
    file, old, new = NODE_FAULTS[fault]
    damage(suite, f"node_modules/debugloop/{file}", old, new)

    before = suite.baseline()

    assert (before.kind, before.unhooked) == (runner, [runner]) and "went on" in before.output
    more = {"more.test.js::twice": "passed", "more.test.js::twice [2]": "skipped"}
    assert statuses(before) == {COUNTS: "passed", ADDS_UP: "failed", **more}
    failure = before.failure_of(ADDS_UP)
    assert ("cart.test.js", 5) in places(failure) and "6" in failure.message and "7" in failure.message
    assert not suite.runner.trace(TraceRequest([ADDS_UP], [COUNTS], ["cart.js"], 60)).run
    suite.edit("cart.js", MENDED.replace("prices.length", "0") if fault == "throws" else MENDED)
    verdict = compare(before, suite.run(), [ADDS_UP])
    assert (verdict.result, verdict.regressed) == (
        ("regression", [COUNTS]) if fault == "throws" else ("passed", [])
    )


@pytest.mark.needs("npm packages")
def test_a_hook_that_has_worked_is_done_without_for_one_run_only(project, rig):
    suite = rig(shop(project, "mocha"), test_cmd="node_modules/.bin/mocha cart.test.js")
    hooked, (file, old, new) = suite.baseline(), NODE_FAULTS["throws"]
    damage(suite, f"node_modules/debugloop/{file}", old, new)
    unhooked = suite.run()
    damage(suite, f"node_modules/debugloop/{file}", new, old)
    assert [run.unhooked for run in (hooked, unhooked, suite.run())] == [[], ["mocha"], []]
    assert statuses(unhooked) == statuses(hooked)


@matrix
@pytest.mark.parametrize("release", ["oldest"], indirect=True)
def test_jests_jasmine2_runner_is_read_from_its_own_report(project, rig, release):
    run = rig(shop(project, "jest", script="jest --testRunner jest-jasmine2", tools=release)).baseline()
    assert (statuses(run), run.unhooked) == ({COUNTS: "passed", ADDS_UP: "failed"}, ["jest"])


@matrix
def test_broken_settings_are_not_held_against_the_hook(project, rig):
    suite = rig(shop(project, "jest", {"jest.config.js": "missing();"}))
    assert not suite.run().unhooked
    suite.edit("jest.config.js", "module.exports = {};")
    run = suite.run()
    assert (run.having("failed"), run.unhooked) == ([ADDS_UP], [])


@matrix
def test_eslint_is_asked_for_json_when_its_format_cannot_be_read(project, rig):
    files = {
        "eslint.config.js": 'module.exports = [{files: ["cart.js"], rules: {"no-undef": "error"}}];',
        "format.js": 'module.exports = () => "Something is wrong.";',
        "cart.js": "price;",
    }
    run = rig(
        with_tools(project, files), test_cmd="node_modules/.bin/eslint -f ./format.js cart.js"
    ).baseline()
    assert [run.failure_of(test).type for test in run.having("failed")] == ["no-undef"]


SOURCE = "def total(prices):\n    return sum(prices[1:])\n"
TESTS = """\
from unittest import TestCase
from cart import total
class TestCart(TestCase):
    def test_adds(self):
        assert total([1, 2, 4]) == 7
    def test_empty(self):
        assert total([]) == 0
"""
ADDS, EMPTY = "test_cart.py::TestCart::test_adds", "test_cart.py::TestCart::test_empty"
NESTS = """\
import subprocess, sys
def test_nests(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    subprocess.run(f"{sys.executable} -m pytest", cwd=tmp_path, shell=True)
"""


@matrix
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("entry.py", "import pytest\n", "from pytest import moved\n"),
        ("recording.py", "call: Any) -> Generator", "call: Any, dropped: Any) -> Generator"),
        ("recording.py", "report.duration", "report.renamed"),
    ],
    ids=["does not load", "is refused", "throws"],
)
def test_pytests_own_report_gives_the_same_ids_in_each_step(rig, file, old, new):
    files = {"cart.py": SOURCE, "test_cart.py": TESTS, "slow/test_nests.py": NESTS}
    suite = rig(files, test_cmd="python -m pytest test_cart.py && cd slow && python -m pytest")
    damage(suite, f"plugins/debugloop_plugin/{file}", old, new)
    run = suite.baseline()
    assert statuses(run) == {ADDS: "failed", EMPTY: "passed", "slow/test_nests.py::test_nests": "passed"}
    assert (run.kind, run.unhooked) == ("pytest", ["pytest"])
    assert places(run.failure_of(ADDS)) == [("test_cart.py", 5)]


@matrix
def test_a_pytest_that_stops_at_its_first_failure_has_not_finished(rig):
    suite = rig({"cart.py": SOURCE, "test_cart.py": TESTS}, test_cmd="pytest -x -p no:debugloop_plugin.entry")
    run = suite.baseline()
    assert (statuses(run), run.finished) == ({ADDS: "failed"}, False)


@matrix
def test_a_fix_without_the_hook_undoes_a_regression_and_says_what_is_weaker(project, server):
    settings = "[pytest]\naddopts = -p no:debugloop_plugin.entry\n"
    repo, line = project({"cart.py": SOURCE, "test_cart.py": TESTS, "pytest.ini": settings}), SOURCE[19:-1]
    changes = [change("cart.py", line, f"    return {new}") for new in ("1 + sum(prices[1:])", "sum(prices)")]
    done, verdicts, requests = fix_with(repo, server, changes)
    assert verdicts == ["regression", "passed"] and ADDS in requests[0]
    [warning] = done.json["warnings"]
    assert "pytest" in warning and "no trace" in warning


@matrix
@pytest.mark.parametrize(
    ("runner", "file", "old"),
    [
        ("unittest", "suites.py", "time.perf_counter"),
        ("pytest -p no:junitxml", "recording.py", "report.duration"),
    ],
)
def test_with_no_report_either_the_exit_status_judges(rig, runner, file, old):
    suite = rig({"cart.py": SOURCE, "test_cart.py": TESTS}, test_cmd=f"python -m {runner}")
    damage(suite, f"plugins/debugloop_plugin/{file}", old, f"{old}_renamed")
    before = suite.baseline()
    assert (before.kind, before.having("failed")) == ("plain", [WHOLE_COMMAND])
    assert "test_adds" in before.output and "renamed" not in before.output
    suite.edit("cart.py", SOURCE.replace("[1:]", ""))
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "passed"


@matrix
@pytest.mark.needs("cargo")
def test_a_cargo_whose_wording_has_changed_is_judged_by_its_exit_status(rig, monkeypatch, temporary):
    source = "#[test] fn one() { assert_eq!(1, 2); }"
    reworded = f"set -o pipefail; {shutil.which('cargo')} \"$@\" 2>&1 | sed 's/  Running / Starting /'"
    (temporary / "bin").mkdir()
    (temporary / "bin/cargo").write_text(f"#!/bin/bash\n{reworded}\n")
    (temporary / "bin/cargo").chmod(0o755)
    monkeypatch.setenv("PATH", str(temporary / "bin"), prepend=":")
    files = {"Cargo.toml": '[package]\nname = "cart"\nversion = "0.1.0"\n', "src/lib.rs": source}
    suite = rig(files, test_cmd="cargo test --lib", sandbox=False)
    before = suite.baseline()
    assert (before.kind, before.having("failed")) == ("plain", [WHOLE_COMMAND])
    suite.edit("src/lib.rs", source.replace("2", "1"))
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "passed"
