"""The files of a workspace that a model may see, each read and parsed at most once."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import PurePosixPath

from ..domain.file_names import is_test_file
from ..errors import DebugloopError
from ..host.files import MEGABYTE
from ..languages.base import ProjectFiles
from ..languages.outline import Outline, Unit
from ..languages.registry import language_of
from ..workspace.copy import Workspace

FILE_LIMIT = 2 * MEGABYTE


class Sources(ProjectFiles):
    """Files to read in: the project's, or those of an installed package."""

    def __init__(self, files: Iterable[str], text: Callable[[str], str | None]) -> None:
        super().__init__(files, text)
        self._outlines: dict[str, Outline | None] = {}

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
            self._outlines[file] = None if text is None else language_of(file).outline(file, text)
        return self._outlines[file]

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


def stem(file: str) -> str:
    return PurePosixPath(file).name.partition(".")[0]
