"""Applying a patch to the user's files: to all of them or to none."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import DebugloopError
from ..host.files import state_folder, write_atomically
from ..host.git import prefix_of
from ..host.temp import remove_tree
from .patches import PatchConflictError, before_and_after, split_patch

_STAGING = "staging"
_SWAP = Path(__file__).with_name("swap.py")


class DeliveryError(DebugloopError):
    """The patch was not delivered, and nothing was changed."""


class _Versions(NamedTuple):
    """A file now, and with the patch. None means no file."""

    now: bytes | None
    after: bytes | None


def apply_patch(repo: Path, patch: bytes) -> list[str]:
    """Change the user's files, all of them or none, and return their paths. The index is not touched.

    Files that have the change already are left as they are, so applying twice does no harm.
    """
    repo = repo.resolve()
    try:
        with _locked(repo) as lock:
            remove_tree(repo / ".debugloop" / _STAGING)
            files = _versions(repo, patch)
            if pending := {path: file for path, file in files.items() if file.now != file.after}:
                _replace(repo, pending, lock)
    except OSError as error:
        raise DeliveryError(f"cannot apply the patch: {error.strerror}. Nothing was changed") from error
    return list(files)


def is_applied(repo: Path, patch: bytes) -> bool:
    with suppress(DeliveryError, OSError):
        return all(file.now == file.after for file in _versions(repo.resolve(), patch).values())
    return False


def _versions(repo: Path, patch: bytes) -> dict[str, _Versions]:
    prefix = prefix_of(repo)
    now: dict[str, bytes | None] = {}

    def content(path: str) -> bytes | None:
        file = repo / path
        if Path(os.path.realpath(file)) != file:
            raise PatchConflictError(f"{path} is now behind a symbolic link")
        return now.setdefault(path, file.read_bytes() if file.exists() else None)

    files = {}
    try:
        for part in split_patch(patch):
            for path, (_, after) in before_and_after(part, prefix, content).items():
                if path in files:
                    raise PatchConflictError(f"it changes {path} twice")
                files[path] = _Versions(now[path], after)
    except PatchConflictError as error:
        raise DeliveryError(
            f"the patch no longer fits your files ({error}). Nothing was changed, and the patch is kept"
        ) from error
    return files


@contextmanager
def _locked(repo: Path) -> Iterator[int]:
    handle = os.open(repo, os.O_RDONLY)
    try:
        # Some network file systems cannot lock a folder; the check before the swap still holds there.
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield handle
    finally:
        os.close(handle)


def _replace(repo: Path, files: dict[str, _Versions], lock: int) -> None:
    """Write everything aside first, where a full disk does no harm; only renames touch the user's files."""
    staging = state_folder(repo) / _STAGING
    staging.mkdir()
    moves: list[str] = []
    try:
        for number, (path, file) in enumerate(files.items()):
            staged, backup = staging / f"{number}.new", staging / f"{number}.old"
            _stage(staged, file.after or b"", None if file.now is None else repo / path)
            if file.now is not None:
                _stage(backup, file.now, repo / path)
                # Bytecode is matched by size and whole-second mtime, which may both be as they were.
                stamp = max(time.time(), int(backup.stat().st_mtime) + 1)
                os.utime(staged, (stamp, stamp))
            moves += [
                "" if file.after is None else str(staged),
                str(repo / path),
                "" if file.now is None else str(backup),
            ]
        for path, file in files.items():
            if ((repo / path).read_bytes() if (repo / path).exists() else None) != file.now:
                raise DeliveryError(f"{path} was saved just now. Nothing was changed: apply the patch again")
    except BaseException:
        remove_tree(staging)
        raise
    # Not `subprocess.run`, which would kill the swap halfway on Ctrl-C.
    command = [sys.executable, "-I", "-S", str(_SWAP), *moves]
    swap = subprocess.Popen(
        command, cwd=repo, stderr=subprocess.PIPE, pass_fds=[lock], start_new_session=True
    )
    fault = swap.communicate()[1].decode(errors="replace").strip()
    remove_tree(staging)
    if swap.returncode:
        raise DeliveryError(
            f"cannot write {fault}. Nothing was changed" if fault else "applying was cut short: apply again"
        )


def _stage(staged: Path, data: bytes, like: Path | None) -> None:
    write_atomically(staged, data)
    if like:
        status = like.stat()
        with suppress(PermissionError):
            os.chown(staged, status.st_uid, status.st_gid)
        shutil.copystat(like, staged)
