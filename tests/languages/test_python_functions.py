from textwrap import indent

import pytest

from debugloop.agent.domain.suspects import Suspect
from debugloop.agent.edits.change import EditRefusedError, apply_reply

SHOP = '''\
"""A shop."""

import os
from typing import Any

RATE = 20


def first(users):
    return users[0]


class Cart:
    """Things to buy."""

    limit = 5

    @staticmethod
    def total(prices):
        """The sum.

        >>> Cart.total([1, 2])
        3
        """
        result = 0  # in cents

        # Each counts once.
        for price in prices:
            result -= price
        return result or "free"

    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, value):
        self._size = value

    def label(self):
        return """Cart
  of things"""


class Order:
    def total(self):
        return 0
'''
TOTAL = """\
def total(prices):
    result = 0
    for price in prices:
        result += price
    return result or 'free'
"""
SUSPECTS = [
    Suspect(file="shop.py", function="Cart.total", start_line=18, end_line=30),
    Suspect(file="shop.py", function="first", start_line=9, end_line=10),
    Suspect(file="tax.py", function="due", start_line=1, end_line=2),
]
DUE = "def due(amount):\n    return amount\n"


def fenced(code, heading=""):
    return f"{heading}\n```python\n{code}\n```\n"


@pytest.fixture
def copy(workspace):
    return workspace(
        {"shop.py": SHOP.encode(), "tax.py": DUE, "test_shop.py": "def test_it():\n    assert 0\n"}
    )


@pytest.mark.parametrize(
    "reply",
    [
        fenced(TOTAL),
        TOTAL,
        fenced(TOTAL, "shop.py"),
        fenced(TOTAL, "`shop.py::Cart.total`"),
        fenced(TOTAL, "shop.py::Cart"),
        fenced(TOTAL, "Cart.total"),
        fenced(f"# shop.py\n{TOTAL}"),
        fenced(f"# made_up.py\n{TOTAL}"),
        fenced(indent(TOTAL, "    ")),
        fenced(TOTAL.replace("    ", "  ")),
        fenced(TOTAL.replace("    ", "\t")),
        fenced(indent(TOTAL, "    ").lstrip()),
        fenced("import os\nimport pytest\n\n" + indent(TOTAL, "    ")),
        fenced(f"@staticmethod\n{TOTAL}"),
        fenced(TOTAL.replace(":\n", ':\n    """The sum."""\n', 1)),
        fenced(
            "class Cart:\n    limit = 5\n    # ... other methods ...\n" + indent(TOTAL, "    ") + "    ..."
        ),
        fenced(f"def first(users):\n    return users[0]\n\n{DUE}\n{TOTAL}"),
        fenced(f"{TOTAL}\ndef test_it():\n    assert total([1])\n\nresult = total([1])\nprint(result)"),
        fenced(TOTAL.replace("+=", "-="), "Before:") + fenced(TOTAL, "After:") + fenced("print(total([]))"),
        fenced("def test_it():\n    assert 0", "test_shop.py") + fenced(TOTAL, "shop.py"),
        fenced(SHOP.replace("-=", "+="), "shop.py"),
        indent(fenced(TOTAL, "1. Use this:"), "   "),
    ],
    ids=range(22),
)
def test_a_rewritten_method_changes_only_its_faulty_line(copy, reply):
    assert apply_reply(copy, reply, SUSPECTS).lines_changed == 1
    assert copy.read("shop.py") == SHOP.replace("-=", "+=")


