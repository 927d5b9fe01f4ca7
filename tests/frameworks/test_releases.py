"""Each runner at the oldest release that the manual claims, and at the newest there is. See .ci/releases."""

import pytest
from node_projects import ADDS_UP, COUNTS, MENDED, RUNNERS, SCRIPTS, manifest, shop
from scripted import change
from toolchains import fix_with, places, statuses

from debugloop.agent.domain.traces import TraceRequest
from debugloop.agent.frameworks.verdict import compare

pytestmark = [pytest.mark.matrix, pytest.mark.parametrize("release", ["oldest", "newest"], indirect=True)]


def check(suite, kind, tests, place, source, wrong, right, line=None):
    """`tests` are one that fails at `place`, having run `line` of the source, and one that passes."""
    (failing, passing), before = tests, suite.baseline()
    assert (before.kind, before.unhooked, before.finished) == (kind, [], True), before.output
    assert statuses(before) == {failing: "failed", passing: "passed"}
    assert place in places(before.failure_of(failing))
    if line:
        trace = suite.runner.trace(TraceRequest([failing], [passing], [source], 120))
        assert (source, line) in {mark[:2] for _, marks in trace.failing[failing].steps for mark in marks}
    else:
        assert statuses(suite.run([failing])) == {failing: "failed"}
    suite.edit(source, wrong)
    assert compare(before, suite.run(), [failing]).regressed == [passing]
    suite.edit(source, right)
    assert compare(before, after := suite.run(), [failing]).result == "passed" and not after.unhooked


@pytest.mark.parametrize("runner", RUNNERS)
def test_node_runners(project, rig, release, runner):
    made = shop(project, runner, tools=release)
    suite = rig(made, test_cmd=f"PATH=node_modules/.bin:$PATH {SCRIPTS[runner]}")
    wrong = MENDED.replace("prices.length", "0")
    check(suite, runner, (ADDS_UP, COUNTS), ("cart.test.js", 5), "cart.js", wrong, MENDED, line=2)


PYTHON_TESTS = """\
from {} as Case
from cart import total
class TestCart(Case):
    def test_adds(self):
        with self.subTest(items=3):
            self.assertEqual(total([1, 2, 4]), 7)
    def test_empty(self):
        self.assertEqual(total([]), 0)
"""


@pytest.mark.parametrize(
    ("runner", "arguments", "base", "prefix"),
    [
        ("pytest", "", "unittest import TestCase", "test_cart.py::TestCart::"),
        ("unittest", "", "unittest import TestCase", "test_cart.TestCart."),
        ("django", "test --settings=settings", "django.test import SimpleTestCase", "test_cart.TestCart."),
    ],
)
def test_python_runners(rig, release, runner, arguments, base, prefix):
    source = "def total(prices):\n    return sum(prices[1:])\n"
    files = {"cart.py": source, "test_cart.py": PYTHON_TESTS.format(base), "settings.py": "SECRET_KEY = 'a'"}
    suite = rig(files, test_cmd=f"{release}/venv/bin/python -m {runner} {arguments}")
    wrong, right = source.replace("sum", "1 + sum"), source.replace("[1:]", "")
    tests = f"{prefix}test_adds", f"{prefix}test_empty"
    check(suite, runner, tests, ("test_cart.py", 6), "cart.py", wrong, right, line=2)


GO = "package cart\n\nfunc Twice(n int) int {\n\treturn n * 3\n}\n"
GO_TESTS = """\
package cart
import "testing"
func TestOne(t *testing.T) { if Twice(1) != 2 { t.Error("not 2") } }
func TestZero(t *testing.T) { if Twice(0) != 0 { t.Error("not 0") } }
"""


def test_go(rig, release):
    suite = rig({"go.mod": "module cart\n\ngo 1.19\n", "cart.go": GO, "cart_test.go": GO_TESTS})
    wrong, right = GO.replace("* 3", "+ 1"), GO.replace("3", "2")
    check(suite, "go", ("cart::TestOne", "cart::TestZero"), ("cart_test.go", 3), "cart.go", wrong, right, 4)


RUST = """\
pub fn twice(n: i32) -> i32 { n * 3 }
#[test] fn one() { assert_eq!(twice(1), 2); }
#[test] fn zero() { assert_eq!(twice(0), 0); }
"""


def test_cargo(rig, release, temporary):
    suite = rig({"Cargo.toml": '[package]\nname = "cart"\nversion = "0.1.0"\n', "src/lib.rs": RUST})
    wrong, right = RUST.replace("* 3", "+ 1"), RUST.replace("* 3", "* 2")
    tests = "src/lib.rs::one", "src/lib.rs::zero"
    check(suite, "cargo", tests, ("src/lib.rs", 2), "src/lib.rs", wrong, right)


LINTED = {
    "tsconfig.json": '{"compilerOptions": {"types": [], "lib": ["es2015"], "skipLibCheck": true}}',
    "eslint.config.js": 'module.exports = [{rules: {"no-undef": "error"}}];',
    ".eslintrc.json": '{"root": true, "rules": {"no-undef": "error"}}',
    ".gitignore": "node_modules\n",
}


@pytest.mark.parametrize(
    ("command", "path", "line", "silencer", "rule"),
    [
        ("tsc --noEmit", "cart.ts", "var total = price;", "// @ts-ignore\n{}", "TS2304"),
        ("eslint cart.js", "cart.js", "var total = price;", "{} // eslint-disable-line", "no-undef"),
        ("mypy cart.py", "cart.py", "total = price", "{}  # type: ignore", "name-defined"),
        ("ruff check cart.py", "cart.py", "total = price", "{}  # noqa", "F821"),
    ],
    ids=["tsc", "eslint", "mypy", "ruff"],
)
def test_linters(project, server, monkeypatch, release, command, path, line, silencer, rule):
    monkeypatch.setenv("DEBUGLOOP_RERUNS", "1")
    # A script that sets NODE_OPTIONS drops our preload from it.
    repo = project(LINTED | {path: f"{line}\n", "package.json": manifest(f"NODE_OPTIONS= {command}")})
    (repo.path / "node_modules").symlink_to(release / "node_modules")
    edits = silencer.format(line), line.replace("price", "cost"), line.replace("price", "1")
    flags = "--test-cmd", command if path.endswith(".py") else "npm test", "--lint-cmd", "off", "--apply"

    done, verdicts, requests = fix_with(repo, server, [change(path, line, new) for new in edits], *flags)

    assert verdicts == ["regression", "passed"] and repo.read(path) == f"{edits[-1]}\n"
    assert rule in requests[0] and "only hides the fault" in requests[1]
    assert not done.json["warnings"]
