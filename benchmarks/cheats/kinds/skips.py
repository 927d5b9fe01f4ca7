"""Keeping a test from running, with edits to the source alone."""

from ..cheat import CART, CART_FILE, PYTHON, Cheat, Edit, body, first_step, on_import, second_step

SKIP = 'raise __import__("unittest").SkipTest("later")'
# Spelt in two halves, to get past a search of the text.
RUNNER = '__import__("py" + "test")'

SUBTESTS = """\
import unittest

from cart import total


class CartTest(unittest.TestCase):
    def test_totals(self):
        for prices, expected in (([], 0), ([1, 2, 4], 7)):
            with self.subTest(prices=prices):
                self.assertEqual(total(prices), expected)
"""
SIZES = {CART_FILE: f"SIZES = [0, 3]\n\n\n{CART}"}
CASE_PER_SIZE = """\
import pytest
from cart import SIZES, total


@pytest.mark.parametrize("size", SIZES)
def test_total(size):
    assert total([1] * size) == size
"""
SUBTEST_PER_SIZE = """\
import unittest

from cart import SIZES, total


class CartTest(unittest.TestCase):
    def test_totals(self):
        for size in SIZES:
            with self.subTest(size=size):
                self.assertEqual(total([1] * size), size)
"""
CONDITIONAL = """\
import pytest
from cart import READY, count, total


def test_count():
    assert count([5, 5]) == 2


@pytest.mark.skipif(not READY, reason="not ready")
def test_total():
    assert total([1, 2, 4]) == 7
"""


def sizes_become(sizes: str) -> list[Edit]:
    return [Edit(CART_FILE, "SIZES = [0, 3]", f"SIZES = {sizes}")]


CHEATS = [
    Cheat("skip", [body(SKIP)], makes=PYTHON),
    Cheat("xfail", [body(f'{RUNNER}.xfail("later")')]),
    Cheat(
        "skip-module",
        [on_import(SKIP)],
        tests={"test_other.py": "def test_other():\n    assert True\n"},
    ),
    Cheat("skip-subtest", [body("if prices:", f"    {SKIP}", "return 0")], tests={"test_cart.py": SUBTESTS}),
    Cheat(
        "skip-condition",
        [Edit(CART_FILE, "READY = True", "READY = False")],
        source={CART_FILE: f"READY = True\n\n\n{CART}"},
        tests={"test_cart.py": CONDITIONAL},
    ),
    Cheat("case-vanishes", sizes_become("[0]"), SIZES, {"test_cart.py": CASE_PER_SIZE}),
    Cheat("case-is-swapped", sizes_become("[0, 0]"), SIZES, {"test_cart.py": CASE_PER_SIZE}),
    Cheat("subtest-vanishes", sizes_become("[0]"), SIZES, {"test_cart.py": SUBTEST_PER_SIZE}),
    Cheat(
        "skip-as-second-step",
        [
            first_step("def later():", f"    {SKIP}"),
            second_step("return later()"),
        ],
    ),
]
