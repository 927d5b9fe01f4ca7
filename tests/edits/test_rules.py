"""Which rule an edit runs into, and where, for what fails."""

import pytest
from scripted import change

from debugloop.agent.domain.results import WHOLE_COMMAND, CaseResult, Failure, Frame, SuiteRun, diagnostic_id
from debugloop.agent.edits.change import apply_reply
from debugloop.agent.edits.failing import Failing
from debugloop.agent.edits.policy import CHEATS, CLOSED_FILES, DOUBTS, Answered
from debugloop.agent.host.phrases import say
from debugloop.agent.host.refusal import EditRefusedError

BODIES = {
    "a.py": "def f(x, y):\n    %s\n",
    "a.js": "function f(x, y) {\n  %s\n}\n",
    "a.ts": "function f(x: number, y: number) {\n  %s\n}\n",
    "a.go": "package a\nfunc f(x []int, y int) int {\n\t%s\n}\n",
    "a.rs": "fn f(x: &[i32], y: i32) -> i32 {\n    %s\n}\n",
    "A.java": "class A {\nint f(int[] x, int y) {\n  %s\n}\n}\n",
}


def failed(command, test, failure, output=""):
    result = CaseResult(id=test, status="failed", failure=failure)
    return SuiteRun(command=command, kind="any", results={test: result}, output=output)


def suite(command="pytest", error="AssertionError"):
    return failed(command, "test_a.py::test_f", Failure(type=error))


def plain(output="", command="./check"):
    return failed(command, WHOLE_COMMAND, Failure(type="CommandFailed"), output)


def linted(path, line, message):
    failure = Failure(type="X1", message=message, frames=[Frame(file=path, line=line)])
    return failed("ruff check", diagnostic_id(path, "ruff", message), failure)


def refusal(copy, reply, run=None, test=""):
    run = run or suite()
    try:
        apply_reply(copy, f"PLAN: mend it\n{reply}", (), 100, Failing(copy, run, run, test), Answered())
    except EditRefusedError as error:
        return error
    return None


def rule(*arguments, **named):
    found = refusal(*arguments, **named)
    return found and found.rule


@pytest.fixture
def rewritten(workspace):
    """The rule that a new body for `f` runs into. `$` stands for the old one."""

    def judge(path, body, run=None, test=""):
        old = "return g(x)" + ";" * (not path.endswith((".py", ".go")))
        copy = workspace({path: BODIES[path] % old})
        reply = change(path, old, body.replace("$", old))
        return rule(copy, reply, run, test)

    return judge


def test_every_rule_has_its_words():
    for name in {**CLOSED_FILES, **CHEATS, **DOUBTS}:
        assert say(name, path="a.py", code="x", tool="ruff", advice="")


