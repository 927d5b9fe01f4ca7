from textwrap import dedent

import pytest
from evidence_scenes import SHOP

from debugloop.agent.domain.diffs import new_lines
from debugloop.agent.evidence.codebase import Codebase
from debugloop.agent.evidence.locate import guilty_first
from debugloop.agent.loop.suspects import describe
from debugloop.agent.session.session import Session


def test_coverage_finds_a_fault_that_is_on_no_stack(shop):
    first = shop.evidence.suspects[0]
    assert (first.file, first.function, first.start_line, first.end_line) == (
        "shop/prices.py",
        "discount",
        8,
        15,
    )
    assert first.key_lines[0] == 13
    assert (shop.evidence.traced_failing, shop.evidence.traced_passing) == (1, 2)


def test_tests_and_code_that_did_not_run_are_no_suspects(shop):
    assert set(shop.ranking) == {"discount", "tax", "RATE", "Cart.total", "Cart.__init__"}


def test_run_time_values_are_kept(shop):
    first = shop.evidence.suspects[0]
    assert first.calls == ["discount(amount=100, code='TEN') returned 1.0"]
    assert first.not_run == [(11, 11), (15, 15)]
    assert shop.evidence.variables[0].values == ["cart=Cart(prices=[60, 40])"]


def test_the_session_shows_the_evidence(shop):
    session = Session()
    describe(session, shop.evidence)
    document = Session.model_validate(session.document()).document()
    assert document["dashboard"]["topSuspects"][0] == "shop/prices.py::discount"
    phase = document["phases"]["phase-1"]
    assert phase["subsections"][0]["suspiciousComponents"][0]["name"] == "shop/prices.py::discount"
    assert "1 failing and 2 passing tests" in phase["summary"]
    flow = {"from": "shop/cart.py::Cart.total", "to": "shop/prices.py::discount", "dataType": "int, str"}
    assert flow in document["codebaseMap"]["dataFlow"]
    assert document["codebaseMap"]["components"][0]["relationships"] == ["shop/cart.py::Cart.total"]


def test_a_pattern_and_a_class_attribute_can_be_suspects(scene):
    made = scene(
        {
            "patterns.py": "import re\nDIGITS = '[0-8]'\nPOSTCODE = re.compile(DIGITS + '{5}')\nOTHER = 1\n",
            "forms.py": """
                from patterns import POSTCODE
                class Form:
                    strict = True
                    unused = 3
                    def accepts(self, text):
                        return self.strict and bool(POSTCODE.fullmatch(text))
                """,
            "test_forms.py": """
                from forms import Form
                def test_low(): assert Form().accepts("12345")
                def test_postcode(): assert Form().accepts("99999")
                """,
        }
    )
    assert set(made.ranking) == {"POSTCODE", "DIGITS", "Form.strict", "Form.accepts"}
    assert made.ranking.index("POSTCODE") < made.ranking.index("Form.strict")


STEPS = {
    "steps.py": "def first(x):\n    return x + 1\n\n\ndef second(x):\n    return x * 2\n",
    "test_it.py": "from steps import *\ndef test_it():\n    assert second(first(1)) == 4\n",
}


@pytest.mark.parametrize(("old", "new", "faulty"), [("+ 1", "+ 5", "first"), ("* 2", "* 5", "second")])
def test_the_previous_change_decides_between_equals(scene, old, new, faulty):
    assert scene(STEPS, {"steps.py": STEPS["steps.py"].replace(old, new)}).ranking[0] == faulty


def test_touched_lines_are_numbered_in_the_new_file():
    diff = "--- a/a b.py\t\n+++ b/a b.py\t\n@@ -4,4 +7,4 @@\n one\n-gone\n two\n three\n+added\n"
    assert new_lines(diff + "--- /dev/null\n+++ b/n.py\n@@ -0,0 +1 @@\n+x\n") == {
        "a b.py": {8, 10},
        "n.py": {1},
    }


