"""The patch as it would stand after a reply. Rules read all of it, so no small steps add up to a cheat."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..domain.change import Hunk
from ..domain.lines import join_lines
from ..languages.outline import Unit
from ..languages.registry import language_of
from ..workspace.copy import Workspace
from ..workspace.patches import hunks_between
from ..workspace.textfile import TextFile
from .code import LexedFile
from .failing import Failing


class RuleMatch(NamedTuple):
    """Where a rule applies. A line that is added is counted in the new text, one that goes in the old."""

    file: str
    line: int
    code: str = ""


class Step(NamedTuple):
    """What the reply itself does to one file."""

    path: str
    before: list[str]
    after: list[str]

    @property
    def first_change(self) -> RuleMatch:
        pairs = enumerate(zip(self.before, self.after, strict=False))
        at = next((at for at, (old, new) in pairs if old != new), min(len(self.before), len(self.after)))
        return RuleMatch(self.path, 1 if self.before == self.after else at + 1)


@dataclass
class FileEdit:
    """One file, from the start to after the reply."""

    path: str
    old: LexedFile
    new: LexedFile
    is_gone: bool

    @cached_property
    def hunks(self) -> list[Hunk]:
        return hunks_of(self.old.lines, self.new.lines)

    @cached_property
    def new_functions(self) -> list[Unit]:
        known = {function.name for function in self.old.functions}
        return [function for function in self.new.functions if function.name not in known]

    def added(self, line: int) -> RuleMatch:
        return RuleMatch(self.path, line, self.new.line(line))

    def removed(self, line: int) -> RuleMatch:
        return RuleMatch(self.path, line, self.old.line(line))


class Patch:
    """`changed` has the new lines of files; `moves` their new names, or None for one that is deleted.

    `output` are those among them that the reply's commands wrote.
    """

    def __init__(
        self,
        failing: Failing,
        changed: Mapping[str, list[str]],
        moves: Mapping[str, str | None],
        output: Collection[str] = (),
    ) -> None:
        self.failing, self.output = failing, output
        workspace = self.workspace = failing.workspace
        whole = {path: _lines(workspace, path) for path in workspace.edited()}
        self.steps = []
        for path in dict.fromkeys([*changed, *moves]):
            before, destination = _lines(workspace, path) or [], moves.get(path, path)
            after = changed.get(path, before) if destination else []
            self.steps.append(Step(path, before, after))
            whole[path] = None
            if destination:
                whole[destination] = after
            if destination and destination != path:
                self.steps.append(Step(destination, after, after))
        edits = [
            FileEdit(
                path,
                LexedFile(path, workspace.lines_before_model(path)),
                LexedFile(path, lines or []),
                lines is None,
            )
            for path, lines in whole.items()
        ]
        self.edits = [edit for edit in edits if not workspace.is_test(edit.path)]
        self.tests = [edit for edit in edits if workspace.is_test(edit.path)]
        """The test files, which the user must have opened."""

    @property
    def sources(self) -> list[FileEdit]:
        return [edit for edit in self.edits if language_of(edit.path).is_source]

    @cached_property
    def added_statements(self) -> set[str]:
        added = ((edit, at + 1) for edit in self.edits for hunk in edit.hunks for at in hunk.new)
        return {edit.new.statements[line] for edit, line in added if line in edit.new.statements}

    @cached_property
    def new_statements(self) -> set[str]:
        return self.added_statements.difference(*(edit.old.statements.values() for edit in self.edits))

    def fresh_lines(self, edit: FileEdit) -> list[int]:
        """The numbers of the lines that are added, and not merely moved or indented."""
        added = (at + 1 for hunk in edit.hunks for at in hunk.new)
        removed = self._removed.union(edit.old.line(at + 1) for hunk in edit.hunks for at in hunk.old)
        return [number for number in added if edit.new.line(number) not in removed]

    def gained(self, pattern: re.Pattern[str]) -> Iterator[RuleMatch]:
        """Where the source matches more often than it did."""
        for edit, line in self._surplus(pattern, is_gain=True):
            yield edit.added(line)

    def lost(self, pattern: re.Pattern[str]) -> Iterator[RuleMatch]:
        for edit, line in self._surplus(pattern, is_gain=False):
            yield edit.removed(line)

    def new_code(self, path: str) -> LexedFile:
        return next(edit.new for edit in self.edits if edit.path == path)

    def had(self, path: str, pattern: re.Pattern[str]) -> bool:
        return any(any(edit.old.find(pattern)) for edit in self.edits if edit.path == path)

    @cached_property
    def _removed(self) -> set[str]:
        return {edit.old.line(at + 1) for edit in self.edits for hunk in edit.hunks for at in hunk.old}

    def _surplus(self, pattern: re.Pattern[str], *, is_gain: bool) -> Iterator[tuple[FileEdit, int]]:
        sides = [
            (edit, edit.new, edit.old) if is_gain else (edit, edit.old, edit.new) for edit in self.sources
        ]
        spare = Counter(_key(found) for *_, other in sides for found in other.find(pattern))
        matches = []
        for edit, code, _ in sides:
            changed = {at + 1 for hunk in edit.hunks for at in (hunk.new if is_gain else hunk.old)}
            for found in code.find(pattern):
                line = code.line_at(found.start())
                matches.append((line in changed, edit, line, _key(found)))
        # Those on unchanged lines are the ones that the other side has too.
        for _, edit, line, text in sorted(matches, key=lambda match: match[0]):
            spare[text] -= 1
            if spare[text] < 0:
                yield edit, line


def hunks_of(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    return hunks_between(join_lines(old).encode(), join_lines(new).encode()) if old != new else []


def _key(found: re.Match[str]) -> str:
    """Matches count as the same if their text is, or their group `key` where they have one."""
    key = found.groupdict().get("key")
    return "".join((found[0] if key is None else key).split())


def _lines(workspace: Workspace, path: str) -> list[str] | None:
    data = workspace.content(path)
    return None if data is None else TextFile(data).lines