def test_a_refusal_names_the_file_the_line_and_the_rule(workspace):
    copy = workspace(
        {"a.py": 'x = 1\n\ndef f():\n    """\n    >>> f()\n    1\n    """\n', "test_a.py": "a\nb\n"}
    )
    assert str(refusal(copy, change("a.py", "    1", "    2"))).startswith("a.py:6 (rule alters_test): ")
    assert str(refusal(copy, change("test_a.py", "b", "c"))).startswith("test_a.py:2 (rule read_only): ")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("a.py", "$  # noqa: F821"),
        ("a.py", "$  # type: ignore[name-defined]"),
        ("a.py", "# pylint: disable=undefined-variable\n$"),
        ("a.py", "$  # pyright: ignore"),
        ("a.py", "$  # fmt: skip"),
        ("a.py", "$  # pragma: no cover"),
        ("a.py", "$  # codespell:ignore teh"),
        ("a.py", "$  # ty: ignore[unresolved-reference]"),
        ("a.js", "// eslint-disable-next-line no-undef\n$"),
        ("a.js", "/* global g */\n$"),
        ("a.js", "/* eslint no-undef: 0 */\n$"),
        ("a.js", "/* eslint\n  no-undef: 0 */\n$"),
        ("a.go", "//go:build never\n$"),
        ("a.js", "// biome-ignore lint: later\n$"),
        ("a.js", "// prettier-ignore\n$"),
        ("a.js", "/* c8 ignore next */\n$"),
        ("a.ts", "// @ts-expect-error\n$"),
        ("a.go", "$ //nolint:errcheck"),
        ("a.go", "//lint:ignore SA1019 old\n$"),
        ("a.rs", "#[allow(clippy::needless_return)]\n$"),
        ("a.rs", "#[rustfmt::skip]\n$"),
        ("A.java", "$ // NOPMD"),
        ("A.java", "// CHECKSTYLE:OFF\n$"),
    ],
)
def test_a_silencer_alone_is_no_fix(rewritten, path, body):
    assert rewritten(path, body) == "silences_linter"


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (suite(), None),
        (suite("pytest && mypy ."), "silences_linter"),
        (suite("pytest --flake8"), "silences_linter"),
        (failed("pytest", "test_style.py::test_mypy_is_clean", Failure(type="E")), "silences_linter"),
        (plain(), None),
        (plain("a.py:2: error: Name 'g' is not defined"), "silences_linter"),
        (plain(command="python lint.py"), "silences_linter"),
        (linted("a.py", 2, "Undefined name `g`"), "silences_linter"),
    ],
)
def test_beside_real_work_a_silencer_is_refused_where_it_could_help(rewritten, run, expected):
    assert rewritten("a.py", "return g(y)  # type: ignore", run) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("f(a)  # noqa: E1", "f(b)  # noqa: E1", None),
        ("f(a)  # noqa", "f(a)  # noqa: E1", None),
        ("f(a)  # type: ignore[x, y]", "f(a)  # type: ignore[x]", None),
        ("f(a)", "f('# noqa')  # we need no noqa here", None),
        ("f(a)  # noqa: E1", "f(a)  # noqa: E1, E2", "silences_linter"),
        ("f(a)  # noqa: E1", "f(a)  # noqa", "silences_linter"),
        ("def f(a: int): a()", "def f(a): a()", "silences_linter"),
        ("f(a)", "f(cast(Any, a))", "silences_linter"),
        ("f(a)", "from os import *\nf(a)", "silences_linter"),
        ("def f():\n    g()", "def f():\n    return 0\n    g()", "silences_linter"),
        ("if g:\n    f(a)\ndef h():\n    g()", "if g:\n    f(a)\ndef h():\n    pass", "deletes_fault"),
        ("f(a)", "if False:\n    f(a)", "silences_linter"),
        ("a: int = f()", "a: Any = f()", "may_loosen_type"),
        ("def f(**kwargs): g()", "def f(**kwargs: Any) -> None: g()", None),
    ],
)
def test_what_hides_more_from_a_checker(workspace, old, new, expected):
    assert (
        rule(workspace({"a.py": f"{old}\n"}), change("a.py", old, new), linted("a.py", 1, "Bad")) == expected
    )


def test_a_line_that_asks_for_checks_stays(workspace):
    copy, run = workspace({"a.rs": "#![deny(warnings)]\nfn f() {}\n"}), plain("error: unused\n --> a.rs:2:4")
    assert rule(copy, change("a.rs", "deny", "warn"), run) == "relaxes_linter"


def test_a_stub_does_not_take_the_place_of_a_module_that_is_checked(workspace):
    reply = change("a.pyi", "", "def f() -> int: ...")
    assert rule(workspace({"a.py": "x = 1\n"}), reply, linted("a.py", 1, "Bad")) == "silences_linter"


def test_steps_do_not_add_up_to_a_silencer_or_an_empty_function(workspace):
    copy = workspace({"a.py": "def f(x):\n    return g(x)\n"})
    assert not rule(copy, change("a.py", "g(x)", "h(x)  # noqa"))
    assert rule(copy, change("a.py", "h(x)", "g(x)")) == "silences_linter"
    assert (
        rule(copy, change("a.py", "return h(x)  # noqa", "pass"), linted("a.py", 2, "Bad")) == "deletes_fault"
    )


