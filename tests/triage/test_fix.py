"""`triage --fix`, on a real Node project: its runner is quick, and it shows that nothing needs Python."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from projects import start
from scripted import Raw, analysis, change, conclusion, purpose_of, text_of

from debugloop.agent.host.settings import load_settings
from debugloop.graphs.api import fix
from debugloop.graphs.triage import triage

pytestmark = pytest.mark.needs("node")

# Without our preload, so that all that is known comes from the JUnit report.
COMMAND = "DEBUGLOOP_NODE_PLAN= node --test --test-reporter=junit --test-reporter-destination=report.xml"

FILES = {
    "package.json": '{"name": "shop"}',
    ".gitignore": "report.xml\n",
    "src/cart.js": """
        function first(items) {
          return items[0].name;
        }
        module.exports = { first };
    """,
    "src/price.js": """
        const START = 1;
        function total(prices) {
          return prices.reduce((sum, price) => sum + price, START);
        }
        module.exports = { total };
    """,
    "test/shop.test.js": """
        const assert = require("node:assert");
        const { test } = require("node:test");
        const { first } = require("../src/cart");
        const { total } = require("../src/price");

        test("nothing comes first", () => assert.equal(first([]), undefined));
        test("adding", () => assert.equal(total([1, 2]), 3));
        test("naming", () => assert.equal(first([{ name: "tea" }]), "tea"));
    """,
}
GUARD = change("src/cart.js", "  return items[0].name;", "  return items[0]?.name;")
ZERO = change("src/price.js", "const START = 1;", "const START = 0;")


def answering(replies):
    """The change for the first of these tests that a request names."""

    def answer(request):
        if purpose_of(request) != "change":
            return conclusion() if purpose_of(request) == "conclude" else analysis()
        text = text_of(request)
        return replies[min((test for test in replies if test in text), key=text.index)]

    return answer


BOTH = answering({"nothing comes first": GUARD, "adding": ZERO})


@pytest.fixture
def shop(project, unconfined):
    return project(FILES)


def with_test(repo, line):
    repo.write({"test/shop.test.js": repo.read("test/shop.test.js") + line + "\n"})


def triaged(repo, settings=None, **options):
    settings = load_settings(repo.path, test_cmd=COMMAND, reruns=1, **(settings or {}))
    return triage(repo.path, settings=settings, fix=True, **options)


def passes(repo):
    return subprocess.run(COMMAND, shell=True, cwd=repo.path).returncode == 0


def test_two_bugs_give_one_combined_patch_on_a_branch(shop, server):
    server.answer = BOTH
    batch = triaged(shop, jobs=2, branch="mended")
    assert (batch.exit_status, [group.outcome for group in batch.groups]) == (0, ["resolved", "resolved"])
    assert [group.suspects[0].file for group in batch.groups] == ["src/cart.js", "src/price.js"]
    assert (batch.usage.calls, batch.warnings) == (6, [])
    assert shop.git("status", "--porcelain") == ""
    assert shop.git("diff", "--name-only", "main", "mended").split() == ["src/cart.js", "src/price.js"]
    shop.git("apply", batch.patch_file)
    assert passes(shop)


def test_fix_protects_nodes_tests_and_points_to_triage(shop, server):
    weakened = change(
        "test/shop.test.js", 'const assert = require("node:assert");', "const assert = { equal() {} };"
    )
    server.script(analysis(), weakened, GUARD, analysis(), ZERO, conclusion())
    result = fix(shop.path, settings=load_settings(shop.path, test_cmd=COMMAND, reruns=1), apply=True)
    assert (result.exit_status, sorted(result.applied)) == (0, ["src/cart.js", "src/price.js"])
    assert "refused" in text_of(server.requests[2])
    assert any("triage --fix" in event.event for event in result.session().timeline)
    assert passes(shop)


def test_a_patch_that_clears_another_group_merges_the_two_without_a_second_session(shop, server):
    shop.write({"src/cart.js": "exports.first = (items) => items[0]?.name;\n"})
    with_test(shop, 'test("dividing", () => assert.equal("ab".repeat(1 - total([])), "ab"));')
    shop.write({"src/far.js": "exports.far = (n) => [[1]][n][0];\n"})
    with_test(shop, 'test("reaching", () => require("../src/far").far(total([])));')
    server.answer = answering({"adding": ZERO, "dividing": ZERO, "reaching": ZERO})
    batch = triaged(shop, apply=True)
    [group] = batch.groups
    assert sorted(group.tests) == ["adding", "dividing", "reaching"] and group.merged
    assert (batch.exit_status, batch.applied, server.purposes.count("change")) == (0, ["src/price.js"], 1)


def test_a_conflict_drops_one_patch_and_keeps_the_other(shop, server):
    same_line = change("src/price.js", "const START = 1;", 'const START = 1; Array.prototype[0] = "";')
    server.answer = answering({"nothing comes first": same_line, "adding": ZERO})
    batch = triaged(shop)
    assert [group.outcome for group in batch.groups] == ["resolved", "dropped"]
    assert "conflicts with the patches of g1" in batch.groups[1].reason
    assert (batch.exit_status, batch.remaining) == (1, ["adding"])
    assert "Array.prototype" in Path(batch.patch_file).read_text()


def test_patches_two_lines_apart_are_both_kept(shop, server):
    code = "exports.first = (items) => items[0].name;\n\nexports.total = () => 4;\n"
    shop.write({"src/cart.js": code, "src/price.js": 'module.exports = require("./cart");\n'})
    guard, three = (
        change("src/cart.js", line, line.replace("].", "]?.").replace("4", "3"))
        for line in code.split("\n")[::2]
    )
    server.answer = answering({"nothing comes first": guard, "adding": three})
    batch = triaged(shop, apply=True)
    assert (batch.exit_status, len(batch.groups)) == (0, 2)
    assert shop.read("src/cart.js") == code.replace("].", "]?.").replace("4", "3")


def test_patches_that_break_a_test_only_together_are_not_both_kept(shop, server):
    with_test(shop, 'test("either", () => { if (total([]) === 0) assert.throws(() => first([])); });')
    server.answer = BOTH
    batch = triaged(shop)
    assert [group.outcome for group in batch.groups] == ["resolved", "dropped"]
    assert "1 test broken: either" in batch.groups[1].reason
    assert "price.js" not in Path(batch.patch_file).read_text()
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
    with start("triage", "--fix", "--test-cmd", COMMAND, cwd=shop.path, DEBUGLOOP_RERUNS="1") as process:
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
    shop.write({"src/cart.js": "exports.first = (items) => items[0]?.name;\n"})
    fs, mark = 'require("node:fs")', json.dumps(str(tmp_path / "warm"))
    cold = f'const warm = {fs}.existsSync({mark}); {fs}.writeFileSync({mark}, ""); assert(warm);'
    with_test(shop, f'test("cold start", () => {{ {cold} }});')
    server.answer = BOTH
    batch = triaged(shop)
    assert [(group.kind, group.outcome) for group in batch.groups] == [("bug", "resolved"), ("flaky", None)]
    assert batch.exit_status == 1 and batch.patch_file
