"""The private copy in which every edit and test run happens."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from ..domain import file_names
from ..domain.change import ChangeSet
from ..errors import UsageError
from ..host.files import MEGABYTE, read_bytes
from ..host.git import git, prefix_of, top_of
from ..host.sandbox.sandbox import can_overlay
from ..host.settings import Settings
from ..host.temp import TempFolder
from . import history
from .commits import write_differences
from .ignored_files import IgnoredFiles
from .listing import list_files
from .patches import PatchConflictError, file_patch, patched
from .path_dependencies import path_dependencies
from .runs import RunEffects
from .surroundings import Surroundings
from .textfile import TextFile
from .tree import Copied, TreeCopy, changed_since

Written = dict[str, bytes | None]
"""What files hold, by path; None for one that is gone."""

FILE_LIMIT = 8 * MEGABYTE
WHOLE_FILE = "*"
MISNAMED = ""
"""In `test_code`, the key of the source files that only have the name of a test or of configuration."""


class Workspace:
    """A copy of the user's working tree. Paths are posix and relative to `root`.

    `original` is the user's project folder and `root` its copy; `original_top` and `top` are the git
    work tree around them. `scratch` is for anything else that should vanish with the workspace.
    A blind copy lacks the files that a model may not see, but for installed and built code.
    """

    def __init__(self, original: Path, settings: Settings, folder: TempFolder, is_blind: bool) -> None:
        self.folder, self.is_blind, self.settings = folder, is_blind, settings
        made = (folder.path / "lock").stat().st_mtime_ns
        self.is_ignored = _matcher("ignore", settings.ignore)
        self.is_allowed = _matcher("allow_edits", settings.allow_edits)
        # These are asked of every file, again and again.
        self._has_test_name = cache(file_names.is_test_file)
        self._has_configuration_name = cache(file_names.is_configuration)
        self.original, self.original_top = original, top_of(original)
        inner = original.relative_to(self.original_top)
        self._listing = list_files(self.original_top)
        dependencies = path_dependencies(self.original_top, self._listing.tracked | self._listing.untracked)
        self.surroundings = Surroundings(self.original_top, dependencies, folder.shared, is_blind=is_blind)
        self.top = self.surroundings.top
        self.root, self.scratch = self.top / inner, folder.scratch
        self._inner = "".join(f"{part}/" for part in inner.parts)
        self.prefix = prefix_of(original)
        leave_out = _matcher("leave_out", settings.leave_out)
        ignored = IgnoredFiles(
            lambda path: leave_out(path.removeprefix(self._inner)),
            lambda: can_overlay(settings, folder, self.original_top),
        )
        self._tree = TreeCopy(
            self.original_top, self.surroundings, original, self._listing, ignored, self._is_withheld
        )
        self.base = self._tree.run()
        self.history = self._tree.objects
        """The folders of git's objects."""
        overlaid = [self.original_top / each for each in ignored.overlaid]
        self.uncopied = overlaid if is_blind else [*self.history, *overlaid]
        """The folders of the user's that the copy needs, and that were too large to copy."""
        self.environments, self.warnings = self._tree.environments, self._tree.warnings
        self.digests = self._tree.digests
        self.test_code: dict[str, set[str]] = {}
        """What runs have shown to be test code: by file, its top-level names or WHOLE_FILE."""
        self.accepted: dict[str, list[str]] = {}
        """By file, a text that is no change to its tests, though it is not the start's."""
        self._start: dict[str, bytes | None] = {}
        self._edited: dict[str, bytes | None] = {}
        self._adopted: dict[str, bytes | None] = {}
        self._patch: bytes | None = b""
        self.runs = RunEffects(self._tree, made, self._edits_from_top)

    @classmethod
    def create(cls, repo: Path, settings: Settings, *, is_blind: bool = False) -> Self:
        """Copy the working tree as it stands."""
        if not repo.is_dir():
            raise UsageError(f"{repo} is not a folder")
        try:
            folder = TempFolder(repo)
            try:
                return cls(repo.resolve(), settings, folder, is_blind)
            except BaseException:
                folder.remove()
                raise
        except OSError as error:
            remedy = "; free some space, or point TMPDIR elsewhere" * (error.errno == errno.ENOSPC)
            raise UsageError(f"cannot copy {repo}: {error}{remedy}") from error

    @property
    def outside(self) -> list[Path]:
        """What the project links to, or depends on by path."""
        return sorted(self.surroundings.needed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.folder.remove()

    def files(self) -> list[str]:
        """The files that a model may see: not ignored by git or the settings, and no store of secrets."""
        if not self._edited:
            return list(self._visible)
        kept = (path for path in self._visible if path not in self._edited)
        return sorted([*kept, *filter(self.is_visible, self._edited)])

    def is_visible(self, path: str) -> bool:
        return self._exists(path) and self.may_show(path)

    def _exists(self, path: str) -> bool:
        return (
            self._edited[path] is not None if path in self._edited else self._inner + path in self._tree.files
        )

    def may_show(self, path: str) -> bool:
        """Whether a file of this name, if there were one, could be shown."""
        return not (
            file_names.is_secret_file(path) or "/node_modules/" in f"/{path}" or self.is_ignored(path)
        )

    def _is_withheld(self, from_top: str) -> bool:
        return self.is_blind and (
            file_names.is_secret_file(from_top)
            or self.is_ignored(from_top.removeprefix(self._inner))
            or not (from_top in self._listing or file_names.is_built(from_top))
        )

    def is_protected(self, path: str) -> bool:
        """Whether the file is a test, or test, build or CI configuration, that the user has not opened up."""
        is_configuration = self._has_configuration_name(path) and path not in self.test_code.get(MISNAMED, ())
        return (self.is_test(path) or is_configuration) and not self.is_allowed(path)

    def is_test(self, path: str) -> bool:
        """Whether all of the file is test code, by its name or by what a run showed."""
        is_named = self._has_test_name(path) and path not in self.test_code.get(MISNAMED, ())
        return is_named or WHOLE_FILE in self.test_code.get(path, ())

    def protect(self, paths: Iterable[str]) -> None:
        """Treat these files as tests, whatever their names."""
        for path in paths:
            self.test_code.setdefault(path, set()).add(WHOLE_FILE)

    def accept_edits(self, paths: Iterable[str]) -> None:
        """What these files hold now is no change to a test: a tool wrote it for us, or it passed before."""
        self.accepted |= {path: TextFile(self.content(path) or b"").lines for path in paths}

    def read(self, path: str) -> str:
        """The file's text, with "\\n" newlines and no byte-order mark. UsageError if it cannot be read."""
        if not Path(os.path.realpath(self.root / path)).is_relative_to(self.top):
            raise UsageError(f"{path} is outside the project")
        return TextFile(read_bytes(self.root / path, FILE_LIMIT)).text

    def text(self, path: str) -> str:
        """Like `read`, but empty for a file that is missing, too large or hidden."""
        with suppress(UsageError):
            return self.read(path) if self.is_visible(path) else ""
        return ""

    def content(self, path: str) -> bytes | None:
        """The file's bytes with our edits and without what tests wrote; None if there is no such file."""
        return self._edited[path] if path in self._edited else self._users_version(path)

    def start_lines(self, path: str) -> list[str]:
        """The file's text before any edit; none if there was no such file."""
        return TextFile(self.start_of(path) or b"").lines

    def lines_before_model(self, path: str) -> list[str]:
        """Like `start_lines`, but with any edit that was accepted as no work of the model's."""
        return (
            self.accepted[path] if path in self.accepted and path in self._edited else self.start_lines(path)
        )

    def edited(self) -> list[str]:
        touched = self._edited.keys() | self._adopted.keys()
        return sorted(path for path in touched if self.content(path) != self.start_of(path))

    def replaced(self) -> dict[str, bytes | None]:
        """The user's version of each file that the edits, or what was adopted, would change."""
        return {path: self._users_version(path) for path in sorted(self._edited)}

    def overwritten(self, path: str) -> bytes | None:
        """What a visible file holds now, if an edit or a test has written to it."""
        if path not in self._edited and (
            not self.is_visible(path) or self._tree.is_intact(self._inner + path)
        ):
            return None
        with suppress(UsageError):
            return read_bytes(file, FILE_LIMIT) if (file := self.root / path).is_file() else b""
        return b""

    def write(self, path: str, data: bytes | None) -> None:
        """Make an edit. The caller has checked that it is allowed."""
        self.replace(self._edited | {path: data})

    def apply(self, change: ChangeSet) -> None:
        self.replace(self._edited | {file.path: file.data for file in change.files})

    def replace(self, edits: Mapping[str, bytes | None]) -> None:
        """Make the tree the start, but for these files."""
        edits = {**self._adopted, **edits}
        self._start |= {path: self._users_version(path) for path in edits}
        for path in sorted(self._edited.keys() | edits.keys()):
            data = edits.get(path, self._start[path])
            if data != self.content(path):
                self._tree.put(self._inner + path, data)
        self._edited = {path: data for path, data in edits.items() if data != self._start[path]}
        self._patch = None
        self.runs.undo()

    def follow(self, other: "Workspace", edits: Written) -> None:
        """Make this fresh copy the other's tree with these edits, whatever the user has saved since."""
        ours, theirs = self.digests, other.digests
        saved = (at for at in ours.keys() | theirs.keys() if ours.get(at) != theirs.get(at))
        inside = (at.removeprefix(self._inner) for at in saved if at.startswith(self._inner))
        found = {}
        for path in filter(self.may_show, inside):
            with suppress(PatchConflictError):  # It is a link.
                self.content(path)
                found[path] = other.content(path) if other.is_visible(path) else None
        self.replace(found | other._edited | edits)

    def patch(self) -> bytes:
        """From the start to now, for `git apply`. The same tree always gives the same bytes."""
        if self._patch is None:
            versions = ((path, self.start_of(path), self.content(path)) for path in self.edited())
            self._patch = b"".join(self.patch_for(*each) for each in versions)
        return self._patch

    def adopt(self, patch: bytes) -> None:
        """Make the start, and the tree, the user's files plus this patch, which is then no edit any more."""
        self._adopted = {}
        self.replace({})
        self.restore(patch)
        self._adopted, self._patch = dict(self._edited), b""

    def start_from(self, commit: str) -> None:
        """Make a fresh copy's start this commit or tree. What git ignores stays, as do the environments."""
        theirs = self.scratch / "commit"
        paths = write_differences(self.original_top, commit, theirs)
        if changed := changed_since(self.original, self.digests):
            raise UsageError(f"{changed[0]} was saved just now: try again")
        git(self.top, "read-tree", commit)
        self._start_with(theirs, paths)

    def go_back_to(self, commit: str) -> None:
        """Like `start_from`, but the project's own files count as edited, so that stale builds are seen."""
        theirs, edits = self.scratch / "commit", Written()
        paths = write_differences(self.original_top, commit, theirs)
        for path in [each for each in paths if each.startswith(self._inner)]:
            if not (file := theirs / path).is_symlink():
                with suppress(PatchConflictError):
                    self.start_of(own := path.removeprefix(self._inner))
                    edits[own] = file.read_bytes() if file.is_file() else None
                    paths.remove(path)
        self._start_with(theirs, paths)
        self.replace(edits)

    def _start_with(self, theirs: Path, paths: set[str]) -> None:
        """Take these paths, from the top, as they are in that folder."""
        vars(self).pop("_visible", None)
        for path in paths:
            self._tree.put(path, None)
            self._tree.files.pop(path, None)
        for path in paths:
            if (file := theirs / path).is_symlink():
                self._tree.put(path, b"")
                file.replace(self.top / path)
            elif file.is_file():
                digest = hashlib.sha256(data := file.read_bytes()).digest()
                self._tree.files[path] = Copied(digest, file.stat().st_mode & 0o777, 0, 0)
                self._tree.put(path, data)

    def with_adopted(self, patch: bytes) -> bytes:
        """One patch for the user's files, that holds what was adopted and this."""
        files = sorted((self._adopted | patched(patch, self.prefix, self.start_of)).items())
        return b"".join(self.patch_for(path, self._users_version(path), data) for path, data in files)

    def patch_for(self, path: str, old: bytes | None, new: bytes | None) -> bytes:
        return file_patch(self.prefix + path, old, new)

    def restore(self, *patches: bytes) -> None:
        """Make the tree the start plus these patches. After a PatchConflictError it is at the start."""
        if b"".join(patches) == self.patch():
            return
        edits: dict[str, bytes | None] = {}

        def content(path: str) -> bytes | None:
            return edits[path] if path in edits else self.start_of(path)

        try:
            for patch in patches:
                edits |= patched(patch, self.prefix, content)
        except PatchConflictError:
            self.replace({})
            raise
        self.replace(edits)

    def written(self) -> Written:
        """What runs have made of the files that may be shown, until that is undone; None for one gone."""
        added = {path.removeprefix(self._inner) for path in self.runs.added() if path.startswith(self._inner)}
        touched = (
            at for at in self.files() if at in self._edited or not self._tree.is_intact(self._inner + at)
        )
        found: Written = {}
        for path in (*touched, *filter(self.may_show, sorted(added))):
            # A link that a run has put on the way may lead to what the sandbox hides.
            if Path(os.path.realpath(file := self.root / path)) != file:
                continue
            if not file.exists():
                found[path] = None
            elif file.is_file():
                with suppress(UsageError):
                    found[path] = read_bytes(file, FILE_LIMIT)
        return {
            path: data
            for path, data in found.items()
            if data != (None if path in added else self.content(path))
        }

    def previous_change(self, since: str = "") -> str:
        """The user's uncommitted diff, or that since a commit, with untracked files; visible files only."""
        copied = self._tree.files
        untracked = (
            (path, TextFile(self.start_of(path) or b"").text)
            for path in self._visible
            if self._inner + path not in self._listing.tracked
            and copied[self._inner + path].size <= history.TEXT_LIMIT
        )
        if not since and not self._listing.tracked:
            return ""
        return history.previous_change(self.original, since, self.may_show, untracked)

    @cached_property
    def _visible(self) -> list[str]:
        inside = (path.removeprefix(self._inner) for path in self._tree.files if path.startswith(self._inner))
        return sorted(filter(self.may_show, inside))

    def start_of(self, path: str) -> bytes | None:
        """The file's bytes before any edit; None if there was no such file."""
        return self._adopted[path] if path in self._adopted else self._users_version(path)

    def _users_version(self, path: str) -> bytes | None:
        """As the user had it when the copy was made, so without what was adopted."""
        if path in self._start:
            return self._start[path]
        if self._inner + path in self._tree.files:
            return self._tree.as_copied(self._inner + path)
        file = self.root / path
        if os.path.lexists(self.original / path) or Path(os.path.realpath(file)) != file:
            raise PatchConflictError(f"{path} is ignored by git, a folder, or behind a link")
        return None

    def _edits_from_top(self) -> dict[str, bytes | None]:
        return {self._inner + path: data for path, data in self._edited.items()}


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
