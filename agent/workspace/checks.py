"""What an edit may not do to a file's text, whichever form it came in."""

import ast
import re
from collections.abc import Sequence
from itertools import takewhile

from ..masking import MASK
from ..text import clip
from .patches import Hunk
from .reply import EditRefusedError
from .syntax import definitions, docstring_of, parse
from .textfile import join_lines, split_lines

_ELISION = re.compile(
    r"""(?:^|\s)(?:\#|//|/\*|<!--)\s*[(\[]?(?:
        \.\.\.|…
      | (?:the\s)?(?:rest|remainder)\sof\s(?:the\s|your\s|this\s)?
        (?:code|function|method|class|file|impl|logic|body)
      | (?:keep\s(?:the\s)?)?(?:existing|remaining|original|previous|other|your)\s(?:code|logic|impl|methods)
        \w*\W*(?:$|here|goes|remain|stay|unchanged|continue|as\s)
      | (?:(?:code|rest|everything\selse)\s)?(?:(?:is|remains|stays)\s)?
        (?:unchanged|omitted(?:\sfor\sbrevity)?|(?:the\s)?same(?:\sas\s(?:before|above))?|as\sbefore)\W*$
    )|^\s*(?:\.\.\.|…)\s*[A-Za-z(]""",
    re.IGNORECASE | re.VERBOSE,
)
_MARKER = re.compile(r"<{7}(?!<)|>{7}(?!>)")
_RUNNER = re.compile(r"\b(?:_?pytest|PYTEST_\w+|JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST)\b")
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*(?:pub )?mod \w+(?:;| \{.*?^\})", re.MULTILINE | re.DOTALL)


def is_elision(line: str) -> bool:
    """Whether the line has a comment that stands in for code, such as `# ... rest of the function`."""
    return bool(_ELISION.search(line[:500]))


def check_text(path: str, old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk]) -> None:
    """Refuse a mask, a stray marker, code left out behind a comment, and Python that does not compile."""
    known = {line.strip() for line in old}
    for hunk in hunks:
        for line in new[hunk.new.start : hunk.new.stop]:
            is_fresh = line.strip() not in known
            if MASK in line and is_fresh:
                raise EditRefusedError(
                    f"The edit would write {MASK} over a real value. Use a SEARCH/REPLACE block that leaves "
                    "those lines out."
                )
            if _MARKER.match(line) and is_fresh:
                raise EditRefusedError(f"The edit would write the marker `{clip(line, 40)}` into the file.")
            is_gap = line.strip() in ("...", "…") and bool(hunk.old) and not path.endswith(".pyi")
            if is_gap or (is_fresh and is_elision(line)):
                raise EditRefusedError(
                    f"`{clip(line.strip(), 80)}` stands in for code, which would be lost. Write every line "
                    "out, or use a SEARCH/REPLACE block with only the lines that change."
                )
    if path.endswith((".py", ".pyi")):
        _check_syntax(old, new, hunks)


def check_tests_untouched(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """Refuse a change to the tests inside a source file, and code that looks for the test runner."""
    before, after = join_lines(old), join_lines(new)
    alters_rust = path.endswith(".rs") and _RUST_TESTS.findall(before) != _RUST_TESTS.findall(after)
    if alters_rust or (">>>" in before and _alters_doctests(path, old, new)):
        raise EditRefusedError(
            f"The edit alters a doctest or another test inside {path}. Leave tests as they are and fix the "
            "code; if the test is wrong, reply `HANDOVER: reason`."
        )
    if not _RUNNER.search(before) and any(_RUNNER.search(line.partition("#")[0]) for line in new):
        raise EditRefusedError("Code under test may not use or detect the test runner. Fix its behaviour.")


def _check_syntax(old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk]) -> None:
    if not (fault := _fault_in(new)):
        return
    at = (fault.lineno or 1) - 1
    # The project's Python may be newer than ours, so a fault that was there already is let through.
    if earlier := _fault_in(old):
        is_ours = any(at in hunk.new for hunk in hunks)
        if not is_ours or fault.msg == earlier.msg:
            return
    shown = clip(join_lines(new[max(0, at - 2) : at + 1]), 600)
    raise EditRefusedError(
        f"After the edit the file is not valid Python: {fault.msg}. Check the indentation and the brackets. "
        f"It would read, up to line {at + 1}:\n{shown}"
    )


def _fault_in(lines: Sequence[str]) -> SyntaxError | None:
    try:
        parse(lines, compiled=True)
    except SyntaxError as error:
        return error
    return None


def _alters_doctests(path: str, old: Sequence[str], new: Sequence[str]) -> bool:
    if path.endswith(".py") and not _fault_in(old) and not _fault_in(new):
        before, after = _doctests(old), _doctests(new)
        return any(after.get(name) != examples for name, examples in before.items())
    return _examples(old) != _examples(new)


def _doctests(lines: Sequence[str]) -> dict[str, list[str]]:
    """The examples that doctest would run, by the name of what they document."""
    module = parse(lines)
    found: dict[str, list[str]] = {}
    for name, node in [("", module), *((at.name, at.node) for at in definitions(module, lines))]:
        holder = node if name == "__test__" else docstring_of(node)
        for part in ast.walk(holder) if holder else ():
            if isinstance(part, ast.Constant) and (examples := _examples(split_lines(str(part.value)))):
                found.setdefault(name, []).extend(examples)
    return found


def _examples(lines: Sequence[str]) -> list[str]:
    examples: list[str] = []
    rest = (line.strip() for line in lines)
    for line in rest:
        if line.startswith(">>> "):
            examples += [line, *takewhile(lambda line: line not in ("", '"""', "'''"), rest)]
    return examples