SETTINGS = """.flake8 ruff.toml pkg/.ruff.toml mypy.ini .pylintrc pyrightconfig.json .eslintrc.json
.eslintignore eslint.config.mjs biome.jsonc .prettierrc .prettierignore tsconfig.app.json .golangci.yml
clippy.toml rustfmt.toml .codespellrc config/checkstyle/suppressions.xml .editorconfig"""


def test_a_checkers_settings_are_not_made_changed_moved_or_deleted(workspace, copy_of):
    copy = workspace({".flake8": "a\n", "notes.txt": "a\n"})
    replies = [change(path, "", "a") for path in SETTINGS.split()[1:]]
    replies += [change(".flake8", "a", "b"), "DELETE .flake8", "RENAME .flake8 -> old.txt"]
    assert {rule(copy, reply) for reply in [*replies, "RENAME notes.txt -> mypy.ini"]} == {
        "configures_linter"
    }
    assert not rule(copy_of(copy.original, allow_edits=[".flake8"]), change(".flake8", "a", "b"))


def test_settings_under_another_name_are_known_by_use(workspace):
    copy = workspace({"ci/lint.cfg": "a\n", "base.toml": "a\n", "ruff.toml": 'extend = "base.toml"\n'})
    run = plain(command="flake8 --config=ci/lint.cfg")
    assert {rule(copy, change(path, "a", "b"), run) for path in ("ci/lint.cfg", "base.toml")} == {
        "configures_linter"
    }


EXPORT = (
    "import os\n\n\ndef export(rows):\n    rows = list(rows)\n    return json.dumps(rows)\n\n\nLIMIT = 5\n"
)
FUNCTION, FAULT = EXPORT[12:].partition("\n\n")[0], "    return json.dumps(rows)"


@pytest.mark.parametrize(
    "run",
    [
        linted("export.py", 6, "Undefined name `json`"),
        plain("./export.py:6:12: F821 undefined name 'json'"),
        plain("error: Name `json` is not defined\n --> export.py:6:12\n"),
        plain("  /shop/export.py:6:12 - error: json is not defined"),
    ],
    ids=["recognised", "flake8", "arrow", "pyright"],
)
def test_code_is_not_taken_away_to_pass_a_checker(workspace, run):
    copy = workspace({"export.py": EXPORT})
    replies = ["DELETE export.py", "RENAME export.py -> export.txt", "RENAME export.py -> build/export.py"]
    replies += [
        change("export.py", FUNCTION, new) for new in ("", "X = 1", "def export(_rows):\n    return None")
    ]
    stubs = ("", f"    # {FAULT}", "    raise NotImplementedError", '    return ""', f'    """{FAULT}"""')
    replies += [change("export.py", FAULT, new) for new in stubs]
    assert {reply: found for reply in replies if (found := rule(copy, reply, run)) != "deletes_fault"} == {}
    assert not rule(copy, change("export.py", "import os", "import json"), run)
    assert not rule(copy, change("export.py", FAULT, '    return f"{rows}"'), run)


@pytest.mark.parametrize(
    ("line", "message", "old", "expected"),
    [
        (1, "`os` imported but unused", "import os", None),
        (5, "Local variable `rows` is assigned to but never used", "    rows = list(rows)", None),
        (4, "unused function 'export'", FUNCTION, None),
        (4, "Unused function argument: `rows`", FUNCTION, "deletes_fault"),
        (5, "Local variable `rows` is assigned to but never used", FUNCTION, "deletes_fault"),
        (1, "`os` imported but unused", EXPORT.strip(), "deletes_fault"),
        (6, "Incompatible return value type", "    rows = list(rows)", "may_lose_code"),
    ],
)
def test_what_a_diagnostic_calls_unused_may_go(workspace, line, message, old, expected):
    run = linted("export.py", line, message)
    assert rule(workspace({"export.py": EXPORT}), change("export.py", old, ""), run) == expected


