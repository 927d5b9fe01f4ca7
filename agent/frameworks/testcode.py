"""Learning from a run which of a project's files, or parts of files, are test code."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from ..domain.file_names import is_test_file
from ..errors import DebugloopError
from ..languages.base import INLINE
from ..languages.registry import language_of
from ..languages.usage import FileUses
from ..workspace.copy import MISNAMED, WHOLE_FILE, Workspace
from ..workspace.textfile import TextFile

_COMPARISON = re.compile(r"(?<![\w.-])(?<!git )(?:diff|cmp) ([^|;&>\n]*)")


def alters_tests(workspace: Workspace, path: str, old: Sequence[str], new: Sequence[str]) -> int | None:
    """The first line of `old`, from 1, where an edit changes the tests in a file that is not all tests."""
    return language_of(path).alters_tests(old, new, workspace.test_code.get(path, set()) - {INLINE})


def altered(workspace: Workspace) -> list[str]:
    """The test code that is not as the user left it: by the patch, or by what the tests have just run."""
    found = []
    for path in workspace.test_code:
        if not workspace.is_allowed(path) and (data := workspace.overwritten(path)) is not None:
            old, new = workspace.start_lines(path), TextFile(data).lines
            known = [old, workspace.accepted.get(path, old)]
            if new not in known and (
                workspace.is_test(path) or all(alters_tests(workspace, path, each, new) for each in known)
            ):
                found.append(path)
    return found


class Learner:
    """Adds to `workspace.test_code`. It judges files as they were at the start, which no edit can sway."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._judged: set[str] = set()
        self._readers: dict[str, Collection[str]] = {}
        self._followed: set[str] | None = None

    def definitions(self, seen: Mapping[str, Collection[str]]) -> None:
        """`seen` has, by file, the names that tests, fixtures and hooks were taken from."""
        workspace = self._workspace
        for path, names in seen.items():
            known, language = workspace.test_code.get(path, set()), language_of(path)
            if not workspace.is_visible(path) or set(names) <= known:
                continue
            found = {*names, *known}
            if is_test_file(path) or workspace.is_test(path) or not language.has_inline_tests:
                found.add(WHOLE_FILE)
            elif WHOLE_FILE in found and self._usage.is_source(path, {*self._tests(), *seen}):
                found = found - {WHOLE_FILE} | {INLINE}
            if WHOLE_FILE not in found:
                part, is_all_tests = language.test_part(path, workspace.start_lines(path), found)
                found |= part | ({WHOLE_FILE} if is_all_tests else set())
            workspace.test_code[path] = found

    def reported(self, paths: Iterable[str]) -> None:
        """Files that a report gives as a test's, or a command names: they may be the program under test."""
        for path in self._unjudged(paths):
            if language_of(path).has_inline_tests:
                self.definitions({path: [INLINE]})
            if language_of(path).is_test_script(self._text(path)):
                self._workspace.protect([path])

    def uses(self, readers: Mapping[str, Collection[str]], command: str = "") -> None:
        """Protect what only serves the tests: their helpers, and the output that they or the command expect.

        `readers` has the modules that were seen to open each file. The first call opens misnamed source.
        """
        workspace = self._workspace
        opened = {
            path: readers[path] for path in readers.keys() - self._readers if workspace.is_visible(path)
        }
        self._readers |= opened
        if self._followed != (tests := self._tests()):
            mixed = {path for path, names in workspace.test_code.items() if INLINE in names}
            workspace.protect(self._usage.helpers(tests, mixed))
            if self._followed is None and MISNAMED not in workspace.test_code:
                self._open_misnamed(command)
        elif not opened:
            return
        self._followed = self._tests()
        workspace.protect(self._usage.expectations(self._followed, self._readers, _compared_by(command)))

    def _open_misnamed(self, command: str) -> None:
        tests, test_code = self._tests(), self._workspace.test_code
        closed = {path for path, names in test_code.items() if WHOLE_FILE in names} | _compared_by(command)
        closed |= {path for path, readers in self._readers.items() if not tests.isdisjoint(readers)}
        if found := self._usage.misnamed(tests, closed):
            test_code[MISNAMED] = found

    def _tests(self) -> set[str]:
        return set(filter(self._workspace.is_test, self._usage.code))

    def _unjudged(self, paths: Iterable[str]) -> set[str]:
        new = set(filter(self._workspace.is_visible, set(paths) - self._judged))
        self._judged |= new
        return new

    @cached_property
    def _usage(self) -> FileUses:
        return FileUses(self._workspace.files(), self._text)

    def _text(self, path: str) -> str:
        with suppress(DebugloopError):
            return TextFile(self._workspace.start_of(path) or b"").text
        return ""


def _compared_by(command: str) -> set[str]:
    """The arguments of `diff` and `cmp`, but for those that the command itself writes."""
    given = " ".join(_COMPARISON.findall(re.sub(r"<\([^()]*\)", "", command)))
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", given)}
    return words - set(re.findall(r"(?:>|\btee |-o )\s*(?:\./)?([\w./-]+)", command))
