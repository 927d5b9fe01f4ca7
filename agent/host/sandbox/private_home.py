"""A home folder for code under Landlock, which can refuse a write but cannot send it elsewhere."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..temp import remove_tree
from .machine import CACHES, entries

ENTRIES = 20
"""Of each cache, so many are our own and can be written. The rest are links, until a test writes to them."""
_SMALL_FILE = 64 * 1024
# These hold only what can be fetched or built again, and their tools stop at a folder that is read-only.
_BEGUN_EMPTY = (".npm", "uv", "pip", "go-build", "yarn", "ccache", "sccache")
_NAME_CACHES = (
    *("UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE"),
    *("YARN_CACHE_FOLDER", "GOCACHE", "CCACHE_DIR", "PYTHONPYCACHEPREFIX", "XDG_RUNTIME_DIR"),
)
_NAME_PARTS_OF_HOME = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GRADLE_USER_HOME", "HF_HOME")
_LARGEST_COPY = 2**30


class PrivateHome:
    def __init__(self, path: Path, is_hidden: Callable[[Path], bool]) -> None:
        self.path, self._is_hidden = path, is_hidden
        self._home = Path.home()
        self._cache = Path(os.environ.get("XDG_CACHE_HOME") or self._home / ".cache")
        self._stamps: dict[Path, int] = {}
        self._shown: set[Path] = set()
        self._written: set[Path] = set()
        """What tests have tried to write within a cache, and the folders above that."""

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        ours = {name: self.path / ".cache" / name for name in _NAME_CACHES}
        ours["XDG_CACHE_HOME"] = self.path / ".cache"
        for name in _NAME_PARTS_OF_HOME:
            if (theirs := Path(inherited.get(name, "/"))).is_relative_to(self._home):
                ours[name] = self.path / theirs.relative_to(self._home)
        moved = {name: str(path) for name, path in ours.items() if name in inherited}
        return {**inherited, **moved, "HOME": str(self.path)}

    def as_users(self, path: Path) -> Path:
        if not path.is_relative_to(self.path):
            return path
        parts = path.relative_to(self.path).parts
        is_cached = parts[:1] == (".cache",) and self._cache.joinpath(*parts[1:2]).exists()
        return self._cache.joinpath(*parts[1:]) if is_cached else self._home.joinpath(*parts)

    def take_in(self, paths: Iterable[Path]) -> bool:
        """Make these writable from the next run on, if they lie in a cache. Gives whether any was new."""
        caches = [self._cache, *(self._home / name for name in CACHES)]
        new = {path for path in paths if any(map(path.is_relative_to, caches))} - self._written
        self._written |= {each for path in new for each in (path, *path.parents)}
        if new:
            self._stamps = {}
        return bool(new)

    def renew(self, shown: Iterable[Path]) -> None:
        """Make it, or make it again if a run has changed it: no run leans on what another left."""
        was_shown, self._shown = self._shown, set(shown)
        if (
            self._shown == was_shown
            and self._stamps
            and self._stamps == {path: _stamp(path) for path in self._stamps}
        ):
            return
        remove_tree(self.path)
        self.path.unlink(missing_ok=True)
        self.path.mkdir()
        home, cache, made = self._home, self._cache, [self.path]
        for theirs in (home / name for name in CACHES if name != ".cache"):
            made += self._mirror(theirs, self.path / theirs.relative_to(home))
        (self.path / ".cache").mkdir()
        made.append(self.path / ".cache")
        for theirs in (each for folder in {cache, home / ".cache"} for each in entries(folder)):
            made += self._mirror(theirs, self.path / ".cache" / theirs.name)
        for theirs in sorted(each for each in self._shown if home in each.parents):
            ours = self.path / theirs.relative_to(home)
            # Beyond a link lies the user's own folder.
            if ours.resolve() == ours and not os.path.lexists(ours) and not self._is_hidden(theirs):
                ours.parent.mkdir(parents=True, exist_ok=True)
                ours.symlink_to(theirs)
                made += [ours.parent, ours]
        self._stamps = {path: _stamp(path) for path in made if not path.is_symlink()}

    def _mirror(self, theirs: Path, ours: Path) -> list[Path]:
        if not os.path.exists(theirs) or os.path.lexists(ours):
            return []
        ours.parent.mkdir(parents=True, exist_ok=True)
        made, waiting = list[Path](), deque([(theirs, ours)])
        while waiting:
            source, target = waiting.popleft()
            with suppress(OSError):
                if self._is_hidden(source):
                    continue
                is_top = target == ours
                names = [] if is_top and source.name in _BEGUN_EMPTY else entries(source)
                fits = is_top or (len(made) + len(waiting) + len(names) < ENTRIES and not source.is_symlink())
                largest = _LARGEST_COPY if source in self._written else _SMALL_FILE * fits
                if (fits or source in self._written) and source.is_dir():
                    target.mkdir()
                    waiting += ((each, target / each.name) for each in names)
                elif source.is_file() and source.stat().st_size < largest:
                    shutil.copy2(source, target)
                else:
                    target.symlink_to(source)
                made.append(target)
        return made


def _stamp(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_ctime_ns
    return 0