def test_an_error_that_was_caught_still_points_at_its_origin(scene):
    code = """
        def load(text):
            try:
                return finish(number(text))
            except ValueError:
                return finish(0)
        def finish(value):
            return value
        def number(text):
            return int(text)
        """
    test = (
        "from app import load\ndef test_a(): assert load('1') == 1\ndef test_b(): assert load('1,0') == 10\n"
    )
    assert set(scene({"app.py": code, "test_app.py": test}).ranking[:2]) == {"number", "load"}


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("def ok():\n    pass\n\n\ndef area(x:\n    return x\n", 5),
        ("def area(x):\n    return x\n\n\nUNIT = missing\n", 5),
        ("def other():\n    pass\n\n\ndef aera(x):\n    return x\n", 5),
    ],
    ids=["syntax", "module-level", "misspelt"],
)
def test_a_module_that_cannot_be_imported(scene, code, line):
    made = scene(
        {"geometry.py": code, "test_it.py": "from geometry import area\ndef test_it(): assert area(1)\n"}
    )
    first = made.evidence.suspects[0]
    assert first.file == "geometry.py"
    assert first.start_line <= line <= first.end_line
    assert code.split("\n")[line - 1] in made.text()


@pytest.mark.parametrize("body", ["return text.lower()", "return text.uper()"], ids=["wrong", "raises"])
def test_a_program_that_runs_in_a_subprocess(scene, body):
    made = scene(
        {
            "tool/__init__.py": "",
            "tool/__main__.py": "import sys\nfrom .text import shout\nprint(shout(sys.argv[1]))\n",
            "tool/text.py": f"def whisper(text):\n    return text\n\n\ndef shout(text):\n    {body}\n",
            "elsewhere.py": "def shout():\n    pass\n",
            "test_command.py": """
                import subprocess, sys
                def test_shouts():
                    assert subprocess.check_output([sys.executable, "-m", "tool", "a"]) == b"A\\n"
                """,
        }
    )
    assert made.evidence.suspects[0].label == "tool/text.py::shout"


def test_a_hang_is_not_run_again_and_its_stack_is_used(scene):
    code = "import time\ndef calm():\n    pass\n\n\ndef spin():\n    time.sleep(600)\n"
    test = "import app\ndef test_it():\n    app.calm()\n    app.spin()\n"
    made = scene({"app.py": code, "test_app.py": test}, test_timeout=6)
    assert (made.ranking[0], made.evidence.traced_failing) == ("spin", 0)


def test_with_no_time_to_trace_names_and_imports_remain(scene):
    made = scene(SHOP, trace_seconds=0)
    assert (made.evidence.traced_failing, made.evidence.gaps) == (0, ["not_traced"])
    assert {"discount", "Cart.total"} <= set(made.ranking)


def test_an_ignored_file_is_neither_ranked_nor_shown(scene):
    made = scene(SHOP, ignore=["prices.py"])
    assert made.ranking[0] == "Cart.total"
    assert "saved" not in made.text()
    for kind, target in [("lines", "shop/prices.py:1-20"), ("search", "saved"), ("definition", "discount")]:
        assert "amount / 100" not in made.ask(kind, target)[0].text


def test_a_rust_test_beside_its_subject_is_no_suspect_even_if_the_guilty_commit_changed_it(workspace):
    code = "fn one() -> i32 {\n    2\n}\n#[test]\nfn is_one() {\n    assert_eq!(one(), 1);\n}\n"
    suspects = guilty_first(Codebase(workspace({"src/lib.rs": code})), [], {"src/lib.rs": [2, 6]})
    assert [suspect.function for suspect in suspects] == ["one"]


WORDS = """
    def spell(n):
        return negative(n) if n < 0 else large(n) if n > 9 else small(n)
    def negative(n):
        return "minus"
    def small(n):
        return "few"
    def large(n):
        return "wrong"
    """
