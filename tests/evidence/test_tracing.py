import sys

import pytest
from evidence_scenes import SHOP

from debugloop.agent.domain.results import CaseResult, SuiteRun
from debugloop.agent.evidence.neighbours import PASSING_TESTS, neighbours
from debugloop.agent.frameworks.python.plugin.values import glimpse
from debugloop.agent.loop.suspects import summary


@pytest.mark.parametrize(
    "options", ["xdist.plugin -n 2", "pytest_cov.plugin --cov=shop --cov-fail-under=100", "pytest_randomly"]
)
def test_the_projects_own_plugins_do_not_change_the_ranking(scene, shop, options):
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -p {options}"
    assert scene(SHOP, test_cmd=command).evidence == shop.evidence


def test_another_tracer_is_put_back(scene):
    conftest = """
        import sys
        def theirs(*_): pass
        def pytest_sessionstart(): sys.settrace(theirs)
        def pytest_sessionfinish():
            with open("verdicts", "a") as file: print(sys.gettrace() is theirs, file=file)
        """
    made = scene(SHOP | {"conftest.py": conftest})
    assert made.evidence.traced_failing == 1
    assert (made.workspace.root / "verdicts").read_text() == "True\nTrue\n"


def test_unittest_classes_threads_and_generators_under_another_root(scene):
    code = "def numbers():\n    yield 1\n\n\ndef fill(box):\n    box.extend(numbers())\n"
    test = """
        import threading, unittest, app
        class Box(unittest.TestCase):
            def test_it(self):
                box = []
                thread = threading.Thread(target=app.fill, args=(box,))
                thread.start(), thread.join()
                self.assertEqual(box, [2])
        """
    files = {"app.py": code, "tests/test_app.py": test, "tests/pytest.ini": "[pytest]\n"}
    made = scene(files, test_cmd="python -m pytest tests")
    calls = {suspect.function: suspect.calls for suspect in made.evidence.suspects}
    assert calls["fill"] == ["fill(box=[]) returned None (earlier, at `thread.start(), thread.join()`)"]
    assert calls["numbers"] == [
        "numbers() yielded 1, then finished (earlier, at `thread.start(), thread.join()`)"
    ]


def test_a_test_that_outlasts_the_budget_only_when_traced_is_ended(scene):
    code = "import sys, time\ndef work():\n    time.sleep(600 if sys.gettrace() else 0)\n"
    made = scene(
        {"app.py": code, "test_app.py": "import app\ndef test_it(): assert app.work()\n"}, trace_seconds=2
    )
    assert (made.ranking[0], made.evidence.traced_failing) == ("work", 0)
    assert summary(made.evidence).endswith("Tracing ran out of time.")


def test_a_test_of_a_million_calls_is_sampled_and_its_last_call_is_still_seen(scene):
    code = "def hot(n):\n    return n\ndef last():\n    return 0\n"
    code += "def work():\n    for n in range(10**6):\n        hot(n)\n    return last()\n"
    made = scene({"app.py": code, "test_app.py": "import app\ndef test_it(): assert app.work()\n"})
    assert set(made.ranking) == {"work", "hot", "last"}
    assert made.evidence.gaps == ["too_much"]
    assert not any(suspect.not_run for suspect in made.evidence.suspects)


def test_the_failing_statement_is_traced_in_full_after_a_long_start(scene):
    code = "def hot(n):\n    if n == -1:\n        return 0\n    return 1\n"
    code += "def work(numbers):\n    return all(map(hot, numbers))\n"
    test = (
        "import app\ndef test_it():\n    assert app.work(range(10**6))\n    assert app.work(range(-999, 0))\n"
    )
    evidence = scene({"app.py": code, "test_app.py": test}).evidence
    assert next(each for each in evidence.suspects if each.function == "hot").key_lines[0] == 3
    assert evidence.gaps == []


def test_a_test_that_passes_when_it_is_traced_is_said_to(scene):
    code = "import sys\ndef work():\n    return sys.gettrace()\n"
    made = scene({"app.py": code, "test_app.py": "import app\ndef test_it(): assert app.work()\n"})
    assert made.evidence.gaps == ["passed_when_traced"]


def test_only_quick_neighbours_are_traced_in_a_large_suite():
    tests = [f"test_{file}.py::test_{n}" for file in range(100) for n in range(100)]
    results = {test: CaseResult(id=test, status="passed", seconds=0.001) for test in tests}
    results["test_50.py::test_7"].status = "failed"
    results["test_50.py::test_8"].seconds = 5
    run = SuiteRun(command="", kind="pytest", results=results)
    chosen = neighbours(run, ["test_50.py::test_7"], 1)
    assert len(chosen) == PASSING_TESTS
    assert chosen[0] == "test_50.py::test_6"
    assert all(test.startswith("test_50.py") for test in chosen[:98])
    assert "test_50.py::test_8" not in chosen
    assert len(neighbours(run, ["test_50.py::test_7"], 0.0105)) == 9


class Touchy:
    __slots__ = ("set", "unset")

    def __repr__(self):
        sys.exit("the project's code ran")


class Row(list):
    __iter__ = __len__ = __repr__ = Touchy.__repr__


def test_values_are_described_without_running_their_code():
    touchy, loop = Touchy(), []
    touchy.set = Row([1, None])
    loop.append(loop)
    assert glimpse(touchy) == "Touchy(set=Row([1, None]))"
    assert glimpse(loop) == "[[[...1 more]]]"
    assert glimpse(list(range(10**6))) == "[0, 1, 2, 3, 4, 5, ...999994 more]"
    assert glimpse("x" * 10**7) == "<str of length 10000000>"
    assert glimpse(10**5000) == "<int>"
