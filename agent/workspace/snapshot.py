"""Undoing what tests write where git does not look: in installed packages, builds and kept databases."""

import glob
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ..host.temp import remove_tree
from .listing import ignored_entries, is_machinery, without_machinery

_PACKAGE_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".tmp")

Entries = Iterator[tuple[str, os.stat_result]]


def installed(folder: Path) -> Entries:
    return _within(str(folder), lambda inner: inner.name in _PACKAGE_CACHES)


def ignored(top: Path) -> Entries:
    """What git ignores, but for environments, caches and nested repositories."""

    def is_apart(folder: Path) -> bool:
        return is_machinery(folder) or os.path.lexists(folder / ".git")

    for path in without_machinery(top, (entry.removesuffix("/") for entry in ignored_entries(top))):
        with suppress(OSError):
            yield from _entry(f"{top}/{path}", is_apart)


class Snapshot:
    """Files in a folder of ours that copies one of the user's, or lies over it, as they are now."""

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


def remove_file(file: Path) -> None:
    """With its bytecode, which would pass for that of the next file of its size and second."""
    remove_tree(file)
    file.unlink(missing_ok=True)
    if file.suffix == ".py" and not (cache := file.with_name("__pycache__")).is_symlink():
        for compiled in cache.glob(f"{glob.escape(file.stem)}.*.pyc"):
            compiled.unlink(missing_ok=True)


def _entry(path: str, is_apart: Callable[[Path], bool]) -> Entries:
    """A folder comes before what it holds."""
    if not stat.S_ISDIR((status := os.lstat(path)).st_mode):
        yield path, status
    elif not is_apart(Path(path)):
        yield path, status
        yield from _within(path, is_apart)


def _within(folder: str, is_apart: Callable[[Path], bool]) -> Entries:
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (pathlib would cost more than the walk)
            yield from _entry(f"{folder}/{name}", is_apart)
