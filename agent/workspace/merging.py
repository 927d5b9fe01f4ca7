"""A three-way merge of patches that were all made against the same files."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from ..host.git import GitError, plain_git, prefix_of
from .copy import Workspace
from .patches import PatchConflictError, patched


class Merger:
    """Applying one patch after another would fail wherever a change falls in the context of the next."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._prefix = workspace, prefix_of(workspace.original)
        self._edits: dict[bytes, dict[str, bytes | None]] = {}

    def check_out(self, patches: Iterable[bytes]) -> None:
        """Make the workspace hold all of their changes. Raises PatchConflictError."""
        merged: dict[str, bytes | None] = {}
        for patch in patches:
            for path, data in self._edits_of(patch).items():
                merged[path] = (
                    self._merge(path, merged[path], data) if merged.get(path, data) != data else data
                )
        self._workspace.replace(merged)

    def _edits_of(self, patch: bytes) -> dict[str, bytes | None]:
        if patch not in self._edits:
            self._edits[patch] = patched(patch, self._prefix, self._workspace.start_of)
        return self._edits[patch]

    def _merge(self, path: str, ours: bytes | None, theirs: bytes | None) -> bytes:
        if ours is None or theirs is None:
            raise PatchConflictError(f"one deletes {path}, and the other changes it")
        versions = {"ours": ours, "start": self._workspace.start_of(path) or b"", "theirs": theirs}
        with TemporaryDirectory(dir=self._workspace.scratch) as folder:
            for name, data in versions.items():
                Path(folder, name).write_bytes(data)
            try:
                return plain_git(Path(folder), "merge-file", "--stdout", *versions)
            except GitError as error:
                raise PatchConflictError(f"both change the same part of {path}") from error
