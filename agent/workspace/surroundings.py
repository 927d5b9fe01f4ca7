"""Copies of what a project needs from outside, each in its place beside the project's own copy.

Tools would resolve a link, and then write to the user's folder, or find the user's project from there.
"""

import os
import shutil
from collections import deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path

from ..domain.file_names import is_secret_file
from ..host.files import is_environment
from ..host.git import git_folder
from ..host.relocation import Relocation
from ..host.sandbox import machine
from ..host.temp import PREFIX
from .ignored_files import LARGE
from .listing import CACHES
from .path_dependencies import BUILD_MANIFEST, is_source, whole_of
from .repository import mirror_repository

MOST_ENTRIES = 20_000
"""Of one dependency. Beyond these, or `LARGE` bytes, its further folders are links."""
_LEFT_OUT = CACHES - {".cache"} | {".debugloop", ".git"}


class Surroundings:
    """Ask for places with `take` and `link_target`, and then `fill` them."""

    def __init__(self, original: Path, named: list[Path], shared: Path, *, is_blind: bool) -> None:
        """`original` is the top of the project. Blind copies lack secret files and repositories."""
        self._original, self._shared, self._is_blind = original, shared, is_blind
        self.absent = [path for path in named if not os.access(path, os.R_OK)]
        """Not all of these are needed."""
        named = sorted({*named} - {*self.absent})
        # The copy lies as deep as it must for `../` to lead to each of them, and never astray.
        places = [*(whole_of(path, original) for path in named), *filter(self._is_near, self.absent)]
        self._around = Path(os.path.commonpath([each.parent for each in (original, *places)]))
        self.top = self._place_of(original) if original.name else shared / "tree/root"
        self._copies = {original: self.top}
        self.needed: set[Path] = set()
        """The user's own, which a link or an absolute path may still lead to."""
        self.environments: list[Path] = []
        """Those within what was copied. They stay where they are."""
        self._waiting = deque[Path]()
        self._links: dict[Path, Path] = {}
        for path in named:
            real = Path(os.path.realpath(path))
            self._links[path] = self.take(real) if self._is_near(path) or is_source(real, original) else real
            # Yarn names each of a thousand archives, and only ever by a relative path.
            self.needed |= {path} if path.suffix != ".zip" else set()

    @property
    def folders(self) -> dict[Path, Path]:
        """By the user's, ours. The project's is among them."""
        return {theirs: ours for theirs, ours in self._copies.items() if theirs.is_dir()}

    @property
    def beside(self) -> dict[Path, Path]:
        """Our folders that hold the copies, each with the user's that it stands for."""
        roots = {self._shared / "tree": self._around, self._shared / "far": Path("/")}
        return roots if len(self._copies) > 1 or self.absent else {}

    def take(self, real: Path) -> Path:
        """Where this will be found from the copy."""
        if self._copy_of(real) is None and not self._is_private(real):
            whole = whole_of(real, self._original) if real.is_dir() else real
            for each in dict.fromkeys((real, whole)):  # The one that is named has the first claim on room.
                if not self._is_private(each) and each not in self._copies:
                    self._copies[each] = self._place_of(each)
                    self._waiting.append(each)
            self.needed |= {whole} if whole.is_dir() else set()
        return self._copy_of(real) or real

    def link_target(self, real: Path) -> Path | None:
        """For the copy of a link that leads here. None if that is a folder above the project."""
        if real.is_relative_to(self._original):
            return self._copy_of(real)
        # Node looks for what a package needs in every node_modules above it.
        if packages := next((each for each in reversed(real.parents) if each.name == "node_modules"), None):
            self.needed.add(packages)
            return real
        if (copy := self._copy_of(real)) or self._original.is_relative_to(real):
            return copy
        self.needed.add(real)
        is_code = os.path.isdir(real) and not is_environment(real) and is_source(real, self._original)  # noqa: PTH112
        return self.take(real) if is_code else real

    def link_packages(self, theirs: Path, ours: Path) -> None:
        """Tools keep their caches in node_modules, so one that lies outside gets a folder of our own."""
        self.needed.add(theirs)
        ours.mkdir()
        for package in theirs.iterdir():
            real = Path(os.path.realpath(package))
            if package.name.startswith("@") and real.is_dir():
                self.link_packages(real, ours / package.name)
            elif package.name in (".bin", ".pnpm") or not package.name.startswith("."):
                target = real if real.is_relative_to(theirs) else self.link_target(real)
                (ours / package.name).symlink_to(target or real)

    def fill(self) -> None:
        while self._waiting:
            path = self._waiting.popleft()
            self._copies[path].parent.mkdir(parents=True, exist_ok=True)
            self._copy(path)
        for path, target in self._links.items():
            if not os.path.lexists(link := self._place_of(path)) and link.resolve() == link != target:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)

    def aimed(self, path: str, data: bytes) -> bytes:
        """The content of a file. If it is a manifest, its absolute paths lead to the copies."""
        if not BUILD_MANIFEST.search(path):
            return data
        return os.fsencode(Relocation(self.folders).through_links(os.fsdecode(data)))

    def _copy(self, start: Path) -> None:
        """Level by level, so that it is the deepest folders that become links if there is too much."""
        waiting, room, count = deque([start]), LARGE, MOST_ENTRIES
        while waiting:
            theirs = waiting.popleft()
            ours = self._place_of(theirs)
            if (theirs in self._copies and theirs != start) or ours.parent.resolve() != ours.parent:
                continue
            # Like the user, the tests do without what cannot be read.
            with suppress(PermissionError, FileNotFoundError, FileExistsError):
                if self._copies_whole(theirs, ours):
                    continue
                inner = [each for each in theirs.iterdir() if not self._is_left_out(each)]
                size = sum(each.lstat().st_size for each in inner[:count])
                if (len(inner) > count or size > room) and not self._holds_a_copy(theirs):
                    ours.symlink_to(theirs)
                    continue
                room, count = max(0, room - size), max(0, count - len(inner))
                ours.mkdir(exist_ok=True)
                if not self._is_blind and (repository := git_folder(theirs)):
                    self.needed.update(mirror_repository(repository, ours / ".git"))
                waiting += inner

    def _copies_whole(self, theirs: Path, ours: Path) -> bool:
        """False for a folder, whose entries are each to be copied."""
        if theirs.name == "node_modules" and theirs.is_dir():
            self.link_packages(theirs.resolve(), ours)
        elif theirs.is_symlink():
            if target := self.link_target(Path(os.path.realpath(theirs))):
                ours.symlink_to(target)
        elif is_environment(theirs):
            self.environments.append(theirs)
            ours.symlink_to(theirs)
        elif self._is_private(theirs) or not (theirs.is_file() or theirs.is_dir()):
            ours.symlink_to(theirs)
        elif theirs.is_file():
            self._copy_file(theirs, ours)
        else:
            return False
        return True

    def _copy_file(self, theirs: Path, ours: Path) -> None:
        if os.path.lexists(ours) or (self._is_blind and is_secret_file(theirs.name)):
            return
        shutil.copy2(theirs, ours)
        if BUILD_MANIFEST.search(str(theirs)):
            data = theirs.read_bytes()
            if (aimed := self.aimed(str(theirs), data)) != data:
                ours.write_bytes(aimed)

    def _is_near(self, path: Path) -> bool:
        """With only the root in common with the project, it may be any folder of the system."""
        return path.parts[:2] == self._original.parts[:2]

    def _is_left_out(self, path: Path) -> bool:
        is_cargos = path.name == "target" and os.path.lexists(path / "CACHEDIR.TAG")
        return is_cargos or path.name in _LEFT_OUT or path.name.startswith(PREFIX)

    def _holds_a_copy(self, folder: Path) -> bool:
        return any(folder in each.parents for each in self._copies)

    def _copy_of(self, real: Path) -> Path | None:
        holder = next((each for each in (real, *real.parents) if each in self._copies), None)
        return holder and self._copies[holder] / real.relative_to(holder)

    def _place_of(self, path: Path) -> Path:
        """What only a link leads to may lie anywhere."""
        if path.is_relative_to(self._around):
            return self._shared / "tree" / path.relative_to(self._around)
        return self._shared / "far" / path.relative_to("/")

    def _is_private(self, real: Path) -> bool:
        """A copy would let the tests read what the sandbox keeps from them, whoever names it."""
        credentials, hidden = self._private
        return real in hidden or not credentials.isdisjoint((real, *real.parents))

    @cached_property
    def _private(self) -> tuple[set[Path], set[Path]]:
        credentials = (*machine.credentials(os.environ), user_cache_path("debugloop"), Path("/proc"))
        hidden = {each for folder in machine.hidden_folders() for each in (folder, *folder.parents)}
        return {Path(os.path.realpath(each)) for each in credentials}, hidden
