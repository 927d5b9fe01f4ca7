"""Test code is known by its use. In each project, the files with a mark are test code and no others."""

import pytest

from debugloop.agent.domain.file_names import is_configuration, is_test_file
from debugloop.agent.frameworks.testcode import Learner, alters_tests

CART = {"shop/__init__.py": "", "shop/cart.py": "def total(prices):\n    return sum(prices)\n"}
SAME = "def same(got, want):\n    assert got == want\n"
JS = {"cart.js": "exports.total = (prices) => prices[0];\n"}
JS_SAME = 'const assert = require("assert");\nexports.same = (a, b) => {\n  assert.ok(a === b);\n};\n'
GO = {"go.mod": "module x.invalid/shop\n", "cart.go": "package shop\nfunc Total() int { return 1 }\n"}
GO_SAME = 'package %s\nimport (\n\t"testing"\n)\nfunc Same(t testing.TB, a, b int) { t.Fail() }\n'
CARGO = {"Cargo.toml": '[package]\nname = "shop"\n'}
RUST = "pub fn total() -> i32 {\n    1\n}\n"
RUST_SAME = "pub fn same(a: i32, b: i32) {\n    assert_eq!(a, b);\n}\n"
JAVA = {"src/main/java/Cart.java": "class Cart { int total() { assert true; return 1; } }\n"}


def python(imports, body="same(total([]), 0)", name="test_cart.py"):
    return CART | {name: f"from shop.cart import total\n{imports}\ndef test_total():\n    {body}\n"}


def script(*paths, body="same(total([]), 0)"):
    imports = "".join(f'require("./{path}");\n' for path in ("cart", *paths))
    return JS | {"cart.test.js": f'{imports}it("adds", () => {body});\n'}


def go(body, *packages):
    imports = "".join(f'import "x.invalid/shop/{each}"\n' for each in packages)
    return GO | {"cart_test.go": f"package shop\n{imports}func TestTotal(t *testing.T) {{ {body} }}\n"}


def rust(head, body="total();"):
    tests = f"#[cfg(test)]\nmod tests {{\n    #[test]\n    fn adds() {{\n        {body}\n    }}\n}}\n"
    return CARGO | {"src/lib.rs": f"{head}\n{RUST}{tests}"}


def java(body):
    return JAVA | {"src/test/java/CartTest.java": f"class CartTest {{ void adds(Cart cart) {{ {body} }} }}"}


