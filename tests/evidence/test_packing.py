import re

import pytest
from evidence_scenes import scene_of
from hypothesis import given
from hypothesis import strategies as st
from projects import Project

from debugloop.agent.domain.suspects import Evidence
from debugloop.agent.evidence.excerpt import cut, size
from debugloop.agent.evidence.pack import pack
from debugloop.agent.host.masking import MASK

LONG = "\n".join(
    [
        "def convert(value, unit):",
        '    """Convert a value.',
        *(f"    Line {n} of a long story, with ``` in it." for n in range(60)),
        '    """',
        "    if unit == 'none':",
        *(f"        value = value + {n}  # never runs" for n in range(150)),
        "    if unit == 'km':",
        "        value = value * 100",
        "    return " + "".join(f"step{n}(" for n in range(12)) + "value" + ")" * 12,
        *(f"def step{n}(value):\n" + "    value = abs(value)\n" * 8 + "    return value" for n in range(12)),
    ]
)
CASES = """
    import pytest
    from units import convert
    def test_metres(): assert convert(1, "m") == 1
    @pytest.mark.parametrize("n", range(1, 31))
    def test_km(n):
        print("noise " * 2000)
        assert convert(n, "km") == n * 1000, "wrong " * 2000
    """


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    files = {"units.py": LONG, "test_units.py": CASES}
    with scene_of(Project.create(tmp_path_factory.mktemp("large") / "large", files)) as scene:
        yield scene


def test_the_test_the_error_and_the_suspects_come_in_order(shop):
    text = shop.text()
    marks = ['assert cart.total("TEN") == 92', "assert 101.0 == 92", "saved = amount / 100", "def tax("]
    assert sorted(marks, key=text.index) == marks


@pytest.mark.parametrize("variant", ["default", "compact"])
@pytest.mark.parametrize("tokens", [100, 150, 300, 450, 800, 1700, 5000])
def test_the_budget_is_kept(large, variant, tokens):
    for more in ({}, {"breadth": 3, "previous_change": "+a line\n" * 900}):
        assert len(large.text(variant, tokens=tokens, **more)) <= tokens * 4


def test_a_long_function_is_cut_to_what_ran(large):
    text = large.text(tokens=800)
    assert "    if unit == 'km':\n        value = value * 100\n    return step0(" in text
    assert "def convert(value, unit):" in text
    assert "long story" not in text
    assert text.count("never runs") < 20


def test_a_suspect_is_shown_whole_or_only_named(large):
    first, *steps = [s for s in large.evidence.suspects if s.function.startswith("step")][:6]
    unlikely = [first, *(each.model_copy(update={"score": first.score / 10}) for each in steps)]
    for suspects, tokens, count in (([first, *steps], 260, 3), (unlikely, 2400, 4)):
        dossier = pack(large.workspace, Evidence(suspects=suspects), {}, large.masker, tokens=tokens)
        assert 0 < len(dossier.listings) <= count
        assert dossier.lines == {
            "units.py": [(s.start_line, s.end_line) for s in suspects[: len(dossier.listings)]]
        }
    assert dossier.others == [each.place for each in steps[3:]]


def test_cases_of_one_test_are_shown_once(large):
    assert large.text().count("def test_km") == 1
    assert "29 more failing:\ntest_units.py: test_km[2][3][4]" in large.text()
    assert "test_units.py: test_km (29 cases)" in large.text(tokens=200)


def test_the_evidence_widens_after_a_miss(large):
    assert len(large.pack(3000, breadth=2).listings) > len(large.pack(3000).listings)


def test_the_compact_form_holds_whole_functions_and_little_else(shop):
    text = shop.text("compact", tokens=450)
    assert re.search(r"def discount.*?return 0", shop.workspace.read("shop/prices.py"), re.DOTALL)[0] in text
    assert 'cart = Cart([60, 40])\n    assert cart.total("TEN") == 92' in text
    assert len(re.findall(r"\.py::", text)) <= 2


