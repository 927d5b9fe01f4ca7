"""Which line a refusal can name, when an edit changes the tests in a mixed file."""

import pytest

from debugloop.agent.languages.registry import language_of

PYTHON = '''def double(n):
    """Twice as much.

    >>> double(2)
    4
    """
    return n + 2


def test_double():
    given = 3
    assert double(given) == 6
'''
RUST = """pub fn double(n: i32) -> i32 {
    n + 2
}

#[test]
fn doubles() {
    assert_eq!(double(3), 6);
}
"""


@pytest.mark.parametrize(
    ("path", "text", "edits", "line"),
    [
        ("a.py", PYTHON, {"n + 2": "n * 2", "Twice": "Two times"}, None),
        ("a.py", PYTHON, {"    4": "    4\n    >>> double(0)\n    0"}, None),
        ("a.py", PYTHON, {"    >>> ": "    >>> double = abs\n    >>> "}, 4),
        ("a.py", PYTHON, {"Twice": "Two times", "    4": "    5"}, 5),
        ("a.py", PYTHON, {"n + 2": "(\n        n * 2\n    )", "== 6": "== 5"}, 12),
        ("a.py", PYTHON, {"    assert": "    return\n    assert"}, 12),
        ("a.py", PYTHON + "def (\n", {"== 6": "== 5"}, 12),
        ("a.py", PYTHON.replace("test_double()", "test_double(n)"), {"= 3": "= n"}, None),
        ("a.py", PYTHON + "    yield given\n", {"= 3": "= 4"}, None),
        ("a.rs", RUST, {"n + 2": "n * 2"}, None),
        ("a.rs", RUST, {"n + 2": "n + 1", "6)": "4)"}, 7),
        ("a.rs", RUST, {"#[test]\n": "#[test]\n#[ignore]\n"}, 6),
        ("a.md", "Use:\n\n>>> 1 + 1\n2\n", {"Use": "So", "\n2": "\n3"}, 4),
    ],
)
def test_the_first_altered_line_of_test_code_is_given(path, text, edits, line):
    new = text
    for old, replacement in edits.items():
        new = new.replace(old, replacement)
    assert language_of(path).alters_tests(text.splitlines(), new.splitlines(), ()) == line
