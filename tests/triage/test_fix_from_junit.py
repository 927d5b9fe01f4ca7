"""`triage --fix` on a real Node project, of which nothing is known but its JUnit report."""

import subprocess

import pytest
from scripted import analysis, change, conclusion, text_of
from shop import answering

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


BOTH = answering({"nothing comes first": GUARD, "adding": ZERO})


@pytest.fixture
def shop(project):
    return project(FILES)


def passes(repo):
    return subprocess.run(COMMAND, shell=True, cwd=repo.path).returncode == 0


def test_two_bugs_give_one_combined_patch_on_a_branch(shop, server):
    server.answer = BOTH
    batch = triage(
        shop.path,
        settings=load_settings(shop.path, test_cmd=COMMAND, reruns=1),
        fix=True,
        jobs=2,
        branch="mended",
    )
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