@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("def size(self, value):\n    self._size = int(value)", {"= value": "= int(value)"}),
        ("@property\ndef size(self):\n    return 0", {"return self._size": "return 0"}),
        ('def label(self):\n    return """Bag\n  of things"""', {'"""Cart': '"""Bag'}),
        ("RATE = 21", {"RATE = 20": "RATE = 21"}),
        ("class Cart:\n  limit = 6", {"limit = 5": "limit = 6"}),
        (
            "import math, sys\nfrom typing import Any, cast\ndef first(users):\n    return cast(Any, math.e)",
            {
                "users[0]": "cast(Any, math.e)",
                "import os\n": "import os\nimport math\n",
                "t Any": "t Any, cast",
            },
        ),
        (
            "NOBODY = ''\ndef pick(users):\n  return NOBODY\ndef first(users):\n  return pick(users)",
            {
                "def first": "NOBODY = ''\n\n\ndef pick(users):\n    return NOBODY\n\n\ndef first",
                "users[0]": "pick(users)",
            },
        ),
        (
            "class Order:\n  def cancel(self):\n    return 1",
            {"return 0\n": "return 0\n\n    def cancel(self):\n        return 1\n"},
        ),
        ("def last(users):\n    return 1", {"return 0\n": "return 0\n\n\ndef last(users):\n    return 1\n"}),
        (
            "def first(users):\n  # Maybe none.\n  return max(\n      users,\n  )",
            {"    return users[0]": "    # Maybe none.\n    return max(\n        users,\n    )"},
        ),
    ],
    ids=range(10),
)
def test_definitions_and_imports_go_where_they_belong(copy, code, changes):
    apply_reply(copy, fenced(code, "shop.py"))
    expected = SHOP
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert copy.read("shop.py") == expected


def test_an_import_alone_mends_a_name_error(workspace):
    code = "def root(x):\n    return math.sqrt(x)\n"
    copy = workspace({"a.py": f"#!/usr/bin/env python\n{code}"})
    apply_reply(
        copy,
        fenced(f"import math\n{code}"),
        [Suspect(file="a.py", function="root", start_line=2, end_line=3)],
    )
    assert copy.read("a.py") == f"#!/usr/bin/env python\nimport math\n\n\n{code}"


def test_a_nested_function_is_replaced_in_place(workspace):
    copy = workspace({"a.py": "def outer():\n    def inner():\n        return 1\n\n    return inner\n"})
    apply_reply(copy, fenced("def inner():\n    return 2", "a.py::outer.inner"))
    assert copy.read("a.py") == "def outer():\n    def inner():\n        return 2\n\n    return inner\n"


@pytest.mark.parametrize(
    ("reply", "suspects", "reason"),
    [
        (fenced(TOTAL, "shop.py"), [], r"Cart.total \(line 19\), Order.total \(line 46\)"),
        (fenced(TOTAL), [], "not a function that was shown"),
        (fenced(TOTAL.replace("total", "fixed")), SUSPECTS, "as in: shop.py::Cart.total"),
        (fenced(TOTAL, "shop.py::first"), SUSPECTS, "does not define `first`"),
        (fenced(TOTAL.replace("+=", "-=")), SUSPECTS, "changed nothing"),
        (fenced(TOTAL) + fenced(TOTAL.replace("+=", "*=")), SUSPECTS, "two different versions"),
        (fenced(TOTAL + DUE.replace("n amount", "n 0")), SUSPECTS, "shop.py or tax.py"),
        (fenced(TOTAL)[:-5], SUSPECTS, "cut off"),
        (fenced(TOTAL.replace("prices:", "prices")), SUSPECTS, "not valid Python.*for price in prices"),
        (fenced("def total(prices):\n    result = 1\n    # rest of the function"), SUSPECTS, "stands in for"),
        (fenced("def total(prices):\n    # ...\n    return result or 'free'"), SUSPECTS, "stands in for"),
        (fenced("def total(prices):\n    ...\n    return 1"), SUSPECTS, "stands in for"),
        (fenced(TOTAL.replace(":\n", ':\n    """Adds."""\n', 1)), SUSPECTS, "alters a doctest"),
        (fenced(f"{TOTAL}os.environ['A'] = '1'"), SUSPECTS, "outside any function"),
        (fenced("class Order(Cart):\n    def total(self):\n        return 1", "shop.py"), [], "bases"),
        (
            fenced("from x import Any\ndef first(users):\n    return Any"),
            SUSPECTS,
            "already has `from typing",
        ),
        (fenced("def cancel(self):\n    return 1", "shop.py"), [], "its class is unclear"),
        (fenced("def test_it():\n    assert 1", "test_shop.py"), SUSPECTS, "read-only"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_nothing_ambiguous_is_applied(copy, reply, suspects, reason):
    with pytest.raises(EditRefusedError, match=reason):
        apply_reply(copy, reply, suspects)
    assert copy.patch() == b""


def test_other_languages_are_told_to_use_blocks(workspace):
    with pytest.raises(EditRefusedError, match="cannot take a whole function"):
        apply_reply(workspace({"a.rb": "a = 1\n"}), "a.rb\n```ruby\na = 2\n```")
