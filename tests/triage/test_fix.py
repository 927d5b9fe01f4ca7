"""`triage --fix`: a session for each group, one budget for all, and one combined patch."""

import os
import signal
import threading
from pathlib import Path

import pytest
from projects import start
from scripted import Raw, analysis, change, conclusion, text_of
from shop import answering

from debugloop.agent.frameworks.runner import Runner
from debugloop.agent.host.settings import load_settings
from debugloop.agent.loop import nearest_tests
from debugloop.agent.session.store import SessionFolder, sessions_folder
from debugloop.app.triage_view import LiveBatch
from debugloop.graphs import api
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
SPARE_CART = 'import price\ndef first(items):\n    return (items or price.SPARE)[0]["name"]\n'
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


def given_to(repo, group):
    return SessionFolder.named(sessions_folder(repo.path), group.session_id).load().loop.task.given_start


def test_a_patch_that_clears_another_group_merges_the_two_without_a_second_session(shop, server):
    shop.write({"cart.py": f"def first(items):\n{GUARDED}\n", "far.py": "def far(n):\n    return [1][n]\n"})
    with_test(shop, "dividing", 'assert "ab" * (1 - total([])) == "ab"')
    with_test(shop, "reaching", "import far", "far.far(total([]))")
    server.answer = answering(dict.fromkeys(("test_adding", "test_dividing", "test_reaching"), ZERO))
    batch = triaged(shop, apply=True, jobs=2)
    [group] = batch.groups
    assert sorted(group.tests) == [
        f"test_shop.py::test_{name}" for name in ("adding", "dividing", "reaching")
    ]
    assert group.merged
    assert (batch.exit_status, batch.applied, server.purposes.count("change")) == (0, ["price.py"], 1)


def test_a_session_starts_from_the_patches_so_far_and_its_own_patch_holds_them(shop, server):
    spare = change("price.py", "START = 1", 'START, SPARE = 1, [{"name": None}]')
    same_line = change("price.py", 'START, SPARE = 1, [{"name": None}]', 'START, SPARE = 0, [{"name": None}]')
    shop.write({"cart.py": SPARE_CART})
    server.answer = answering({"test_nothing_comes_first": spare, "test_adding": same_line})
    batch = triaged(shop)
    assert (batch.exit_status, [group.builds_on for group in batch.groups]) == (0, [[], ["g1"]])
    first, second = (api.apply(shop.path, group.session_id) for group in batch.groups)
    assert first.applied == second.applied == ["price.py"] and "earlier groups" in second.warnings[0]
    assert shop.read("price.py").startswith("START, SPARE = 0")


def test_groups_that_share_no_suspect_run_together_and_a_conflict_drops_one_patch(project, server):
    tests = {
        f"test_{name}.py": f"def test_{name}():\n    assert {name.upper()!r} in open('notes.txt').read()\n"
        for name in ("tea", "rum")
    }
    replies = {f"test_{name}": change("notes.txt", "NONE", name.upper()) for name in ("tea", "rum")}
    answer, both = answering(replies), threading.Barrier(2, timeout=120)
    server.answer = lambda request: [both.wait(), answer(request)][1]
    batch = triaged(project(tests | {"notes.txt": "NONE\n"}), jobs=2)
    assert [group.outcome for group in batch.groups] == ["resolved", "dropped"]
    assert "conflicts with the patches of g1" in batch.groups[1].reason
    assert (batch.exit_status, batch.remaining) == (1, ["test_tea.py::test_tea"])
    assert "RUM" in Path(batch.patch_file).read_text()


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
    assert [group.outcome for group in batch.groups] == ["resolved", "escalated"]
    assert "test_shop.py::test_either" in text_of(server.requests[-1])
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
    assert "triage --fix --flaky" in batch.next_steps[-1]

    # It passes by now, which is no fix; and the steady group is not paid for again.
    server.answer = lambda _: analysis(handover="It cannot be told.")
    again = triaged(shop, {"flaky": True, "max_iterations": 1})
    steady, flaky = again.groups
    assert (again.id, again.exit_status, steady.outcome) == (batch.id, 1, "resolved")
    assert flaky.outcome not in (None, "resolved") and flaky.builds_on == ["g1"]
    assert not given_to(shop, flaky).is_steady and given_to(shop, steady).is_steady


def test_in_a_slow_suite_a_patch_clears_one_group_and_part_of_another(project, server, monkeypatch, capsys):
    monkeypatch.setattr(nearest_tests, "LEAST_SECONDS", -1)
    files = {
        "rates.py": "RATE = 2\n",
        "fee.py": "import rates\ndef fee(n):\n    return n * rates.RATE\n",
        "tax.py": "import rates\ndef tax(n):\n    return n + rates.RATE\n",
        "tip.py": "import rates\ndef tip(n):\n    return rates.RATE if n else None\n",
    }
    tests = {
        "fee": ["(5) == 5", "(6) == 6", "(7) == 7"],
        "tax": ["(5) == 6"],
        "tip": ["(5) == 1", "(0) == 0"],
    }
    for name, cases in tests.items():
        functions = (f"def test_{name}_{n}():\n    assert {name}{case}\n" for n, case in enumerate(cases))
        files[f"test_{name}.py"] = f"from {name} import {name}\n{''.join(functions)}"
    zero = change("tip.py", "    return rates.RATE if n else None", "    return rates.RATE if n else 0")
    server.answer = answering({"test_fee": change("rates.py", "RATE = 2", "RATE = 1"), "test_tip": zero})
    batch = triaged(repo := project(files), on_progress=LiveBatch())
    fee, tip = batch.groups
    assert (batch.exit_status, fee.merged, server.purposes.count("change")) == (0, ["g3"], 2)
    session = SessionFolder.named(sessions_folder(repo.path), tip.session_id).load()
    assert (len(tip.tests), session.loop.targets) == (2, ["test_tip.py::test_tip_1"])
    shown = capsys.readouterr().err
    assert f"Command: {batch.command}" in shown and "Fixing g2, group 3 of 3" in shown


def test_a_patch_that_breaks_a_far_test_is_dropped_from_under_a_later_one(shop, server, monkeypatch):
    monkeypatch.setattr(nearest_tests, "LEAST_SECONDS", -1)
    shop.write({"test_far.py": "def test_far():\n    assert 'None' not in open('cart' + '.py').read()\n"})
    server.answer = BOTH
    batch = triaged(shop, apply=True)
    assert [(each.outcome, each.builds_on) for each in batch.groups] == [
        ("dropped", []),
        ("resolved", ["g1"]),
    ]
    assert "1 test broken: test_far.py::test_far" in batch.groups[0].reason
    assert (batch.exit_status, batch.applied) == (1, ["price.py"])


@pytest.mark.real_runner
@pytest.mark.matrix
def test_sessions_trace_again_only_what_a_patch_has_changed(shop, server, monkeypatch):
    traces, trace = [], Runner.trace
    monkeypatch.setattr(Runner, "trace", lambda *given: traces.append(given) or trace(*given))
    server.answer = BOTH
    assert (triaged(shop).exit_status, len(traces)) == (0, 1)
