"""One true result for each test."""

from debugloop.agent.domain.results import WHOLE_COMMAND
from debugloop.agent.frameworks.targets import choose_targets
from debugloop.agent.frameworks.verdict import compare, unstable_ids
from debugloop.agent.loop.nearest_tests import overlaid

KINDS = {
    "shop.py": '''
        def first(items):
            """
            >>> first([])
            """
            return items[0]

        def double(number):
            """
            >>> double(2)
            4
            """
            return number * 3
    ''',
    "pytest.ini": "[pytest]\naddopts = -x --doctest-modules --color=yes\n",
    "test_kinds.py": """
        import unittest
        import pytest
        import shop

        def test_error():
            print("\\x1b[31mbefore\\x1b[0m \\x07", __file__)
            shop.first([])

        def test_pass(): pass

        def test_skip(): pytest.skip()

        @pytest.mark.xfail
        def test_xfail(): assert False

        @pytest.mark.xfail(strict=True)
        def test_strict_xpass(): pass

        @pytest.fixture
        def early(): return shop.first([])

        def test_setup(early): pass

        @pytest.fixture
        def late():
            yield
            raise OSError("left open")

        def test_teardown(late): pass

        def test_unknown_fixture(absent): pass

        def test_stdin(): input()

        def test_exit(): raise SystemExit(0)

        def test_recursion(): test_recursion()

        def test_cause():
            try:
                shop.first([])
            except IndexError as error:
                raise ValueError("lone \\ud800 half") from error

        class Cases(unittest.TestCase):
            def test_subtests(self):
                for number in (0, 1, 0):
                    with self.subTest(number=number):
                        self.assertEqual(number, 0)

            def test_plain(self):
                self.assertEqual(shop.double(1), 2)
    """,
}


def places(failure):
    return [(frame.file, frame.line, frame.function) for frame in failure.frames]


def test_every_way_to_end_gets_its_status_and_cause(rig):
    suite = rig(KINDS)
    run = suite.baseline()

    outcomes = {
        test.rpartition("::")[2]: r.failure.type if r.failure else r.status for test, r in run.results.items()
    }
    assert outcomes == {
        "shop.double": "DocTestFailure",
        "shop.first": "IndexError",
        "test_error": "IndexError",
        "test_pass": "passed",
        "test_skip": "skipped",
        "test_xfail": "skipped",
        "test_strict_xpass": "UnexpectedPass",
        "test_setup": "IndexError",
        "test_teardown": "OSError",
        "test_unknown_fixture": "FixtureLookupError",
        "test_stdin": "OSError",
        "test_exit": "SystemExit",
        "test_recursion": "RecursionError",
        "test_cause": "ValueError",
        "test_subtests": "AssertionError",
        "test_plain": "AssertionError",
    }
    assert run.finished
    error = run.failure_of("test_kinds.py::test_error")
    assert places(error) == [("test_kinds.py", 7, "test_error"), ("shop.py", 5, "first")]
    assert "before \\x07 test_kinds.py" in error.text
    assert places(run.failure_of("shop.py::shop.first")) == [("shop.py", 3, "first"), ("shop.py", 5, "first")]
    assert run.failure_of("shop.py::shop.double").message == "double(2): expected '4', got '6'"
    assert places(run.failure_of("test_kinds.py::Cases::test_plain")) == [("test_kinds.py", 52, "test_plain")]
    assert "number=1" in run.failure_of("test_kinds.py::Cases::test_subtests").text
    assert "shop.py:5: in first" in run.failure_of("test_kinds.py::test_cause").text
    assert len(run.failure_of("test_kinds.py::test_recursion").frames) == 40
    stored = run.model_dump_json() + (suite.logs / run.log).read_text()
    assert str(suite.workspace.top) not in stored and "\x1b" not in stored


def test_files_that_hold_tests_become_protected_but_not_those_with_doctests(rig):
    ini = "[pytest]\npython_files = check_*.py\naddopts = --doctest-modules\n"
    suite = rig({"pytest.ini": ini, "check_shop.py": "def test_a(): pass", "shop.py": KINDS["shop.py"]})
    assert not suite.workspace.is_protected("check_shop.py")
    suite.run()
    assert suite.workspace.is_protected("check_shop.py")
    assert not suite.workspace.is_protected("shop.py")


def test_chosen_tests_run_in_order_and_nothing_else_is_imported(rig):
    suite = rig(
        {
            "tests/test_a.py": """
                import pytest
                @pytest.mark.parametrize("text", ["a::b", "c/d [e]", __file__])
                def test_one(text): pass
                def test_two(): pass
            """,
            "tests/deep/test_b.py": "class TestB:\n  def test_three(self): pass",
            "tests/test_c.py": "open('imported', 'w')",
            "Makefile": "test:\n\tPYTHONPATH=. pytest -q tests\n",
        },
        test_cmd="make test",
    )
    wanted = [
        "tests/test_a.py::test_two",
        "tests/deep/test_b.py::TestB::test_three",
        "tests/test_a.py::test_one[c/d [e]]",
        f"tests/test_a.py::test_one[{suite.project.path}/tests/test_a.py]",
    ]
    assert suite.run(wanted, in_order=True).having("passed") == wanted
    assert not (suite.workspace.root / "imported").exists()