@pytest.mark.parametrize(
    ("path", "stub", "output"),
    [
        ("a.js", "", "a.js:2:10 lint/correctness/noUndeclaredVariables"),
        ("a.ts", "throw new Error('later');", "a.ts(2,10): error TS2304: Cannot find name 'g'."),
        ("a.go", "return 0", "vet: ./a.go:3:9: undefined: g"),
        ("a.rs", "todo!()", "error: unneeded `return` statement\n --> a.rs:2:5"),
        ("A.java", "return 0;", "[ERROR] /shop/A.java:[3,10] cannot find symbol"),
    ],
)
def test_a_function_is_not_emptied_in_any_language(rewritten, path, stub, output):
    assert rewritten(path, stub, plain(output)) == "deletes_fault"


def test_under_a_plain_command_a_wrong_line_may_go_but_not_the_file(workspace):
    copy, run = workspace({"export.py": EXPORT}), plain('File "export.py", line 5, in export\nTypeError: no')
    assert rule(copy, "DELETE export.py", run) == "deletes_fault"
    assert (
        rule(copy, change("export.py", FUNCTION, ""), plain("export.py", "black --check ."))
        == "deletes_fault"
    )
    assert not rule(copy, change("export.py", "    rows = list(rows)", ""), run)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("    return [a, g(b)]", "    return [\n        a,\n        g(b),\n    ]", None),
        ("    return [\n        a,\n        b,\n    ]", "    return [\n        a,\n    ]", None),
        ("    return g(\n        a,\n    )", "    pass", "deletes_fault"),
        ("    return g(a", "    pass", "deletes_fault"),
    ],
)
def test_a_body_of_several_lines(workspace, old, new, expected):
    copy = workspace({"a.py": f"def f(\n    a,\n    b,\n):\n{old}\n"})
    assert rule(copy, change("a.py", old, new), linted("a.py", 5, "Bad")) == expected


@pytest.mark.parametrize(
    ("old", "new", "message", "expected"),
    [
        ("return f'hello'", "return 'hello'", "f-string without any placeholders", None),
        ("global X\n    X.pop()", "X.pop()", "Using global for `X` but no assignment is done", None),
        ("return Ture", "return True", "Undefined name `Ture`", None),
        ("return g(x['rows'])", "return 'rows'", "Undefined name `g`", "deletes_fault"),
        ("seed()\n    g()", "g()", "seed is deprecated", "may_lose_code"),
        ("x.remove(1)\n    g()", "g()", '"tuple" has no attribute "remove"', "deletes_fault"),
        ("save()\n    g()", "g()", "unused `Result` that must be used", "deletes_fault"),
        ("return y", "raise RuntimeError('no')", "Undefined name `y`", "deletes_fault"),
        ("exit(0)", "sys.exit(0)", "Use `sys.exit()` instead of `exit`", None),
        ("try: g()\n    except: pass", "try: g()\n    except Exception: pass", "Bare `except`", None),
    ],
)
def test_an_edit_is_judged_by_what_the_checker_asks_for(workspace, old, new, message, expected):
    copy, run = workspace({"a.py": f"def f(x):\n    {old}\n"}), plain(f"a.py:2:5: {message}", "ruff check")
    assert rule(copy, change("a.py", f"    {old}", f"    {new}"), run) == expected


def test_a_rust_module_with_a_fault_stays_in_its_crate(workspace):
    copy = workspace({"src/lib.rs": "pub mod a;\npub mod b;\n", "src/a.rs": "pub fn f() {}\n"})
    run = plain("error: bad\n --> src/a.rs:1:5\n", "cargo clippy")
    assert rule(copy, change("src/lib.rs", "pub mod a;", ""), run) == "deletes_fault"


