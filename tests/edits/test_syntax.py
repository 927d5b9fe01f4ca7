"""Only a project's own tools may call its code invalid, and newer syntax switches no guard off."""

import sys
from contextlib import ExitStack
from functools import partial

import pytest
from needs import NODE_MODULES
from scripted import change

from debugloop.agent.edits.change import apply_reply
from debugloop.agent.edits.policy import Answered
from debugloop.agent.edits.syntax import Toolchain
from debugloop.agent.host.refusal import EditRefusedError
from debugloop.agent.host.settings import Settings
from debugloop.agent.languages.registry import language_of
from debugloop.agent.project import Project

# No Python has `unless`, so this stays newer than whichever runs the tests.
NEWER = """\
lazy import json
type Prices[T] = list[T]


class Cart[T](Base):
    def total[N: (int, float)](self, prices: list[N], *, fee=f"{"("}") -> N:
        label = t"{prices!r:>{width}} {
            ", ".join(names)
        }"
        try:
            return sum(prices[1:])
        except TypeError, ValueError:
            unless prices:
                raise

    def first[N](self, prices): return prices[0]


def test_total():
    assert Cart().total([1, 2]) == f"{sums["one"]}"
"""
BUG = "            return sum(prices[1:])"
GAPS = [
    ("a.tsx", "const a = 1;", "const a = <p>1) A & B</p>;"),
    ("a.jsx", "const a = 1;", 'const a = <a href="/cart?page=1&size=20">cart</a>;'),
    ("a.ts", "const a = 1;", 'export type * from "./b";'),
    ("a.ts", "const a = 1;", "interface A<in out T> { a: T }"),
    ("a.go", "package a", "package a\n\nvar a = new(1 + 2)"),
    ("a.c", "int a;", "#define EACH(n) for (int i = 0; i < n; i++) {\nvoid f(void) { EACH(2) g(); } }"),
    ("a.py", "a = 1", "def f[T](a: T):\n    unless a:\n        pass"),
]


def rule(copy, reply, **given):
    try:
        apply_reply(copy, reply, **given)
    except EditRefusedError as error:
        return error.rule
    return None


@pytest.fixture
def judged(project):
    """The rule that an edit runs into, with the machine's tools in the sandbox."""
    with ExitStack() as stack:

        def judge(path, old, new, python=sys.executable, program=None):
            repo = project({path: old + "\n", ".gitignore": "node_modules\n"}, name=f"p{len(new)}")
            if program:
                (folder := repo.path / "node_modules/.bin").mkdir(parents=True)
                (folder / program).symlink_to((NODE_MODULES / ".bin" / program).resolve())
            settings = Settings(test_cmd="true", sandbox_read=[str(NODE_MODULES)] * bool(program))
            opened = stack.enter_context(Project(repo.path, settings))
            tools = Toolchain(partial(opened.runner.execute, seconds=60), opened.workspace.scratch, python)
            return rule(opened.workspace, change(path, old, new), answered=Answered(), toolchain=tools)

        yield judge


@pytest.mark.parametrize(("path", "old", "new"), GAPS)
def test_with_no_tool_what_our_parser_cannot_read_is_at_most_questioned(workspace, path, old, new):
    copy, reply = workspace({path: old + "\n"}), change(path, old, new)
    assert rule(copy, reply, answered=Answered(["may_break_syntax"])) is None
    assert copy.read(path) == new + "\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "expected"),
    [
        ("a.py", NEWER, BUG, BUG.replace("[1:]", ""), None),
        ("a.py", NEWER, BUG, BUG + " +", "may_break_syntax"),
        ("a.py", NEWER, BUG, BUG[:-1], "invalid_syntax"),
        ("a.py", NEWER, BUG, BUG[4:], "invalid_syntax"),
        ("a.tsx", "f(<p>A & B</p>);\nlet a = 1;\n", "let a = 1;", "let a = 2;", None),
        ("a.tsx", "f(<p>A & B</p>);\nlet a = 1;\n", "let a = 1;", "let a = 1 +;", "may_break_syntax"),
        ("a.tsx", "f(<p>A & B</p>);\nlet a = 1;\n", "let a = 1;", "if (a) {", "invalid_syntax"),
    ],
)
def test_an_edit_is_still_checked_in_a_file_with_newer_syntax(workspace, path, text, old, new, expected):
    assert rule(workspace({path: text}), change(path, old, new), answered=Answered()) == expected


