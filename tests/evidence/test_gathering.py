import pytest

from debugloop.agent.evidence.installed import Installed


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("definition", "refund", "shop/prices.py, lines 18-19:\ndef refund(amount):\n    return -amount"),
        ("definition", "`shop.cart.Cart.total()`", "    def total(self, code=None):"),
        ("definition", "shop/prices.py::RATE", "RATE = 2"),
        ("definition", "Cart", "        self.prices = prices"),
        ("definition", "saved", "shop/prices.py:13: saved = amount / 100"),
        ("lines", "prices.py:4-5", "shop/prices.py, lines 4-5:\ndef tax(amount):\n    return amount + RATE"),
        ("lines", "./shop\\prices.py:18-900", "lines 18-19"),
        ("search", "RATE", "shop/prices.py:1: RATE = 2\nshop/prices.py:5: return amount + RATE"),
        ("search", "RATE in shop", "shop/prices.py:1: RATE = 2"),
        ("definition", "iniconfig.IniConfig.get", "iniconfig/__init__.py, lines"),
        ("definition", "textwrap.dedent", "def dedent(text):"),
        ("lines", "/any/site-packages/pluggy/_hooks.py:1-3", "pluggy/_hooks.py, lines 1-3"),
        ("search", "class ParseError in iniconfig", "iniconfig/exceptions.py:"),
    ],
)
def test_code_is_fetched(shop, kind, target, expected):
    finding, point = shop.ask(kind, target)
    assert expected in finding.text
    assert point is None


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("lines", "../outside.py:1-3", "No readable file"),
        ("lines", "pluggy/../../../../pyvenv.cfg", "No readable file"),
        ("lines", ".git/config", "No readable file"),
        ("lines", "lib/prices.py:1-3", "There is: shop/prices.py"),
        ("lines", "shop/prices.py:90-99", "has lines 1-19"),
        ("search", "", "1 to 300 characters"),
        ("search", "x" * 301, "1 to 300 characters"),
        ("search", "([", "tests/test_cart.py:5"),
        ("definition", "nowhere", "No definition of nowhere"),
        ("values", "shop/prices.py", "Write it as"),
        ("values", "shop/prices.py:14 print(amount)", "Expressions are not evaluated"),
        ("values", "shop/prices.py:1 RATE", "inside a Python function"),
    ],
)
def test_an_odd_request_gets_an_answer(shop, kind, target, expected):
    assert expected in shop.ask(kind, target)[0].text


def test_values_are_watched_without_editing_the_source(shop):
    finding, point = shop.ask("values", "shop/prices.py:14 saved, RATE, amount.real, absent")
    assert "reached line 14 1 time\n  saved=1.0, RATE=2, amount.real=100, absent=<not set>" in finding.text
    assert (point.file, point.line, point.data[0]) == ("shop/prices.py", 14, "saved")
    assert shop.workspace.patch() == b""


def test_a_watch_on_a_signature_moves_to_the_first_line_that_runs(shop):
    finding, point = shop.ask("values", "shop/prices.py:8 code")
    assert point.line == 10
    assert "code='TEN'" in finding.text


def test_a_long_loop_shows_its_start_and_its_end(scene):
    code = "def count():\n    for n in range(5000):\n        last = n\n"
    made = scene({"app.py": code, "test_app.py": "import app\ndef test_it(): assert app.count()\n"})
    text = made.ask("values", "app.py:3 n")[0].text
    assert "5000 times\n  n=0\n" in text
    assert text.endswith("(last) n=4999")
    assert len(text) < 200


def test_the_ignore_setting_hides_an_installed_package(rig):
    runner = rig({"test_a.py": "def test_a(): ..."}, ignore=["iniconfig/"]).runner
    assert Installed(runner).package("iniconfig") is None and Installed(runner).package("pluggy")
