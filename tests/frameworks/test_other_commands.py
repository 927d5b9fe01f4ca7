"""Commands that are not pytest, and suites that cannot run at all."""

import subprocess

import pytest
from machines import LANDLOCK, under
from projects import PLAIN_PYTHON

from debugloop.agent.domain.results import WHOLE_COMMAND
from debugloop.agent.errors import UnrunnableTestsError, UsageError
from debugloop.agent.frameworks.verdict import compare

GREEN = '<testsuite name="s"><testcase classname="cart" name="adds"/></testsuite>'
RED = GREEN.replace("/>", '><failure message="no"/></testcase>')
REPORTS = {"green.txt": GREEN, "red.txt": RED, "stale.xml": GREEN.replace("adds", "stale")}


def test_a_plain_command_is_one_target_with_the_frames_of_its_traceback(rig):
    tests = "import shop\ndef test_a(): shop.first([])\ntest_a()"
    suite = rig(
        {"shop.py": "def first(items): return items[0]", "test_a.py": tests}, test_cmd="python test_a.py"
    )
    before = suite.baseline()
    failure = before.failure_of(WHOLE_COMMAND)
    assert (before.kind, failure.type, failure.message) == ("plain", "IndexError", "list index out of range")
    assert [(frame.file, frame.function) for frame in failure.frames] == [
        ("test_a.py", "<module>"),
        ("test_a.py", "test_a"),
        ("shop.py", "first"),
    ]
    assert compare(before, suite.run([WHOLE_COMMAND]), [WHOLE_COMMAND]).result == "same_error"

    suite.edit("shop.py", "def first(items): return None")
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "passed"
    assert suite.runner.command_for([WHOLE_COMMAND]) == "python test_a.py"


def test_mending_one_of_a_plain_commands_failures_is_a_new_error(rig):
    tests = """
        import shop
        for value in (shop.A, shop.B):
            value or print("AssertionError")
        exit(1)
    """
    suite = rig({"shop.py": "A, B = 0, 0", "test_a.py": tests}, test_cmd="python test_a.py")
    before = suite.baseline()
    suite.edit("shop.py", "A, B = 1, 0")
    assert compare(before, suite.run(), [WHOLE_COMMAND]).result == "new_error"


def test_a_pytest_that_another_runners_test_starts_is_not_ours(rig, tmp_path):
    (tmp_path / "test_made.py").write_text("def test_made(): assert False")
    run = rig({"test.sh": f"! pytest {tmp_path}/test_made.py"}, test_cmd="sh test.sh").baseline()
    assert (run.kind, run.having("passed")) == ("plain", [WHOLE_COMMAND])


@under(LANDLOCK)  # With namespaces, the plugin is offered to this interpreter too.
def test_a_pytest_that_cannot_load_the_plugin_is_read_from_its_own_report(rig, confined):
    files = {"test_a.py": "def test_a(): assert 0", "test.sh": f"{PLAIN_PYTHON} -I -m pytest"}
    run = rig(files, test_cmd="sh test.sh").baseline()
    assert (run.unhooked, run.having("failed")) == (["pytest"], ["test_a.py::test_a"])
    assert "1 failed" in run.output


@pytest.mark.parametrize("junit", [[], ["out"], ["**/*.xml"]])
def test_only_a_report_of_this_run_is_read(rig, junit):
    command = "mkdir -p out; test -e done || { cp red.txt out/report.xml; touch done; exit 1; }"
    suite = rig(REPORTS, test_cmd=command, junit=junit)
    before, after = suite.baseline(), suite.run()

    assert (before.kind, list(before.results), before.having("failed")) == (
        "junit",
        ["cart::adds"],
        ["cart::adds"],
    )
    assert after.kind == "plain"
    assert compare(before, after, ["cart::adds"]).result != "passed"


def test_a_green_report_with_a_failing_exit_is_no_pass(rig):
    run = rig(REPORTS, test_cmd="cp green.txt report.xml; exit 1").baseline()
    assert (run.having("passed"), run.having("failed")) == (["cart::adds"], [WHOLE_COMMAND])