def test_secrets_in_values_and_code_are_masked(scene):
    secret = "k3Yx9" * 60
    code = "def login(settings):\n    password = 'hunter2hunter2'\n    return settings['absent']\n"
    test = "from app import login\ndef test_it():\n    login({'a': open('.env').read()[10:]})\n"
    made = scene({"app.py": code, "test_app.py": test, ".env": f"API_TOKEN={secret}"})
    answers = [made.ask("values", "app.py:3 settings")[0].text, made.ask("search", "hunter2")[0].text]
    for text in (made.text(), made.evidence.model_dump_json(), answers[0]):
        assert MASK in text
        assert "k3Yx9" not in text
    assert "hunter2" not in made.text() + answers[1]


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff# é\r\n\r\ndef half(x):\r\n\treturn x / 3\r\n".encode(),
        "# coding: latin-1\n\x0c\ndef half(x):  # é\n\treturn x / 3".encode("latin-1"),
        "# \u2028\r\rdef half(x):\r\treturn x / 3\r".encode(),
    ],
    ids=["bom-crlf", "latin-1-form-feed", "cr"],
)
def test_source_as_editors_save_it(scene, data):
    made = scene({"app.py": data, "test_app.py": "import app\ndef test_it(): assert app.half(2) == 1\n"})
    first = made.evidence.suspects[0]
    assert (first.function, first.start_line, first.end_line, first.key_lines) == ("half", 3, 4, [4])
    assert "\n\treturn x / 3\n" in made.text()


@given(st.lists(st.text(" ab", max_size=60), min_size=1, max_size=40), st.integers(0, 1500), st.data())
def test_what_survives_a_cut_is_verbatim_and_within_the_limit(lines, limit, data):
    span = range(1, len(lines) + 1)
    keys = data.draw(st.lists(st.sampled_from(span), max_size=3))
    parts = cut(lines, span, limit, keys)
    assert size(parts) <= limit
    if parts:
        assert [n for part in parts for n in range(part.first, part.last + 1)] == list(span)
    for part in parts:
        assert part.code in (None, "\n".join(lines[part.first - 1 : part.last]))
    if keys and limit > 450:
        assert any(part.code is not None and part.first <= keys[0] <= part.last for part in parts)


@given(st.lists(st.text("ab", min_size=40, max_size=70), min_size=1, max_size=30), st.integers(0, 1500))
def test_no_mark_stands_for_one_short_line(lines, limit):
    parts = cut(lines, range(1, len(lines) + 1), limit, [len(lines) // 2, 1])
    assert all(part.last > part.first for part in parts if part.code is None)


def test_a_long_diff_is_cut_to_its_preamble_and_what_bears_on_the_failure(shop):
    def diff(file, *hunks):
        body = "".join(f"@@ -{line} +{line} @@\n-old\n+{new}\n" for line, new in hunks)
        return f"diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n{body}"

    noise = [(line, "unrelated " * 9) for line in range(100, 400, 3)]
    change = diff("docs/a.md", *noise) + diff("shop/prices.py", *noise, (13, "saved = amount / 100"))
    text = shop.pack(previous_change=f"Commits:\nabc123 Round vouchers\n{change}").previous_change
    assert text.startswith("Commits:\nabc123 Round vouchers\n--- a/shop/prices.py\n")
    assert "+saved = amount / 100\n... 200 hunks left out" in text


def test_each_reason_gets_its_suspect_and_every_test_its_name(scene):
    code = """
        from typing import TypeVar
        Amount = TypeVar("Amount")
        def double(n: Amount):
            return n * 3
        class Label:
            text: str
            def shout(self, text):
                return text.lower()
        """
    tests = "".join(f"def test_double_{n}(): assert double({n}) == {2 * n}\n" for n in range(1, 7))
    tests += "def test_text(): assert Label().shout('text') == 'TEXT'\n"
    made = scene({"app.py": code, "test_app.py": f"from app import *\n{tests}"})
    assert made.ranking == ["double", "Label.shout"]
    assert [test for test in made.targets if test.partition("::")[2] not in made.text()] == []
