"""The temporary folder that holds a workspace, and finding those whose process died."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from .locks import has_writer
from .process import end_strays

PREFIX = "dl-copy-"
"""It is short since the tests' temporary folder lies within, and a socket's path has only 107 bytes."""
_SECONDS_TO_LOCK = 60
_MANY_FOLDERS = 200
_REMOVERS = 32


class TempFolder:
    """Locked for as long as this process lives. Making one first removes those that nobody holds."""

    def __init__(self, repo: Path) -> None:
        remove_abandoned()
        self.path = Path(tempfile.mkdtemp(prefix=_prefix_here(), dir=_place_for(repo))).resolve()
        # The file gets its name only once it is locked, so that it is never seen free.
        self._lock: int | None = os.open(self.path / "locking", os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self.path / "locking").rename(self.path / "lock")
        self.shared = self.path / "w"
        """The part that tests may write. A file can be moved between any two places in it."""
        self.scratch = self.shared / "scratch"
        self.scratch.mkdir(parents=True)

    def remove(self) -> None:
        if self._lock is not None:
            _empty_in_parallel(self.shared)
            remove_tree(self.path)
            os.close(self._lock)
            self._lock = None


def abandoned(*, any_host: bool = False) -> list[Path]:
    """The folders of this user's workspaces whose process died."""
    pattern = f"{PREFIX if any_host else _prefix_here()}*"
    return sorted({folder for place in _places() for folder in place.glob(pattern) if _is_abandoned(folder)})


def remove_abandoned(*, any_host: bool = False) -> list[Path]:
    """End the test processes that abandoned workspaces left running, and remove the folders."""
    folders = abandoned(any_host=any_host)
    for folder in folders:
        end_strays(folder)
        remove_tree(folder)
    return folders


def remove_tree(folder: Path) -> None:
    """Remove a folder whatever modes the tests left in it. Links go; what they point to stays."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                with suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def _empty_in_parallel(folder: Path) -> None:
    """Once files have reached the disk, removing each may wait for it. What stays is for `remove_tree`."""
    # No thread can start while the interpreter exits.
    with suppress(RuntimeError), ThreadPoolExecutor(_REMOVERS) as pool:
        inner = [] if folder.is_symlink() else [each for each, _, _ in os.walk(folder, topdown=False)]
        for each in inner if len(inner) > _MANY_FOLDERS else ():
            pool.submit(shutil.rmtree, each, ignore_errors=True)


def _prefix_here() -> str:
    """Machines that share a home folder may not see each other's locks."""
    return f"{PREFIX}{zlib.crc32(os.fsencode(os.uname().nodename)) % 2**20:05x}"


def _places() -> tuple[Path, Path]:
    return Path(tempfile.gettempdir()).resolve(), (user_cache_path("debugloop") / "workspaces").resolve()


def _place_for(repo: Path) -> Path:
    """Prefers the repository's own file system, where a copy may share its blocks."""
    temporary, cache = _places()
    device = repo.stat().st_dev
    if "TMPDIR" not in os.environ and temporary.stat().st_dev != device:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            if cache.stat().st_dev == device and os.access(cache, os.W_OK):
                return cache
    return temporary


def _is_abandoned(folder: Path) -> bool:
    try:
        status = folder.lstat()
        if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
            return False
        if not (folder / "lock").exists():
            return time.time() - status.st_mtime > _SECONDS_TO_LOCK
    except OSError:
        return False
    return not has_writer(folder, "lock")
