"""The places that are akin to a patch, and those that only look so."""

from textwrap import dedent

import pytest

from debugloop.agent.evidence.codebase import Codebase
from debugloop.agent.evidence.kindred import kindred_places


@pytest.fixture
def akin(scene):
    """Changes `old` to `new` in the first file."""

    def find(files, old, new, ran=(), read=""):
        made, (path, text) = (
            scene(files | {"test_it.py": "def test_it():\n    pass\n"}),
            next(iter(files.items())),
        )
        made.workspace.write(path, dedent(text).lstrip("\n").replace(old, new, 1).encode())
        found = kindred_places(
            Codebase(made.workspace), made.workspace.patch().decode(), made.masker, ran, read
        )
        return [(each.function, each.kind) for each in found]

    return find


def test_a_near_copy_counts_only_while_it_has_what_the_patch_took_out(akin):
    code = """
        def total(prices):
            return sum(prices[1:]) * 2

        def weight(grams):
            return sum(grams[1:]) * 2

        def right(prices):
            return sum(prices) * 2
        """
    copy = "def test_weight(prices):\n    return sum(prices[1:]) * 2\n"
    assert akin({"a.py": code, "tests/test_a.py": copy}, "prices[1:]", "prices") == [("weight", "copy")]


def test_a_line_that_the_patch_moved_is_not_left_alone(akin):
    old = "def total(prices):\n    return sum(prices[1:]) * 2\n"
    rest = "def label(name):\n    name = name.strip()\n    return name.title()\n"
    mended = "def total(prices):\n    return doubled(prices) + prices[0]\n"
    moved = "def doubled(prices):\n    return sum(prices[1:]) * 2\n"
    before = f"{old}\n\n{rest}"
    assert akin({"a.py": before}, before, f"{mended}\n\n{rest}\n\n{moved}") == []


def test_the_place_of_an_inserted_guard_has_copies_too(akin):
    code = """
        def first(rows):
            return rows[0].name.strip()

        def last(rows):
            return rows[-1].name.strip()

        def guarded(rows):
            if not rows:
                return None
            return rows[1].name.strip()
        """
    guard = "def first(rows):\n    if not rows:\n        return None\n"
    assert akin({"a.py": code}, "def first(rows):\n", guard) == [("last", "copy")]


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.py": "class Html(Writer):\n    def quote(self, text):\n        return text\n",
            "b.py": "class Tex(Writer):\n    def quote(self, words):\n        yield from words.split()\n",
            "c.py": "class Price:\n    def quote(self):\n        raise Unknown(self.amount + 1)\n",
        },
        {
            "a.js": "class Html extends Writer {\n  quote(text) {\n    return text\n  }\n}\n",
            "b.js": "class Tex extends Writer {\n  quote(words) {\n    throw words.split()\n  }\n}\n",
            "c.js": "class Price {\n  quote() {\n    throw new Unknown(this.amount + 1)\n  }\n}\n",
        },
    ],
)
def test_a_sibling_shares_a_base_and_not_just_a_name(akin, files):
    assert akin(files, "return text", "return escape(text)") == [("Tex.quote", "override")]


def test_a_sibling_is_shown_by_its_code_and_not_by_its_docstring(scene):
    sibling = (
        'class B(W):\n    def f(self):\n        """\n        Long.\n        """\n' + "        step()\n" * 30
    )
    made = scene(
        {"a.py": "class A(W):\n    def f(self):\n        return 1\n", "b.py": sibling}, test_cmd="true"
    )
    made.workspace.write("a.py", b"class A(W):\n    def f(self):\n        return 2\n")
    [found] = kindred_places(Codebase(made.workspace), made.workspace.patch().decode(), made.masker)
    assert (found.line, found.code.split()) == (6, ["step()"] * 4)


def test_other_readers_of_a_table_and_other_callers_of_what_was_worked_round(akin):
    code = """
        def price(text):
            return parse(text) * RATES["eu"]

        def parse(text):
            return int(text) if text else None

        RATES = {"eu": 2}

        def fee(line):
            print(parse(line), "is due")

        def zones():
            yield from RATES
        """
    found = akin({"a.py": code}, "parse(text) *", "(parse(text) or 0) *")
    assert sorted(found) == [("fee", "caller"), ("zones", "reader")]


def test_a_caller_that_the_failing_test_went_through_is_no_other_caller(akin):
    code = "def tax(n):\n    return n\n\ndef due(n):\n    return tax(n)\n\ndef quote(n):\n    print(tax(n))\n"
    assert akin({"a.py": code}, "return n", "return n / 5", ran=["a.py::due"]) == [("quote", "caller")]


def test_nor_is_one_that_the_model_has_read(akin):
    code = "def tax(n):\n    return n\n\ndef quote(n):\n    print(tax(n))\n"
    assert akin({"a.py": code}, "return n", "return n / 5", read=code) == []


def test_a_line_that_is_everywhere_has_no_kin(akin):
    code = "".join(f"def f{n}(rows):\n    rows = list(rows or ())\n    return {n}\n\n" for n in range(15))
    assert akin({"a.py": code}, "list(rows", "sorted(rows") == []


@pytest.mark.parametrize(
    ("file", "form", "method"),
    [
        ("a.py", "class {}(Node):\n    size = 1\n{}\n", "\n    def parts(self):\n        return [self]\n"),
        ("a.js", "class {} extends Node {{\n  size = 1\n{}}}\n", "  parts() {\n    return [this]\n  }\n"),
    ],
)
def test_a_class_that_lacks_the_added_override_comes_first(akin, file, form, method):
    code = form.format("Mul", "") + form.format("Neg", method) + form.format("Div", "")
    found = akin({file: code}, "size = 1\n", f"size = 1\n{method}")
    assert found == [("Div", "override"), ("Neg.parts", "override")]


def test_a_nameless_default_export_has_other_callers(akin):
    code = 'import cut from "./p"\nexport function {}(s) {{\n  return {}\n}}\n'
    files = {"a.js": code.format("count", "cut(s).length"), "b.js": code.format("first", "cut(s)[0]")}
    files["p.js"] = 'export default (s) => s.split(",")\n'
    assert akin(files, "return cut", "return s && cut") == [("first", "caller")]


def test_a_nameless_default_export_has_kin_too(akin):
    code = "export default function (text) {\n  return text.slice(start, end - 1)\n}\n"
    user = 'import cut from "./cut"\nexport function first(s) {\n  return cut(s)[0]\n}\n'
    found = akin({"cut.js": code, "b.js": code, "c.js": user}, " - 1", "")
    assert [kind for _, kind in found] == ["copy", "caller"]


def test_a_long_line_is_masked_before_it_is_cut(scene):
    secret = "ghp_" + "aB3dE6gH9" * 4
    caller = f"def quote(n):\n    print(tax(n), '{'x' * 80} {secret} {'y ' * 500}')\n"
    made = scene({"a.py": "def tax(n):\n    return n\n", "b.py": caller}, test_cmd="true")
    made.workspace.write("a.py", b"def tax(n):\n    return n / 5\n")
    [found] = kindred_places(Codebase(made.workspace), made.workspace.patch().decode(), made.masker)
    assert found.code.startswith("print(tax(n)") and secret[:10] not in found.code
