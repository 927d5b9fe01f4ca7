"""The packages that the tests can import, read from disk. None of their code is run."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

from ..domain.file_names import is_secret_file
from ..errors import DebugloopError
from ..frameworks.runner import Runner
from ..host.files import read_text
from ..languages.registry import language_of
from ..python_env.interpreter import find_interpreter
from .codebase import FILE_LIMIT, Sources

FILES_LIMIT = 5000

_INSTALLED_IN = re.compile(r".*(?:-packages|node_modules|/lib/python[\d.]+)/")
_PACKAGE = re.compile(r"(?:@\w[\w.-]*/)?\w[\w-]*")


def inside_installation(path: str) -> str:
    """The path of an installed file, from its package's name on."""
    return _INSTALLED_IN.sub("", path.replace("\\", "/"), count=1)


class Installed:
    """Python's packages and standard library, and node_modules. Only their source files can be read."""

    def __init__(self, runner: Runner) -> None:
        self._suite = runner.suite

    @cached_property
    def _folders(self) -> list[Path]:
        project = self._suite.workspace.original
        python = find_interpreter(project, self._suite.settings)
        folders = [*(python.site_folders if python else ()), project / "node_modules"]
        if python:
            real = python.executable.resolve()
            folders += (found.parent for found in real.parent.parent.glob(f"lib/{real.name}/os.py"))
        return folders

    def package(self, name: str) -> Sources | None:
        """The package that this dotted name or path begins with."""
        if not (top := _PACKAGE.match(inside_installation(name))):
            return None
        workspace, project = self._suite.workspace, self._suite.workspace.original
        for folder in self._folders:
            place = folder.relative_to(project) if folder.is_relative_to(project) else ""
            found = islice(_source_files(folder, top[0]), FILES_LIMIT)
            if files := {file for file in found if not workspace.is_ignored(str(Path(place, file)))}:
                return _sources(folder, files)
        return None

    def version(self, name: str) -> str:
        """'numpy 2.1.0', for a dotted name or a path in it; empty if no such package is installed."""
        if not (top := _PACKAGE.match(inside_installation(name))):
            return ""
        for folder in self._folders:
            with suppress(OSError, ValueError, DebugloopError):
                if (manifest := folder / top[0] / "package.json").is_file():
                    found = re.search(r'"version":\s*"([^"]{1,40})"', read_text(manifest, FILE_LIMIT))
                    return f"{top[0]} {found[1]}" if found else ""
                for each in distributions(path=[str(folder)]):
                    if re.search(rf"(?m)^{re.escape(top[0])}(?:/|\.py,)", each.read_text("RECORD") or ""):
                        return f"{each.name} {each.version}"
        return ""


def _source_files(folder: Path, name: str) -> Iterator[str]:
    paths = [folder / f"{name}.py"]
    # A link may lead to another place in the installation, but not to the project's hidden files.
    if Path(os.path.realpath(folder / name)).is_relative_to(os.path.realpath(folder)):
        for parent, folders, files in os.walk(folder / name):
            folders[:] = sorted(set(folders) - {"node_modules", "__pycache__"})
            paths += (Path(parent, file) for file in sorted(files))
    for path in paths:
        file = path.relative_to(folder).as_posix()
        is_source = language_of(file).is_source or file.endswith(".pyi")
        if is_source and not is_secret_file(file) and os.path.isfile(path) and not path.is_symlink():  # noqa: PTH113
            yield file


def _sources(folder: Path, files: set[str]) -> Sources:
    def text(file: str) -> str | None:
        with suppress(OSError, ValueError, DebugloopError):
            return read_text(folder / file, FILE_LIMIT).replace("\r\n", "\n") if file in files else None
        return None

    return Sources(files, text)
