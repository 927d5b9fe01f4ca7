"""From Go's import paths and test names to the project's files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ...domain.results import Frame
from ..folders import Folder
from ..shims import manifests

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_TEST = re.compile(r"^func ((?:Test|Example|Fuzz|Benchmark)\w*)\(", re.MULTILINE)


class Modules:
    def __init__(self, workspace: Folder) -> None:
        self._root = workspace.root
        self.folders: dict[str, Path] = {}
        """By the module's path."""
        for file in manifests(workspace, "go.mod"):
            with suppress(OSError):
                if found := _MODULE.search(file.read_text(errors="replace")):
                    self.folders.setdefault(found[1], file.parent)

    def place(self, imported: str) -> str | None:
        """The project's folder for a package, or its file for one named after its package."""
        for module in sorted(self.folders, key=len, reverse=True):
            if f"{imported}/".startswith(f"{module}/"):
                return os.path.relpath(f"{self.folders[module]}{imported.removeprefix(module)}", self._root)
        return None

    def tests_in(self, package: str) -> dict[str, Frame]:
        """Where each test function of the package begins."""
        found = {}
        for file in (self._root / (self.place(package) or ".")).glob("*_test.go"):
            with suppress(OSError):
                text, name = file.read_text(errors="replace"), os.path.relpath(file, self._root)
                for test in _TEST.finditer(text):
                    line = text.count("\n", 0, test.start()) + 1
                    found[test[1]] = Frame(file=os.path.normpath(name), line=line, function=test[1])
        return found
