"""Undoing what tests write into installed packages, on which a later patch could pass or fail."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".tmp")


class Installation:
    """A folder of ours that copies one of the user's, or lies over it, as it is when this is made."""

    def __init__(self, ours: Path, theirs: Path, made_since: int) -> None:
        """What is newer than `made_since` we wrote ourselves, so it cannot be had from `theirs`."""
        self._ours, self._theirs = str(ours), str(theirs)
        self._stamps: dict[str, int] = {}
        self._own: dict[str, str | tuple[bytes, int]] = {}
        for entry in _files(self._ours):
            status = entry.stat(follow_symlinks=False)
            self._stamps[entry.path] = status.st_ctime_ns
            if entry.is_symlink():
                self._own[entry.path] = os.readlink(entry)  # noqa: PTH115
            elif status.st_mtime_ns >= made_since:
                self._own[entry.path] = Path(entry).read_bytes(), status.st_mode

    def restore(self) -> None:
        if os.path.realpath(self._ours) != self._ours:
            return  # A link that a test has put there may lead to the user's own.
        now = {entry.path: entry.stat(follow_symlinks=False).st_ctime_ns for entry in _files(self._ours)}
        for path in (path for path, stamp in now.items() if stamp != self._stamps.get(path)):
            with suppress(OSError):
                Path(path).unlink()
                for folder in Path(path).parents[: path.count("/") - self._ours.count("/") - 1]:
                    folder.rmdir()  # An empty one would still import.
        for path in [path for path, stamp in self._stamps.items() if stamp != now.get(path)]:
            with suppress(OSError):
                self._put(Path(path))

    def _put(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        own = self._own.get(str(file))
        if isinstance(own, str):
            file.symlink_to(own)
        elif own:
            file.write_bytes(own[0])
            file.chmod(own[1])
        else:
            shutil.copy2(self._theirs + str(file).removeprefix(self._ours), file)
        self._stamps[str(file)] = file.lstat().st_ctime_ns


def _files(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif entry.name not in _CACHES:
                yield from _files(entry.path)
