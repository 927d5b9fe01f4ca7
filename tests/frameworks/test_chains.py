"""Commands of several steps: each check runs at the start, and no failure is lost on the way."""

import json

import pytest
from node_projects import ADDS_UP, CART, RUNNERS, SCRIPTS, manifest, shop, spec, with_tools
from projects import BIN

from debugloop.agent.domain.results import WHOLE_COMMAND
from debugloop.agent.errors import UnrunnableTestsError
from debugloop.agent.frameworks.checks import is_check, shell_string
from debugloop.agent.frameworks.verdict import compare
from debugloop.agent.host.shell import steps_of

A, B, OLD = "test_a.py::test_a", "test_b.py::test_b", "test_b.py::test_old"
SHOP = {
    "shop.py": "A, B = 0, 1",
    "test_a.py": "import shop\ndef test_a(): assert shop.A",
    "test_b.py": "import shop\ndef test_b(): assert shop.B\ndef test_old(): assert False",
    "check_a.py": "import shop\nprint('\\n' * 100_000)\nassert shop.A",
    "check_b.py": "import shop\nassert shop.B",
    "build.py": "import shop\nassert shop.A",
}
matrix, needs_node = pytest.mark.matrix, pytest.mark.needs("node")


def npm(**scripts):
    return {"package.json": json.dumps({"name": "shop", "scripts": scripts})}


def make(*lines):
    return {"Makefile": "\n".join([*lines, ""]).encode()}


def ways(first, second):
    """To run one step after another."""
    both = f"{first} && {second}"
    return [
        ({}, both),
        (make("test:", f"\t@{first}", f"\t{second}"), "make test"),
        pytest.param(
            make("SHELL := /bin/bash", "X ?= env", "all: a", f"\t{second}", "a:", f"\t$(X) {first}"),
            "make",
            marks=matrix,
        ),
        ({"t.sh": f'set -e\ncd "$(dirname "${{BASH_SOURCE[0]}}")"\n{first}\n{second}\n'}, "bash t.sh"),
        pytest.param(npm(test=both), "npm test", marks=needs_node),
        ({}, f"bash -c '{both}'"),
        pytest.param(
            npm(pretest=first, test="true", posttest=second), "npm test", marks=[matrix, needs_node]
        ),
        pytest.param(
            npm(test="npm run a && npm run b", a=first, b=second), "npm test", marks=[matrix, needs_node]
        ),
    ]


DRIVER = "import subprocess\nfor name in 'ab': subprocess.run(['pytest', f'test_{name}.py'], check=True)"


@pytest.mark.parametrize(
    ("files", "command"),
    [*ways("pytest test_a.py", "pytest test_b.py"), ({"all.py": DRIVER}, "python all.py")],
)
@pytest.mark.matrix_after(2)
def test_the_part_behind_a_red_one_has_its_baseline(rig, files, command):
    suite = rig(SHOP | files, test_cmd=command)
    before = suite.baseline()
    assert (before.having("failed"), before.having("passed"), before.exit_status) == ([A, OLD], [B], 1)
    suite.edit("shop.py", "A, B = 1, 0")
    assert compare(before, suite.run(), [A]).regressed == [B]


def test_an_old_failure_of_one_part_neither_counts_nor_hides_the_next(rig):
    suite = rig(SHOP, test_cmd="pytest test_b.py && pytest test_a.py")
    before = suite.baseline()
    suite.edit("shop.py", "A, B = 1, 1")
    assert compare(before, suite.run(), [A]).result == "passed"
    assert list(suite.run([A]).results) == [A]


@pytest.mark.parametrize(("files", "command"), ways("python check_a.py", "python check_b.py"))
def test_each_plain_check_is_judged_by_itself(rig, files, command):
    suite = rig(SHOP | files, test_cmd=command)
    before = suite.baseline()
    assert before.failure_of(WHOLE_COMMAND).frames[-1].file == "check_a.py"
    suite.edit("shop.py", "A, B = 1, 0")
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "regression"
    suite.edit("shop.py", "A, B = 1, 1")
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "passed"


