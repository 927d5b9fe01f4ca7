"""The files that a model may see, each read and parsed at most once, and which of them lead to which."""

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import Any

from ..domain.file_names import is_test_file
from ..domain.suspects import Suspect
from ..errors import DebugloopError
from ..host.files import MEGABYTE
from ..languages.base import ProjectFiles
from ..languages.outline import Outline, Unit
from ..languages.registry import LANGUAGES, language_of
from ..workspace.copy import Workspace
from ..workspace.vendored import vendored_among

FILE_LIMIT = 2 * MEGABYTE

REACHABLE_FILES = 150

_QUOTED_WORDS = re.compile(r"""["']([\w./ -]{2,200})["']""")
_TEST_AFFIX = re.compile(r"^[Tt]est_?|_?(?:[Tt]ests?|[Ss]pec|IT)$")


class Sources(ProjectFiles):
    """Files to read in: the project's, or those of an installed package."""

    def __init__(self, files: Iterable[str], text: Callable[[str], str | None]) -> None:
        super().__init__(files, text)
        self._outlines: dict[str, Outline | None] = {}
        self._imports: dict[str, list[str]] = {}

    @cached_property
    def sources(self) -> list[str]:
        return sorted(file for file in self.files if language_of(file).is_source)

    def may_suspect(self, file: str) -> bool:
        return file in self.files and not is_test_file(file)

    def sources_first(self) -> list[str]:
        """Every file: the code under test, then the tests, then the rest."""
        sources = set(self.sources)
        return sorted(self.files, key=lambda file: (file not in sources, not self.may_suspect(file), file))

    def outline(self, file: str) -> Outline | None:
        if file not in self._outlines:
            text = self.text(file)
            self._outlines[file] = None if text is None else _outline(file, text)
        return self._outlines[file]

    def imports(self, file: str) -> list[str]:
        """The other files that it names."""
        if file not in self._imports:
            outline = self.outline(file)
            found = language_of(file).imports(outline, self) if outline else ()
            self._imports[file] = [each for each in dict.fromkeys(found) if each != file]
        return self._imports[file]

    def resolve(self, path: str) -> str | None:
        """The one file that a stack frame or a model means by this path, which may be partial."""
        path = path.replace("\\", "/").removeprefix("./")
        if path in self.files:
            return path
        found = self.ending_in(path)
        return found[0] if len(found) == 1 else None


class Codebase(Sources):
    """A view of the tree as it is now: make a new one after an edit."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.files(), self._read)
        self.workspace = workspace

    def may_suspect(self, file: str) -> bool:
        return file in self.files and not (self.workspace.is_protected(file) or self.workspace.is_test(file))

    @cached_property
    def under_test(self) -> list[str]:
        """The source files that may be suspects."""
        return list(filter(self.may_suspect, self.sources))

    def is_vendored(self, file: str) -> bool:
        return file in self._vendored

    def is_own(self, file: str) -> bool:
        """Whether it may be a suspect, and is not vendored."""
        return self.may_suspect(file) and not self.is_vendored(file)

    @cached_property
    def _vendored(self) -> set[str]:
        return vendored_among(self.workspace.original, self.files)

    def is_test(self, unit: Unit) -> bool:
        """Whether a run or its form shows it to be test code, in a file that may be source."""
        outline = self.outline(unit.file)
        is_seen = {unit.name, unit.name.partition(".")[0]} & self.workspace.test_code.get(unit.file, set())
        return bool(is_seen or (outline and outline.is_test(unit)))

    def unit_at(self, file: str, line: int) -> Unit | None:
        outline = self.outline(file)
        return outline.unit_at(line) if outline else None

    def _read(self, file: str) -> str | None:
        """None for a file that is hidden, missing, not text or over the limit."""
        try:
            if file not in self.files or (self.workspace.root / file).stat().st_size > FILE_LIMIT:
                return None
            text = self.workspace.read(file)
        except (OSError, ValueError, DebugloopError):
            return None
        return None if "\0" in text else text


@lru_cache(maxsize=2 * REACHABLE_FILES)
def _outline(file: str, text: str) -> Outline:
    """Each step takes a new view of the tree, in which nearly every file is as it was."""
    return language_of(file).outline(file, text)


def stem(file: str) -> str:
    return PurePosixPath(file).name.partition(".")[0]


def as_suspect(unit: Unit, **evidence: Any) -> Suspect:
    return Suspect(file=unit.file, function=unit.name, start_line=unit.start, end_line=unit.end, **evidence)


def reachable(codebase: Codebase, starts: Iterable[str], hops: int) -> dict[str, int]:
    """The files within `hops` imports of these, each with its distance, nearest first."""
    distances = dict.fromkeys(starts, 0)
    queue = list(distances)
    for file in queue:
        if distances[file] < hops and len(distances) < REACHABLE_FILES:
            for found in codebase.imports(file):
                if found not in distances and len(distances) < REACHABLE_FILES:
                    distances[found] = distances[file] + 1
                    queue.append(found)
    return distances


def subjects_of(codebase: Codebase, test: Outline) -> list[str]:
    """The files that a test file is named after, and the programs that it names in strings."""
    subject = _TEST_AFFIX.sub("", stem(test.file))
    names = language_of(test.file).module_files(subject, posixpath.splitext(test.file)[1])
    found = [file for name in names for file in codebase.ending_in(name)]
    if re.search(r"subprocess|child_process|os\.system|runpy|pexpect", test.text):
        words = dict.fromkeys(" ".join(_QUOTED_WORDS.findall(test.text)).split())
        programs = [language.programs(words, codebase) for language in LANGUAGES]
        for word in words:
            found += codebase.ending_in(word.lstrip("./"))[:1]
            found += (file for started in programs for file in started.get(word, ()))
    return [file for file in dict.fromkeys(found) if codebase.may_suspect(file)]