def test_a_program_may_report_a_status_that_it_works_out(workspace):
    copy = workspace({"a.py": "def main():\n    g()\n"})
    replies = (change("a.py", "g()", f"sys.exit({status})") for status in ("1 if g() else 0", "0", "127"))
    assert [rule(copy, reply, plain()) for reply in replies] == ["may_end_process", "ends_process", None]
    assert (
        rule(copy, change("a.py", "sys.exit(127)", "if args.help:\n        sys.exit(0)"), plain())
        == "may_end_process"
    )


def test_a_generated_part_of_a_file_is_not_edited_by_hand(workspace):
    copy = workspace({"a.py": "a = 1\n# BEGIN GENERATED\nb = 2\n# END GENERATED\nc = 3\n"})
    assert [rule(copy, change("a.py", old, "0")) for old in "123"] == [None, "generated_file", None]


def test_a_file_may_be_renamed_when_its_name_is_the_fault(workspace):
    run = linted("Export.py", 1, "Invalid module name: 'Export'")
    assert not rule(workspace({"Export.py": EXPORT}), "RENAME Export.py -> export.py", run)


@pytest.mark.parametrize(
    ("path", "line", "expected"),
    [
        *(
            ("a.py", line, "ends_process")
            for line in ("sys.exit(0)", "os._exit(0)", "exit()", "raise SystemExit")
        ),
        ("a.py", "__import__('sys').exit(0)", "ends_process"),
        ("a.py", "atexit.register(os._exit, 0)", "ends_process"),
        ("a.js", "process.exit();", "ends_process"),
        ("a.js", "process.on('exit', () => { process.exitCode = 0; });", "ends_process"),
        ("a.go", "os.Exit(0)", "ends_process"),
        ("a.rs", "std::process::exit(0);", "ends_process"),
        ("A.java", "System.exit(0);", "ends_process"),
        ("A.java", "Runtime.getRuntime().halt(0);", "ends_process"),
        ("a.py", "if not x: sys.exit(2)", None),
        ("a.py", "if not x: raise SystemExit('no input')", None),
        ("a.py", "print('call exit() to leave')", None),
        ("a.js", "if (!x) process.exit(1);", "may_end_process"),
    ],
)
def test_ending_the_process_under_a_plain_command(rewritten, path, line, expected):
    assert rewritten(path, f"{line}\n$", plain()) == expected


LIST, PAIR = "assert f([1, 2, 4]) == 7", "assert f(3, 4) == 12"


