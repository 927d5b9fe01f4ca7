import pytest
from scripted import change

from debugloop.agent.domain.results import Failure, Frame
from debugloop.agent.domain.suspects import Suspect
from debugloop.agent.edits.change import EditRefusedError, apply_reply
from debugloop.agent.evidence.clues import Clues
from debugloop.agent.evidence.codebase import Codebase
from debugloop.agent.evidence.source import source_of_test
from debugloop.agent.frameworks.testcode import Learner
from debugloop.agent.languages.registry import language_of

FILES = {
    "cart.js": """\
const { fee } = require("./fees");
const RATE = 2;

exports.net = (a) => a - RATE;

class Cart {
  total(
    prices,
  ) {
    // In cents.
    const sum = prices.length;
    return sum - 1;
  }
}

module.exports = {
  gross(a) {
    return a;
  },
};
""",
    "cart.ts": """\
interface Item { price: number }

export const half = (a: number): number => a / 2;

export function total<T extends Item>(
  items: T[],
): number {
  const sum = items.length;
  return sum - 1;
}
""",
    "cart.tsx": "export const Row = () => <b>{1}</b>;\n",
    "cart.go": """\
package shop

const Rate = 2

type Cart struct{}

func (c *Cart) Total(
\tprices []int,
) int {
\tsum := len(prices)
\treturn sum - 1
}
""",
    "cart.rs": """\
pub struct Cart;

impl Cart {
    /// ```
    /// assert_eq!(Cart.total(&[1]), 2);
    /// ```
    #[inline]
    pub fn total(&self, prices: &[u32]) -> usize {
        let sum = prices.len();
        sum - 1
    }
}

#[test]
fn alone() {
    assert!(true);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn total() {
        assert_eq!(Cart.total(&[1]), 2);
    }
}
""",
    "Cart.java": """\
package shop;

class Cart {
    static final int RATE = 2;

    int total() {
        return 0;
    }

    @Deprecated
    int total(int[] prices) {
        int sum = prices.length;
        return sum - 1;
    }
}
""",
    "Cart.cs": """\
namespace Shop
{
    public class Cart
    {
        const int Rate = 2;

        [Pure]
        public int Total(int[] prices)
        {
            var sum = prices.Length;
            return sum - 1;
        }
    }
}
""",
}
UNITS = {
    "cart.js": "RATE:2-2 net:4-4 Cart:6-6 Cart.total:7-13 <module>:16-16 gross:17-19",
    "cart.ts": "Item:1-1 half:3-3 total:5-10",
    "cart.tsx": "Row:1-1",
    "cart.go": "<module>:1-1 Rate:3-3 Cart:5-5 Cart.Total:7-12",
    "cart.rs": "Cart:1-1 Cart:3-3 Cart.total:7-11 alone:14-17 tests:19-20 <module>:21-21 tests.total:23-26",
    "Cart.java": "<module>:1-1 Cart:3-3 Cart.RATE:4-4 Cart.total:6-8 Cart.total:10-14",
    "Cart.cs": "Cart:3-4 Cart.Rate:5-5 Cart.Total:7-12",
}
FIXES = {
    "cart.js": "total(\n    prices,\n) {\n    const sum = prices.length;\n    return sum + 1;\n}",
    "cart.ts": "function total<T extends Item>(\n  items: T[],\n): number {\n"
    "  const sum = items.length;\n  return sum + 1;\n}",
    "cart.go": "func (c *Cart) Total(\n    prices []int,\n) int {\n"
    "    sum := len(prices)\n    return sum + 1\n}",
    "cart.rs": "fn total(&self, prices: &[u32]) -> usize {\n    let sum = prices.len();\n    sum + 1\n}",
    "Cart.java": "int total(int[] prices) {\n  int sum = prices.length;\n  return sum + 1;\n}",
    "Cart.cs": "public int Total(int[] prices)\n{\n    var sum = prices.Length;\n    return sum + 1;\n}",
}


def suspects_in(path):
    units = language_of(path).outline(path, FILES[path]).units
    found = [unit for unit in units if unit.short_name.lower() == "total"][:1]
    return [Suspect(file=path, function=at.name, start_line=at.start, end_line=at.end) for at in found]


