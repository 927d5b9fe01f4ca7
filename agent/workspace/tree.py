"""Copying a working tree, with a private .git, so that nothing done to the copy reaches the original."""

import glob
import hashlib
import os
import stat
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..host.files import MEGABYTE, is_environment
from ..host.git import git_folder, top_of
from ..host.temp import PREFIX, remove_tree
from .ignored_files import GIGABYTE, IgnoredFiles, clone
from .listing import CACHES, FileList, list_files, outside_tool_folders
from .patches import PatchConflictError
from .path_dependencies import BUILD_MANIFEST
from .repository import mirror_repository
from .surroundings import Surroundings

FILE_COUNT_LIMIT = 1_000_000
WORK_LIMIT = 20 * GIGABYTE
DEPTH_LIMIT = 200

_CARGO_WORK = (".fingerprint", "build", "deps", "examples", "incremental")


class Copied(NamedTuple):
    """One of the user's files, as it was copied."""

    digest: bytes
    mode: int
    size: int
    mtime_ns: int


class TreeCopy:
    """Paths here are strings relative to the top: pathlib would cost more than the copying does."""

    def __init__(
        self,
        source: Path,
        surroundings: Surroundings,
        project: Path,
        listing: FileList,
        ignored: IgnoredFiles,
        is_withheld: Callable[[str], bool],
    ) -> None:
        self.source, self.target, self._surroundings = source, surroundings.top, surroundings
        self.files: dict[str, Copied] = {}
        self.digests: dict[str, str] = {}
        """Of the files and links that git does not ignore, for `changed_since`."""
        self.environments: list[Path] = []
        self.packages: list[str] = []
        """The outermost folders named node_modules."""
        self.objects: list[Path] = []
        """The folders of git's objects that the copy's repositories read."""
        self.warnings: list[str] = []
        self._project, self._listing = project, listing
        self._ignored, self._is_withheld = ignored, is_withheld
        self._fingerprint = hashlib.sha256()
        self._bytes = 0
        self._stamps: dict[str, int] = {}

    def run(self) -> str:
        """Make the copy, and return a fingerprint of the files that git does not ignore."""
        if len(self._listing.tracked) + len(self._listing.untracked) > FILE_COUNT_LIMIT:
            raise UsageError(f"{self.source} holds more than the limit of {FILE_COUNT_LIMIT:,} files")
        self._copy_folder("")
        for path in self._ignored.to_copy(self.source, self.target, self.files):
            self._copy_file(path, is_work=False)
        self.warnings += self._ignored.warnings
        self._surroundings.fill()
        for path in filter(BUILD_MANIFEST.search, [*self.files, *self._ignored.files]):
            self._aim(path)
        return self._fingerprint.hexdigest()

    def is_intact(self, path: str) -> bool:
        """Whether the copy of one of the user's files is still as it was made."""
        try:
            status = os.lstat(f"{self.target}/{path}")
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == self.files[path][2:]

    def as_copied(self, path: str) -> bytes:
        for top in (self.target, self.source):
            with suppress(OSError), open(f"{top}/{path}", "rb", buffering=0) as file:  # noqa: PTH123
                data = file.read()
                if hashlib.sha256(data).digest() == self.files[path].digest:
                    return data
        raise PatchConflictError(f"{path} was changed by the tests, and has changed in the project too")

    def put(self, path: str, data: bytes | None, *, is_undoing: bool = False) -> None:
        """Write or remove a file of the copy, by its path from the top, never through a link."""
        file, copied = self.target / path, self.files.get(path)
        for parent in reversed(Path(path).parents[:-1]):
            if (self.target / parent).is_symlink() or (self.target / parent).is_file():
                (self.target / parent).unlink()
        remove_file(file)
        if data is None:
            # An empty folder left behind would still import, as a namespace package.
            for parent in Path(path).parents[:-1]:
                if not any(each.name != "__pycache__" for each in (self.target / parent).glob("*")) and (
                    copied or not (self.source / parent).exists()
                ):
                    remove_tree(self.target / parent / "__pycache__")
                    with suppress(OSError):
                        (self.target / parent).rmdir()
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        # Bytecode is matched by size and whole-second mtime, so each version gets a second of its own.
        # To make, cargo and tsc it must also be newer than whatever was built earlier in this second.
        last = self._stamps.get(path, copied.mtime_ns if copied else 0)
        stamp = max(time.time_ns(), (last // 10**9 + 1) * 10**9)
        self._stamps[path] = stamp
        # Output that is put back must stay older than its source, or make would not make it again.
        # Only cargo's builds outlast the undoing, and would not notice.
        if is_undoing and copied and file.suffix != ".rs":
            stamp = copied.mtime_ns
        os.utime(file, ns=(stamp, stamp))
        if copied:
            file.chmod(copied.mode)
            self.files[path] = copied._replace(size=len(data), mtime_ns=file.stat().st_mtime_ns)

    def _aim(self, path: str) -> None:
        """The file still counts as the user's, so no patch holds a path of ours."""
        with suppress(FileNotFoundError):
            data = (self.target / path).read_bytes()
            if (aimed := self._surroundings.aimed(path, data)) != data:
                self.put(path, aimed)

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
        if ".cargo-lock" in entries and f"{folder}.cargo-lock" not in self._listing:
            # Nearly all of cargo's target/, and of no use to a build elsewhere. What it finally built stays.
            entries = {name: entry for name, entry in entries.items() if name not in _CARGO_WORK}
        if entries.pop(".git", None) and (repository := git_folder(self.source / folder)):
            self.objects += mirror_repository(repository, self.target / folder / ".git")
            if folder and (folder in self._listing or folder[:-1] in self._listing):
                self._listing.add(self.source, folder)
        for name in sorted(entries):
            self._copy_entry(entries[name], folder + name)

    def _copy_entry(self, entry: os.DirEntry[str], path: str) -> None:
        if entry.name == ".debugloop" or entry.name.startswith(PREFIX):
            return
        if entry.name == "node_modules" and path.count("node_modules") == 1:
            self.packages.append(path)
        if entry.is_symlink():
            self._copy_link(path)
        elif entry.is_dir():
            if entry.name not in CACHES or self._is_wanted(path, entry.name):
                self._copy_folder(f"{path}/")
        elif self._is_withheld(path):
            return
        elif entry.is_file() and path in self._listing:
            self._copy_file(path, is_work=True)
        elif entry.is_file():
            with suppress(FileNotFoundError):
                self._ignored.files[path] = entry.stat()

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
            self.digests[path] = text
        if os.path.isdir(real) and self._leaves_environment(f"{path}/"):  # noqa: PTH112 (it never raises)
            return
        if self._is_withheld(path):
            return
        if link.name == "node_modules" and real.is_dir() and not real.is_relative_to(self.source):
            self._surroundings.link_packages(real, self.target / path)
            return
        if os.path.normpath(Path(path).parent / text).split("/")[0] in ("", ".."):
            if real.is_relative_to(self.source):
                text = os.path.relpath(real, link.parent)
            elif target := self._surroundings.link_target(real):
                text = str(target)
            else:
                self.warnings.append(f"{path} was left out of the copy: it links to a folder above it")
                return
        (self.target / path).symlink_to(text)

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
            self.files[path], self.digests[path] = copied, _short(copied.digest, copied.mode)
            self._fingerprint.update(os.fsencode(f"{path}\0{status.st_mode & stat.S_IXUSR}") + copied.digest)


def remove_file(file: Path) -> None:
    """With its bytecode, which would pass for that of the next file of its size and second."""
    remove_tree(file)
    file.unlink(missing_ok=True)
    if file.suffix == ".py" and not (cache := file.with_name("__pycache__")).is_symlink():
        for compiled in cache.glob(f"{glob.escape(file.stem)}.*.pyc"):
            compiled.unlink(missing_ok=True)


def changed_since(project: Path, digests: Mapping[str, str]) -> list[str]:
    """The user's files that were edited, added or removed since a copy with these digests was made."""
    top = top_of(project)
    listing = list_files(top)
    listed = outside_tool_folders(top, (listing.tracked | listing.untracked) - digests.keys())
    return sorted(path for path in (*digests, *listed) if digest_of(top / path) != digests.get(path))


def digest_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_symlink():
            return str(path.readlink())
        if path.is_file():
            with path.open("rb") as file:
                return _short(hashlib.file_digest(file, "sha256").digest(), path.stat().st_mode)
    return None


def _short(digest: bytes, mode: int) -> str:
    return digest[:8].hex() + "x" * bool(mode & stat.S_IXUSR)


def _copy_content(source: int, path: str, status: os.stat_result, *, needs_digest: bool) -> Copied:
    """A real copy, never a hard link, through which a test's write would change the user's file."""
    digest, size = hashlib.sha256(), 0
    target = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        is_cloned = not needs_digest and clone(source, target)
        while not is_cloned and (chunk := os.read(source, min(status.st_size + 1, MEGABYTE))):
            if needs_digest:
                digest.update(chunk)
            size += len(chunk)
            while chunk:
                chunk = chunk[os.write(target, chunk) :]
        os.fchmod(target, status.st_mode & 0o777)
        os.utime(target, ns=(0, status.st_mtime_ns))  # So that it shows if the file is read.
    finally:
        os.close(target)
    return Copied(digest.digest(), status.st_mode & 0o777, size, status.st_mtime_ns)
