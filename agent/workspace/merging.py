"""A three-way merge of patches that were all made against the same files."""

from collections.abc import Iterable

from ..host.git import prefix_of
from .copy import Workspace
from .patches import merged, patched


class Merger:
    """Applying one patch after another would fail wherever a change falls in the context of the next."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._prefix = workspace, prefix_of(workspace.original)
        self._start: dict[str, bytes | None] = {}
        self._edits: dict[bytes, dict[str, bytes | None]] = {}

    def check_out(self, patches: Iterable[bytes]) -> None:
        """Make the workspace hold all of their changes. Raises PatchConflictError."""
        edits: dict[str, bytes | None] = {}
        for patch in patches:
            for path, data in self._edits_of(patch).items():
                is_shared = edits.get(path, data) != data
                edits[path] = merged(path, edits[path], self._start[path], data) if is_shared else data
        files = (self._workspace.patch_for(path, self._start[path], data) for path, data in edits.items())
        self._workspace.restore(b"".join(files))

    def _edits_of(self, patch: bytes) -> dict[str, bytes | None]:
        if patch not in self._edits:
            self._workspace.restore()
            self._edits[patch] = patched(patch, self._prefix, self._workspace.content)
            self._start |= {path: self._workspace.content(path) for path in self._edits[patch]}
        return self._edits[patch]
