"""A project's files as one of its folders sees them, for finding the suite that is kept there."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..workspace.copy import Workspace


@dataclass(frozen=True)
class Folder:
    """It answers as a workspace of that folder would."""

    workspace: Workspace
    path: str = "."
    without: tuple[str, ...] = ()
    """Folders within it that are projects of their own."""

    @property
    def root(self) -> Path:
        return self.workspace.root / self.path

    @property
    def top(self) -> Path:
        return self.workspace.top

    def files(self) -> list[str]:
        return self._files

    def text(self, file: str) -> str:
        return self.workspace.text(self._prefix + file)

    def is_visible(self, file: str) -> bool:
        return self.workspace.is_visible(self._prefix + file)

    def is_test(self, file: str) -> bool:
        return self.workspace.is_test(self._prefix + file)

    @cached_property
    def _files(self) -> list[str]:
        others = tuple(f"{each}/" for each in self.without)
        inside = (file for file in self.workspace.files() if file.startswith(self._prefix))
        return [file.removeprefix(self._prefix) for file in inside if not file.startswith(others)]

    @property
    def _prefix(self) -> str:
        return "" if self.path == "." else f"{self.path}/"
