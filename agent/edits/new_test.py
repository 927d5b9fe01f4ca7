"""From a model's reply to a new test. It may only add, and only test code."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from ..domain.change import ChangeSet, Snippet
from ..domain.file_names import is_configuration, is_shared_setup
from ..domain.lines import join_lines
from ..domain.text import clip
from ..host.refusal import EditRefusedError, Place
from ..languages.outline import IDENTIFIER, Outline
from ..languages.registry import language_of
from ..workspace.copy import Workspace
from ..workspace.textfile import TextFile
from .blocks import apply_block
from .change import PROSE_LIMIT, NoChange, file_change
from .patch import Step
from .paths import editable_content, named_file
from .policy import EditPolicy
from .reply import Block, parse_reply
from .syntax import Toolchain, check_syntax

LINE_LIMIT = 120

_IMPORT = re.compile(r"\s*(?:from \S+ import|import|use|(?:const|let|var) \{.*\} = require)\b")


def new_test(
    workspace: Workspace, reply: str, existing: Collection[str], toolchain: Toolchain | None = None
) -> ChangeSet | NoChange:
    """The change that the reply asks for; it is not made. `existing` are the ids of the suite's tests."""
    parsed = parse_reply(reply, workspace.is_visible)
    if parsed.handover is not None:
        return NoChange.asked_by(parsed)
    if parsed.commands:
        raise EditRefusedError("no_commands")
    if parsed.moves:
        raise EditRefusedError("test_only_adds", path=next(iter(parsed.moves)))
    path, old, new = "", list[str](), list[str]()
    for edit in parsed.edits:
        heading = named_file(workspace, edit.headings, (), creating=True)
        if heading and not path:
            path = heading.path
            old = new = TextFile(editable_content(workspace, path) or b"").lines
        if heading and heading.path != path:
            raise EditRefusedError("test_in_one_file", first=path, second=heading.path)
        if heading or (path and isinstance(edit, Block)):
            new = _with(edit, path, new)
    if new == old:
        raise EditRefusedError("test_not_given")
    is_inline = _check_place(workspace, path)
    change = file_change(workspace, path, new)
    check_syntax([Step(path, old, new)], toolchain)  # The test's run settles any doubt.
    before, after = (language_of(path).outline(path, join_lines(lines)) for lines in (old, new))
    place = Place(path, Step(path, old, new).first_change.line)
    if not _only_adds(change.diff) or _alters(before, after, existing):
        raise EditRefusedError("test_only_adds", place)
    if is_inline and _source_of(before) != _source_of(after):
        raise EditRefusedError("test_outside_tests", place)
    if len(change.added) > LINE_LIMIT:
        raise EditRefusedError("test_too_long", lines=len(change.added), line_limit=LINE_LIMIT)
    return ChangeSet([change], clip(parsed.description, PROSE_LIMIT))


def _with(edit: Block | Snippet, path: str, lines: list[str]) -> list[str]:
    """Code that names no place goes after the other tests, unless it is the whole file again."""
    if isinstance(edit, Block) and "".join(edit.search).strip():
        return apply_block(path, lines, edit)
    code = edit.replace if isinstance(edit, Block) else edit.lines
    if not lines or (code[:1] == lines[:1] and len(code) > len(lines) and lines[-1] in code):
        return code
    code = code[next((at for at, line in enumerate(code) if line.strip()), 0) :]
    is_spaced = "\n\n\n" in join_lines(lines) and not "".join(code[:1])[:1].isspace()
    at = language_of(path).outline(path, join_lines(lines)).place_for(code)
    gap = [""] * (1 + is_spaced) * bool(lines[at - 1].strip())
    return [*lines[:at], *gap, *code, *lines[at:]] if code else lines


def _check_place(workspace: Workspace, path: str) -> bool:
    """Whether it is a source file that holds its own tests. Refuses any file that is for no test."""
    is_new = workspace.content(path) is None
    if is_configuration(path) or is_shared_setup(path) or not language_of(path).is_source:
        raise EditRefusedError("test_outside_tests", path=path)
    if is_new:
        EditPolicy(workspace).check_creation(path)
    if workspace.is_test(path) or (is_new and _is_named_like_tests(workspace, path)):
        return False
    if is_new or not (path in workspace.test_code or language_of(path).tests_beside_source):
        raise EditRefusedError("test_outside_tests", path=path)
    return True


def _is_named_like_tests(workspace: Workspace, path: str) -> bool:
    """A project may have a pattern of its own, such as check_*.py."""

    def marks(file: str) -> set[tuple[object, ...]]:
        place = PurePosixPath(file)
        words = place.stem.replace("-", "_").replace(".", "_").split("_")
        return {(place.parent, place.suffix, end, words[end]) for end in (0, -1) if len(words) > 1}

    return any(marks(path) & marks(file) for file in workspace.test_code if workspace.is_test(file))


def _only_adds(diff: str) -> bool:
    """No line may change, but an import may gain names, since linters object to a second one."""
    lines = diff.partition("\n@@")[2].split("\n")
    removed, added = ([line[1:] for line in lines if line.startswith(mark)] for mark in "-+")
    words = set(IDENTIFIER.findall("\n".join(added)))
    return all(_IMPORT.match(line) and words.issuperset(IDENTIFIER.findall(line)) for line in removed)


def _alters(before: Outline, after: Outline, tests: Collection[str]) -> bool:
    """Whether lines were put inside a function or a test, or a new one hides an old one by its name."""

    def functions(outline: Outline) -> Counter[tuple[str, str]]:
        found = (unit for unit in outline.units if unit.kind == "function")
        return Counter((unit.name, outline.source(unit)) for unit in found)

    def titled(outline: Outline) -> list[Sequence[str]]:
        spans = (outline.titled_test(test, ()) for test in tests if test.startswith(before.file))
        return [outline.lines[span.start - 1 : span.stop - 1] for span in spans if span]

    old, new = functions(before), functions(after)
    names = {name for name, _ in old}
    return bool(old - new) or any(name in names for name, _ in new - old) or titled(before) != titled(after)


def _source_of(outline: Outline) -> list[str]:
    units = (unit for unit in outline.units if not outline.is_test(unit))
    return [text for text in map(outline.source, units) if IDENTIFIER.search(text)]