def test_a_nested_pytest_is_not_ours(rig):
    suite = rig(
        {
            "inner/check.py": "def test_inner(): assert False",
            "test_outer.py": """
                import os, subprocess, sys, pytest

                def test_child():
                    command = [sys.executable, "-m", "pytest", "inner/check.py"]
                    assert subprocess.run(command, env={**os.environ, "PYTHONPATH": ""}).returncode == 1

                def test_in_process():
                    assert pytest.main(["inner/check.py"]) == 1
            """,
        }
    )
    run = suite.run()
    assert list(run.results) == run.having("passed")
    assert len(run.results) == 2


def test_green_tests_under_a_failing_command_are_no_pass(rig):
    files = {"shop.py": "A = 0", "test_a.py": "import shop\ndef test_a(): assert shop.A"}
    suite = rig(files, test_cmd="pytest && grep -q checked shop.py")
    before = suite.baseline()
    suite.edit("shop.py", "A = 1")
    middle = suite.run()
    verdict = compare(before, middle, before.having("failed"))
    assert (verdict.result, verdict.targets) == ("new_error", ["test_a.py::test_a", WHOLE_COMMAND])

    suite.edit("shop.py", "A = 1  # checked")
    assert compare(middle, suite.run(), verdict.targets).result == "passed"


def test_mending_an_import_uncovers_targets(rig):
    suite = rig(
        {
            "shop.py": "def total(:\n",
            "test_shop.py": "import shop\ndef test_a(): pass\ndef test_b(): assert shop.total()",
            "test_unused.py": "import shop",
            "test_other.py": "def test_c(): pass",
        }
    )
    before = suite.baseline()
    targets = choose_targets(before, [])
    failure = before.failure_of("test_shop.py")
    assert (targets, before.having("passed")) == (
        ["test_shop.py", "test_unused.py"],
        ["test_other.py::test_c"],
    )
    assert (failure.kind, failure.type, places(failure)[-1]) == (
        "collection",
        "SyntaxError",
        ("shop.py", 1, "<module>"),
    )

    suite.edit("shop.py", "def total(): return 0")
    verdict = compare(before, overlaid(before, targets, suite.run(targets)), targets)
    assert (verdict.result, verdict.progress, len(verdict.failing)) == ("new_error", True, 1)
    assert verdict.targets == ["test_shop.py::test_a", "test_shop.py::test_b", "test_unused.py"]

    suite.edit("shop.py", "import pytest\npytest.skip(allow_module_level=True)")
    assert compare(before, suite.run(), targets).failing == targets


def test_a_conftest_that_a_bug_breaks_is_a_failure_to_fix(rig):
    suite = rig(
        {"conftest.py": "import shop", "shop.py": "RATE = 1 / 0", "test_a.py": "def test_a(): pass"},
    )
    before = suite.baseline()
    assert choose_targets(before, ["test_a.py::test_a"]) == ["conftest.py"]
    assert places(before.failure_of("conftest.py"))[-1] == ("shop.py", 1, "<module>")

    suite.edit("shop.py", "RATE = 1")
    verdict = compare(before, overlaid(before, ["conftest.py"], suite.run(["conftest.py"])), ["conftest.py"])
    assert (verdict.result, verdict.targets) == ("passed", ["test_a.py::test_a"])


def test_ids_that_change_are_not_regressions(rig):
    suite = rig(
        {
            "shop.py": "A = 0",
            "test_a.py": """
                import uuid, pytest, shop
                @pytest.mark.parametrize("name", [uuid.uuid4().hex])
                def test_named(name): pass
                def test_a(): assert shop.A
            """,
        }
    )
    first, second = suite.run(), suite.run()
    suite.edit("shop.py", "A = 1")
    after, unstable = suite.run(), unstable_ids(first, second)

    assert len(unstable) == 2
    assert compare(first, after, ["test_a.py::test_a"], unstable).result == "passed"


def test_ids_start_at_the_project_inside_a_larger_repository(rig):
    files = {"pytest.ini": "[pytest]", "libs/shop/tests/test_a.py": "def test_a(): assert False"}
    suite = rig(files, inside="libs/shop")
    run = suite.run(["tests/test_a.py::test_a"])
    assert run.failure_of("tests/test_a.py::test_a").frames[0].file == "tests/test_a.py"
    assert choose_targets(run, ["libs/shop/tests/test_a.py"]) == ["tests/test_a.py::test_a"]


def test_hundreds_of_failures_keep_their_accounts_though_the_log_does_not(rig):
    tests = "import pytest\n@pytest.mark.parametrize('n', range(210))\ndef test_a(n): raise ValueError(n)"
    suite = rig({"test_a.py": tests})
    run = suite.run()
    last = run.failure_of("test_a.py::test_a[209]")
    assert (len(run.having("failed")), last.message, last.frames[-1].line) == (210, "209", 3)
    assert "Traceback" not in (suite.logs / run.log).read_text()