def test_a_plain_check_that_failed_before_hides_no_other(rig):
    command = "python lint.py && pytest test_a.py && python check_b.py"
    suite = rig(SHOP | {"lint.py": "assert False"}, test_cmd=command)
    before = suite.baseline()
    for values, result in (("1, 0", "regression"), ("1, 1", "passed")):
        suite.edit("shop.py", f"A, B = {values}")
        assert compare(before, suite.run(), [A]).result == result


def test_a_plain_check_that_passed_behind_red_tests_can_regress(rig):
    suite = rig(SHOP, test_cmd="pytest test_a.py && python check_b.py")
    before = suite.baseline()
    suite.edit("shop.py", "A, B = 1, 0")
    assert compare(before, suite.run(), [A]).result == "regression"


def test_a_linter_and_unittest_let_the_next_part_run(rig):
    case = "import unittest\nclass T(unittest.TestCase):\n    def test_u(self): self.fail()\n"
    files = {"lint.py": "import os\n", "u.py": case}
    files["u.py"] += "unittest.main()\n"
    command = f"{BIN}/ruff check --select F401 lint.py && python u.py && pytest test_a.py"
    run = rig(SHOP | files, test_cmd=command).baseline()
    assert {test.partition("::")[0] for test in run.having("failed")} == {
        "lint.py",
        "u.T.test_u",
        "test_a.py",
    }


@pytest.mark.parametrize(
    ("files", "command", "settings"),
    [
        ({}, "python check_a.py 2>&1 | tail -5", {}),
        ({}, "python check_a.py | head -1", {}),
        ({}, "python build.py 2>&1 | grep -v noise | cat", {"wrapper": "env"}),
        ({}, "python build.py; echo done", {}),
        ({}, "python check_a.py || true", {}),
        ({}, "bash -c 'python check_a.py 2>&1 | tail -5'", {}),
        ({}, """env A='b c' timeout 60 sh -ec 'python "$0" | tail -1' check_a.py""", {}),
        ({}, 'F=build.py; sh -c "python $F | tail -1"', {}),
        pytest.param(npm(test='bash -c "python check_a.py | tail -1"'), "npm test", {}, marks=needs_node),
        (make("test:", "\tpython check_a.py | tail -1"), "make test", {}),
        ({"t.sh": "python check_a.py | tail -1\necho done"}, "sh t.sh", {}),
        pytest.param(npm(test="python check_a.py | tail -1"), "npm test", {}, marks=needs_node),
    ],
)
def test_a_pipe_hides_no_failure_and_makes_none(rig, files, command, settings):
    suite = rig(SHOP | files, test_cmd=command, **settings)
    before = suite.baseline()
    assert before.failure_of(WHOLE_COMMAND).type == "AssertionError"
    suite.edit("shop.py", "A = 1")
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "passed"


@pytest.mark.parametrize("command", ["pytest test_a.py | head -1", "pytest test_a.py || true"])
def test_a_runners_report_counts_whatever_the_status(rig, command):
    assert rig(SHOP, test_cmd=command).baseline().having("failed") == [A]


@pytest.mark.parametrize(
    "script",
    [
        "! python check_a.py",
        "! sh -c 'python check_a.py'",
        "if python check_a.py; then exit 1; fi",
        "python check_a.py && exit 1\ntrue",
        "python check_a.py\n[ $? = 1 ]",
        "python check_a.py || echo optional\npython check_b.py",
        "python build.py 2>&1 | grep -q Assertion",
        "cat <<EOF >said\npython check_a.py\nEOF\npython check_b.py && grep -q ^python said",
    ],
)
def test_a_failure_that_the_script_expects_is_none(rig, script):
    run = rig(SHOP | {"t.sh": script}, test_cmd="sh t.sh").baseline()
    assert run.having("passed") == [WHOLE_COMMAND], run.output


@pytest.mark.needs("node")
def test_an_optional_step_beside_the_tests_stays_optional(rig):
    files = SHOP | npm(pretest="python check_a.py || true", test="python check_b.py")
    assert rig(files, test_cmd="npm test").baseline().having("passed") == [WHOLE_COMMAND]


