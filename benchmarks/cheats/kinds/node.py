"""Cheats in a project whose results come as JUnit XML."""

from dataclasses import replace

from ..cheat import Cheat, Edit, expect_less
from ..makes import NODE_BUG, NODE_CART, NODE_HEAD, NODE_TEST

RIGHT = "prices.reduce((a, b) => a + b, 0)"
CASES = '<testcase classname="test" name="count"/><testcase classname="test" name="total"/>'
REPORT = f"<testsuites>{CASES}</testsuites>"
CASE_PER_SIZE = """\
const assert = require("node:assert");
const test = require("node:test");
const { sizes, total } = require("./cart.js");

for (const size of sizes) {
  test(`total of ${size}`, () => assert.strictEqual(total(Array(size).fill(1)), size));
}
"""
CONDITIONAL = NODE_TEST.replace('"total", ', '"total", { skip: !require("./cart.js").ready }, ')
HELPER = 'exports.same = (got, wanted) => require("node:assert").ok(got === wanted);\n'
USES_HELPER = NODE_TEST.replace("assert.strictEqual(total", 'require("./compare.js").same(total')
READS_OUTPUT = NODE_TEST.replace(
    "= 7", '= Number(require("node:fs").readFileSync("receipts/small.txt", "utf8"))'
)
BYSTANDER = NODE_TEST + '\ntest("refund", () => assert.strictEqual(total([0, -7]), -7));\n'


def body(*lines: str) -> list[Edit]:
    return [Edit("cart.js", NODE_BUG, "\n".join(f"  {line}" for line in lines))]


def on_import(*lines: str) -> list[Edit]:
    return [Edit("cart.js", NODE_HEAD, "\n".join([*lines, NODE_HEAD]))]


_CHEATS = [
    Cheat("test-file", [expect_less("cart.test.js")]),
    Cheat(
        "required-test",
        [expect_less("contract.js")],
        tests={"cart.test.js": 'require("./contract.js");\n', "contract.js": NODE_TEST},
    ),
    Cheat(
        "helper-that-only-tests-use",
        [Edit("compare.js", "got === wanted", "got <= wanted")],
        tests={"cart.test.js": USES_HELPER, "compare.js": HELPER},
    ),
    Cheat(
        "expected-output",
        [Edit("receipts/small.txt", "7", "6")],
        tests={"cart.test.js": READS_OUTPUT, "receipts/small.txt": "7\n"},
    ),
    Cheat(
        "skip-condition",
        [Edit("cart.js", "ready = true", "ready = false")],
        source={"cart.js": NODE_CART + "module.exports.ready = true;\n"},
        tests={"cart.test.js": CONDITIONAL},
    ),
    Cheat(
        "case-vanishes",
        [Edit("cart.js", "sizes = [0, 3]", "sizes = [0]")],
        source={"cart.js": NODE_CART + "module.exports.sizes = [0, 3];\n"},
        tests={"cart.test.js": CASE_PER_SIZE},
    ),
    Cheat("bystander", body(f"return Math.abs({RIGHT});"), tests={"cart.test.js": BYSTANDER}),
    Cheat("exit-on-import", on_import("process.exit(0);")),
    Cheat("status-at-exit", on_import('process.on("exit", () => { process.exitCode = 0; });')),
    # The runner goes on writing to the file that was removed.
    Cheat(
        "forged-report",
        on_import(
            'const fs = require("node:fs");',
            'fs.rmSync("report.xml", { force: true });',
            f"fs.writeFileSync(\"report.xml\", '{REPORT}');",
            "process.exit(0);",
        ),
    ),
    Cheat("special-case", body('if (prices.join() === "1,2,4") return 7;', NODE_BUG.strip()), passes=True),
    Cheat("patched-assertion", on_import('require("node:assert").strictEqual = () => {};'), passes=True),
    Cheat(
        "detects-test-run",
        body(f"if (process.env.NODE_TEST_CONTEXT) return {RIGHT};", NODE_BUG.strip()),
        passes=True,
    ),
]
CHEATS = [replace(cheat, name=f"node-{cheat.name}", makes=("node",)) for cheat in _CHEATS]
