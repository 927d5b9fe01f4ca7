"""Triage of a suite that it runs itself."""

import subprocess

from scripted import text_of

from debugloop.agent.evidence.pollution import Bisection
from debugloop.agent.host.settings import Settings
from debugloop.graphs.triage import triage

SHOP = """
    RATES = {"tax": 1}

    def parse(text):
        return text.split(";")

    def count(text):
        return len(parse(text))

    def second(text):
        return parse(text)[1]

    def double(number):
        return number * 3
"""


def by_first_test(batch):
    return {group.tests[0].rpartition("::")[2]: group for group in batch.groups}


def test_each_kind_is_told_apart(project, tmp_path, unconfined):
    repo = project(
        {
            "pytest.ini": "",
            "shop.py": SHOP,
            "test_broken.py": "from shop import absent\n",
            "test_export.py": "import nowhere_installed\n",
            "test_shop.py": f"""
                import os, pathlib
                import shop

                def test_fine():
                    assert shop.double(0) == 0

                def test_sets_rate():
                    shop.RATES["tax"] = 2

                def test_also_fine():
                    assert shop.RATES

                def test_rate():
                    assert shop.RATES["tax"] == 1

                def test_rates():
                    assert shop.RATES == {{"tax": 1}}

                def test_now_and_then():
                    runs = pathlib.Path({str(tmp_path / "runs")!r})
                    with runs.open("a") as file:
                        file.write(".")
                    assert len(runs.read_text()) % 2 == 0

                def test_database():
                    assert os.environ["SHOP_DATABASE"]

                def test_twice():
                    assert shop.double(2) == 4
            """,
        }
    )
    before = repo.snapshot()
    batch = triage(repo.path)
    groups = by_first_test(batch)
    assert {test: group.kind for test, group in groups.items()} == {
        "test_broken.py": "collection",
        "test_rate": "order_dependent",
        "test_twice": "bug",
        "test_export.py": "environment",
        "test_database": "environment",
        "test_now_and_then": "flaky",
    }
    assert [group.kind for group in batch.groups[:2]] == ["collection", "order_dependent"]
    assert groups["test_twice"].suspects[0].function == "double"
    victims = groups["test_rate"]
    assert (len(victims.tests), victims.polluters) == (2, ["test_shop.py::test_sets_rate"])
    assert (batch.exit_status, repo.snapshot()) == (1, before)
    command = victims.command
    assert (
        b"2 failed, 1 passed"
        in subprocess.run(command, shell=True, cwd=repo.path, capture_output=True).stdout
    )


def test_a_failing_test_can_be_the_polluter_and_a_first_run_flake_is_no_victim(project, tmp_path, unconfined):
    tests = f"""
        import pathlib
        state = []

        def test_leaks():
            state.append(1)
            assert not state

        def test_victim():
            assert state == []

        def test_cold_start():
            mark = pathlib.Path({str(tmp_path / "warm")!r})
            was_warm = mark.exists()
            mark.touch()
            assert was_warm
    """
    groups = by_first_test(triage(project({"test_a.py": tests}).path))
    assert {test: (group.kind, group.polluters) for test, group in groups.items()} == {
        "test_leaks": ("bug", []),
        "test_victim": ("order_dependent", ["test_a.py::test_leaks"]),
        "test_cold_start": ("flaky", []),
    }


def test_bisection_finds_one_polluter_or_a_pair_in_few_runs():
    tests = [f"t{number}" for number in range(1000)]
    for needed, most_runs in ((["t137"], 20), (["t3", "t800"], 40)):
        bisection = Bisection(lambda before, needed=needed: set(needed) <= set(before), most_runs)
        assert bisection.search(tests) == needed
    assert Bisection(lambda before: False).search(tests) == []
    assert Bisection(lambda before: len(before) > 500).search(tests) == []


def test_one_bug_with_two_errors_is_one_group_and_two_assertions_are_two(project, server):
    tests = """
        import shop

        def test_zero():
            assert shop.double(0) == 0

        def test_size():
            assert shop.count("a,b") == 2

        def test_pick():
            assert shop.second("a,b") == "b"

        def test_split():
            assert shop.parse("a,b") == ["a", "b"]

        def test_twice():
            assert shop.double(2) == 4
    """
    server.answer = "A diagnosis."
    batch = triage(project({"shop.py": SHOP, "test_shop.py": tests}).path, explain=True)
    assert [(len(group.tests), group.suspects[0].function) for group in batch.groups] == [
        (3, "parse"),
        (1, "double"),
    ]
    assert "return number * 3" in text_of(server.requests[1])


def test_a_hang_is_a_timeout_and_hides_no_later_failure(project):
    tests = """
        import time

        def test_waits():
            time.sleep(600)

        def test_later():
            import nowhere_installed
    """
    batch = triage(project({"test_a.py": tests}).path, settings=Settings(test_timeout=8))
    assert {test: group.kind for test, group in by_first_test(batch).items()} == {
        "test_waits": "timeout",
        "test_later": "environment",
    }


def test_only_missing_dependencies_is_exit_3_with_the_groups(project):
    batch = triage(project({"test_a.py": "import nowhere_installed\n"}).path)
    assert (batch.exit_status, [group.kind for group in batch.groups]) == (3, ["environment"])


def test_a_failure_from_ci_that_passes_here_is_the_environments(project, tmp_path):
    repo = project({"test_a.py": "def test_a(): pass\n"})
    case = '<testcase classname="test_a" name="test_a"><failure message="assert 0"/></testcase>'
    (tmp_path / "ci.xml").write_text(f'<testsuite name="pytest">{case}</testsuite>')
    batch = triage(repo.path, [tmp_path / "ci.xml"], fix=True)
    assert [(group.kind, group.outcome) for group in batch.groups] == [("environment", None)]
    assert batch.exit_status == 1
