"""The files of a workspace that a model may see, each read and parsed at most once."""

from collections import defaultdict
from functools import cached_property
from pathlib import PurePosixPath

from ..errors import DebugloopError
from ..files import MEGABYTE
from ..workspace.copy import Workspace
from ..workspace.guards import is_test_file
from .outline import Outline

FILE_LIMIT = 2 * MEGABYTE
SCRIPT_SUFFIXES = (".js", ".ts", ".mjs", ".cjs", ".jsx", ".tsx", ".mts", ".cts", ".vue", ".svelte")
SOURCE_SUFFIXES = (
    *SCRIPT_SUFFIXES,
    *(".py", ".pyx", ".go", ".java", ".kt", ".scala", ".rs", ".rb", ".php", ".swift", ".sh"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cs"),
)


class Codebase:
    """A view of the tree as it is now: make a new one after an edit."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._outlines: dict[str, Outline | None] = {}

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(self.workspace.files())

    @cached_property
    def sources(self) -> list[str]:
        return sorted(file for file in self.files if file.endswith(SOURCE_SUFFIXES))

    def may_suspect(self, file: str) -> bool:
        return file in self.files and not self.workspace.is_protected(file) and not is_test_file(file)

    def text(self, file: str) -> str | None:
        """None for a file that is hidden, missing, not text or over the limit."""
        try:
            if file not in self.files or (self.workspace.root / file).stat().st_size > FILE_LIMIT:
                return None
            text = self.workspace.read(file)
        except (OSError, ValueError, DebugloopError):
            return None
        return None if "\0" in text else text

    def outline(self, file: str) -> Outline | None:
        if file not in self._outlines:
            text = self.text(file)
            self._outlines[file] = None if text is None else Outline(file, text)
        return self._outlines[file]

    def ending_in(self, tail: str) -> list[str]:
        """The files whose last path components are these, shortest first."""
        named = self._by_name.get(tail.rpartition("/")[2], [])
        return [file for file in named if f"/{file}".endswith(f"/{tail}")]

    def resolve(self, path: str) -> str | None:
        """The one file that a stack frame or a model means by this path, which may be partial."""
        path = path.replace("\\", "/").removeprefix("./")
        if path in self.files:
            return path
        found = self.ending_in(path)
        return found[0] if len(found) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for file in sorted(self.files, key=lambda file: (len(file), file)):
            named[file.rpartition("/")[2]].append(file)
        return named


def stem(file: str) -> str:
    return PurePosixPath(file).name.partition(".")[0]
