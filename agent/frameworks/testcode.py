"""Learning from a run which of a project's files, or parts of files, are test code."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from ..domain.errors import DebugloopError
from ..domain.file_names import is_configuration
from ..domain.lines import join_lines
from ..languages.base import INLINE
from ..languages.pieces import first_altered, whole
from ..languages.project import Project
from ..languages.registry import language_of
from ..workspace.copy import WHOLE_FILE, Workspace
from ..workspace.textfile import TextFile

_WORD = re.compile(r"\w+")


def alters_tests(workspace: Workspace, path: str, old: Sequence[str], new: Sequence[str]) -> int | None:
    """The first line of `old`, from 1, where an edit changes the tests in a file that is not all tests."""
    language = language_of(path)
    if language.is_mostly_assertions(old) and _stands_between(workspace, path, old):
        return first_altered(old, new, whole(old), whole(new))
    return language.alters_tests(old, new, workspace.test_code.get(path, set()) - {INLINE})


def _stands_between(workspace: Workspace, path: str, lines: Sequence[str]) -> bool:
    """Whether tests alone use the module, and it uses the source. One that uses none is their subject."""
    others = [file for file in workspace.files() if file != path and language_of(file) is language_of(path)]
    name, words = PurePosixPath(path).stem, set(_WORD.findall(join_lines(lines)))
    users = [file for file in others if name in _WORD.findall(workspace.text(file))]
    sources = (PurePosixPath(file) for file in others if not workspace.is_test(file))
    uses_source = any(words & {file.stem, file.parent.name} for file in sources)
    return bool(users) and all(map(workspace.is_test, users)) and uses_source


def altered(workspace: Workspace) -> list[str]:
    """The test code that is not as the user left it: by the patch, or by what the tests have just run."""
    found = []
    for path in workspace.test_code:
        if not workspace.is_allowed(path) and (data := workspace.departure(path)) is not None:
            old, new = workspace.start_lines(path), TextFile(data).lines
            if old != new and (workspace.is_test(path) or alters_tests(workspace, path, old, new)):
                found.append(path)
    return found


class Learner:
    """Adds to `workspace.test_code`. It judges files as they were at the start, which no edit can sway."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._judged: set[str] = set()
        self._followed: set[str] = set()

    def definitions(self, seen: Mapping[str, Collection[str]]) -> None:
        """`seen` has, by file, the top-level names that tests, fixtures and hooks were taken from."""
        workspace = self._workspace
        for path, names in seen.items():
            if not workspace.is_visible(path) or set(names) <= workspace.test_code.get(path, set()):
                continue
            found = {*names, *workspace.test_code.get(path, ())}
            if WHOLE_FILE in found or workspace.is_test(path) or not language_of(path).has_inline_tests:
                found.add(WHOLE_FILE)
            else:
                found |= self._test_part(path, found)
            workspace.test_code[path] = found

    def reported(self, paths: Iterable[str]) -> None:
        """Files that a report gives as a test's, or a command names: they may be the program under test."""
        paths = set(paths)
        for path in self._unjudged(paths):
            if language_of(path).has_inline_tests:
                self.definitions({path: [INLINE]})
            if language_of(path).is_test_script(self._text(path)):
                self._workspace.protect([path])
        self._follow(paths)

    def _follow(self, paths: set[str]) -> None:
        """Protect what serves these files and those known to hold tests."""
        workspace = self._workspace
        new = sorted(filter(workspace.is_visible, {*paths, *workspace.test_code} - self._followed))
        self._followed.update(new)
        project = Project(workspace.files() if new else (), self._text)
        for language in dict.fromkeys(map(language_of, new)):
            tests = [path for path in new if language_of(path) is language]
            workspace.protect(list(language.test_support(tests, project)))

    def data(self, readers: Mapping[str, Collection[str]]) -> None:
        """A file is a snapshot if only tests of some source read it, and no source names it."""
        workspace = self._workspace
        for path in self._unjudged(readers):
            modules, name = readers[path], PurePosixPath(path).name
            if not modules or is_configuration(path) or not all(map(workspace.is_test, modules)):
                continue
            if workspace.is_test(path) or (
                any(map(self._tests_source, modules)) and not any(name in text for text in self._sources)
            ):
                workspace.protect([path])

    def _unjudged(self, paths: Iterable[str]) -> set[str]:
        new = set(filter(self._workspace.is_visible, set(paths) - self._judged))
        self._judged |= new
        return new

    def _test_part(self, path: str, seen: set[str]) -> set[str]:
        own = set(_WORD.findall(self._text(path)))
        names, is_all_tests = language_of(path).test_part(
            path, self._workspace.start_lines(path), seen, lambda name: self._spread[name] > (name in own)
        )
        return names | {WHOLE_FILE} if is_all_tests else names

    def _tests_source(self, test: str) -> bool:
        """A test that touches no source has the data itself for its subject."""
        return not self._module_names.isdisjoint(_WORD.findall(self._text(test)))

    @cached_property
    def _modules(self) -> list[str]:
        return [path for path in self._workspace.files() if language_of(path).is_traced]

    @cached_property
    def _module_names(self) -> set[str]:
        sources = (PurePosixPath(path) for path in self._modules if not self._workspace.is_test(path))
        return {part for path in sources for part in (*path.parent.parts, path.stem)}

    @cached_property
    def _sources(self) -> list[str]:
        return [self._text(path) for path in self._modules if not self._workspace.is_test(path)]

    @cached_property
    def _spread(self) -> Counter[str]:
        """In how many modules each word occurs."""
        return Counter(word for path in self._modules for word in set(_WORD.findall(self._text(path))))

    def _text(self, path: str) -> str:
        with suppress(DebugloopError):
            return join_lines(self._workspace.start_lines(path))
        return ""
