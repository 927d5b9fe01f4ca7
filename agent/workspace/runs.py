"""Undoing what a run of the tests did to the copy, so that no later run can lean on it."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..host.git import GitError
from .listing import ignored_entries, is_tool_folder, list_files, outside_tool_folders
from .patches import PatchConflictError
from .tree import TreeCopy, remove_file

_PACKAGE_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".tmp")

Entries = Iterator[tuple[str, os.stat_result]]


class RunEffects:
    """Paths are from the top of the copy. `edits` gives our own, which are no effect of a run."""

    def __init__(self, tree: TreeCopy, made: int, edits: Callable[[], Mapping[str, bytes | None]]) -> None:
        self._tree, self._made, self._edits = tree, made, edits
        self._installations: dict[Path, Snapshot] = {}
        self.has_run = False
        """Whether tests have run since the last `undo`."""

    @cached_property
    def ignored(self) -> "Snapshot":
        """Ask for it before the first run."""
        return Snapshot(self._tree.target, self._tree.source, self._made, _ignored)

    def keep_installed(self, folders: Mapping[Path, Path]) -> None:
        """Have `undo` keep node_modules as it is now, and these of ours, each given with the user's."""
        tree = self._tree
        packages = {tree.target / path: tree.source / path for path in tree.packages}
        for ours, theirs in (packages | dict(folders)).items():
            self._installations[ours] = Snapshot(ours, theirs, self._made, self._installed)

    def _installed(self, folder: Path) -> Entries:
        """A folder of dependencies holds the project's copy too, which is put back in other ways."""
        top = str(self._tree.target)
        return _walk(_listed(str(folder)), lambda at: at == top or at.rpartition("/")[2] in _PACKAGE_CACHES)

    def undo(self) -> None:
        """Put back the files and the packages. Caches stay."""
        tree, edits = self._tree, self._edits()
        for snapshot in (*self._installations.values(), self.ignored) if self.has_run else ():
            snapshot.restore()
        self.has_run = False
        for path, data in edits.items():
            with suppress(OSError):
                if (file.read_bytes() if os.path.lexists(file := tree.target / path) else None) == data:
                    continue
            tree.put(path, data)
        for path in tree.files:
            if not tree.is_intact(path) and path not in edits:
                with suppress(PatchConflictError):
                    tree.put(path, tree.as_copied(path), is_undoing=True)
        for path in self.added():
            tree.put(path, None)

    def added(self) -> list[str]:
        """The files that runs have added and git does not ignore."""
        ours, theirs = self._tree.target, self._tree.source
        # A test may have broken the copy's repository, which is no reason to stop.
        with suppress(GitError):
            listing, known = list_files(ours), self._tree.files.keys() | self._edits().keys()
            staged = {path for path in listing.tracked - known if (ours / path).is_file()}
            return [
                path
                for path in outside_tool_folders(ours, staged | (listing.untracked - known))
                if not (ours / path).is_symlink() and not os.path.lexists(theirs / path)
            ]
        return []


class Snapshot:
    """Files where git does not look, such as packages, builds and databases, as they are now.

    They are in a folder of ours that copies one of the user's, or lies over it.
    """

    def __init__(self, ours: Path, theirs: Path, made_since: int, entries: Callable[[Path], Entries]) -> None:
        """What is newer than `made_since` we wrote ourselves, so it cannot be had from `theirs`."""
        self._ours, self._theirs, self._entries = ours, theirs, entries
        self._folders: set[str] = set()
        self._stamps: dict[str, int] = {}
        self._own: dict[str, str | tuple[bytes, int]] = {}
        for path, status in entries(ours):
            if stat.S_ISDIR(status.st_mode):
                self._folders.add(path)
                continue
            self._stamps[path] = status.st_ctime_ns
            if stat.S_ISLNK(status.st_mode):
                self._own[path] = os.readlink(path)  # noqa: PTH115
            elif status.st_mtime_ns >= made_since:
                self._own[path] = Path(path).read_bytes(), status.st_mode

    def files(self) -> list[str]:
        """Relative to the folder."""
        return [path.removeprefix(f"{self._ours}/") for path in self._stamps]

    def is_intact(self, file: str) -> bool:
        with suppress(OSError):
            return os.lstat(path := f"{self._ours}/{file}").st_ctime_ns == self._stamps[path]
        return False

    def restore(self) -> None:
        if self._ours.resolve() != self._ours:
            return  # A link that a test has put there may lead to the user's own.
        intact = set()
        for path, status in reversed(list(self._entries(self._ours))):
            if status.st_ctime_ns == self._stamps.get(path):
                intact.add(path)
            elif not stat.S_ISDIR(status.st_mode):
                with suppress(OSError):
                    remove_file(Path(path))
            elif path not in self._folders:
                with suppress(OSError):
                    Path(path).rmdir()  # An empty one would still import.
        for path in self._stamps.keys() - intact:
            with suppress(OSError):
                self._put(Path(path))

    def _put(self, file: Path) -> None:
        if file.resolve() != file:
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        own = self._own.get(str(file))
        if isinstance(own, str):
            file.symlink_to(own)
        elif own:
            file.write_bytes(own[0])
            file.chmod(own[1])
        else:
            shutil.copy2(self._theirs / file.relative_to(self._ours), file)
        self._stamps[str(file)] = file.lstat().st_ctime_ns


def _ignored(top: Path) -> Entries:
    """What git ignores, but for environments, caches and nested repositories."""

    def is_apart(folder: str) -> bool:
        return is_tool_folder(Path(folder)) or os.path.lexists(f"{folder}/.git")

    paths = outside_tool_folders(top, (entry.removesuffix("/") for entry in ignored_entries(top)))
    return _walk([f"{top}/{path}" for path in paths], is_apart)


def _walk(paths: list[str], is_apart: Callable[[str], bool]) -> Entries:
    """These and all within them. A folder comes before what it holds."""
    while paths:
        try:
            status = os.lstat(path := paths.pop())
        except OSError:
            continue
        if not stat.S_ISDIR(status.st_mode):
            yield path, status
        elif not is_apart(path):
            yield path, status
            paths += _listed(path)


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return [f"{folder}/{name}" for name in os.listdir(folder)]  # noqa: PTH208 (pathlib costs more than this)
    return []
