"""A three-way merge of patches, each of which may have been made on top of others."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..host.git import GitError, plain_git
from .copy import Workspace, Written
from .patches import PatchConflictError, patched


class StackedPatch(NamedTuple):
    below: bytes
    """Leads from the user's files to those that the patch was made against."""
    own: bytes


class Merger:
    """Applying one patch after another would fail wherever a change falls in the context of the next."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._sides = workspace, cache(self._before_and_after)

    def check_out(self, patches: Iterable[StackedPatch]) -> None:
        """Make the workspace hold their own changes, and no others. Raises PatchConflictError."""
        merged: Written = {}
        for patch in patches:
            for path, (before, after) in self._sides(patch).items():
                ours = merged.get(path, self._workspace.start_of(path))
                merged[path] = after if ours in (before, after) else self._merge(path, ours, before, after)
        self._workspace.replace(merged)
        self._workspace.accept_edits(self._workspace.edited())

    def _before_and_after(self, patch: StackedPatch) -> dict[str, tuple[bytes | None, bytes | None]]:
        prefix, start_of = self._workspace.prefix, self._workspace.start_of
        below = patched(patch.below, prefix, start_of)

        def before(path: str) -> bytes | None:
            return below.get(path, start_of(path))

        return {path: (before(path), after) for path, after in patched(patch.own, prefix, before).items()}

    def _merge(self, path: str, ours: bytes | None, start: bytes | None, theirs: bytes | None) -> bytes:
        if ours is None or theirs is None:
            raise PatchConflictError(f"one changes {path}, and the other lacks it")
        versions = {"ours": ours, "start": start or b"", "theirs": theirs}
        with TemporaryDirectory(dir=self._workspace.scratch) as folder:
            for name, data in versions.items():
                Path(folder, name).write_bytes(data)
            try:
                return plain_git(Path(folder), "merge-file", "--stdout", *versions)
            except GitError as error:
                raise PatchConflictError(f"both change the same part of {path}") from error
