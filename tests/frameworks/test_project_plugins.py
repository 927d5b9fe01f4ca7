"""The project's own pytest plugins keep working, and change no verdict."""

import pytest
from tiny_env import make_virtualenv

from debugloop.agent.domain.results import WHOLE_COMMAND

TESTS = """
    import os, pytest

    def test_fails(): assert 1 == 2

    @pytest.mark.parametrize("number", range(6))
    def test_passes(number): pass
"""


@pytest.fixture
def using(rig, project):
    def build(packages, options, tests=TESTS, **settings):
        made = project(
            {"pytest.ini": f"[pytest]\naddopts = {options}", "test_a.py": tests, "shop.py": "A = 1"}
        )
        make_virtualenv(made.path / ".venv", *packages)
        return rig(made, **settings)

    return build


def test_xdist_with_groups_and_a_crashing_worker(using):
    more = """
    @pytest.mark.xdist_group("slow")
    def test_in_worker(): assert os.environ["PYTEST_XDIST_WORKER"]

    def test_crash(): os._exit(0)
    """
    suite = using(["pytest-xdist", "execnet"], "-n 2 --dist loadgroup -x", TESTS + more)
    run = suite.run()

    assert sorted(run.having("failed")) == ["test_a.py::test_crash", "test_a.py::test_fails"]
    assert run.passed("test_a.py::test_in_worker") and len(run.results) == 9
    assert run.failure_of("test_a.py::test_crash").kind == "crash"
    assert run.failure_of("test_a.py::test_fails").frames[0].line == 3
    order = ["test_a.py::test_passes[4]", "test_a.py::test_fails"]
    assert list(suite.run(order, in_order=True).results) == order


def test_a_random_order_is_the_same_in_every_run(using):
    suite = using(["pytest-randomly"], "")
    shuffled = list(suite.run().results)
    assert shuffled == list(suite.run().results) != sorted(shuffled)
    assert list(suite.run(sorted(shuffled), in_order=True).results) == sorted(shuffled)


def test_a_pass_on_retry_is_flaky(using):
    more = """
    tries = []
    def test_second_time():
        tries.append(1)
        assert len(tries) > 1
    """
    run = using(["pytest-rerunfailures"], "--reruns 2", TESTS + more).run()
    assert (run.having("failed"), run.having("flaky")) == (
        ["test_a.py::test_fails"],
        ["test_a.py::test_second_time"],
    )
    assert len(run.results) == 8


def test_a_coverage_threshold_judges_the_full_run_only(using):
    suite = using(["pytest-cov", "coverage"], "--cov=. --cov-fail-under=100", "def test_a(): pass")
    assert suite.run().having("failed") == [WHOLE_COMMAND]
    part = suite.run(["test_a.py::test_a"])
    assert (part.having("failed"), part.exit_status) == ([], 0)


def test_a_missed_coverage_threshold_is_recorded_beside_failing_tests(using):
    tests = "def test_a():\n    assert False\n    print()"
    run = using(["pytest-cov", "coverage"], "--cov=. --cov-fail-under=100", tests).run()
    assert run.having("failed") == ["test_a.py::test_a", WHOLE_COMMAND]
    assert run.failure_of(WHOLE_COMMAND).type == "CoverageTooLow"


def test_last_failed_and_stepwise_do_not_narrow_the_suite(rig):
    suite = rig({"pytest.ini": "[pytest]\naddopts = --lf --sw --pdb", "test_a.py": TESTS})
    assert len(suite.run().results) == len(suite.run().results) == 7