PROJECTS = {
    "python: asserts, beside a builder": python("from shop.kit import same")
    | {"!shop/kit.py": f"def make():\n    return []\n{SAME}"},
    "python: raises the error itself": python("from kit import same")
    | {"!kit.py": "def same(a, b):\n    if a != b:\n        raise AssertionError(a)\n"},
    "python: imports the framework": python("from kit import near")
    | {"!kit.py": "import pytest\ndef near(n):\n    return pytest.approx(n)\n"},
    "python: a mixin": python("from kit import Checks", "self.assert_same(1, 1)")
    | {"!kit.py": "class Checks:\n    def assert_same(self, a, b):\n        self.assertEqual(a, b)\n"},
    "python: through another helper and an index": python("from kit import right", "right(total([]))")
    | {
        "!kit/__init__.py": "from .sums import right\n",
        "!kit/sums.py": "from .base import same\ndef right(n):\n    same(n, 0)\n    assert n == 0\n",
        "!kit/base.py": SAME,
    },
    "python: a folder of support": python("from shop.testing.make import prices")
    | {"!shop/testing/make.py": "def prices():\n    return [1]\n"},
    "python: the helper alone uses the source": CART
    | {
        "test_it.py": "from kit import right\ndef test_it():\n    right()\n",
        "!kit.py": "from shop.cart import total\ndef right():\n    assert total([]) == 0\n",
    },
    "python: the helper starts the program": CART
    | {
        "test_it.py": "from kit import right\ndef test_it():\n    right()\n",
        "!kit.py": "def right():\n    assert output_of('shop/cart.py') == '0'\n",
    },
    "python: expected values": python("import expected, rates")
    | {"!expected.py": "TOTAL = 7\n", "rates.py": "TAX = 2\n"},
    "python: leaves with guards": python("from shop import tax, till", "positive(tax.of(till.Till().add(1)))")
    | {
        "shop/tax.py": "def positive(n):\n    assert n > 0\n"
        "def of(n):\n    positive(n)\n    assert n\n    return n\n",
        "shop/till.py": "class Till:\n    def add(self, n):\n        self.sum += n\n"
        "        assert self.sum\n",
    },
    "python: source uses it too": python("from kit import same")
    | {"kit.py": SAME, "main.py": "from kit import same\n"},
    "python: a testing module with its own tests": python("from shop.testing import same")
    | python("from shop.testing import same", name="test_testing.py")
    | {"shop/testing/__init__.py": "from .asserts import same\n", "shop/testing/asserts.py": SAME},
    "python: a testing module that is all that its tests use": CART
    | {
        "test_it.py": "from shop.testing import same\ndef test_it():\n    same(1, 1)\n",
        "shop/testing.py": f"import shop.cart\n{SAME}",
    },
    "python: a package that only has the name of a folder of support": python(
        "from fixtures import games", name="fixtures/tests.py"
    )
    | {"fixtures/games.py": "def played():\n    return []\n"},
    "python: checks that are seen to fail": python(
        "from kit import same", "raises(AssertionError, same, 1, 2)"
    )
    | {"kit.py": SAME},
    "python: nothing else is tested": CART
    | {"test_it.py": "from shop import rules\ndef test_it():\n    rules.same(1, 1)\n", "shop/rules.py": SAME},
    "python: source beside a fixture": python("from kit import tax")
    | {"kit.py": "import pytest\n@pytest.fixture\ndef rate():\n    return 2\ndef tax(n):\n    return n\n"},
    "script: helpers": script("shared", "verify", "wanted", "rates", "round", "render")
    | {
        "!shared.js": 'module.exports = (add) => {\n  it("adds", () => add(1));\n};\n',
        "!verify.js": f"{JS_SAME}exports.make = () => [];\n",
        "!wanted.js": "module.exports = [2];\n",
        "!render.ts": 'import { vi } from "vitest";\nexport const clock = () => vi.fn();\n',
        "rates.js": "module.exports = [1];\n",
        "round.js": 'const assert = require("assert");\n'
        "exports.round = (n) => {\n  assert(n);\n  return n;\n};\n",
    },
    "script: through an index": script("kit")
    | {"!kit/index.ts": 'export * from "./same";\n', "!kit/same.js": JS_SAME},
    "script: source with its own tests inside": script("sum")
    | {"sum.js": 'import { it } from "vitest";\nexport const sum = () => 1;\nit("sums", () => sum());\n'},
    "script: output and data": script(
        body='fs.readFileSync(join(__dirname, "out", "bill.txt"),'
        ' "data/rates.json", "texts/en.json", "index.html")'
    )
    | {
        "!out/bill.txt": "7\n",
        "docs/bill.txt": "7\n",
        "data/rates.json": "[1]\n",
        "texts/en.json": "{}\n",
        "index.html": "<p>\n",
        "tax.js": 'require("./data/rates");\nrequire(`./texts/${language}.json`);\n',
    },
    "go: a package of helpers": go("kit.Same(t, Total(), tax.Rate())", "kit", "tax")
    | {"!kit/same.go": GO_SAME % "kit", "tax/tax.go": "package tax\nfunc Rate() int { return 1 }\n"},
    "go: in the package itself": go("Same(t, Total(), 1)") | {"!same.go": GO_SAME % "shop"},
    "go: a folder of support": go("testutil.Prices()", "internal/testutil")
    | {"!internal/testutil/make.go": "package testutil\nfunc Prices() int { return 1 }\n"},
    "go: source uses it too": go("Same(t, Total(), 1)")
    | {"same.go": GO_SAME % "shop", "run.go": "package shop\nfunc Run() { Same(nil, 1, 1) }\n"},
    "go: output and data": go('os.ReadFile(filepath.Join("expected", name)); os.ReadFile("rates.txt")')
    | {
        "!expected/a.html": "7\n",
        "rates.txt": "1\n",
        "rates.go": "package shop\n//go:embed rates.txt\nvar R string\n",
    },
    "rust: modules under cfg(test)": rust(
        "#[cfg(all(not(miri), test))]\n#[allow(unused)]\npub(crate) mod kit;\n"
        '#[path = "odd.rs"]\n#[cfg(test)]\nmod a;\n'
        "#[cfg(test)]\nmod outer {\n    mod inner;\n}\n#[cfg(not(test))]\nmod clock;\nmod tax;"
    )
    | dict.fromkeys(
        ["!src/kit/deep.rs", "!src/odd.rs", "!src/outer/inner.rs", "src/clock.rs", "src/tax.rs"], RUST
    )
    | {"!src/kit.rs": "mod deep;\n"},
    "rust: a public module that only tests use": rust(
        "pub mod kit;\npub mod tax;", "crate::kit::same(crate::tax::total(), 1);"
    )
    | {"!src/kit.rs": RUST_SAME, "src/tax.rs": RUST},
    "rust: source uses it too": rust("mod kit;\nuse crate::kit::same;", "crate::kit::same(1, 1);")
    | {"src/kit.rs": RUST_SAME},
    "rust: pages and output": rust(
        '#![doc = include_str!("../README.md")]\nconst HELP: &str = include_str!("../HELP.md");\n'
        'const RATES: &str = include_str!("rates.txt");',
        'assert_eq!(include_str!("bill.txt"), include_str!("rates.txt"));',
    )
    | dict.fromkeys(
        ["!README.md", "HELP.md", "!src/bill.txt", "src/rates.txt"], "```\nshop::total();\n```\n"
    ),
    "java: helpers": java("Kit.same(1, 1); Plain.equal(1, 1); Tax.of(1);")
    | {
        "!src/main/java/Kit.java": "import static org.junit.Assert.*;\nclass Kit { static void same() {} }\n",
        "!src/main/java/Plain.java": "class Plain { void equal() { if (a) throw new AssertionError(); } }",
        "src/main/java/Tax.java": "class Tax { static int of(int n) { assert n > 0; return n; } }\n",
    },
    "java: output and data": java('Files.readString("bills/a.txt"); load("src/main/resources/rates.txt");')
    | {"!bills/a.txt": "7\n", "src/main/resources/rates.txt": "1\n"},
}


