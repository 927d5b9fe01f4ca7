"""The files that git ignores, which may be gigabytes of data: which are copied, and which only overlaid."""

import fcntl
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from ..domain.text import listed
from ..errors import UsageError
from ..host.files import MEGABYTE

GIGABYTE = 1024 * MEGABYTE
LARGE = 256 * MEGABYTE
SIZE_LIMIT = 4 * GIGABYTE
COUNT_LIMIT = 1_000_000
_FICLONE = 0x40049409
_PLACEHOLDER = re.compile(r"\.git\w*|\.keep|readme(?:\.\w+)?", re.IGNORECASE)


@dataclass
class IgnoredFiles:
    is_left_out: Callable[[str], bool]
    can_overlay: Callable[[], bool]
    files: dict[str, os.stat_result] = field(default_factory=dict)
    overlaid: tuple[str, ...] = ()
    """The folders that the sandbox is to show in the copy."""
    warnings: list[str] = field(default_factory=list)

    def to_copy(self, source: Path, target: Path, work: Iterable[str]) -> list[str]:
        """`work` are the files that git does not ignore. Raises UsageError if there is no room."""
        sizes = {path: each.st_size for path, each in self.files.items() if not self.is_left_out(path)}
        if sum(sizes.values()) < LARGE:
            return self._within_limits(sizes)
        if shares_blocks(source / max(sizes, key=sizes.__getitem__), target):
            return self._within_limits(dict.fromkeys(sizes, 0))
        if self.can_overlay():
            self.overlaid = self._overlayable(sizes, work, source.stat().st_dev)
            sizes = {path: size for path, size in sizes.items() if not path.startswith(self.overlaid)}
        kept = self._within_limits(sizes)
        by_folder = Counter[str]()
        for path in kept:
            by_folder["".join(path.partition("/")[:2])] += sizes[path]
        if by_folder.total() >= LARGE and (largest := by_folder.most_common(1)[0][0]):
            size = f"{by_folder.total() / GIGABYTE:.1f} GB of files that git ignores"
            remedy = f'if the tests do not need them, set leave_out = ["/{largest}"] in debugloop.toml'
            if by_folder.total() > shutil.disk_usage(target).free:
                raise UsageError(f"there is no room to copy {size}: point TMPDIR elsewhere or, {remedy}")
            if largest != "node_modules/":
                self.warnings.append(f"{size} were copied: {remedy}")
        return kept

    def _overlayable(self, sizes: dict[str, int], work: Iterable[str], device: int) -> tuple[str, ...]:
        """The outermost large folders that hold nothing which an edit could remove or a write not replace."""

        def is_plain(status: os.stat_result) -> bool:
            is_ours = (status.st_uid, status.st_gid) == (os.getuid(), os.getgid())
            return status.st_dev == device and (is_ours or not os.getuid())

        barring = [path for path in work if not _PLACEHOLDER.fullmatch(path.rpartition("/")[2])]
        barring += [path for path in sizes if "node_modules/" in path or not is_plain(self.files[path])]
        barred, totals = {folder for path in barring for folder in _folders(path)}, Counter[str]()
        for path, size in sizes.items():
            if folder := next((each for each in _folders(path) if each not in barred), None):
                totals[folder] += size
        return tuple(folder for folder, size in totals.items() if size >= LARGE // 8)

    def _within_limits(self, sizes: dict[str, int]) -> list[str]:
        """Smallest first, so that a folder of data sets cannot crowd out a generated module."""
        groups = defaultdict(list)
        for path in sizes:
            groups["/".join(path.split("/", 2)[:2])].append(path)
        weights = {group: sum(map(sizes.__getitem__, paths)) for group, paths in groups.items()}
        room, count, kept, lacking = SIZE_LIMIT, COUNT_LIMIT, list[str](), []
        for group in sorted(weights, key=weights.__getitem__):
            room, count = room - weights[group], count - len(groups[group])
            if room < 0 or count < 0:
                lacking.append(group)
            else:
                kept += groups[group]
        if lacking:
            self.warnings.append(
                f"ignored files exceed the limit of {SIZE_LIMIT / GIGABYTE:g} GB or {COUNT_LIMIT:,} "
                f"files, so the copy lacks {listed(lacking[::-1])}"
            )
        return kept


def shares_blocks(file: Path, folder: Path) -> bool:
    """Whether a copy of the file in this folder would take no room."""
    with suppress(OSError), file.open("rb") as source, TemporaryFile(dir=folder) as target:
        return clone(source.fileno(), target.fileno())
    return False


def clone(source: int, target: int) -> bool:
    """Have one open file share the other's blocks until a write. False if the file system cannot."""
    with suppress(OSError):
        fcntl.ioctl(target, _FICLONE, source)
        return True
    return False


def _folders(path: str) -> Iterator[str]:
    """Outermost first, each with its slash."""
    return (path[: slash.end()] for slash in re.finditer("/", path))
