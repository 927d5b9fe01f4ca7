import re

import pytest

from debugloop.agent.domain.suspects import Lookup
from debugloop.agent.evidence import searching
from debugloop.agent.evidence.gather import gather
from debugloop.agent.evidence.installed import Installed


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("definition", "refund", "shop/prices.py, lines 18-19:\ndef refund(amount):\n    return -amount"),
        ("definition", "`shop.cart.Cart.total()`", "    def total(self, code=None):"),
        ("definition", "shop/prices.py::RATE", "RATE = 2"),
        ("definition", "Cart", "        self.prices = prices"),
        ("definition", "saved", "lines 13-13:\n        saved = amount / 100"),
        ("lines", "prices.py:4-5", "shop/prices.py, lines 4-5:\ndef tax(amount):\n    return amount + RATE"),
        ("lines", "./shop\\prices.py:18-900", "lines 18-19"),
        ("search", "RATE", "shop/prices.py\n 1: RATE = 2\n in tax\n  5: return amount + RATE"),
        ("search", r"def (tax|refund)\(", " 4: def tax(amount):\n 18: def refund(amount):"),
        ("search", "^from .* in tests/*.py", "tests/test_cart.py\n 1: from shop.cart import Cart"),
        ("search", "prices.py", "File names: shop/prices.py"),
        ("outline", "shop/prices.py", "shop/prices.py\n1 RATE = 2\n4-5 def tax(amount)\n8-15 def discount("),
        ("outline", "shop.prices", "18-19 def refund(amount)"),
        ("outline", "prices.py:8-19", "shop/prices.py\n8-15 def discount("),
        ("outline", "Cart", "4-10 class Cart\n 5-6 def __init__(self, prices)\n 8-10 def total("),
        ("uses", "prices.tax", " shop/prices.py:4-5 tax\nUsed:\nshop/cart.py\n 1: from .prices import"),
        ("calls", "shop.prices.discount", "discount(amount=100, code='TEN') returned 1.0; lines 10,12-14"),
        ("calls", "refund", "test_voucher does not call refund"),
        ("calls", "RATE", "only for a Python function"),
        ("search", "RATE in shop", "shop/prices.py\n 1: RATE = 2"),
        ("definition", "iniconfig.IniConfig.get", "iniconfig/__init__.py, lines"),
        ("definition", "textwrap.dedent", "def dedent(text):"),
        ("lines", "/any/site-packages/pluggy/_hooks.py:1-3", "pluggy/_hooks.py, lines 1-3"),
        ("search", "class ParseError in iniconfig", "iniconfig/exceptions.py\n"),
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
        ("search", "([", "  5: assert Cart([10])"),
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


STYLES = {
    "web/slug.js": "export default function (text) {\n  return text.trim();\n}\n",
    "web/pad/index.js": "module.exports = (text) => {\n  return ` ${text}`;\n};\n",
    "web/main.js": """
        import tidy from './slug.js';
        const twice = (n) => n * 2;
        module.exports.half = function (n) { return n / 2; };
        export const api = {
          fetchAll() { return []; },
          limit: 5,
        };
        """,
    "web/shape.ts": "interface Shape {\n  corners: number;\n}\n",
    "go/cart.go": """
        package cart
        type Basket struct{ n int }
        func (b *Basket) Weigh() int { return b.n }
        const (
        \tSmall = iota
        \tLarge
        )
        """,
    "src/lib.rs": """
        macro_rules! square { ($n:expr) => { $n * $n }; }
        trait Area { fn area(&self) -> u32; }
        struct Tile(u32);
        impl Area for Tile { fn area(&self) -> u32 { self.0 } }
        """,
    "kinds.py": """
        LOW, HIGH = 1, 9
        class Base:
            depth = 3
            def run(self):
                self.state = 0
                def step():
                    return 1
        class Child(Base):
            def run(self):
                return super().run()
        """,
    "long.py": "".join(f"def f{n}():\n    return 'needle {'x' * 60}'\n" for n in range(400)),
    "slow.txt": "a" * 5000 + "!",
}