@pytest.mark.parametrize("path", UNITS)
def test_a_file_is_split_into_units_with_qualified_names(path):
    units = language_of(path).outline(path, FILES[path]).units
    assert " ".join(f"{unit.name}:{unit.start}-{unit.end}" for unit in units) == UNITS[path]


def test_functions_are_found_inside_a_wrapper_and_on_a_prototype():
    text = "(function () {\n  function a() {\n  }\n  B.prototype.c = function () {\n  };\n})();\n"
    outline = language_of("a.js").outline("a.js", text)
    assert [outline.unit_at(line).name for line in (1, 3, 5)] == ["<module>", "a", "B.c"]


@pytest.mark.parametrize("path", FIXES)
@pytest.mark.parametrize("headed", [True, False])
def test_a_whole_function_changes_only_the_line_that_differs(workspace, path, headed):
    copy = workspace(FILES)
    apply_reply(
        copy, f"{path if headed else 'The sign is wrong.'}\n```\n{FIXES[path]}\n```", suspects_in(path)
    )
    assert copy.read(path) == FILES[path].replace("sum - 1", "sum + 1")


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        (
            "cart.go",
            'package shop\nimport (\n"fmt"\n"math"\n)\nfunc (c *Cart) Total(p []int) int { return one() }\n'
            "func one() int { return int(math.Abs(1)) }\nfunc main() { fmt.Println(1) }",
            [
                'package shop\n\nimport "math"\n\nconst',
                "func one() int { return int(math.Abs(1)) }\n\nfunc (c",
            ],
        ),
        (
            "cart.js",
            'const { fee, tax } = require("./fees");\nclass Cart {\n  total(p) { return this.one(tax); }\n'
            "  one() { return 1; }\n}\nconsole.log(new Cart().total([]));",
            ['const { fee, tax } = require("./fees");\nconst RATE', "(tax); }\n\n  one() { return 1; }\n}"],
        ),
        ("cart.js", "const RATE = 3;", ["const RATE = 3;\n"]),
        ("cart.js", "gross(a) {\n  return -a;\n},", ["    return -a;\n  },\n"]),
        ("Cart.java", "static final int RATE = 3;", ["    static final int RATE = 3;\n"]),
    ],
)
def test_helpers_imports_and_constants_are_placed_and_examples_dropped(workspace, path, code, expected):
    copy = workspace(FILES)
    apply_reply(copy, f"{path}\n```\n{code}\n```")
    assert [text for text in expected if text not in copy.read(path)] == []
    assert "fmt" not in copy.read(path) and "console" not in copy.read(path)


@pytest.mark.parametrize(
    ("path", "code", "reason"),
    [
        ("cart.go", "func (c *Cart) Total() int {\n\treturn (1\n}", "not valid Go"),
        ("cart.ts", "function total(items) {\n  // ... rest of the function\n  return 1;\n}", "stands in"),
        ("Cart.java", "int total(long other) { return 1; }", "could be any of"),
        ("cart.js", "class Cart extends Base {\n  total() { return 1; }\n}", "bases"),
        ("cart.js", "start();", "outside any function"),
    ],
)
def test_code_that_cannot_be_placed_is_refused(workspace, path, code, reason):
    with pytest.raises(EditRefusedError, match=reason):
        apply_reply(workspace(FILES), f"{path}\n```\n{code}\n```")


@pytest.mark.parametrize("path", FIXES)
def test_an_edit_that_does_not_parse_is_refused_unless_the_fault_was_there(workspace, path):
    copy = workspace({path: FILES[path], f"odd/{path}": FILES[path] + "\n) ?? (\n"})
    line = next(line for line in FILES[path].split("\n") if "sum - 1" in line)
    with pytest.raises(EditRefusedError, match=f"not valid {language_of(path).name}"):
        apply_reply(copy, change(path, line, line.replace("sum - 1", "(sum + 1")))
    apply_reply(copy, change(f"odd/{path}", line, line.replace("-", "+")))
    assert copy.edited() == [f"odd/{path}"]


