"""Folders as bytes, for machines that share no file system."""

import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from ..domain.file_names import is_secret_file
from ..errors import UsageError
from ..host.files import MEGABYTE, is_environment
from ..host.git import git, git_folder
from ..workspace.listing import CACHES, list_files

ARCHIVE_LIMIT = 512 * MEGABYTE
_LEFT_OUT = CACHES | {".debugloop", ".lock", "node_modules"}


def pack_folder(folder: Path) -> bytes:
    """Everything but environments, caches and stores of secrets."""
    return _pack(folder, _entries(folder))


def pack_repo(top: Path) -> bytes:
    """The working tree as it stands, without what git ignores, and its last commit without any history."""
    with tempfile.TemporaryDirectory() as scratch:
        entries = [(top / path, path) for path in _work_files(top)]
        if git_folder(top):
            entries += _entries(_last_commit(top, Path(scratch, "shallow")))
        return _pack(top, entries)


def unpack(packed: bytes, folder: Path) -> None:
    """Nothing is written outside `folder`; a repository's links may point anywhere, as they did."""
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="tar")


def _pack(origin: Path, entries: Iterable[tuple[Path, str]]) -> bytes:
    buffer, size = io.BytesIO(), 0
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for path, name in entries:
            size += path.lstat().st_size
            if size > ARCHIVE_LIMIT:
                raise UsageError(
                    f"{origin} is too large to send: the limit is {ARCHIVE_LIMIT // MEGABYTE} MB"
                )
            archive.add(path, name, recursive=False, filter=_unowned)
    return buffer.getvalue()


def _unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """A worker that runs as root would keep the owner, and git refuses a repository of another user's."""
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _entries(folder: Path, prefix: str = "") -> Iterator[tuple[Path, str]]:
    for path in sorted(folder.iterdir()):
        if path.name not in _LEFT_OUT and not is_secret_file(path.name) and not is_environment(path):
            yield path, prefix + path.name
            if path.is_dir() and not path.is_symlink():
                yield from _entries(path, f"{prefix}{path.name}/")


def _work_files(top: Path) -> Iterator[str]:
    listing = list_files(top)

    @cache
    def stays(folder: Path) -> bool:
        return folder != top and (folder.name in _LEFT_OUT or is_environment(folder) or stays(folder.parent))

    untracked = {name for name in listing.untracked if not stays(top / name) and not is_secret_file(name)}
    for name in sorted(listing.tracked | untracked):
        path = top / name
        if path.is_symlink() or path.is_file():
            yield name
        elif os.path.lexists(path / ".git"):
            yield from (f"{name.rstrip('/')}/{inner}" for inner in _work_files(path))


def _last_commit(top: Path, shallow: Path) -> Path:
    """A folder that holds only a .git with that commit, so that the uncommitted diff reads the same."""
    git(shallow.parent, "init", "--quiet", "--template=", shallow.name)
    if git(top, "rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1)):
        git(shallow, "fetch", "--quiet", "--depth=1", "--no-recurse-submodules", top.as_uri(), "HEAD")
        git(shallow, "reset", "--quiet", "FETCH_HEAD")
    exclude = top / os.fsdecode(git(top, "rev-parse", "--git-path", "info/exclude")).rstrip("\n")
    if exclude.is_file():
        (shallow / ".git/info").mkdir(exist_ok=True)
        shutil.copyfile(exclude, shallow / ".git/info/exclude")
    return shallow
