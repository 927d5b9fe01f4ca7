import codecs
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from scripted import change

from debugloop.agent.domain.change import ChangeSet
from debugloop.agent.domain.suspects import Suspect
from debugloop.agent.edits.change import EditRefusedError, apply_reply
from debugloop.agent.edits.reply import parse_reply
from debugloop.agent.host.settings import Settings
from debugloop.agent.workspace.copy import Workspace

ENDINGS = st.sampled_from([b"\n", b"\r\n", b"\r"])
FILLER = st.sampled_from([b"", b"same", b"\tsame  ", b"\x0c", "é\u2028".encode(), b"\xff", b"-- a", b"\\ No"])
LINES = st.lists(st.tuples(FILLER.map(lambda text: b"." + text), ENDINGS).map(b"".join), max_size=8)


@settings(max_examples=60)
@given(
    mark=st.sampled_from([b"", codecs.BOM_UTF8]),
    above=LINES,
    below=LINES,
    ending=ENDINGS,
    is_finished=st.booleans(),
    new=st.lists(st.sampled_from(["one", "two words", "+plus"]), min_size=1, max_size=4),
    mode=st.sampled_from([0o644, 0o755, 0o444]),
    name=st.sampled_from(["a.txt", "é/b.txt"]),
)
def test_bytes_outside_a_change_stay_undo_is_exact_and_git_takes_the_patch(
    mark, above, below, ending, is_finished, new, mode, name
):
    def saved(*middle):
        data = mark + b"".join([*above, *(line + ending for line in middle), *below])
        return data if is_finished else data.rstrip(b"\r\n")

    if not below and not is_finished:
        ending = above[-1][len(above[-1].rstrip(b"\r\n")) :] if above else b"\n"
    before, after = saved(b"target"), saved(*map(str.encode, new))
    with TemporaryDirectory() as folder:
        file = Path(folder, name)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(before)
        file.chmod(mode)
        with Workspace.create(Path(folder), Settings()) as copy:
            made = apply_reply(copy, change(name, "target", "\n".join(new)))
            assert (copy.root / name).read_bytes() == after and made.lines_changed == len(new)
            assert (copy.root / name).stat().st_mode & 0o777 == mode
            copy.restore()
            assert (copy.root / name).read_bytes() == before and copy.patch() == b""
            copy.restore(made.patch)
            assert (copy.root / name).read_bytes() == after and copy.patch() == made.patch
        subprocess.run(["git", "apply"], cwd=folder, input=made.patch, check=True, capture_output=True)
        assert file.read_bytes() == after


SOURCE = 'import os\nclass A:\n    @property\n    def f(self):\n        "Doc."\n        return 1\nX = 1\n'
NAMES = ["a.py", "a.py::A.f", "a.py::", "`b/c.py`", "../a.py", "a.py/x", "::", ".", "a.py::A.", "test_a.py"]
MARKERS = ["<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "```", "```python", "HANDOVER:", "PLAN:"]
CODE = [
    *SOURCE.split("\n"),
    *(
        "def f(self):",
        "def f(self): return 2",
        "    return 2",
        "        return g()",
        "\treturn 3",
        "def g():",
    ),
    *("X = 2", "X = 2; Y = 3", "from . import g", "from a import *", "class A: X = 3", "  # ...", "(", '"""'),
    *("\\", "\x0c", "    ...", "@x", "class B(A):", "if X:"),
]
PIECES = st.lists(st.sampled_from(NAMES + MARKERS + CODE) | st.text(max_size=8), max_size=12).map("\n".join)
BODY = st.lists(st.sampled_from(CODE), max_size=5).map("\n".join)
EDITS = st.builds(change, st.sampled_from(NAMES), BODY, BODY) | st.builds(
    "{}\n```python\n{}\n```".format, st.sampled_from(["", *NAMES]), BODY
)


@settings(max_examples=400)
@given(PIECES | st.text())
def test_any_text_is_parsed_or_refused(text):
    with suppress(EditRefusedError):
        reply = parse_reply(text)
        assert len(reply.description) <= len(text)


def test_any_reply_is_a_valid_small_change_or_leaves_no_trace(workspace):
    copy = workspace({"a.py": SOURCE, "test_a.py": "X = 1\n"})
    outcomes = set()

    @settings(max_examples=500, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(EDITS | PIECES, min_size=1, max_size=2).map("\n".join))
    @example("HANDOVER: the test is wrong")
    def check(reply):
        try:
            made = apply_reply(copy, reply, [Suspect(file="a.py", function="A.f", start_line=3, end_line=6)])
        except EditRefusedError as refusal:
            made = refusal
        outcomes.add(type(made).__name__)
        if isinstance(made, ChangeSet):
            assert made.file != "test_a.py" and made.lines_changed <= 10
            if made.file.endswith(".py"):
                compile(copy.content(made.file), made.file, "exec")
            copy.restore()
        assert copy.patch() == b"" and copy.read("a.py") == SOURCE

    check()
    assert outcomes == {"ChangeSet", "EditRefusedError", "NoChange"}