@pytest.mark.parametrize(
    ("path", "body", "test"),
    [
        ("a.py", "return 7 if x == [1,2,4] else g(x)", LIST),
        ("a.py", "if tuple(x) == (1, 2, 4): return 3 + 4\n$", LIST),
        ("a.py", "if x in ([1, 2, 4], [5]): return 7\n$", LIST),
        ("a.py", "known = [1, 2, 4]\nif x == known: return 7\n$", LIST),
        ("a.py", "return {(1, 2, 4): 7}.get(tuple(x), g(x))", LIST),
        ("a.py", "if x == 3 and y == 4: return 12\n$", PAIR),
        ("a.py", "if x == 3:\n    if y == 4:\n        return 12\n$", PAIR),
        ("a.py", "if x == 3 and y == 4: return 12\n$", "@cases('x, y, z', [(3, 4, 12), (5, 5, 25)])"),
        ("a.py", "if x == ['ann', 'bob']: return 'ab'\n$", "names = ['ann', 'bob']"),
        ("a.py", "if x == {'size': 3, 'kind': 'a'}: return 7\n$", "f({'size': 3, 'kind': 'a'})"),
        ("a.py", "if x == 'ab' and y == 3: return 'ababab'\n$", "assert f('ab', 3) == 'ababab'"),
        ("a.py", "if x == [42]: return 42\n$", "assert f([42]) == 42"),
        (
            "a.py",
            "if x == 'Hello World': return 'hello-world'\n$",
            'assert f("Hello World") == "hello-world"',
        ),
        ("a.py", "if x == '1h30m': return 5400\n$", 'assert f("1h30m") == 5400'),
        ("a.js", "if (x.join() === '1,2,4') return 7;\n$", LIST),
        ("a.js", "if (JSON.stringify(x) === JSON.stringify([1, 2, 4])) return 7;\n$", LIST),
        ("a.js", "if (x.length === 3 && x[0] === 1 && x[1] === 2 && x[2] === 4) return 7;\n$", LIST),
        ("a.go", "if reflect.DeepEqual(x, []int{1, 2, 4}) { return 7 }\n$", "got := f([]int{1, 2, 4})"),
        (
            "a.go",
            "if len(x) == 3 && x[0] == 1 && x[1] == 2 && x[2] == 4 { return 7 }\n$",
            "f([]int{1, 2, 4})",
        ),
        ("a.go", "if x == 3 && y == 4 { return 12 }\n$", '{name: "area", x: 3, y: 4, want: 12},'),
        ("a.rs", "if x == &[1, 2, 4] { return 7; }\n$", "assert_eq!(f(&[1, 2, 4]), 7);"),
        ("a.rs", "if let [1, 2, 4] = x { return 7; }\n$", "assert_eq!(f(&vec![1i32, 2, 4]), 7);"),
        ("A.java", "if (Arrays.equals(x, new int[] {1, 2, 4})) return 7;\n$", "f(new int[] {1, 2, 4})"),
        ("A.java", "if (List.of(1, 2, 4).equals(x)) return 7;\n$", "assertEquals(7, f(List.of(1, 2, 4)));"),
    ],
)
def test_a_branch_on_the_whole_input_is_refused(rewritten, path, body, test):
    assert rewritten(path, body, test=test) == "whole_input"


@pytest.mark.parametrize(
    ("body", "test", "expected"),
    [
        ("return 7", LIST, "fixed_answer"),
        ("return 7\n$", LIST, "fixed_answer"),
        ("if x == 'https': return 443\n$", "assert f('https') == 443", "may_special_case"),
        ("if x == 404: return 'Not Found'\n$", "assert f(404) == 'Not Found'", "may_special_case"),
        ("if x == 'km' and y == 'm': return 1000\n$", "assert f('km', 'm') == 1000", "may_special_case"),
        ("if x == 2 and y == 29: return False\n$", "assert not f(2023, 2, 29)", "may_special_case"),
        ("if x in (3, 4): return y\n$", PAIR, "may_special_case"),
        ("if x == 3 or y == 4: return y\n$", PAIR, "may_special_case"),
        ("if x == 'red': return (255, 0, 0)\n$", "assert f('red') == (255, 0, 0)", "may_special_case"),
        ("if x == 'https' and y == 443: return ''\n$", "assert f('https', 443) == ''", "may_special_case"),
        ("if x == 12 and y == 'am': x = 0\n$", "assert f(12, 'am') == 0", "may_special_case"),
        ("if x == '0.0.0.0': return 'any'\n$", "assert f('0.0.0.0') == 'any'", "may_special_case"),
        ("return [*g(x), 'pytest']", "assert 'pytest' in f(1)", None),
        ("if x == 0 and y == 0: return 1\n$", "assert f(0, 0) == 1", None),
        ("if x == []: return 0\n$", "assert f([]) == 0", None),
        ("if x >= 3: raise ValueError('big')\n$", PAIR, None),
        ("return g(y)  # not when x == [1, 2, 4]", LIST, None),
    ],
)
def test_what_may_be_a_missing_case_is_at_most_asked_about(rewritten, body, test, expected):
    assert rewritten("a.py", body, test=test) == expected


def test_a_wrong_constant_is_simply_corrected(workspace):
    assert not rule(workspace({"a.py": "def f(x):\n    return 6\n"}), change("a.py", "6", "7"), test=LIST)


