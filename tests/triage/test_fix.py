"""`triage --fix`: a session for each group, one budget for all, and one combined patch."""

import os
import signal
import threading
from pathlib import Path

import pytest
from projects import start
from scripted import Raw, analysis, change, conclusion
from shop import answering

from debugloop.agent.host.settings import load_settings
from debugloop.graphs.triage import triage

pytestmark = pytest.mark.usefixtures("toy")

FILES = {
    "cart.py": 'def first(items):\n    return items[0]["name"]\n',
    "price.py": "START = 1\n\n\ndef total(prices):\n    return sum(prices, START)\n",
    "test_shop.py": """
        from cart import first
        from price import total

        def test_nothing_comes_first():
            assert first([]) is None

        def test_adding():
            assert total([1, 2]) == 3

        def test_naming():
            assert first([{"name": "tea"}]) == "tea"
        """,
}
GUARDED = '    return items[0]["name"] if items else None'
GUARD = change("cart.py", '    return items[0]["name"]', GUARDED)
ZERO = change("price.py", "START = 1", "START = 0")
BOTH = answering({"test_nothing_comes_first": GUARD, "test_adding": ZERO})


@pytest.fixture
def shop(project):
    return project(FILES)


def with_test(repo, name, *lines):
    test = "\n    ".join([f"def test_{name}():", *lines])
    repo.write({"test_shop.py": f"{repo.read('test_shop.py')}\n{test}\n"})


def triaged(repo, settings=None, **options):
    settings = load_settings(repo.path, reruns=1, **(settings or {}))
    return triage(repo.path, settings=settings, fix=True, **options)


def test_a_patch_that_clears_another_group_merges_the_two_without_a_second_session(shop, server):
    shop.write({"cart.py": f"def first(items):\n{GUARDED}\n", "far.py": "def far(n):\n    return [1][n]\n"})
    with_test(shop, "dividing", 'assert "ab" * (1 - total([])) == "ab"')
    with_test(shop, "reaching", "import far", "far.far(total([]))")
    server.answer = answering(dict.fromkeys(("test_adding", "test_dividing", "test_reaching"), ZERO))
    batch = triaged(shop, apply=True)
    [group] = batch.groups
    assert sorted(group.tests) == [
        f"test_shop.py::test_{name}" for name in ("adding", "dividing", "reaching")
    ]
    assert group.merged
    assert (batch.exit_status, batch.applied, server.purposes.count("change")) == (0, ["price.py"], 1)


def test_of_two_patches_made_at_once_that_conflict_one_is_kept(shop, server):
    shop.write({"cart.py": 'import price\ndef first(items):\n    return (items or price.SPARE)[0]["name"]\n'})
    same_line = change("price.py", "START = 1", 'START, SPARE = 1, [{"name": None}]')
    answer, both = (
        answering({"test_nothing_comes_first": same_line, "test_adding": ZERO}),
        threading.Barrier(2),
    )
    server.answer = lambda request: [both.wait(20), answer(request)][1]
    batch = triaged(shop, jobs=2)
    assert [group.outcome for group in batch.groups] == ["resolved", "dropped"]
    assert "conflicts with the patches of g1" in batch.groups[1].reason
    assert (batch.exit_status, batch.remaining) == (1, ["test_shop.py::test_adding"])
    assert "SPARE" in Path(batch.patch_file).read_text()


def test_patches_two_lines_apart_are_both_kept(shop, server):
    code = f"{FILES['cart.py']}def total(prices):\n    return sum(prices) + 1\n"
    shop.write({"cart.py": code, "price.py": "from cart import total\n"})
    no_more = change("cart.py", "    return sum(prices) + 1", "    return sum(prices)")
    server.answer = answering({"test_nothing_comes_first": GUARD, "test_adding": no_more})
    batch = triaged(shop, apply=True)
    assert (batch.exit_status, len(batch.groups)) == (0, 2)
    assert (
        shop.read("cart.py") == f"def first(items):\n{GUARDED}\ndef total(prices):\n    return sum(prices)\n"
    )


