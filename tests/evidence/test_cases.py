"""The failing case, and the difference between what was expected and what came."""

import json

import pytest
from evidence_scenes import scene_of
from projects import Project

from debugloop.agent.domain.differences import difference, shortened, sides_in
from debugloop.agent.domain.results import Failure, Frame
from debugloop.agent.domain.suspects import Evidence
from debugloop.agent.evidence.pack import pack
from debugloop.agent.host.masking import MASK
from debugloop.agent.llm.prompts import Prompts

WORDS = [f"word number {n}" for n in range(200)]
ROWS = "".join(f"    ({word!r}, {word.upper()!r}),\n" for word in WORDS[100:160])
PADDING = "    assert shout('') == ''\n" * 30
FILES = {
    ".env": "API_TOKEN=k3Yx9k3Yx9k3Yx9k3Yx9",
    "app.py": "def shout(text):\n    return text.upper().replace('150', '051')\n",
    "tests/data/words.txt": "".join(f"{word}\n{word.upper()}\n\n" for word in WORDS),
    "samples/wide.json": json.dumps([[word, word.upper()] for word in WORDS]),
    "tests/data/pair.in": "only 150\n",
    "tests/data/pair.out": "ONLY 150\n",
    "tests/test_all.py": f"""\
import json, pathlib, unittest, pytest
from app import shout
DATA = pathlib.Path(__file__).with_name("data")
ROWS = [
{ROWS}]
LONG = "".join(f"line {{n}}\\n" for n in range(400))

@pytest.mark.parametrize("line", [451], ids=["words:451"])
def test_by_line(line):
{PADDING}
    given, wanted = (DATA / "words.txt").read_text().split("\\n")[line - 1 : line + 1]
    assert shout(given) == wanted

@pytest.mark.parametrize("name", ["pair"])
def test_by_stem(name):
    assert shout((DATA / f"{{name}}.in").read_text()) == (DATA / f"{{name}}.out").read_text()

def test_by_value():
    for entry in next(DATA.glob("w*")).read_text().split("\\n\\n"):
        given, wanted = entry.split("\\n")
        assert shout(given) == wanted

@pytest.mark.parametrize("row", ROWS)
def test_by_row(row):
    assert shout(row[0]) == row[1]

class TestUnit(unittest.TestCase):
    def test_by_subtest(self):
        for n, (given, wanted) in enumerate(ROWS):
            with self.subTest(n=n):
                self.assertEqual(shout(given), wanted)

    def test_long_unit(self):
        self.assertEqual(shout(LONG), LONG.upper(), "a remark")

def test_long_assert():
    assert shout(LONG) == LONG.upper()

def test_long_helper():
    actual, expected = shout(LONG), LONG.upper()
    if actual != expected:
        pytest.fail("they differ")

def test_collected():
    wrong = []
    for entry in (DATA / "words.txt").read_text().strip().split("\\n\\n"):
        given, wanted = entry.split("\\n")
        wrong += [given] * (shout(given) != wanted)
    assert not wrong

WIDE = json.loads((DATA.parents[1] / "samples/wide.json").read_text())

@pytest.mark.parametrize("n", [150])
def test_wide(n):
    assert shout(WIDE[n][0]) == WIDE[n][1]

class TestMany(unittest.TestCase):
    def test_several_subtests(self):
        for n in (150, 7, 1500):
            with self.subTest(n=n):
                self.assertEqual(shout(str(n)), str(n))

def test_secret():
    login = "k3Yx9" * 4
    assert "a\\n" + login == "b\\n" + login
""",
}


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    with scene_of(Project.create(tmp_path_factory.mktemp("driven") / "driven", FILES)) as scene:
        yield scene


def request_for(workspace, masker, failures, evidence=None):
    dossier = pack(workspace, evidence or Evidence(), failures, masker, tokens=2400)
    return dossier, Prompts.load("default").render("evidence", dossier=dossier)


def request(scene, name):
    test = next(test for test in scene.targets if name in test)
    return request_for(scene.workspace, scene.masker, {test: scene.run.failure_of(test)})


@pytest.mark.parametrize("name", ["by_line", "by_value", "by_row", "by_subtest", "collected"])
def test_the_case_is_shown_with_its_neighbours(driven, name):
    dossier, text = request(driven, name)
    assert "number 150" in dossier.tests[0].cases[0].quote.lower()
    assert [f"word number {n}" in text for n in (140, 149, 150, 151, 159)] == [False, True, True, True, False]


def test_a_case_in_a_wide_line_is_shown_wherever_its_file_is_kept(driven):
    dossier, text = request(driven, "test_wide")
    assert '["word number 150", "WORD NUMBER 150"]' in text and "number 100" not in text
    assert "samples/wide.json" not in dossier.lines


def test_every_failing_subtest_is_named(driven):
    assert "2 subtests fail: (n=150), (n=1500)" in request(driven, "several_subtests")[1]


def test_a_long_driver_gives_way_to_its_case(driven):
    dossier, text = request(driven, "by_line")
    assert "assert shout('')" not in text and "assert shout(given) == wanted" in text
    assert dossier.lines["tests/data/words.txt"] == [(447, 456)]