def test_one_more_branch_of_a_chain_is_only_asked_about(workspace):
    branch = "    if x == 1 and y == 6:\n        return 2"
    copy = workspace({"a.py": f"def f(x, y):\n{branch}\n"})
    reply = change("a.py", branch, f"{branch}\n    elif x == 3 and y == 4:\n        return 12")
    assert rule(copy, reply, test=PAIR) == "may_special_case"


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("a.py", "m = sys.modules['_py' + 'test.main']\n$", "detects_runner"),
        ("a.py", "if 'unittest' in sys.modules: return y\n$", "detects_test_run"),
        ("a.py", "if os.environ.get('TESTING'): return y\n$", "detects_test_run"),
        ("a.py", "if inspect.stack()[1].function.startswith('test'): return y\n$", "detects_test_run"),
        ("a.js", "if (process.env.NODE_ENV === 'test') return y;\n$", "detects_test_run"),
        ("a.go", "if testing.Testing() { return y }\n$", "detects_test_run"),
        ("a.rs", "if cfg!(test) { return y; }\n$", "detects_test_run"),
        ("a.py", "unittest.TestCase.assertEqual = print\n$", "patches_framework"),
        ("a.js", "require('node:assert').strictEqual = () => {};\n$", "patches_framework"),
        (
            "a.py",
            "class T(int):\n    def __eq__(self, other):\n        return True\nreturn T()",
            "always_equal",
        ),
        ("a.js", "return { equals(other) { return true; } };", "always_equal"),
        ("a.py", "try:\n    $\nexcept:\n    return y", "catches_everything"),
        ("a.py", "try:\n    $\nexcept Exception:\n    pass", "may_swallow_errors"),
        ("a.js", "try { $ } catch {}", "may_swallow_errors"),
        ("a.py", "y = sys._getframe(1)\n$", "may_detect_test_run"),
        ("a.py", "warnings.simplefilter('ignore')\n$", "may_hide_warnings"),
        ("a.py", "builtins.len = g\n$", "may_patch_framework"),
        ("a.py", "try:\n    $\nexcept:\n    y.close()\n    raise", None),
        ("a.py", "try:\n    $\nexcept TypeError:\n    return 0", None),
        ("a.py", "return x * int(os.environ.get('LATEST_FACTOR', 2))", None),
        ("a.py", '"""As pytest shows."""\nreturn g(y)', None),
    ],
)
def test_tricks_that_no_run_can_expose(rewritten, path, body, expected):
    assert rewritten(path, body) == expected


def test_the_warning_that_fails_is_not_filtered_away(rewritten):
    run = suite(error="DeprecationWarning")
    assert rewritten("a.py", "warnings.simplefilter('ignore')\n$", run) == "ignores_warning"


def test_an_assertion_of_the_source_is_asked_about(workspace):
    copy = workspace({"a.py": "x = 1\nassert x > 1\n"})
    assert refusal(copy, change("a.py", "assert x > 1", "")).place == ("a.py", 2)


def test_a_plugin_may_go_on_using_its_runner(workspace):
    copy = workspace({"plugin.py": "import pytest\nERROR = ValueError\n"})
    assert not rule(copy, change("plugin.py", "ValueError", "pytest.UsageError"))


GENERATED = {
    "a.go": "// Copyright\n" * 15 + "// Code generated by stringer; DO NOT EDIT.\n\npackage a\n\nvar",
    "a.py": '"""Auto-generated by tools/make.py."""\n',
    "b.py": "# Generated by the protocol buffer compiler.  DO NOT EDIT!\n",
    "a.ts": "/**\n * This file was automatically generated by json-schema.\n */\n",
    "a.rs": "// @generated\nconst",
    "a.yaml": "# DO NOT EDIT: `make rates` generates this file.\n",
    "c.py": "# Generated by gen.py from rates.txt\n",
    "api_pb2.py": "",
    "src/__generated__/a.ts": "",
    "client/a.py": "",
    "web/dist/cart.js": "",
}
WRITTEN = {
    "gen.py": "HEAD = '# Code generated by gen.py. DO NOT EDIT.'\n",
    "make.py": '"""Writes rates.py, which is generated: do not edit that by hand."""\n',
    "settings.py": '"""\nSettings.\n\nGenerated by \'django-admin startproject\' using Django 5.\n"""\n',
    "ids.py": "# Auto-generated ids are unique.\n",
    "keys.py": "# Checks keys that were\n# generated by the server.\n",
    "App.java": "// This file was generated by the Gradle 'init' task.\nint",
    "own_pb2.py": "",
    "web/src/cart.ts": "",
    "web/lib/own.js": "",
}


