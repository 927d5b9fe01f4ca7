"""The project's history, beside the copy, and old source under today's tests."""

from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from ..domain.text import headline
from ..errors import UsageError
from ..host.git import GitError, git, git_folder, names
from .copy import Workspace
from .history import DIFF
from .patches import PatchConflictError
from .tree import mirror_repository

COMMIT_LIMIT = 50_000
_REGULAR = ("100644", "100755", "000000")


class Revisions:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # Not the copy's own repository, whose settings the tests could fill with commands for git to run.
        ours = Path(mkdtemp(prefix="git-", dir=workspace.folder.path), ".git")
        if theirs := git_folder(workspace.original_top):
            mirror_repository(theirs, ours)
        self._variables = {"GIT_DIR": str(ours), "GIT_WORK_TREE": str(workspace.top)}

    def commit(self, name: str) -> str:
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", name).strip()
            return self._git("rev-parse", "--verify", f"{found}^{{commit}}").strip()
        except (GitError, ValueError) as error:
            raise UsageError(f"{headline(name)!r} is not a commit in {self._workspace.original}") from error

    def parents(self, head: str) -> dict[str, list[str]]:
        """Of each commit that leads to `head`, children first."""
        rows = map(
            str.split,
            self._git("rev-list", "--parents", "--topo-order", f"-{COMMIT_LIMIT}", head).splitlines(),
        )
        return {commit: parents for commit, *parents in rows}

    @property
    def is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == "true"

    def message(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%B", commit).strip()

    def source_at(self, commit: str) -> dict[str, bytes | None]:
        """The files that differ from today's, as they were; None for one that was not there. Tests stay."""
        workspace, found = self._workspace, {}
        workspace.restore()
        entries = names(self._run(*DIFF, "--raw", "-z", "--no-abbrev", commit, "--"))
        for facts, path in zip(entries[::2], entries[1::2], strict=True):
            old_mode, new_mode, blob = facts[1:].split()[:3]
            if old_mode in _REGULAR and new_mode in _REGULAR and not workspace.is_test(path):
                with suppress(PatchConflictError):
                    workspace.start_of(path)
                    found[path] = blob if int(old_mode) else ""
        contents = self._blobs(list(filter(None, found.values())))
        return {path: contents.get(blob) for path, blob in found.items()}

    def lines_from(self, commit: str, path: str) -> set[int]:
        """The lines of today's file that this commit wrote."""
        with suppress(GitError):
            rows = (row.split() for row in self._git("blame", "--porcelain", "--", path).split("\n"))
            return {int(row[2]) for row in rows if row[:1] == [commit] and len(row) in (3, 4)}
        return set()

    def _blobs(self, blobs: list[str]) -> dict[str, bytes]:
        output, found, at = (
            self._run("cat-file", "--batch", stdin="\n".join(blobs).encode()),
            {},
            0,
        )
        for blob in blobs:
            header = output[at : output.index(b"\n", at)]
            if header.endswith(b"missing"):
                raise GitError(f"the clone lacks the object {blob}")
            at += len(header) + 1
            found[blob] = output[at : (at := at + int(header.split()[2]))]
            at += 1
        return found

    def _git(self, *arguments: str) -> str:
        return self._run(*arguments).decode(errors="replace")

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self._workspace.root, *arguments, stdin=stdin, accept=(0,), **self._variables)