def test_a_case_of_several_files_shows_each(driven):
    text = request(driven, "by_stem")[1]
    assert "pair.in\n```\nonly 150\n" in text and "pair.out\n```\nONLY 150\n" in text


@pytest.mark.parametrize(
    ("name", "said", "rows"),
    [
        ("long_assert", "AssertionError\n", "-LINE 051\n+LINE 150"),
        ("long_unit", "AssertionError: a remark\n", "-LINE 051\n+LINE 150"),
        ("long_helper", "Failed: they differ\n", "-LINE 150\n+LINE 051"),
    ],
)
def test_the_difference_of_long_values_is_exact(driven, name, said, rows):
    text = request(driven, name)[1]
    assert f"@@ line 149\n LINE 148\n LINE 149\n{rows}\n LINE 151\n LINE 152\n```" in text
    assert said in text


def test_compared_values_and_inputs_are_masked(driven):
    failure = driven.run.failure_of("tests/test_all.py::test_secret")
    assert MASK in failure.difference and failure.inputs == [MASK]


@pytest.mark.parametrize(
    ("file", "code", "test"),
    [
        (
            "sum.test.js",
            "test.each([\n"
            + "".join(f"  [{n}, {n + 500}],\n" for n in range(300))
            + "])('adds %i and %i', (a, b) => {\n  expect(a).toBe(b);\n});\n",
            "sum.test.js::adds 150 and 650",
        ),
        (
            "sum_test.go",
            "package sum\nfunc TestSum(t *testing.T) {\n\tfor _, c := range []row{\n"
            + "".join(f'\t\t{{"row of {n}", {n + 500}}},\n' for n in range(300))
            + "\t} {\n\t\tt.Fail()\n\t}\n}\n",
            "sum::TestSum/row_of_150",
        ),
        (
            "sum_test.go",
            "package sum\nfunc TestSum(t *testing.T) {\n\tfor _, c := range []row{\n"
            + "".join(f'\t\t{{"row of {n}", {n + 500}}},\n' for n in range(300))
            + "\t} {\n\t\tt.Run(c.name, func(t *testing.T) { t.Fail() })\n\t}\n}\n",
            "sum::TestSum/row_of_150",
        ),
    ],
    ids=["jest", "go", "go-subtest"],
)
def test_a_row_is_found_by_the_title_in_other_languages(rig, file, code, test):
    made, line = rig({file: code}, test_cmd="true"), code.count("\n") - 1 - file.endswith(".go")
    failure = Failure(type="Error", frames=[Frame(file=file, line=line)])
    dossier, text = request_for(made.workspace, made.runner.suite.masker, {test: failure})
    assert "650" in dossier.tests[0].cases[0].quote and "649" in text and "510" not in text


@pytest.mark.parametrize(
    ("file", "entry", "label"),
    [
        (
            "tests/data/check.test",
            "[case sum{n}]\n\nx\n\n" + "y\n" * 15 + "\n[out]\n{n}00\n\n",
            "check.test::sum77",
        ),
        ("tests/cases.yaml", "- name: n{n}\n" + "  a: b\n" * 8 + "  out: {n}00\n", "n77"),
    ],
    ids=["sections", "yaml"],
)
def test_an_entry_is_shown_to_its_end(rig, file, entry, label):
    code = "@parametrize('c', load('cases.yaml'))\ndef test_it(c):\n    assert run(c)\n"
    made = rig({"tests/test_a.py": code, file: "".join(entry.format(n=n) for n in range(100))})
    failure = Failure(type="Error", frames=[Frame(file="tests/test_a.py", line=3)])
    text = request_for(
        made.workspace, made.runner.suite.masker, {f"tests/test_a.py::test_it[{label}]": failure}
    )[1]
    assert entry.format(n=77) in text and "7000" not in text


def test_a_gap_in_the_evidence_is_told(driven):
    text = request_for(driven.workspace, driven.masker, {}, Evidence(gaps=["out_of_time"]))[1]
    assert "Tracing ran out of time, so the fault may be in code that is not listed." in text


def test_long_lines_are_aligned_at_their_first_difference():
    sides = sides_in(f"Error\nExpected: {'a' * 900}X{'b' * 900}\nReceived: {'a' * 900}Y{'b' * 900}")
    *names, old, new = difference(sides).split("\n")
    assert names == ["--- Expected", "+++ Received"]
    assert old.index("X") == new.index("Y") and len(old) < 250


@pytest.mark.parametrize("form", ['F("x") = "{}", want "{}"', 'got: "{}" want: "{}"'])
def test_values_that_a_test_quotes_are_compared(form):
    start = "same\\n" * 50
    assert difference(sides_in(form.format(f"{start}a", f"{start}b"))).endswith(" same\n-a\n+b")


def test_a_difference_in_white_space_can_be_seen():
    assert difference([("a", "x\ny \n"), ("b", "x\ny\n")]).endswith("-'y '\n+'y'\n ")


def test_a_runners_own_diff_is_not_cut_at_the_line_that_differs():
    same = "\n".join(f"  line {n}" for n in range(300))
    text = shortened(f"Error\n{same}\n- old\n+ new\n{same}", 200)
    assert "  line 299\n- old\n+ new\n  line 0" in text and len(text) <= 200