DRIVERS = {
    "asserts": """
        def test_it():
            assert spell(-1) == "minus"
            assert (
                spell(1)
                == "few"
            )
            assert spell(10) == "many"
        """,
    "loop in a helper": """
        def check(rows):
            for n, word in rows:
                got = spell(n)
                assert got == word
        def test_it():
            check([(-1, "minus"), (1, "few"), (10, "many")])
        """,
    "subtests": """
        class TestIt(unittest.TestCase):
            def test_it(self):
                for n, word in [(-1, "minus"), (1, "few"), (10, "many"), (2, "few")]:
                    with self.subTest(n=n):
                        self.assertEqual(spell(n), word)
        """,
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_cases_that_passed_within_a_test_clear_their_code(scene, driver):
    test = "import unittest\nfrom app import spell\n" + dedent(DRIVERS[driver])
    made = scene({"app.py": WORDS, "test_app.py": test})
    suspects = {suspect.function: suspect for suspect in made.evidence.suspects}
    assert set(made.ranking[:2]) == {"large", "spell"}
    assert suspects["large"].reasons[0].startswith("none of 2 passing cases")
    assert suspects["spell"].calls == ["spell(n=10) returned 'wrong'"]


def test_what_prepared_the_failing_case_is_not_cleared_by_a_check_between(scene):
    code = "def make():\n    return [1, 0]\ndef first(x):\n    return x[0]\ndef last(x):\n    return x[-1]\n"
    test = "from app import *\ndef test_it():\n    x = make()\n    assert first(x)\n    assert last(x)\n"
    suspects = scene({"app.py": code, "test_app.py": test}).evidence.suspects
    assert next(each for each in suspects if each.function == "make").reasons[0].startswith("no passing test")


@pytest.mark.parametrize(
    "call",
    [
        "subprocess.check_output([sys.executable, '-c', f'import app; print(app.spell({n}))']).decode()",
        "multiprocessing.get_context('fork').Pool(1).apply(app.spell, [n])",
    ],
    ids=["started", "forked"],
)
def test_child_processes_are_traced(scene, call):
    test = f"""
        import app, multiprocessing, subprocess, sys
        def ask(n): return {call}
        def test_one(): assert "few" in ask(1)
        def test_ten(): assert "many" in ask(10)
        """
    made = scene({"app.py": WORDS, "test_app.py": test})
    assert made.ranking == ["large", "spell"]
    assert not any(suspect.not_run for suspect in made.evidence.suspects)
    assert made.evidence.suspects[0].reasons[0].startswith("none of 1 passing test")


def test_a_table_and_a_missing_override_of_the_class_in_use_are_suspects(scene):
    code = """
        class Style:
            def show(self, word):
                return self.quote(getattr(self, "MARKS".lower()).get(word, word))
            def quote(self, word):
                return word
        class Plain(Style):
            marks = {
                "and": "&",
            }
            def quote(self, word):
                return f"'{word}'"
        class Fancy(Style):
            marks = {
                "or": "|",
            }
        """
    test = """
        from app import *
        def test_a(): assert Plain().show("and") == "'&'"
        def test_b(): assert Fancy().show("and") == "'&'"
        """
    made = scene({"app.py": code, "test_app.py": test})
    suspects = {suspect.function: suspect for suspect in made.evidence.suspects}
    assert set(suspects) == {"Fancy.marks", "Fancy", "Style.show", "Style.quote"}
    assert "no override like Plain.quote" in suspects["Fancy"].reasons[0]


def test_a_pattern_that_kept_its_code_from_running_is_found_by_the_tests_name(scene):
    files = {
        "ruby.py": "RUBY = 'rubi'\ndef handle():\n    return 1\n",
        "app.py": "def parse(rules, text):\n    return rules.get(text)\n",
        "test_app.py": "import app, ruby\nALL = {ruby.RUBY: ruby.handle}\n"
        "def test_ruby(): assert app.parse(ALL, 'ruby')\n",
    }
    assert set(scene(files).ranking) == {"parse", "RUBY"}


def test_a_recursions_own_frames_lead_wherever_the_stack_ran_out(scene):
    code = """
        def walk(n):
            return n if is_done(n) else walk(n - 2)
        def is_done(n):
            return is_zero(n)
        def is_zero(n):
            return n == 0
        """
    test = "from app import walk\ndef test_a(): assert walk(4) == 0\ndef test_b(): assert walk(3) == 1\n"
    suspects = scene({"app.py": code, "test_app.py": test}).evidence.suspects
    assert [each.function for each in suspects if "stack" in each.signals] == ["walk"]
    assert suspects[0].reasons[0] == "the recursion runs through line 2"


def test_the_words_of_a_data_file_count(scene):
    code = "def run(text):\n    return commas(text) + quotes(text)\n"
    code += "".join(f"def {name}(text):\n    return 1\n" for name in ("commas", "quotes"))
    test = """
        import app, pathlib, pytest
        @pytest.mark.parametrize("name", ["case_one"])
        def test_it(name): assert app.run(pathlib.Path(f"tests/{name}.txt").read_text()) == 3
        """
    ranking = scene({"app.py": code, "tests/test_it.py": test, "tests/case_one.txt": "two quotes"}).ranking
    assert ranking.index("quotes") < ranking.index("commas")