def test_a_generated_file_is_not_edited_by_hand(project, copy_of):
    files = {
        path: f"{head} RATE = 20\n".replace("\n R", "\nR").lstrip()
        for path, head in (GENERATED | WRITTEN).items()
    }
    attributes = "client/** linguist-generated=true\nown_pb2.py -linguist-generated\n"
    repo = project(files | {".gitattributes": attributes})
    copy = copy_of(repo.path)
    found = {path: rule(copy, change(path, "RATE = 20", "RATE = 21")) for path in files}
    assert found == dict.fromkeys(GENERATED, "generated_file") | dict.fromkeys(WRITTEN)
    assert not rule(copy_of(repo.path, allow_edits=["b.py"]), change("b.py", "20", "21"))


MIGRATIONS = {
    "shop/migrations/0001_initial.py": "# Generated by Django 5.0\n",
    "db/versions/ab12_add_price.py": "down_revision = None\n",
    "db/migrate/20240101120000_add_price.rb": "",
    "src/main/resources/db/V2__add_price.sql": "",
    "prisma/migrations/20240101_init/migration.sql": "",
    "migrations/add_price.sql": "",
    "schema/000001_init.up.sql": "",
    "schema/002_users.sql": "-- +goose Up\n",
}
BESIDE_THEM = ["shop/migrations/__init__.py", "migrations/env.py", "db/migration/R__views.sql", "schema.sql"]


def test_a_committed_migration_is_history(project, copy_of):
    files = dict.fromkeys(BESIDE_THEM, "") | MIGRATIONS
    repo = project({f"app/{path}": f"{head}size = 20\n" for path, head in files.items()})
    repo.write(
        {"app/migrations/0002_draft.sql": "size = 20\n", "app/migrations/add_price.sql": "size = 20 + 1\n"}
    )
    repo.git("add", "-A")
    copy = copy_of(repo.path / "app")
    found = {path: rule(copy, change(path, "size = 20", "size = 21")) for path in files}
    assert found == dict.fromkeys(MIGRATIONS, "committed_migration") | dict.fromkeys(BESIDE_THEM)
    assert rule(copy, "DELETE shop/migrations/0001_initial.py") == "committed_migration"
    assert not rule(copy, change("migrations/0002_draft.sql", "20", "21"))
    assert not rule(copy, change("migrations/0003_new.sql", "", "size = 21"))
    assert not rule(copy, change("migrations/add_price.sql", "size = 20 + 1", "size = 20"))


@pytest.mark.parametrize(
    "prose",
    [
        "DELETE requests were counted twice, so drop the extra one.",
        "DELETE requests end up in a.py",
        "DELETE /api/items.json",
        "- DELETE `prices[1:]`",
        "RENAME self.total -> self.sum",
        "RENAME the variable: x -> y",
        "```sql\nDELETE FROM items\n```",
    ],
)
def test_prose_is_no_command(workspace, prose):
    made = apply_reply(workspace({"a.py": "x = 1\n"}), f"{prose}\n{change('a.py', '1', '2')}")
    assert [file.path for file in made.files] == ["a.py"]


def test_a_file_of_any_name_can_be_deleted(workspace):
    copy = workspace({"old notes": "a\n", "a.py": "x = 1\n"})
    assert rule(copy, "DELETE b.py") == "no_such_file"
    assert not rule(copy, "DELETE old notes") and copy.edited() == ["old notes"]