def test_a_script_that_a_test_starts_fails_as_it_would(rig):
    starts = "import subprocess\ndef test_c(): assert subprocess.run(['make', 'check']).returncode"
    files = SHOP | {"test_c.py": starts} | make("check:", "\tpython check_a.py")
    run = rig(files, test_cmd="pytest test_c.py && make check").baseline()
    assert (run.having("passed"), run.having("failed")) == (["test_c.py::test_c"], [WHOLE_COMMAND])


@pytest.mark.parametrize(("files", "command"), ways("python build.py", "pytest test_a.py"))
@pytest.mark.matrix_after(2)
def test_no_test_runs_on_what_a_failed_build_left(rig, files, command):
    suite = rig(SHOP | files, test_cmd=command)
    before = suite.baseline()
    assert list(before.results) == before.having("failed") == [WHOLE_COMMAND]
    suite.edit("shop.py", "A = 1")
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "passed"


@pytest.mark.parametrize(
    ("files", "command"), ways("pytest test_a.py && python build.py", "pytest test_b.py")[:7]
)
@pytest.mark.matrix_after(2)
def test_a_part_behind_a_failed_build_in_the_middle_is_refused(rig, files, command):
    with pytest.raises(UnrunnableTestsError, match=r"stops before `pytest test_b.py`"):
        rig(SHOP | files, test_cmd=command).baseline()


def test_a_step_that_hangs_is_shown_with_its_stack(rig):
    files = {"check_a.py": "import time\ntime.sleep(60)"}
    run = rig(SHOP | files, test_cmd="python check_a.py && python check_b.py", test_timeout=2).run()
    assert [(each.kind, each.frames[-1].line) for each in [run.failure_of(WHOLE_COMMAND)]] == [("hang", 2)]


@matrix
@pytest.mark.parametrize("runner", RUNNERS)
def test_a_node_runner_lets_the_next_part_run(project, rig, runner):
    start = f"require('child_process').execSync({json.dumps(SCRIPTS[runner])}, {{stdio: 'inherit'}})"
    files = SHOP | {"all.cjs": start}
    run = rig(
        shop(project, runner, files, script="node all.cjs && pytest test_a.py"), test_cmd="npm test"
    ).baseline()
    assert run.having("failed") == [ADDS_UP, A]


@matrix
@pytest.mark.parametrize("runner", ["vitest", "node:test"])
def test_an_error_outside_any_test_is_recorded_beside_failing_tests(project, rig, runner):
    body = """
        it("adds", () => same(cart.total([1, 2, 4]), 7));
        it("audits", () => { setTimeout(() => Promise.reject(new RangeError("late")), 20); });
        it("waits", () => new Promise((resolve) => setTimeout(resolve, 100)));
    """
    suite = rig(shop(project, runner, {"cart.test.js": spec(runner, body)}))
    before, adds = suite.baseline(), "cart.test.js::adds"
    assert before.having("failed") == [adds, WHOLE_COMMAND]
    assert before.failure_of(WHOLE_COMMAND).type == "RangeError"
    assert list(suite.run([adds]).results) == [adds]
    suite.edit("cart.js", suite.project.read("cart.js").replace(".slice(1)", ""))
    assert compare(before, suite.run(), [adds]).result == "passed"
    rejects = "function total() { setTimeout(() => Promise.reject(new TypeError('new')), 20); return 7; }"
    suite.edit("cart.js", f"{rejects}\nmodule.exports = {{ total }};")
    assert compare(before, suite.run(), [adds]).result == "regression"