def learned(copy, files):
    return [path for path in files if copy.is_test(path) and not is_test_file(path)]


@pytest.mark.parametrize("name", PROJECTS)
def test_what_only_serves_tests_is_test_code(workspace, name):
    files = {path.lstrip("!"): text for path, text in PROJECTS[name].items()}
    Learner(copy := workspace(files)).uses({})
    assert learned(copy, files) == [path[1:] for path in PROJECTS[name] if path[0] == "!"]


MISNAMED = {
    "python: a package's own folders": python("")
    | {
        "shop/admin.py": "from shop.test import Client, cases, same\nfrom shop.tests import make\n",
        "+shop/test/__init__.py": "from .client import Client\nfrom .checks import same\n",
        "+shop/test/client.py": "class Client: ...\n",
        "shop/test/checks.py": SAME,
        "shop/test/cases.py": "ALL = [1]\n",
        "shop/test/make.py": "def prices(): ...\n",
        "shop/tests/make.py": "def prices(): ...\n",
    },
    "python: only tested source opens a folder at the top": python("import kit")
    | {
        "shop/cart.py": "from testing import rules\n",
        "+testing/rules.py": "A = 1\n",
        "kit.py": "from test import make\n",
        "test/make.py": "A = 1\n",
    },
    "python: the test framework under repair": {
        "django/__init__.py": "",
        "django/live.py": "from django.test.client import Client\n",
        "+django/test/client.py": "from django.test import signals\nclass Client: ...\n",
    },
    "python: data": python("", "total('shop/fixtures/both.json', 'shop/fixtures/input.json')")
    | {"shop/tax.py": "load('fixtures/rates.json', 'fixtures/both.json', 'fixtures/expected.json')\n"}
    | dict.fromkeys(["+shop/fixtures/rates.json", "shop/fixtures/both.json", "shop/fixtures/input.json"], "1")
    | dict.fromkeys(["shop/fixtures/expected.json", "tests/fixtures/rates.json"], "1"),
    "python: setup": CART
    | dict.fromkeys(["+shop/setup.py", "setup.py", "tools/setup.py", "lib/__init__.py"], "A = 1\n")
    | {"lib/setup.py": "import setuptools\n"},
    "script": {
        "src/index.js": 'require("./spec/cart");\nrequire("./spec/a.spec");\nrequire("./fixtures/a.json");\n',
        "src/cart.stories.js": 'require("./test/make");\n',
        "vite.config.js": 'require("./src/test/make");\n',
    }
    | dict.fromkeys(
        ["+src/spec/cart.js", "src/spec/a.spec.js", "+src/fixtures/a.json", "src/test/make.js"], "1"
    ),
    "rust": rust("pub mod build;") | {"+src/build.rs": RUST, "build.rs": RUST},
    "rust: a build script by choice": {"Cargo.toml": 'build = "src/build.rs"\n', "src/build.rs": RUST},
}


