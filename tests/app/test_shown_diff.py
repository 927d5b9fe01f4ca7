"""Diffs as the pages and the terminal show them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debugloop.agent.domain.shown_diff import diff_lines
from debugloop.agent.workspace.patches import file_patch

ODD = 'a "b"\té\n.py'


def shown(diff):
    return [line.text for line in diff_lines(diff) if line.kind != "hunk"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([("x.py", None, b"")], ["x.py (new, empty)"]),
        ([("a b/x.py", b"", None), ("y", None, b"1\n")], ["a b/x.py (deleted, empty)", "y (new)", "+1"]),
        ([("x", b"1\n", b"")], ["x (emptied)", "-1"]),
        (
            [(ODD, None, b""), (ODD, b"1\n", b"2\n")],
            ['a "b"\té\\n.py (new, empty)', 'a "b"\té\\n.py', "-1", "+2"],
        ),
        ([("x.png", b"\0a", b"\0b")], ["x.png (binary)"]),
        ([("x", b"1\n", b"1")], ["x", "-1", "+1", "\\ No newline at end of file"]),
        ([("x", b"-- a\n", b"++ b\n")], ["x", "--- a", "+++ b"]),
        ([("new", None, b"1\n"), ("old", b"1\n", None)], ["old renamed to new"]),
        ([("old", b"1\n2\n", None), ("new", None, b"1\n3\n")], ["old renamed to new", " 1", "-2", "+3"]),
        ([("old", b"1\n", None), ("new", None, b"2\n")], ["old (deleted)", "-1", "new (new)", "+2"]),
    ],
)
def test_our_patches(files, expected):
    assert shown(b"".join(file_patch(*file) for file in files).decode()) == expected


def test_a_patch_that_git_made(project):
    repo = project({"run": "1\n", "logo": b"\0" * 9, "é old": "2\n", "tail": "3\n4\n"})
    (repo.path / "run").chmod(0o755)
    repo.git("mv", "é old", "é new")
    repo.write({"logo": b"\0\1", "tail": "4\n"})
    expected = ["logo (binary)", "run (mode 100644 to 100755)", "tail", "-3", " 4", "é old renamed to é new"]
    for options in ([], ["--binary"]):
        assert shown(repo.git("diff", "HEAD", "-M", *options)) == expected


def test_a_diff_that_was_cut_short_or_written_by_hand():
    cut = "--- a/x\n+++ b/x\n@@ -1,9 +1,9 @@\n-1\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n-2\n+3\n"
    assert shown(cut) == ["x", "-1", "y", "-2", "+3"]
    assert diff_lines("index it\n-1\n+2") == [
        ("note", "index it", None),
        ("removed", "-1", None),
        ("added", "+2", None),
    ]


STARTS = ["diff --git ", "--- ", "+++ ", "@@ -1 +1 @@", "-", " ", "rename to ", "new file mode ", '--- "\\']


@given(st.lists(st.builds(str.__add__, st.sampled_from(STARTS), st.text('ab/ "\\7é', max_size=5))))
def test_no_text_before_it_hides_a_change(lines):
    assert shown("\n".join([*lines, "diff --git a/x b/x", "@@ -1 +1 @@", "+last"]))[-2:] == ["x", "+last"]