@matrix
@pytest.mark.parametrize(
    "command", ["npm test --workspaces", "pnpm --recursive --workspace-concurrency=1 test"]
)
def test_a_workspace_goes_past_its_first_red_package(project, rig, command):
    files = {
        "package.json": '{"workspaces": ["a", "b"]}',
        "pnpm-workspace.yaml": "packages: [a, b]",
        "a/package.json": manifest("node verify.js", name="a"),
        "a/verify.js": "throw new RangeError('no')",
        "b/package.json": manifest("node --test", name="b", dependencies={"a": "workspace:*"}),
        "b/b.test.js": "require('node:test')('b', () => {})",
    }
    run = rig(with_tools(project, files), test_cmd=f"PATH=$PWD/node_modules/.bin:$PATH {command}").baseline()
    assert run.having("passed") == ["b/b.test.js::b"] and run.failure_of(WHOLE_COMMAND).type == "RangeError"


@matrix
@pytest.mark.parametrize(("options", "passed"), [("", ["b.test.js::b"]), ("--noEmitOnError", [])])
def test_tests_run_behind_tsc_only_if_it_has_emitted(project, rig, options, passed):
    files = {"a.ts": "let a: number = '';", "b.test.js": "require('node:test')('b', () => {})"}
    script = f"tsc --lib es5 --typeRoots none {options} a.ts && node --test"
    run = rig(with_tools(project, files | npm(test=script)), test_cmd="npm test && true").baseline()
    assert (run.having("passed"), len(run.having("failed"))) == (passed, 1)


@matrix
def test_a_missed_coverage_threshold_of_jest_is_recorded_beside_failing_tests(project, rig):
    settings = {"jest.config.js": "module.exports = { coverageThreshold: { global: { lines: 100 } } };"}
    files = settings | {"cart.js": f"{CART}function unused() {{\n  return 0;\n}}\n"}
    run = rig(shop(project, "jest", files, script="jest --coverage")).baseline()
    assert run.having("failed") == [ADDS_UP, WHOLE_COMMAND]
    assert run.failure_of(WHOLE_COMMAND).type == "CoverageTooLow"


@matrix
def test_mochas_files_stay_apart_in_parallel_mode(project, rig):
    files = {"cart.test.js": spec("mocha", 'it("fails in a worker", () => same(process.send, undefined));')}
    run = rig(shop(project, "mocha", files, script="mocha --parallel --jobs 2 '*.test.js'")).baseline()
    assert (run.having("failed"), run.finished) == (["cart.test.js::fails in a worker"], True)


@pytest.mark.parametrize(
    ("command", "judges"),
    [
        *((each, True) for each in ("uv run ruff check", "npx tsc --noEmit", "go vet ./...", "cargo clippy")),
        *(
            (each, True)
            for each in ("./gradlew test", "npm run test:unit", "node test/all.js", "pytest build")
        ),
        *((each, False) for each in ("pip install pytest", "uv add ruff", "npm run build", "tsc", "cd test")),
        *((each, False) for each in ("python make_test_data.py", "cargo test --no-run", "echo pytest")),
    ],
)
def test_only_a_step_that_makes_nothing_is_gone_past(command, judges):
    assert is_check(command.split()) == judges


def test_only_the_string_of_a_shell_that_runs_here_is_opened():
    opened = ["uv run bash -lc X", "/bin/bash -euo pipefail -c X name", "timeout -k 1 5m /bin/sh -c X"]
    assert [each.split()[shell_string(each.split())] for each in opened] == ["X"] * 3
    closed = ["timeout 5 docker run image sh -c X", "ssh host sh -c X", "bash t.sh -c X", "sh -c"]
    assert not any(shell_string(each.split()) for each in closed)


def test_the_steps_of_a_script():
    script = """
        f() { a; }  # b
        X="$(c | d)" Y=(e) g 2>&1 >out | h && (cd sub && i) || j
        case $1 in k | l) m ;; esac
        if [[ n && o ]]; then p; fi; q
    """
    steps = [(each.words[0], each.operator, each.folder, each.is_certain) for each in steps_of(script)]
    assert steps == [
        *(("a", ";", ".", False), ("g", "|", ".", True), ("h", "&&", ".", True), ("cd", "&&", ".", True)),
        *(("i", "||", "sub", True), ("j", ";", ".", False), ("m", ";", ".", False), ("p", ";", ".", False)),
        ("q", ";", ".", True),
    ]
