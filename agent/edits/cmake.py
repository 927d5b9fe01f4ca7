"""The one edit that a CMake project's build may get: a target gains a source file or a library."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..domain.lines import join_lines
from ..languages.treesitter.imports import C_BODIES, C_HEADERS
from ..workspace.copy import Workspace
from ..workspace.patches import is_inside
from .patch import Step

_TOKEN = re.compile(
    r'(?s)#\[(=*)\[.*?\]\1\]|#[^\n]*|\[(=*)\[.*?\]\2\]|[()]|(?:"(?:\\.|[^"\\])*"|\\.|[^\s()#])+'
)
_LIBRARY = re.compile(r"\w[\w.+-]*(?:::[\w.+-]+)*")
_PATH = re.compile(r"[\w./+-]+")
_LINKS, _EXTENDS = "target_link_libraries", "target_sources"
_TARGETS, _VARIABLES = ("add_library", "add_executable", _EXTENDS), ("set", "list")
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")


class _Command(NamedTuple):
    name: str
    words: list[str]


def only_extends_targets(workspace: Workspace, step: Step) -> bool:
    """Whether every command stays, in its order, and all that is new names source files or libraries."""
    if posixpath.basename(step.path) != "CMakeLists.txt" or not step.before or step.before == step.after:
        return False
    left = list(_commands(step.before))
    for new in _commands(step.after):
        if left and (added := _added(left[0], new)) is not None:
            left.pop(0)
        elif new.name in (_LINKS, _EXTENDS):
            added = new.words[1:]
        else:
            return False
        if not all(_may_gain(workspace, step, new, word) for word in added):
            return False
    return not left


def _added(old: _Command, new: _Command) -> list[str] | None:
    """None unless `new` is `old` with more words."""
    kept, added = list(old.words), []
    for word in new.words:
        if kept[:1] == [word]:
            kept.pop(0)
        else:
            added.append(word)
    return None if kept or (old.name, old.words[:1]) != (new.name, new.words[:1]) else added


def _may_gain(workspace: Workspace, step: Step, command: _Command, word: str) -> bool:
    def placed(word: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(step.path), word))

    if command.name == _LINKS or (command.name == _EXTENDS and word in _SCOPES):
        return bool(_LIBRARY.fullmatch(word))
    file = placed(word)
    if not _PATH.fullmatch(file) or not is_inside(file) or workspace.is_test(file):
        return False
    namesakes = (old for old in _commands(step.before) if old.words[:1] == command.words[:1])
    listed = [placed(each) for old in namesakes for each in old.words if each.endswith(C_BODIES)]
    # A variable that lists no source yet may hold flags, or a test's arguments.
    takes_sources = command.name in _TARGETS or (command.name in _VARIABLES and listed)
    # A new file in a test's own program would be linked in place of the library under test.
    may_stand_in = any(map(workspace.is_test, listed)) and workspace.start_of(file) is None
    return bool(takes_sources) and file.endswith((*C_BODIES, *C_HEADERS)) and not may_stand_in


def _commands(lines: Sequence[str]) -> Iterator[_Command]:
    """What stands outside any command is given as one, so that no text goes unseen."""
    command, depth = _Command("", []), 0
    for token in (found[0] for found in _TOKEN.finditer(join_lines(lines)) if not found[0].startswith("#")):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token != ")":
            yield command
            command = _Command(token.lower(), [])
        elif (depth, token) not in ((1, "("), (0, ")")):
            command.words.append(token)
    yield command
