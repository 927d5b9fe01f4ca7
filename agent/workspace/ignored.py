"""The copy's git-ignored files, such as builds and databases, and what the tests do to them."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..host.temp import remove_tree
from .listing import ignored_entries, is_machinery, without_machinery


class IgnoredFiles:
    """As they are when this is made. Paths are relative to the top; environments and caches are left out."""

    def __init__(self, top: Path, original_top: Path) -> None:
        self._top, self._original_top = top, original_top
        self._stamps = dict(self._now())
        self.files = [path for path, stamp in self._stamps.items() if stamp]

    def is_intact(self, path: str) -> bool:
        return _stamp(self._top / path) == self._stamps[path]

    def restore(self, but_for: Iterable[str]) -> None:
        """Remove what runs have added, and take from the user's folder what they changed or removed."""
        now, ours = dict(self._now()), set(but_for)
        around = {str(parent) for path in ours for parent in Path(path).parents}
        for path in sorted(now.keys() - self._stamps.keys() - ours - around, reverse=True):
            with suppress(OSError):
                remove_file(self._top / path) if now[path] else (self._top / path).rmdir()
        for path in (path for path in self.files if not self.is_intact(path)):
            file = self._top / path
            if Path(os.path.realpath(file.parent)) == file.parent:  # A link may lead to the user's own.
                with suppress(OSError):
                    remove_file(file)
                    file.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self._original_top / path, file)

    def _now(self) -> Iterator[tuple[str, tuple[int, int] | None]]:
        """Each file with its stamp, and each folder with none. Links are passed over."""
        entries = ignored_entries(self._top)
        waiting = without_machinery(self._top, (entry.removesuffix("/") for entry in entries))
        while waiting:
            file = self._top / (path := waiting.pop())
            if file.is_symlink():
                continue
            if not file.is_dir():
                yield path, _stamp(file)
            elif not is_machinery(file) and not (file / ".git").exists():
                yield path, None
                with suppress(OSError):
                    waiting += (f"{path}/{inner.name}" for inner in file.iterdir())


def remove_file(file: Path) -> None:
    """With its bytecode, which would pass for that of the next file of its size and second."""
    remove_tree(file)
    file.unlink(missing_ok=True)
    if file.suffix == ".py" and not (cache := file.with_name("__pycache__")).is_symlink():
        for compiled in cache.glob(f"{glob.escape(file.stem)}.*.pyc"):
            compiled.unlink(missing_ok=True)


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := file.lstat()).st_size, status.st_mtime_ns
    return None