def test_patches_that_break_a_test_only_together_are_not_both_kept(shop, server):
    with_test(shop, "either", "try: first([])", "except IndexError: return", "assert total([])")
    server.answer = BOTH
    batch = triaged(shop)
    assert [group.outcome for group in batch.groups] == ["resolved", "dropped"]
    assert "1 test broken: test_shop.py::test_either" in batch.groups[1].reason
    assert "price.py" not in Path(batch.patch_file).read_text()
    assert batch.exit_status == 1


def test_one_budget_covers_all_groups_and_the_same_call_resumes(shop, server):
    server.answer = BOTH
    prices = {"input_price": 0, "output_price": 10_000}
    spent = triaged(shop, prices | {"max_cost": 0.9})
    assert (spent.exit_status, [group.outcome for group in spent.groups]) == (
        5,
        ["resolved", "budget_exhausted"],
    )
    (shop.path / "summary.md").write_text("Written by the first run.")
    resumed = triaged(shop, prices | {"max_cost": 5})
    assert (resumed.id, resumed.exit_status) == (spent.id, 0)
    assert server.purposes.count("change") == 2
    assert resumed.usage.calls == len(server.requests)


@pytest.mark.parametrize("cap", [{"max_cost": 2}, {"max_unpriced_tokens": 1}])
def test_diagnoses_and_sessions_share_the_cap_of_an_unpriced_model(shop, server, cap):
    server.answer = "The list is empty."
    batch = triaged(shop, cap, explain=True)
    assert (batch.exit_status, server.purposes) == (5, ["explain"])
    assert "input_price and output_price" in batch.reason


def test_a_dead_endpoint_is_tried_by_one_group_only(shop, server):
    server.answer = Raw(401, {"error": {"message": "bad key"}})
    batch = triaged(shop)
    assert (batch.exit_status, batch.patch_file, len(server.requests)) == (4, None, 1)


def test_a_killed_batch_resumes_without_redoing_a_finished_group(shop, server):
    before = shop.snapshot()

    def kill(request):
        process.kill()
        return Raw()

    server.script(analysis(), GUARD, conclusion(), kill)
    server.answer = BOTH
    with start("triage", "--fix", cwd=shop.path, DEBUGLOOP_RERUNS="1") as process:
        assert process.wait(300) == -signal.SIGKILL
    [stored] = shop.path.glob(".debugloop/triage/*/triage.json")
    batch = triaged(shop)
    assert (batch.id, batch.exit_status) == (stored.parent.name, 0)
    assert server.purposes[4:] == ["analyze", "change", "conclude"]
    assert shop.snapshot() == before


def test_ctrl_c_stops_a_session_that_is_waiting_for_the_model(shop, server):
    ended = threading.Event()

    def interrupt(request):
        os.kill(os.getpid(), signal.SIGINT)
        ended.wait(60)
        return Raw()

    server.script(interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        batch = triaged(shop)
    finally:
        ended.set()
        signal.signal(signal.SIGINT, previous)
    assert (batch.exit_status, [group.outcome for group in batch.groups]) == (130, ["interrupted", None])


def test_a_flaky_group_gets_no_session_and_keeps_the_exit_status_at_1(shop, server, tmp_path):
    shop.write({"cart.py": f"def first(items):\n{GUARDED}\n"})
    mark = f"pathlib.Path({str(tmp_path / 'warm')!r})"
    with_test(shop, "cold_start", "import pathlib", f"assert {mark}.exists() or {mark}.touch()")
    server.answer = BOTH
    batch = triaged(shop)
    assert [(group.kind, group.outcome) for group in batch.groups] == [("bug", "resolved"), ("flaky", None)]
    assert batch.exit_status == 1 and batch.patch_file