def test_a_report_in_the_users_folder_is_neither_written_nor_read(rig, project):
    made = project(REPORTS)
    suite = rig(made, test_cmd=f"cp red.txt {made.path}/out.xml", junit=[f"{made.path}/out.xml"])
    assert suite.run().having("failed") == ["cart::adds"]
    assert not (made.path / "out.xml").exists()

    made.write({"test.sh": f"ln -s '{made.path}' theirs; cp green.txt theirs/out.xml"})
    assert rig(made, test_cmd="sh test.sh", junit=["theirs/*.xml"]).run().kind == "plain"


@pytest.mark.parametrize(
    ("files", "command", "message"),
    [
        ({"shop.py": ""}, "", "no tests of a known runner"),
        ({"shop.py": ""}, "python -m unittest", "no test ran with"),
        ({"test_a.py": "import pytest\ndef test_a(): pytest.skip()"}, "", "every test was skipped"),
        ({"test_a.py": "def test_a(): pass"}, "pytest --no-such-flag", "unrecognized arguments"),
        ({"test_a.py": "def test_a(): pass"}, "pytest absent.py", "not found: absent.py"),
        ({"test_a.py": "def test_a(): pass"}, "python -S -m pytest", "No module named pytest"),
        ({"Makefile": "all:"}, "make test", "No rule to make target"),
        ({"a": ""}, "no-such-runner", "not found"),
        ({"cut.txt": GREEN[:-5]}, "cp cut.txt report.xml", "report.xml is broken"),
        (
            {"test_a.py": "import sqlalchemy.orm"},
            "",
            r"need sqlalchemy, .*\(interpreter: .*/bin/python\)",
        ),
        ({"conftest.py": "import shop", "shop.py": "import sqlalchemy"}, "", "need sqlalchemy"),
        ({"test_a.py": "def test_a(mocker): pass"}, "", "need pytest-mock"),
        ({"test_a.py": "import shop", "src/shop/__init__.py": ""}, "", "need shop"),
    ],
)
@pytest.mark.matrix_after(4)
def test_a_suite_that_no_edit_could_mend_is_unrunnable(rig, files, command, message):
    with pytest.raises(UnrunnableTestsError, match=message):
        rig(files, test_cmd=command).baseline()


def test_an_import_that_a_bug_broke_is_no_missing_dependency(rig, project):
    imports = [
        "import colections",
        "import shop.absent",
        "import pricing",
        "import shop.priceing",
        "import taxes",
    ]
    files = {f"shop/m{index}.py": line for index, line in enumerate(imports)}
    files |= {f"test_{index}.py": f"import shop.m{index}" for index in range(len(imports))}
    made = project(
        {**files, "shop/pricing.py": "", "taxes.py": "RATE = 1", "test_real.py": "import sqlalchemy"}
    )
    (made.path / "taxes.py").unlink()
    suite = rig(made)
    run = suite.baseline()

    missing = [suite.runner.missing(run.failure_of(test)) for test in run.having("failed")]
    assert missing == [None] * len(imports) + ["sqlalchemy"]


def test_a_conftest_hook_that_a_bug_breaks_is_a_failure_to_fix(rig):
    files = {
        "conftest.py": "import shop\ndef pytest_configure(): shop.start()",
        "shop.py": "def start(): {}['db']",
    }
    failure = rig(files).baseline().failure_of(WHOLE_COMMAND)
    assert (failure.type, failure.frames[-1].file) == ("KeyError", "shop.py")


@pytest.mark.parametrize("command", ["pytest -k 'open", "pytest \0", "pytest " + "x" * 30_000])
def test_a_command_that_no_shell_could_run_is_refused(rig, command):
    with pytest.raises(UsageError, match="the test command"):
        rig({"a.py": ""}, test_cmd=command)


def test_the_command_for_some_tests_keeps_the_options_and_is_safe_to_paste(rig):
    tests = "import pytest\n@pytest.mark.parametrize('a', [\"$(touch hit) 'x'\", 'b'])\ndef test_a(a): pass"
    files = {"tests/test_a.py": tests, "tests/old.py": "", "my.ini": "[pytest]"}
    suite = rig(files, test_cmd="A='b c' pytest tests -c my.ini --ignore tests/old.py")
    command = suite.runner.command_for(suite.run().having("passed")[:1])

    assert command.startswith("A='b c' pytest -c my.ini --ignore tests/old.py 'tests/test_a.py::")
    assert "1 passed" in subprocess.check_output(command, shell=True, cwd=suite.project.path, text=True)
    assert not (suite.project.path / "hit").exists()