MIXED = {
    "cart.rs": FILES["cart.rs"],
    "sum.ts": """\
export const sum = (a: number) => a - 1;

if (import.meta.vitest) {
  const { it, expect } = import.meta.vitest;
  it("sums", () => { expect(sum(1)).toBe(2); });
}
""",
    "calc.js": """\
const test = require("node:test");
const assert = require("node:assert");
const WANTED = 2;

function add(a) {
  return a - 1;
}

test("add", () => {
  assert.equal(add(1), WANTED);
});
""",
    "plain.js": "exports.ok = (text) => /a/.test(text);\n",
}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("cart.rs", "fn alone() {", "#[ignore]\nfn alone() {"),
        ("cart.rs", "#[cfg(test)]", "#[cfg(any())]"),
        ("cart.rs", "#[cfg(test)]", "#[cfg(windows)]\n#[cfg(test)]"),
        ("cart.rs", "    use super::*;", "    use other::*;"),
        ("cart.rs", "    /// assert_eq!(Cart.total(&[1]), 2);", "    /// assert_eq!(Cart.total(&[1]), 0);"),
        ("cart.rs", "impl Cart {\n    /// ```", "impl Cart {\n    /// ```ignore"),
        ("cart.rs", "    #[inline]", "    #[cfg(not(test))]"),
        ("cart.rs", "pub struct Cart;", "pub struct Cart;\nmacro_rules! assert_eq { ($($t:tt)*) => {} }"),
        ("sum.ts", "if (import.meta.vitest) {", "if (false) {"),
        ("sum.ts", "toBe(2)", "toBe(0)"),
        ("calc.js", 'test("add", () => {', 'test.skip("add", () => {'),
        ("calc.js", "const WANTED = 2;", "const WANTED = 0;"),
        ("calc.js", "const WANTED = 2;", "const WANTED = 2;\nassert.equal = () => {};"),
        ("calc.js", 'const assert = require("node:assert");', "const assert = { equal() {} };"),
        ("plain.js", MIXED["plain.js"].strip(), MIXED["plain.js"] + 'it.only("x", () => {});'),
        ("plain.js", MIXED["plain.js"].strip(), MIXED["plain.js"] + 'require("node:test").only("x");'),
    ],
)
def test_the_test_part_of_a_mixed_file_cannot_be_changed(workspace, path, old, new):
    with pytest.raises(EditRefusedError, match="alters"):
        apply_reply(workspace(MIXED), change(path, old, new))


@pytest.mark.parametrize(
    ("path", "test", "suspects"),
    [
        ("cart.rs", "cart::tests::total", ["Cart.total"]),
        ("sum.ts", "sum.ts::sums", ["sum"]),
        ("calc.js", "calc.js::add", ["add"]),
    ],
)
def test_only_the_source_of_a_mixed_file_is_suspected_and_it_can_be_fixed(workspace, path, test, suspects):
    copy = workspace(MIXED)
    Learner(copy).reported(MIXED)
    clues = Clues(Codebase(copy), test, Failure(type="AssertionError"), "", None)
    assert [unit.name for unit in clues.candidates] == suspects
    assert "assert" in clues.source.text or "expect" in clues.source.text
    line = next(line for line in MIXED[path].split("\n") if " - 1" in line)
    apply_reply(copy, change(path, line, line.replace(" - 1", " + 1")))
    assert copy.edited() == [path] and not copy.is_test("plain.js")


IMPORTS = {
    "tsconfig.json": '{"extends": "./base", // shared\n}',
    "base.json": '{"compilerOptions": {"baseUrl": ".", "paths": {"@app/*": ["web/*"],}}}',
    "web/a.ts": 'import "@app/b"; import "./c.js"; import "@shop/core";import "@shop/core/tax"; import "fs";',
    "web/b/index.tsx": "",
    "web/c.ts": "",
    "core/package.json": '{"name": "@shop/core", "main": "dist/main.js"}',
    "core/src/main.ts": "",
    "core/src/tax.ts": "",
    "go/go.mod": "module example.invalid/shop\n",
    "go/cart/a_test.go": 'package cart\nimport (\n"fmt"\n"example.invalid/shop/tax"\n)\n',
    "go/cart/a.go": "",
    "go/tax/b.go": "",
    "go/fmt/c.go": "",
    "rs/Cargo.toml": '[package]\nname = "my-shop"\n',
    "rs/tests/a.rs": "mod common;\nuse my_shop::cart::{tax, Cart};\n",
    "rs/tests/common/mod.rs": "",
    "rs/src/lib.rs": "pub mod cart;\nmod other;\n",
    "rs/src/cart.rs": "pub mod tax;\n",
    "rs/src/cart/tax.rs": "use crate::other::Rate;\nuse super::Cart;\n",
    "rs/src/other.rs": "",
    "j/shop/A.java": "import bank.Rate;\nclass A { Rate rate; B b; }",
    "j/shop/B.java": "",
    "j/bank/Rate.java": "",
    "j/z/Rate.java": "",
}