@pytest.fixture
def ask(rig):
    runner = rig(STYLES, test_cmd="true").runner
    return lambda kind, target, **more: gather(Lookup(kind=kind, target=target), runner, [], **more)[0]


def test_a_definition_is_found_in_each_common_style(ask):
    for name, code in {
        "slug": "return text.trim();\n}",
        "tidy": "return text.trim();\n}",
        "web/slug.js::default": "return text.trim();\n}",
        "pad": "module.exports = (text)",
        "twice": "n * 2",
        "half": "n / 2",
        "api.fetchAll": "return [];",
        "limit": "limit: 5",
        "corners": "corners: number",
        "(*Basket).Weigh": "return b.n",
        "Basket": "type Basket struct",
        "Large": "Large",
        "square!": "$n * $n",
        "Tile::area": "self.0",
        "Area": "trait Area",
        "HIGH": "LOW, HIGH",
        "Base.depth": "depth = 3",
        "state": "self.state = 0",
        "step": "def step():\n            return 1",
    }.items():
        finding = ask("definition", name)
        assert code in finding.text and finding.lines, name


def test_uses_name_the_overrides(ask):
    assert (
        " kinds.py:4-7 Base.run\n kinds.py:9-10 Child.run\nUsed:\nkinds.py\n in Child.run\n  10:"
        in ask("uses", "Base.run").text
    )


def test_an_outline_is_of_a_type_or_a_folder_too(ask):
    assert "func (b *Basket) Weigh" in ask("outline", "Basket").text
    assert ask("outline", "web/").text == "main.js, pad/, shape.ts, slug.js"


def test_quotes_around_a_text_that_has_none_are_dropped(ask):
    assert (
        ask("search", '"depth = 3"').text
        == ask("search", "'depth = 3' in kinds.py").text
        != "Nothing matches."
    )


@pytest.mark.parametrize(
    ("kind", "target"), [("lines", "long.py"), ("outline", "long.py"), ("search", r"def f\d+")]
)
def test_following_the_notes_of_a_cut_answer_gets_everything_once(ask, kind, target):
    found = []
    while target:
        text = ask(kind, target).text
        found += re.findall(r"def f(\d+)", text)
        rest = re.search(rf"`LOOKUP {kind} (.*?)(?:PATH` gets: (.*)|` gets the rest)", text)
        target = rest and rest[1] + (rest[2] or "")
    assert found == [str(n) for n in range(400)]


def test_lines_that_were_seen_are_not_given_again(ask):
    finding = ask("lines", "kinds.py", seen={"kinds.py": {1, *range(4, 9)}})
    assert "depth = 3\n... lines 4-8 were shown above\n    def run" in finding.text
    assert finding.lines == {"kinds.py": [(1, 3), (9, 10)]}


def test_a_pattern_cannot_hang_the_search(ask, monkeypatch):
    monkeypatch.setattr(searching, "PATTERN_SECONDS", 0.05)
    assert "takes too long" in ask("search", "(a|aa)+$").text
    assert ask("search", "((a{999}){999}){999}").text == "Nothing matches."


def test_calls_in_a_language_that_is_not_traced_are_refused_plainly(ask):
    assert "`LOOKUP uses twice`" in ask("calls", "twice").text


def test_a_long_range_spares_its_docstrings_and_a_short_one_does_not(scene):
    code = 'def f():\n    """Short.\n' + "    More.\n" * 9 + '    """\n' + "    step()\n" * 90
    made = scene({"a.py": code, "test_a.py": "def test_a():\n    pass\n"})
    long, short = (made.ask("lines", f"a.py:1-{last}")[0].text for last in (102, 20))
    assert (long.count("More."), long.count("step()"), short.count("More.")) == (1, 90, 9)
    assert "lines 4-11 of the docstring" in long
