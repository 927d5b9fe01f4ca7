"""Asking git which of a folder's files are the user's work, as opposed to ignored."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..host.files import is_environment
from ..host.git import GitError, as_repository, git, names

_LIST = ("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
CACHES = frozenset(
    {"__pycache__", ".cache", ".hypothesis", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox"}
)
# A program keeps its own state in .cache too.
_TOOL_FOLDERS = CACHES - {".cache"} | {".debugloop", "node_modules"}
KEPT = ".debugloop-kept"
"""In the copy, it marks a build folder that lasts from one run to the next."""


@dataclass
class FileList:
    """Paths relative to the top. Submodules and nested repositories are listed through."""

    tracked: set[str] = field(default_factory=set)
    untracked: set[str] = field(default_factory=set)

    def add(self, top: Path, inner: str = "", *options: str) -> None:
        for entry in names(git(top / inner, *options, *_LIST)):
            (self.untracked if entry[0] == "?" else self.tracked).add(inner + entry[2:])
        # What CMake has built is no one's work, ignored or not.
        caches = (Path(path) for path in self.untracked if path.endswith("/CMakeCache.txt"))
        if builds := tuple(
            f"{at.parent}/" for at in caches if not (top / at.with_name("CMakeLists.txt")).exists()
        ):
            self.untracked -= {path for path in self.untracked if path.startswith(builds)}

    def __contains__(self, path: str) -> bool:
        return path in self.tracked or path in self.untracked


def list_files(top: Path) -> FileList:
    listing = FileList()
    with as_repository(top) as options:
        listing.add(top, "", *options)
    return listing


def ignored_entries(top: Path) -> list[str]:
    """The outermost files and folders that git ignores."""
    with suppress(GitError), as_repository(top) as options:
        ignored = "--others", "--ignored", "--exclude-standard", "--directory"
        return names(git(top, *options, "ls-files", "-z", *ignored))
    return []


def matches_in(folder: Path, pattern: str) -> set[str]:
    """What an extended regular expression finds in the files that git does not ignore."""
    with suppress(GitError):
        options = "--no-index", "--exclude-standard", "--no-color", "--no-line-number", "--no-column", "-hIoE"
        return set(os.fsdecode(git(folder, "grep", *options, "-e", pattern, accept=(0, 1))).splitlines())
    return set()


def outside_tool_folders(top: Path, paths: Iterable[str]) -> list[str]:
    """The listed files that are in no virtualenv, cache or nested repository, ignored or not."""

    @cache
    def is_within(folder: str) -> bool:
        return bool(folder) and (is_within(folder.rpartition("/")[0]) or is_tool_folder(top / folder))

    return [path for path in paths if not path.endswith("/") and not is_within(path.rpartition("/")[0])]


def is_tool_folder(folder: Path) -> bool:
    return folder.name in _TOOL_FOLDERS or is_environment(folder) or os.path.lexists(folder / KEPT)