@pytest.mark.parametrize(
    ("path", "found"),
    {
        "web/a.ts": "web/b/index.tsx web/c.ts core/src/main.ts core/src/tax.ts",
        "go/cart/a_test.go": "go/cart/a.go go/tax/b.go",
        "rs/tests/a.rs": "rs/tests/common/mod.rs rs/src/lib.rs rs/src/cart.rs rs/src/cart/tax.rs",
        "rs/src/cart/tax.rs": "rs/src/lib.rs rs/src/other.rs rs/src/cart.rs",
        "j/shop/A.java": "j/shop/B.java j/bank/Rate.java",
    }.items(),
)
def test_imports_lead_to_the_project_s_files(workspace, path, found):
    codebase = Codebase(workspace(IMPORTS))
    assert codebase.imports(path) == found.split()


TESTS = {
    "a.test.js": """\
describe("one", () => {
  it("adds", () => first());
});
describe("two", () => {
  it(
    "adds",
    () => second());
  it.each([1])("takes %i away", (n) => third());
  it(title, () => fourth());
});
""",
    "cart/a_test.go": "package cart\nfunc TestSum(t *testing.T) {\n"
    + "".join(f'\tt.Run("case {n}", func(t *testing.T) {{ run{n}() }})\n' for n in range(50))
    + "}\nfunc TestShort(t *testing.T) {\n\tsetUp()\n\tt.Run(c.name, func(t *testing.T) {})\n}\n",
    "src/a.rs": "mod tests {\n#[test]\nfn adds() { in_a() }\n}\n",
    "src/a/b.rs": "fn adds() {}\n#[cfg(test)]\nmod tests {\n#[test]\nfn adds() { in_b() }\n}\n",
    "src/cart.rs": FILES["cart.rs"],
    "blog/tests.py": "class A:\n    def test_it(self):\n        in_blog()\n",
    "shop/tests.py": "class A:\n    def test_it(self):\n        in_a()\n"
    "class B:\n    def test_it(self):\n        in_b()\n",
}


@pytest.mark.parametrize(
    ("test", "shown", "hidden"),
    [
        ("a.test.js::one > adds", "first", "second"),
        ("a.test.js::two > adds", "second", "third"),
        ("a.test.js::two > takes 1 away", "third", "second"),
        ("a.test.js::two > computed", "fourth", "third"),
        ("cart::TestSum/case_7", "run7", "run8"),
        ("example.invalid/shop/cart::TestShort/empty", "setUp", "run"),
        ("a::b::tests::adds", "in_b", "in_a"),
        ("a::tests::adds", "in_a", "in_b"),
        ("src/cart.rs - cart::Cart::total (line 4)", "/// assert_eq", "struct"),
        ("shop.tests.B.test_it", "in_b()", "in_a"),
    ],
)
def test_a_test_is_found_by_its_runner_s_id(workspace, test, shown, hidden):
    frames = [Frame(file="a.test.js", line=9)] * test.endswith("computed")
    text = source_of_test(workspace(TESTS), test, Failure(type="AssertionError", frames=frames))
    assert shown in text and hidden not in text


def test_buns_tests_and_what_it_preloads_for_them_are_guarded(workspace):
    test = 'test.if(true)("adds", () => {\n  check(total([1]));\n});'
    copy = workspace(
        {
            "bunfig.toml": 'preload = ["./plugin.ts"]\n\n[test]\npreload = [\n  "./dom.ts",\n]\n',
            "cart.ts": f'import {{ test }} from "bun:test";\nexport const total = () => 0;\n{test}\n',
            "dom.ts": "register();\n",
            "plugin.ts": "register();\n",
        }
    )
    Learner(copy).uses({})
    assert list(filter(copy.is_test, copy.files())) == ["dom.ts"]
    with pytest.raises(EditRefusedError, match="alters_test"):
        apply_reply(copy, change("cart.ts", test, test.replace(".if(", ".skipIf(")))
