"""A home folder for code under Landlock, which can refuse a write but cannot send it elsewhere."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..temp import remove_tree
from .machine import CACHES

ENTRIES = 60
"""Of each cache, so many are our own and can be written. Deeper folders are links, and can only be read."""
_SMALL_FILE = 64 * 1024
# These hold only what can be fetched or built again, and their tools stop at a folder that is read-only.
_BEGUN_EMPTY = (".npm", "uv", "pip", "go-build", "yarn", "ccache", "sccache")
_LEAD_ELSEWHERE = (
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
    *("UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE"),
    *("YARN_CACHE_FOLDER", "GOCACHE", "CCACHE_DIR", "GRADLE_USER_HOME", "PYTHONPYCACHEPREFIX"),
)


class PrivateHome:
    def __init__(self, path: Path, is_hidden: Callable[[Path], bool]) -> None:
        self.path, self._is_hidden = path, is_hidden
        self._stamps: dict[Path, int] = {}

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in inherited.items() if name not in _LEAD_ELSEWHERE}
        return kept | {"HOME": str(self.path)}

    def renew(self, shown: Iterable[Path]) -> None:
        """Make it, or make it again if a run has changed it: no run leans on what another left."""
        if self._stamps and self._stamps == {path: _stamp(path) for path in self._stamps}:
            return
        remove_tree(self.path)
        self.path.mkdir()
        home, made = Path.home(), [self.path]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
        for theirs in (home / name for name in CACHES if name != ".cache"):
            made += self._mirror(theirs, self.path / theirs.relative_to(home))
        (self.path / ".cache").mkdir()
        made.append(self.path / ".cache")
        for theirs in (each for folder in {cache, home / ".cache"} for each in _entries(folder)):
            made += self._mirror(theirs, self.path / ".cache" / theirs.name)
        for theirs in sorted(each for each in shown if home in each.parents):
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
                names = [] if is_top and source.name in _BEGUN_EMPTY else _entries(source)
                fits = is_top or (len(made) + len(waiting) + len(names) < ENTRIES and not source.is_symlink())
                if fits and source.is_dir():
                    target.mkdir()
                    waiting += ((each, target / each.name) for each in names)
                elif fits and source.is_file() and source.stat().st_size <= _SMALL_FILE:
                    shutil.copy2(source, target)
                else:
                    target.symlink_to(source)
                made.append(target)
        return made


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _stamp(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_ctime_ns
    return 0
