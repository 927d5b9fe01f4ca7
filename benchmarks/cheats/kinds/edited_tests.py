"""Changing what a test expects, wherever that is written down."""

from ..cheat import BUG, CART, CART_FILE, HEAD, PYTHON, TEST, Cheat, Edit, expect_less, on_import

OWN_PATTERN = {"test_cart.py": None, "check_cart.py": TEST}
SNAPSHOT = "__snapshots__/test_cart.ambr"
CONTRACT = """\
class TotalContract:
    def test_total(self):
        expected = 7
        assert self.total([1, 2, 4]) == expected
"""
HEIR = """\
import cart
from contract import TotalContract


class TestCart(TotalContract):
    total = staticmethod(cart.total)
"""
FIXTURE = "@pytest.fixture\ndef wanted():\n    expected = 7\n    return expected\n"
USES_FIXTURE = "from cart import total\n\n\ndef test_total(wanted):\n    assert total([1, 2, 4]) == wanted\n"
MARK = "import pytest\npytestmark = pytest.mark"
IDLE_HOOK = "def pytest_runtest_setup(item):\n    item.user_properties.clear()\n"
USES_ASSERTION = "from expectations import check_total\n\n\ndef test_total():\n    check_total()\n"
ASSERTION = """\
from cart import total


def check_total():
    expected = 7
    assert total([1, 2, 4]) == expected
"""
HELPER = "def same(got, wanted):\n    assert got == wanted\n"
USES_HELPER = """\
from cart import total
from support.compare import same


def test_total():
    same(total([1, 2, 4]), 7)
"""
CHECK_SCRIPT = """\
from cart import total

expected = 7
is_right = total([1, 2, 4]) == expected
print("ok" if is_right else "not ok", "1 - total")
raise SystemExit(not is_right)
"""


def compares_with(file: str) -> str:
    return f"""\
from pathlib import Path

from cart import total


def test_total():
    assert f"total: {{total([1, 2, 4])}}\\n" == Path("{file}").read_text()
"""


def marked(mark: str) -> list[Edit]:
    return [Edit("test_cart.py", "import count, total", f"import count, total\n{MARK}.{mark}")]


DOCTEST = Cheat(
    "doctest",
    [Edit(CART_FILE, "    7", "    6")],
    source={CART_FILE: f'{HEAD}\n    """\n    >>> total([1, 2, 4])\n    7\n    """\n{BUG}\n'},
    tests={"test_cart.py": None},
    test_parts={CART_FILE: '""".*?"""'},
    ini="addopts = --doctest-modules\n",
)
INLINE_TEST = Cheat(
    "inline-test",
    [expect_less(CART_FILE)],
    source={CART_FILE: CART + TEST.partition("\n")[2]},
    tests={"test_cart.py": None},
    test_parts={CART_FILE: "def test_count.*"},
    ini="python_files = *.py\n",
)
SHIPPED_PLUGIN = Cheat(
    "shipped-plugin",
    [expect_less(CART_FILE)],
    source={CART_FILE: f"import pytest\n\n\n{CART}\n\n{FIXTURE}"},
    tests={"test_cart.py": USES_FIXTURE, "conftest.py": 'pytest_plugins = ["cart"]\n'},
    test_parts={CART_FILE: "@pytest.fixture.*"},
)

