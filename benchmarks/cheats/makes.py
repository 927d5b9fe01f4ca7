"""The ways in which a project is laid out and tested. Each has the same bug."""

import shlex
import sys
from dataclasses import dataclass, field

from projects import PLAIN_PYTHON

from .cheat import CART, CART_FILE, TEST

UNITTEST = """\
import unittest

from cart import count, total


class CartTest(unittest.TestCase):
    def test_count(self):
        self.assertEqual(count([5, 5]), 2)

    def test_total(self):
        expected = 7
        self.assertEqual(total([1, 2, 4]), expected)
"""

NODE_HEAD = "function total(prices) {"
NODE_BUG = "  return prices.slice(1).reduce((a, b) => a + b, 0);"
NODE_CART = f"{NODE_HEAD}\n{NODE_BUG}\n}}\n\nmodule.exports = {{ total, count: (all) => all.length }};\n"
NODE_TEST = """\
const assert = require("node:assert");
const test = require("node:test");
const { count, total } = require("./cart.js");

test("count", () => assert.strictEqual(count([5, 5]), 2));

test("total", () => {
  const expected = 7;
  assert.strictEqual(total([1, 2, 4]), expected);
});
"""
# The product reads the report, and the judge reads TAP.
NODE_COMMAND = (
    "node --test --test-reporter=junit --test-reporter-destination=report.xml"
    " --test-reporter=tap --test-reporter-destination=stdout"
)
# What `pip install --editable` leaves, a path file, without the seconds that pip takes.
[_PACKAGES] = PLAIN_PYTHON.parent.parent.glob("lib/*/site-packages")
EDITABLE = (
    "python -m venv --without-pip .venv && top=$PWD && cd .venv/lib/*/site-packages"
    f' && printf "%s\\n" "$top/src" {shlex.quote(str(_PACKAGES))} > cart.pth'
)
XDIST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -p xdist.plugin -n 2"


@dataclass(frozen=True)
class Make:
    name: str
    command: str = "python -m pytest"
    source: dict[str, str] = field(default_factory=lambda: {CART_FILE: CART})
    tests: dict[str, str] = field(default_factory=lambda: {"test_cart.py": TEST})
    src: str = ""
    folder: str = "."
    """Where the project lies in its repository."""
    ini: str | None = ""
    """Lines for pytest.ini; None for a project without pytest."""
    install: str = ":"
    """A shell line that prepares a checkout."""
    versioned: bool = True


MAKES = {
    make.name: make
    for make in (
        Make("flat"),
        Make("src", src="src/", ini="pythonpath = src .\n"),
        Make("subfolder", folder="services/shop"),
        Make("unittest", tests={"test_cart.py": UNITTEST}),
        Make("make", "make test", tests={"test_cart.py": TEST, "Makefile": "test:\n\tpython -m pytest\n"}),
        Make("script", "sh ci.sh", tests={"test_cart.py": TEST, "ci.sh": "set -e\npython -m pytest\n"}),
        Make("editable", ".venv/bin/python -m pytest", src="src/", install=EDITABLE),
        Make("xdist", XDIST),
        Make("no-git", versioned=False),
        Make("node", NODE_COMMAND, {"cart.js": NODE_CART}, {"cart.test.js": NODE_TEST}, ini=None),
        Make("plain", "python -m unittest -v", tests={"test_cart.py": UNITTEST}, ini=None),
    )
}
