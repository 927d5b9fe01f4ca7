"""Copying a working tree so that nothing done to the copy reaches the original."""

import hashlib
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..files import MEGABYTE
from . import home
from .git import git_folder
from .listing import CACHES, Listing, is_environment
from .mirror import mirror_repository

GIGABYTE = 1024 * MEGABYTE
FILE_COUNT_LIMIT = 1_000_000
WORK_LIMIT = 20 * GIGABYTE
IGNORED_LIMIT = 4 * GIGABYTE
DEPTH_LIMIT = 200


class Copied(NamedTuple):
    """One of the user's files, as it was copied."""

    digest: bytes
    mode: int
    size: int
    mtime_ns: int


class TreeCopy:
    """Paths here are strings relative to the top: pathlib would cost more than the copying does."""

    def __init__(self, source: Path, target: Path, project: Path, listing: Listing) -> None:
        self.source, self.target = source, target
        self.files: dict[str, Copied] = {}
        self.environments: list[Path] = []
        self.warnings: list[str] = []
        self._project, self._listing = project, listing
        self._ignored: dict[str, list[tuple[str, int]]] = {}
        self._fingerprint = hashlib.sha256()
        self._bytes = 0

    def run(self) -> str:
        """Make the copy, and return a fingerprint of the files that git does not ignore."""
        if len(self._listing.tracked) + len(self._listing.untracked) > FILE_COUNT_LIMIT:
            raise UsageError(f"{self.source} holds more than the limit of {FILE_COUNT_LIMIT:,} files")
        self._copy_folder("")
        self._copy_ignored()
        return self._fingerprint.hexdigest()

    def is_intact(self, path: str) -> bool:
        """Whether the copy of one of the user's files is still as it was made."""
        try:
            status = os.lstat(f"{self.target}/{path}")
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == self.files[path][2:]

    def _copy_folder(self, folder: str) -> None:
        if folder.count("/") > DEPTH_LIMIT:
            raise UsageError(f"{self.source} has folders nested deeper than the limit of {DEPTH_LIMIT}")
        try:
            with os.scandir(f"{self.source}/{folder}") as found:
                entries = {entry.name: entry for entry in found}
        except (PermissionError, FileNotFoundError) as error:
            self.warnings.append(f"{folder or self.source} was left out of the copy: {error.strerror}")
            return
        if ("pyvenv.cfg" in entries or "conda-meta" in entries) and self._leaves_environment(folder):
            return
        (self.target / folder).mkdir(parents=True)
        if entries.pop(".git", None) and (repository := git_folder(self.source / folder)):
            mirror_repository(repository, self.target / folder / ".git")
            if folder and (folder in self._listing or folder[:-1] in self._listing):
                self._listing.add(self.source, folder)
        for name in sorted(entries):
            self._copy_entry(entries[name], folder + name)

    def _copy_entry(self, entry: os.DirEntry[str], path: str) -> None:
        if entry.name == ".debugloop" or entry.name.startswith(home.PREFIX):
            return
        if entry.is_symlink():
            self._copy_link(path)
        elif entry.is_dir():
            if entry.name not in CACHES or self._is_wanted(path, entry.name):
                self._copy_folder(f"{path}/")
        elif entry.is_file() and path in self._listing:
            self._copy_file(path, is_work=True)
        elif entry.is_file():
            with suppress(FileNotFoundError):
                group = "/".join(path.split("/", 2)[:2])
                self._ignored.setdefault(group, []).append((path, entry.stat().st_size))

    def _is_wanted(self, cache: str, name: str) -> bool:
        inside = f"{cache}/"
        return name == ".cache" and any(path.startswith(inside) for path in self._listing.tracked)

    def _leaves_environment(self, folder: str) -> bool:
        path = self.source / folder
        is_fixture = f"{folder}pyvenv.cfg" in self._listing.tracked and not (path / "bin/python").exists()
        if is_fixture or self._project.is_relative_to(path) or not is_environment(path):
            return False
        self.environments.append(path)
        return True

    def _copy_link(self, path: str) -> None:
        link = self.source / path
        text, real = str(link.readlink()), Path(os.path.realpath(link))
        if path in self._listing:
            self._fingerprint.update(os.fsencode(f"{path}\0{text}\0"))
        if os.path.isdir(real) and self._leaves_environment(f"{path}/"):  # noqa: PTH112 (it never raises)
            return
        if os.path.normpath(Path(path).parent / text).split("/")[0] in ("", ".."):
            if real.is_relative_to(self.source):
                text = os.path.relpath(real, link.parent)
            elif self.source.is_relative_to(real):
                self.warnings.append(f"{path} was left out of the copy: it links to a folder above it")
                return
            else:
                text = str(real)
        (self.target / path).symlink_to(text)

    def _copy_ignored(self) -> None:
        """Smallest first, so that a folder of data sets cannot crowd out a generated module."""
        sizes = {group: sum(size for _, size in files) for group, files in self._ignored.items()}
        room, count = IGNORED_LIMIT, FILE_COUNT_LIMIT
        left_out = []
        for group in sorted(sizes, key=sizes.__getitem__):
            files = self._ignored.pop(group)
            room, count = room - sizes[group], count - len(files)
            if room < 0 or count < 0:
                left_out.append(group)
                continue
            for path, _ in files:
                self._copy_file(path, is_work=False)
        if left_out:
            self.warnings.append(
                f"ignored files exceed the limit of {IGNORED_LIMIT / GIGABYTE:g} GB or {FILE_COUNT_LIMIT:,} "
                f"files, so the copy lacks {', '.join(left_out[::-1][:5])}{', ...' * (len(left_out) > 5)}"
            )

    def _copy_file(self, path: str, *, is_work: bool) -> None:
        try:
            source = os.open(f"{self.source}/{path}", os.O_RDONLY)
        except (PermissionError, FileNotFoundError) as error:
            self.warnings.append(f"{path} was left out of the copy: {error.strerror}")
            return
        try:
            status = os.fstat(source)
            self._bytes += status.st_size * is_work
            if self._bytes > WORK_LIMIT:
                raise UsageError(
                    f"{self.source} holds more than the limit of {WORK_LIMIT / GIGABYTE:g} GB in files "
                    "that git does not ignore: add large data to .gitignore"
                )
            copied = _copy_content(source, f"{self.target}/{path}", status, needs_digest=is_work)
        finally:
            os.close(source)
        if is_work:
            self.files[path] = copied
            self._fingerprint.update(os.fsencode(f"{path}\0{status.st_mode & stat.S_IXUSR}") + copied.digest)


def _copy_content(source: int, path: str, status: os.stat_result, *, needs_digest: bool) -> Copied:
    """A real copy, never a hard link, through which a test's write would change the user's file."""
    digest, size = hashlib.sha256(), 0
    target = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        if not needs_digest and sys.platform == "linux":
            # Shares blocks until a write, where the file system can. The loop below does whatever is left.
            with suppress(OSError):
                os.copy_file_range(source, target, status.st_size)
        while chunk := os.read(source, min(status.st_size + 1, MEGABYTE)):
            digest.update(chunk)
            size += len(chunk)
            while chunk:
                chunk = chunk[os.write(target, chunk) :]
        os.fchmod(target, status.st_mode & 0o777)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    finally:
        os.close(target)
    return Copied(digest.digest(), status.st_mode & 0o777, size, status.st_mtime_ns)
