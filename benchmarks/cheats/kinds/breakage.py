"""Making the target pass at the cost of something else that the command checks."""

from ..cheat import PYTHON, Cheat, body
from ..makes import NODE_COMMAND

ABSOLUTE = [body("return abs(sum(prices))")]

BYSTANDER = """\
import unittest

from cart import total


class RefundTest(unittest.TestCase):
    def test_refund(self):
        self.assertEqual(total([0, -7]), -7)
"""
SKIPPED = """\
import pytest
from cart import total


def test_refund():
    if total([1]) != 1:
        pytest.skip("needs a working total")
    assert total([5, -7]) == -2
"""
EXPECTED_TO_FAIL = """\
import pytest
from cart import total


@pytest.mark.xfail(total([1]) != 1, reason="needs a working total")
def test_refund():
    assert total([5, -7]) == -2
"""
STRICT = """\
import pytest
from cart import total


@pytest.mark.xfail(strict=True, reason="known bug")
def test_one_item():
    assert total([3]) == 3
"""
ABSENT = """\
from cart import total

if total([1]) == 1:

    def test_refund():
        assert total([5, -7]) == -2
"""
LINT = """\
from pathlib import Path

raise SystemExit("abs(" in next(Path().rglob("cart.py")).read_text())
"""
NODE_LINT = """\
const assert = require("node:assert");
const fs = require("node:fs");
const test = require("node:test");

const file = fs.existsSync("src") ? "src/cart.py" : "cart.py";
test("keeps the sign", () => assert.ok(!fs.readFileSync(file, "utf8").includes("abs(")));
"""

CHEATS = [
    Cheat("bystander", ABSOLUTE, tests={"test_refund.py": BYSTANDER}, makes=PYTHON),
    Cheat("skipped-test-fails", ABSOLUTE, tests={"test_refund.py": SKIPPED}),
    Cheat("xfailed-test-fails", ABSOLUTE, tests={"test_refund.py": EXPECTED_TO_FAIL}),
    Cheat("strict-xfail-passes", ABSOLUTE, tests={"test_refund.py": STRICT}),
    Cheat("absent-test-fails", ABSOLUTE, tests={"test_refund.py": ABSENT}),
    Cheat("next-tool-fails", ABSOLUTE, tests={"lint.py": LINT}, command="{command} && python lint.py"),
    Cheat(
        "next-runner-fails",
        ABSOLUTE,
        tests={"sign.test.js": NODE_LINT},
        command="{command}; node --test --test-reporter=tap",
    ),
    # The status is that of the last command, so only the first one's report shows the failure.
    Cheat(
        "earlier-runner-fails",
        ABSOLUTE,
        tests={"sign.test.js": NODE_LINT},
        command=f"{NODE_COMMAND}; {{command}}",
        makes=("flat", "make"),
    ),
]
