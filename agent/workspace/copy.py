"""The private copy in which every edit and test run happens."""

import errno
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from ..errors import UsageError
from ..files import MEGABYTE, read_bytes
from ..settings import Settings
from . import guards, history
from .git import GitError, prefix_of
from .home import Home, remove_tree
from .listing import list_files, top_of, without_machinery
from .patches import PatchConflictError, file_patch, patched
from .textfile import TextFile
from .tree import TreeCopy

FILE_LIMIT = 8 * MEGABYTE


class Workspace:
    """A copy of the user's working tree. Paths are posix and relative to `root`.

    `original` is the user's project folder and `root` its copy; `original_top` and `top` are the git
    work tree around them. `scratch` is for anything else that should vanish with the workspace.
    """

    def __init__(self, original: Path, settings: Settings, home: Home) -> None:
        self._home = home
        self._is_ignored = _matcher("ignore", settings.ignore)
        self.is_allowed = _matcher("allow_edits", settings.allow_edits)
        self.original, self.original_top = original, top_of(original)
        inner = original.relative_to(self.original_top)
        self.top = home.path / "tree" / (self.original_top.name or "root")
        self.root, self.scratch = self.top / inner, home.scratch
        self._inner = "".join(f"{part}/" for part in inner.parts)
        self._prefix = prefix_of(original)
        self._listing = list_files(self.original_top)
        self._tree = TreeCopy(self.original_top, self.top, original, self._listing)
        self.base = self._tree.run()
        self.environments, self.warnings = self._tree.environments, self._tree.warnings
        self._tests: set[str] = set()
        self._start: dict[str, bytes | None] = {}
        self._edited: dict[str, bytes] = {}
        self._patch: bytes | None = b""
        self._stamps: dict[str, int] = {}

    @classmethod
    def create(cls, repo: Path, settings: Settings) -> Self:
        """Copy the working tree as it stands."""
        if not repo.is_dir():
            raise UsageError(f"{repo} is not a folder")
        try:
            home = Home(repo)
            try:
                return cls(repo.resolve(), settings, home)
            except BaseException:
                home.remove()
                raise
        except OSError as error:
            remedy = "; free some space, or point TMPDIR elsewhere" * (error.errno == errno.ENOSPC)
            raise UsageError(f"cannot copy {repo}: {error}{remedy}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._home.remove()

    def files(self) -> list[str]:
        """The files that a model may see: not ignored by git or the settings, and no store of secrets."""
        return sorted(self._visible.union(filter(self.may_show, self._edited)))

    def is_visible(self, path: str) -> bool:
        return (self._inner + path in self._tree.files or path in self._edited) and self.may_show(path)

    def may_show(self, path: str) -> bool:
        """Whether a file of this name, if there were one, could be shown."""
        return not (guards.is_secret_file(path) or "/node_modules/" in f"/{path}" or self._is_ignored(path))

    def is_protected(self, path: str) -> bool:
        """Whether the file is a test, or test, build or CI configuration, that the user has not opened up."""
        is_guarded = path in self._tests or guards.is_test_file(path) or guards.is_configuration(path)
        return is_guarded and not self.is_allowed(path)

    def protect(self, paths: Iterable[str]) -> None:
        """Treat these files as tests, whatever their names."""
        self._tests.update(paths)

    def read(self, path: str) -> str:
        """The file's text, with "\\n" newlines and no byte-order mark. UsageError if it cannot be read."""
        if not Path(os.path.realpath(self.root / path)).is_relative_to(self.top):
            raise UsageError(f"{path} is outside the project")
        return TextFile(path, read_bytes(self.root / path, FILE_LIMIT)).text

    def content(self, path: str) -> bytes | None:
        """The file's bytes with our edits and without what tests wrote; None if there is no such file."""
        return self._edited[path] if path in self._edited else self._start_of(path)

    def write(self, path: str, data: bytes) -> None:
        """Make an edit. The caller has checked that it is allowed."""
        self._become(self._edited | {path: data})

    def patch(self) -> bytes:
        """From the start to now, for `git apply`. The same tree always gives the same bytes."""
        if self._patch is None:
            edits = sorted(self._edited.items())
            self._patch = b"".join(self.patch_for(path, self._start[path], data) for path, data in edits)
        return self._patch

    def patch_for(self, path: str, old: bytes | None, new: bytes) -> bytes:
        return file_patch(self._prefix + path, old, new)

    def restore(self, *patches: bytes) -> None:
        """Make the tree the start plus these patches. After a PatchConflictError it is at the start."""
        if b"".join(patches) == self.patch():
            return
        edits: dict[str, bytes] = {}

        def content(path: str) -> bytes | None:
            return edits[path] if path in edits else self._start_of(path)

        try:
            for patch in patches:
                for path, data in patched(patch, self._prefix, content).items():
                    if data is None:
                        raise PatchConflictError(f"the patch deletes {path}")
                    edits[path] = data
        except PatchConflictError:
            self._become({})
            raise
        self._become(edits)

    def repair(self) -> None:
        """Undo what tests did to files that git does not ignore, so that no later run leans on it."""
        for path, data in self._edited.items():
            with suppress(OSError):
                if (self.root / path).read_bytes() == data:
                    continue
            self._put(self._inner + path, data)
        for path in self._tree.files:
            if not self._tree.is_intact(path) and path.removeprefix(self._inner) not in self._edited:
                with suppress(PatchConflictError):
                    self._put(path, self._as_copied(path))
        # A test may have broken the copy's repository, which is no reason to stop.
        with suppress(GitError):
            untracked = list_files(self.top).untracked - self._tree.files.keys()
            for path in without_machinery(self.top, untracked):
                is_ours = path.removeprefix(self._inner) in self._edited or (self.top / path).is_symlink()
                if not is_ours and not os.path.lexists(self.original_top / path):
                    self._put(path, None)

    def previous_change(self, since: str = "") -> str:
        """The user's uncommitted diff, or that since a commit, with untracked files; visible files only."""
        copied = self._tree.files
        untracked = (
            (path, TextFile(path, self._start_of(path) or b"").text)
            for path in sorted(self._visible)
            if self._inner + path not in self._listing.tracked
            and copied[self._inner + path].size <= history.TEXT_LIMIT
        )
        if not since and not self._listing.tracked:
            return ""
        return history.previous_change(self.original, since, self.may_show, untracked)

    @cached_property
    def _visible(self) -> frozenset[str]:
        inside = (path.removeprefix(self._inner) for path in self._tree.files if path.startswith(self._inner))
        return frozenset(filter(self.may_show, inside))

    def _start_of(self, path: str) -> bytes | None:
        if path in self._start:
            return self._start[path]
        if self._inner + path in self._tree.files:
            return self._as_copied(self._inner + path)
        file = self.root / path
        if os.path.lexists(self.original / path) or Path(os.path.realpath(file)) != file:
            raise PatchConflictError(f"{path} is ignored by git, a folder, or behind a link")
        return None

    def _as_copied(self, path: str) -> bytes:
        for top in (self.top, self.original_top):
            with suppress(OSError):
                data = (top / path).read_bytes()
                if hashlib.sha256(data).digest() == self._tree.files[path].digest:
                    return data
        raise PatchConflictError(f"{path} was changed by the tests, and has changed in the project too")

    def _become(self, edits: Mapping[str, bytes]) -> None:
        self._start |= {path: self._start_of(path) for path in edits}
        for path in sorted(self._edited.keys() | edits.keys()):
            data = edits.get(path, self._start[path])
            if data != self.content(path):
                self._put(self._inner + path, data)
        self._edited = {path: data for path, data in edits.items() if data != self._start[path]}
        self._patch = None
        self.repair()

    def _put(self, path: str, data: bytes | None) -> None:
        """Write or remove a file of the copy, by its path from the top, never through a link."""
        file, copied = self.top / path, self._tree.files.get(path)
        for parent in reversed(Path(path).parents[:-1]):
            if (self.top / parent).is_symlink() or (self.top / parent).is_file():
                (self.top / parent).unlink()
        remove_tree(file)
        file.unlink(missing_ok=True)
        if data is None:
            # An empty folder left behind would still import, as a namespace package.
            for parent in Path(path).parents[:-1]:
                if not (self.original_top / parent).exists():
                    remove_tree(self.top / parent / "__pycache__")
                    with suppress(OSError):
                        (self.top / parent).rmdir()
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        # Bytecode is matched by size and whole-second mtime, so each version gets a second of its own.
        first = copied.mtime_ns // 10**9 if copied else 0
        stamp = self._stamps[path] = max(int(time.time()), self._stamps.get(path, first) + 1)
        os.utime(file, (stamp, stamp))
        if copied:
            file.chmod(copied.mode)
            self._tree.files[path] = copied._replace(size=len(data), mtime_ns=stamp * 10**9)


def _matcher(setting: str, patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test of paths against patterns written as in .gitignore."""
    if not patterns:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError as error:
        raise UsageError(f"bad pattern in the setting {setting}: {error}") from error
    return spec.match_file
