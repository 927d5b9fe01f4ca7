"""The temporary folder that holds a workspace, and finding those whose process died."""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

PREFIX = "debugloop-workspace-"
_SECONDS_TO_LOCK = 60


class Home:
    """Locked for as long as this process lives, which is how other processes tell that it is in use."""

    def __init__(self, repo: Path, owner: str) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_prefix(owner), dir=_place_for(repo))).resolve()
        # The file gets its name only once it is locked, so that it is never seen free.
        self._lock: int | None = os.open(self.path / "locking", os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self.path / "locking").rename(self.path / "lock")

    def remove(self) -> None:
        if self._lock is not None:
            remove_tree(self.path)
            os.close(self._lock)
            self._lock = None


def abandoned(owner: str | None = None) -> list[Path]:
    """The folders of workspaces whose process died: those of one session, or all."""
    pattern = f"{PREFIX if owner is None else _prefix(owner)}*"
    return sorted({home for place in _places() for home in place.glob(pattern) if _is_abandoned(home)})


def remove_abandoned(owner: str | None = None) -> list[Path]:
    """End the test processes that abandoned workspaces left running, and remove the folders."""
    homes = abandoned(owner)
    for home in homes:
        from ..runners.process import end_strays

        end_strays(home / "scratch")
        remove_tree(home)
    return homes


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


def _prefix(owner: str) -> str:
    return f"{PREFIX}{hashlib.sha256(owner.encode()).hexdigest()[:10]}-"


def _places() -> tuple[Path, Path]:
    return Path(tempfile.gettempdir()).resolve(), (user_cache_path("debugloop") / "workspaces").resolve()


def _place_for(repo: Path) -> Path:
    """Prefers the repository's own file system, where its virtualenv can be cloned with hard links."""
    temporary, cache = _places()
    device = repo.stat().st_dev
    if "TMPDIR" not in os.environ and temporary.stat().st_dev != device:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            if cache.stat().st_dev == device and os.access(cache, os.W_OK):
                return cache
    return temporary


def _is_abandoned(home: Path) -> bool:
    try:
        status = home.lstat()
        if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
            return False
        if not (home / "lock").exists():
            return time.time() - status.st_mtime > _SECONDS_TO_LOCK
        with (home / "lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