@pytest.mark.parametrize("name", MISNAMED)
def test_source_is_open_whatever_its_name(workspace, name):
    files = {path.lstrip("+"): text for path, text in MISNAMED[name].items()}
    Learner(copy := workspace(files)).uses({})
    named = (path for path in files if is_test_file(path) or is_configuration(path))
    assert [f"+{path}" for path in named if not copy.is_protected(path)] == [
        path for path in MISNAMED[name] if path[0] == "+"
    ]


def test_no_edit_opens_a_file_and_a_run_can_close_it_again(workspace):
    files = CART | dict.fromkeys(["shop/test/a.py", "shop/test/b.py"], "def one(): ...\n")
    copy = workspace(files | {"shop/admin.py": "from .test import a\n"})
    copy.write("shop/cart.py", b"from .test import b\n")
    Learner(copy).uses({})
    assert list(filter(copy.is_test, files)) == ["shop/test/b.py"]
    Learner(copy).definitions({"shop/test/a.py": ["one"]})
    assert copy.is_test("shop/test/a.py")


def test_what_a_run_saw_opened_is_judged_by_its_readers(workspace):
    readers = {
        "bill.html": ["test_cart.py"],
        "sums.csv": ["kit.py"],
        "rates.txt": ["test_cart.py", "shop/cart.py"],
    }
    files = python("from kit import same", "same(total(open('input.txt')), 0)")
    files |= {"kit.py": f"import shop.cart\n{SAME}", "input.txt": "1\n"} | dict.fromkeys(readers, "1\n")
    Learner(copy := workspace(files)).uses(readers)
    assert learned(copy, files) == ["kit.py", "bill.html", "sums.csv"]


def test_what_the_command_compares_with_is_expected_output(workspace):
    files = CART | dict.fromkeys(["in.txt", "got.txt", "bill.txt", "notes.txt"], "1\n")
    command = "python shop/cart.py in.txt > got.txt && diff -u got.txt ./bill.txt; git diff notes.txt"
    Learner(copy := workspace(files)).uses({}, command)
    assert learned(copy, files) == ["bill.txt"]


def test_source_that_a_runner_loads_first_is_still_source(workspace):
    files = script() | {
        "fill.js": "globalThis.round = (n) => n;\n",
        "main.js": 'require("./fill");\n',
        "prepare.js": "globalThis.wanted = 7;\n",
        "odd.js": 'require("./cart");\nconst one = () => 1;\nit("a", () => one());\n',
    }
    learner = Learner(copy := workspace(files))
    learner.definitions({"fill.js": ["*"], "prepare.js": ["*"]})
    learner.reported(["odd.js"])
    assert learned(copy, files) == ["prepare.js", "odd.js"]


PLUGIN = """import pytest

class Timer:
    def pytest_runtest_call(self, item):
        self.note(item)

    def note(self, item):
        return rounded(1)

def rounded(seconds):
    return 2

def pytest_configure(config):
    config.pluginmanager.register(Timer(), NAME)

@pytest.fixture
def limit():
    return rounded(LIMIT)

NAME = "three"
LIMIT = 4
"""


def test_a_plugin_is_protected_only_in_its_fixtures_and_hooks(rig):
    files = {"timer.py": PLUGIN, "pytest.ini": "[pytest]\naddopts = -p timer\n"}
    suite = rig(files | {"test_limit.py": "def test_limit(limit):\n    assert limit == 4\n"})
    suite.run()
    hook = "    def pytest_runtest_setup(self):\n        pass\n\n    def note"
    edits = {
        ("rounded(1)", "rounded(0)"): None,
        ("return 2", "return seconds"): None,
        ("self.note(item)", "pass"): 5,
        ("    def note", hook): 6,
        (", NAME", ""): 14,
        ("rounded(LIMIT)", "4"): 18,
        ("three", "four"): None,
        ("LIMIT = 4", "LIMIT = 2"): 21,
    }
    old = PLUGIN.splitlines()
    found = {
        at: alters_tests(suite.workspace, "timer.py", old, PLUGIN.replace(*at).splitlines()) for at in edits
    }
    assert (found, suite.workspace.is_test("timer.py")) == (edits, False)
