import pytest

from debugloop.agent.domain.results import CaseResult, Failure, Frame, SuiteRun
from debugloop.agent.evidence.locate import locate
from debugloop.agent.evidence.source import source_of_test
from debugloop.agent.languages.outline import Outline

NODE = {
    "src/cart.js": """
        const { fee } = require("./fees");

        function total(prices) {
          return prices.reduce((sum, price) => sum + price, 0) + fee(prices);
        }

        module.exports = { total };
        """,
    "src/fees.js": "exports.fee = (prices) => {\n  return prices.count.valueOf();\n};\n",
    "src/unrelated.js": "function total() {\n  return 0;\n}\n",
    "test/cart.test.js": """
        const assert = require("node:assert");
        const { total } = require("../src/cart");

        assert.equal(total([1, 2]), 5);
        """,
}


@pytest.mark.needs("node")
def test_a_plain_command_gets_suspects_from_the_stack_that_it_prints(scene):
    made = scene(NODE, test_cmd="node test/cart.test.js")
    assert made.ranking[:2] == ["fee", "total"]
    assert "src/unrelated.js" not in made.text()
    assert NODE["src/fees.js"] in made.text()


CASES = {
    "typescript": (
        {
            "src/index.ts": 'export * from "./price.js";\n',
            "src/price.ts": "export function net(a: number): number {\n  return a;\n}\nconst b = () => 1;\n",
            "test/a.test.ts": 'import { net } from "../src";\nit("nets", () => {\n  expect(net(1));\n});\n',
        },
        "test/a.test.ts::prices > nets",
        "src/price.ts::net",
        "expect(net(1))",
    ),
    "go": (
        {
            "cart/sum.go": "package cart\n\nfunc A() {\n}\nfunc (c *Cart) Total() int {\n\treturn 0\n}\n",
            "cart/cart_test.go": "package cart\n\nfunc TestEmpty(t *testing.T) {\n\tcart.Total()\n}\n",
        },
        "example.invalid/shop/cart::TestEmpty/none",
        "cart/sum.go::Cart.Total",
        "cart.Total()",
    ),
    "java": (
        {
            "src/main/java/shop/Cart.java": "class Cart {\n  int total(int a) {\n    return 0;\n  }\n}\n",
            "src/test/java/shop/CartTest.java": "class CartTest {\n void sums() {\n  cart.total(1);\n }\n}",
        },
        "shop.CartTest::sums",
        "src/main/java/shop/Cart.java::Cart.total",
        "cart.total(1)",
    ),
    "rust": (
        {
            "src/lib.rs": "pub mod cart;\n",
            "src/cart.rs": "pub fn other() {\n}\n\npub fn total() -> u32 {\n    0\n}\n",
            "tests/sums.rs": "use shop::*;\n\n#[test]\nfn adds() {\n    assert_eq!(total(), 1);\n}\n",
        },
        "shop::sums::adds",
        "src/cart.rs::total",
        "assert_eq!(total(), 1)",
    ),
    "rust macro and implied call": (
        {
            "src/lib.rs": "pub struct Cart;\nimpl Cart {\n    pub fn other() {}\n}\n"
            "impl Display for Cart {\n    fn fmt(&self) {}\n}\n",
            "tests/sums.rs": "use shop::*;\n\nmacro_rules! case {\n"
            "    ($name:ident, $a:expr) => { #[test] fn $name() { $a.to_string(); } };\n}\n"
            + "\n" * 40
            + "case!(shown_twice, 2);\ncase!(shown, Cart);\n",
        },
        "tests/sums.rs::shown",
        "src/lib.rs::Cart.fmt",
        "case!(shown, Cart);",
    ),
}


@pytest.mark.parametrize(("files", "test", "suspect", "line"), CASES.values(), ids=CASES)
def test_a_report_with_no_frames_gets_suspects_from_imports_and_file_names(scene, files, test, suspect, line):
    made, failure = scene(files, test_cmd="false"), Failure(type="AssertionError")
    run = SuiteRun(
        command="", kind="junit", results={test: CaseResult(id=test, status="failed", failure=failure)}
    )
    evidence = locate(made.runner, run, [test])
    assert evidence.suspects[0].label == suspect
    assert line in source_of_test(made.workspace, test, failure)


def test_a_frame_that_names_only_a_file_is_found_in_the_project(scene):
    files, test, suspect, _ = CASES["java"]
    made = scene(files, test_cmd="false")
    failure = Failure(type="NullPointerException", frames=[Frame(file="Cart.java", line=3, in_project=False)])
    run = SuiteRun(
        command="", kind="junit", results={test: CaseResult(id=test, status="failed", failure=failure)}
    )
    first = locate(made.runner, run, [test]).suspects[0]
    assert (first.label, first.key_lines[0]) == (suspect, 3)


def test_control_flow_is_not_taken_for_a_function():
    text = "if (ready) {\n  go();\n}\nclass A {\n  async run(a, b) {\n    for (x of a) {\n    }\n  }\n}\n"
    units = [(unit.name, unit.start, unit.end) for unit in Outline("a.js", text).units]
    assert units == [("<module>", 1, 4), ("run", 5, 8)]