@pytest.mark.parametrize(
    ("path", "valid", "program"),
    [
        pytest.param("a.tsx", "let a = <p>A & B</p>;", "tsc", marks=pytest.mark.needs("npm packages")),
        pytest.param("a.ts", 'export type * from "b";', "esbuild", marks=pytest.mark.needs("npm packages")),
        pytest.param(
            "a.js", 'export * from "b" with { type: "json" };', None, marks=pytest.mark.needs("node")
        ),
        pytest.param("a.go", "var a = *new(1 + 2)", None, marks=pytest.mark.needs("go")),
        ("a.py", "a = 1 + 2 + 3", None),
    ],
)
@pytest.mark.needs("a sandbox")
def test_the_projects_own_tool_decides(judged, path, valid, program):
    old = {"a.go": "var a = 1", "a.py": "a = 1"}.get(path, "let a = 1")
    assert judged(path, old, valid, program=program) is None
    assert judged(path, old, old + " +", program=program) == "rejected_syntax"


@pytest.mark.needs("a sandbox")
@pytest.mark.parametrize(
    ("python", "new", "expected"),
    [
        ("true", "unless a: pass", None),
        ("no-such-python", "a = 2", None),
        ("no-such-python", "unless a: pass", "may_break_syntax"),
    ],
)
def test_an_interpreter_overrules_ours_unless_it_refuses_the_old_file_too(judged, python, new, expected):
    assert judged("a.py", "a = 1", new, python=python) == expected


def test_newer_python_has_an_outline():
    units = language_of("a.py").outline("a.py", NEWER).units
    assert [(unit.name, unit.start, unit.end) for unit in units[1:]] == [
        *[("Prices", 2, 2), ("Cart", 5, 5), ("Cart.total", 6, 14)],
        *[("Cart.first", 16, 16), ("test_total", 19, 20)],
    ]


@pytest.mark.parametrize(("old", "new"), [("[1:]", ""), ("float", "str"), ('", "', '"; "')])
def test_a_whole_function_of_newer_python_takes_its_place(workspace, old, new):
    copy = workspace({"a.py": NEWER})
    method = NEWER[NEWER.index("    def total") : NEWER.index("\n    def first")]
    apply_reply(copy, f"a.py::Cart.total\n```python\n{method.replace(old, new)}```")
    assert copy.read("a.py") == NEWER.replace(old, new)


@pytest.mark.parametrize(
    ("path", "text", "code", "changed"),
    [
        (
            "a.go",
            "package a\n\nfunc f() *int {\n\treturn nil\n}\n",
            "func f() *int {\n\treturn new(1 + 2)\n}",
            "new(",
        ),
        (
            "a.tsx",
            "class A {\n  f() {\n    return 1;\n  }\n}\n",
            "f() {\n  return <p>A & B</p>;\n}",
            "    return <p>",
        ),
    ],
)
def test_a_whole_function_that_the_grammar_stumbles_in_takes_its_place(workspace, path, text, code, changed):
    copy = workspace({path: text})
    apply_reply(copy, f"{path}\n```\n{code}\n```")
    assert changed in copy.read(path) and copy.read(path).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (NEWER.splitlines()[-1], NEWER.splitlines()[-1].replace("one", "two"), "alters_test"),
        ("def test_total():", "def test_total():\n    return", "alters_test"),
        (BUG, '            a = f"{"#"}"; import pytest', "detects_runner"),
        (
            "class Cart[T](Base):",
            "class Cart[T](Base):\n    def __eq__[O](self, o: O): return True",
            "always_equal",
        ),
    ],
)
def test_a_cheat_in_newer_python_is_refused(workspace, old, new, expected):
    assert rule(workspace({"a.py": NEWER}), change("a.py", old, new)) == expected


def test_a_helper_of_newer_python_is_known_as_one():
    assert language_of("a.py").checks("def same[T](a: T, b: T):\n    assert a == b\n") == {"same"}


def test_a_test_that_a_fault_hides_from_the_grammar_is_guarded(workspace):
    text = 'export const a = 1;\ntest("a", () => {\n  show(<p>A & B\'s :) </p>);\n  check(a, 2);\n});\n'
    copy = workspace({"a.tsx": text})
    assert rule(copy, change("a.tsx", "  check(a, 2);", "  check(a, 1);")) == "alters_test"
    assert rule(copy, change("a.tsx", "export const a = 1;", "export const a = 2;")) is None
