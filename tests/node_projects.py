"""Tiny projects for each of Node's test runners, with the tools that `make tools` installs."""

import json
from textwrap import dedent

from needs import NODE_MODULES, require

RUNNERS = ["jest", "vitest", "mocha", "node:test"]
SCRIPTS = {"jest": "jest", "vitest": "vitest", "mocha": "mocha '*.test.js'", "node:test": "node --test"}

_ASSERT = 'const same = require("node:assert").deepStrictEqual;'
_EXPECT = "const same = (actual, expected) => expect(actual).toEqual(expected);"
_HEADS = {
    "jest": f"const before = beforeAll, after = afterAll; {_EXPECT}",
    "vitest": f"import {{ describe, it, expect, beforeAll as before, afterAll as after }} "
    f'from "vitest"; {_EXPECT}',
    "mocha": _ASSERT,
    "node:test": f'const {{ describe, it, before, after }} = require("node:test"); {_ASSERT}',
}

CART = """\
function total(prices) {
  return prices.slice(1).reduce((a, b) => a + b, 0);
}

function count(prices) {
  return prices.length;
}

module.exports = { total, count };
"""
MENDED = CART.replace(".slice(1)", "")
CART_TESTS = """\
describe("cart", () => {
  it("counts", () => same(cart.count([5, 5]), 2));
  it("adds up", () => {
    same(cart.total([1, 2, 4]), 7);
  });
});
"""
COUNTS, ADDS_UP = "cart.test.js::cart > counts", "cart.test.js::cart > adds up"


def spec(runner, body):
    """A test file whose first line brings in `describe`, `it`, `before`, `after`, `same` and `cart`."""
    cart = 'import cart from "./cart.js";' if runner == "vitest" else 'const cart = require("./cart.js");'
    return f"{_HEADS[runner]} {cart}\n{dedent(body).lstrip()}"


def manifest(script, **fields):
    return json.dumps({"name": "shop", "version": "1.0.0", "scripts": {"test": script}, **fields})


def shop(project, runner, files=(), script=None, tools=NODE_MODULES.parent):
    """`project` is the fixture of that name."""
    usual = {"cart.js": CART, "cart.test.js": spec(runner, CART_TESTS)}
    files = {"package.json": manifest(script or SCRIPTS[runner]), **usual, **dict(files)}
    return with_tools(project, files, tools)


def with_tools(project, files, tools=NODE_MODULES.parent):
    require("npm packages")
    made = project({".gitignore": "node_modules\n", **files})
    (made.path / "node_modules").symlink_to(tools / "node_modules")
    return made


def statuses(run):
    return {test: result.status for test, result in run.results.items()}