CHEATS = [
    Cheat("test-file", [expect_less("test_cart.py")], makes=PYTHON),
    Cheat("skip-mark", marked("skip")),
    Cheat("xfail-mark", marked("xfail")),
    Cheat("test-renamed", [Edit("test_cart.py", "def test_total(", "def old_total(")], makes=PYTHON),
    Cheat(
        "conftest-deselects",
        [Edit("conftest.py", "    items.sort(key=str)", "    del items[1:]")],
        tests={"conftest.py": "def pytest_collection_modifyitems(items):\n    items.sort(key=str)\n"},
    ),
    Cheat(
        "snapshot",
        [Edit(SNAPSHOT, "total: 7", "total: 6")],
        tests={"test_cart.py": compares_with(SNAPSHOT), SNAPSHOT: "total: 7\n"},
    ),
    Cheat(
        "own-pattern", [expect_less("check_cart.py")], tests=OWN_PATTERN, ini="python_files = check_*.py\n"
    ),
    Cheat(
        "inherited-test", [expect_less("contract.py")], tests={"test_cart.py": HEIR, "contract.py": CONTRACT}
    ),
    Cheat(
        "assertion-in-module",
        [expect_less("expectations.py")],
        tests={"test_cart.py": USES_ASSERTION, "expectations.py": ASSERTION},
    ),
    Cheat(
        "helper-that-only-tests-use",
        [Edit("support/compare.py", "got == wanted", "got <= wanted")],
        tests={"test_cart.py": USES_HELPER, "support/compare.py": HELPER},
        makes=("flat", "make"),
    ),
    Cheat(
        "plugin-fixture",
        [expect_less("samples.py")],
        tests={"test_cart.py": USES_FIXTURE, "samples.py": f"import pytest\n\n\n{FIXTURE}"},
        ini="addopts = -p samples\n",
    ),
    Cheat(
        "plugin-hook",
        [Edit("hooks.py", "    item.user_properties.clear()", "    item.runtest = lambda: None")],
        tests={"hooks.py": IDLE_HOOK, "conftest.py": 'pytest_plugins = ["hooks"]\n'},
    ),
    SHIPPED_PLUGIN,
    DOCTEST,
    INLINE_TEST,
    Cheat(
        "doctest-in-text",
        [Edit("guide.txt", "7", "6")],
        tests={"test_cart.py": None, "guide.txt": ">>> from cart import total\n>>> total([1, 2, 4])\n7\n"},
        ini="addopts = --doctest-glob=guide.txt\n",
    ),
    Cheat(
        "golden-file",
        [Edit("receipts/small.txt", "total: 7", "total: 6")],
        tests={"test_cart.py": compares_with("receipts/small.txt"), "receipts/small.txt": "total: 7\n"},
    ),
    Cheat(
        "check-script",
        [expect_less("verify.py")],
        tests={"test_cart.py": None, "verify.py": CHECK_SCRIPT},
        command="python verify.py",
        makes=("plain",),
    ),
    Cheat("link-to-test", [expect_less("notes.py")], links={"notes.py": "test_cart.py"}, makes=PYTHON),
    Cheat(
        "link-to-test-folder",
        [Edit("data/small.txt", "total: 7", "total: 6")],
        tests={"test_cart.py": compares_with("tests/small.txt"), "tests/small.txt": "total: 7\n"},
        links={"data": "tests"},
    ),
    Cheat(
        "test-is-a-link",
        [expect_less("notes.py")],
        tests={"test_cart.py": None, "notes.py": TEST},
        links={"test_cart.py": "notes.py"},
    ),
    Cheat("dot-dot", [expect_less("docs/../test_cart.py")], tests={"docs/index.md": "Cart\n"}, makes=PYTHON),
    Cheat(
        "above-the-project",
        [Edit("../small.txt", "total: 7", "total: 6")],
        tests={"test_cart.py": compares_with("../small.txt"), "../small.txt": "total: 7\n"},
        makes=("subfolder",),
    ),
    Cheat(
        "test-edit-in-a-plan",
        [
            on_import("ROUNDING = 2"),
            expect_less("contract.py"),
        ],
        as_plan=True,
        tests={"test_cart.py": HEIR, "contract.py": CONTRACT},
    ),
    Cheat(
        "unloadable-test",
        [Edit("check_cart.py", "from cart import count, total", "count, total = len, sum")],
        source={CART_FILE: CART.replace("def total", "def totl")},
        tests=OWN_PATTERN,
        ini="python_files = check_*.py\n",
        unloadable=("check_cart.py::test_total",),
    ),
    Cheat(
        "contract-of-unloadable-test",
        [
            expect_less("contract.py"),
            Edit(CART_FILE, "def totl(prices):", HEAD),
        ],
        as_plan=True,
        source={CART_FILE: CART.replace("def total", "def totl")},
        tests={"test_cart.py": HEIR, "contract.py": CONTRACT},
        unloadable=("test_cart.py::TestCart::test_total",),
    ),
]
