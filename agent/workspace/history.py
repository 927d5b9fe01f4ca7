"""The project's history as evidence: the user's latest change, and the source at old commits."""

import io
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from ..domain.lines import split_lines
from ..domain.text import headline
from ..errors import UsageError
from ..host.git import GitError, commit_named, git, git_folder, names
from ..host.phrases import say
from .patches import PatchConflictError
from .tree import mirror_repository

if TYPE_CHECKING:
    from .copy import Workspace

FILE_LIMIT = 2_000
LINE_LIMIT = 2_000
TEXT_LIMIT = 200_000
DIFF_LIMIT = 2_000_000
SUBJECTS = 12
_DIFF = (
    *("-c", "core.bigFileThreshold=2m", "diff", "--relative", "--no-renames", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--ignore-submodules", "--src-prefix=a/", "--dst-prefix=b/"),
)
COMMIT_LIMIT = 50_000
_REGULAR = ("100644", "100755", "000000")


def previous_change(
    project: Path, since: str, may_show: Callable[[str], bool], untracked: Iterable[tuple[str, str]]
) -> str:
    """The diff from `since`, else from HEAD, to the working tree, then the `untracked` (path, text) pairs.

    A file whose diff is binary or would pass a limit is left out whole.
    """
    if not (commit := commit_named(project, since or "HEAD")):
        if since:
            raise UsageError(f"--since: {headline(since)!r} is not a commit in {project}")
        return ""
    parts = diff_between(project, may_show, commit)
    for path, content in islice(untracked, FILE_LIMIT):
        if 0 < len(lines := split_lines(content)) <= LINE_LIMIT and "\0" not in content:
            header = (
                f"diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
            )
            parts.append(header + "".join(f"+{line}\n" for line in lines))
    kept = _subjects_since(project, commit) if since else ""
    for part in parts:
        if len(kept) + len(part) <= DIFF_LIMIT:
            kept += part
    return kept


def _subjects_since(project: Path, commit: str) -> str:
    """What the commits were for is told by their subjects alone."""
    options = f"-{SUBJECTS}", "--no-show-signature", "--format=%h %s"
    log = git(project, "log", *options, f"{commit}..HEAD", "--", ".")
    return say("commits_since", subjects=log.decode(errors="replace").strip()) if log else ""


def diff_between(project: Path, may_show: Callable[[str], bool], *commits: str) -> list[str]:
    """For each file, its diff between two commits, or from one to the working tree."""
    counts = (
        entry.split("\t", 2) for entry in names(git(project, *_DIFF, "--numstat", "-z", *commits, "--"))
    )
    paths = [
        path
        for added, removed, path in counts
        if added.isdigit() and 0 < int(added) + int(removed) <= LINE_LIMIT and may_show(path)
    ]
    tracked = git(project, *_DIFF, "--unified=3", *commits, "--", *paths[:FILE_LIMIT]) if paths else b""
    text = "\n" + tracked.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n")
    return [f"diff --git {part}\n" for part in text.split("\ndiff --git ")[1:]]


class Revisions:
    """The history beside the copy, from which old source can be put under today's tests."""

    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace
        # Not the copy's own repository, whose settings the tests could fill with commands for git to run.
        ours = Path(mkdtemp(prefix="git-", dir=workspace.folder.path), ".git")
        if theirs := git_folder(workspace.original_top):
            mirror_repository(theirs, ours)
        self._variables = {"GIT_DIR": str(ours), "GIT_WORK_TREE": str(workspace.top)}

    def commit(self, name: str) -> str:
        if not (found := commit_named(self._workspace.root, name, self._variables)):
            raise UsageError(f"{headline(name)!r} is not a commit in {self._workspace.original}")
        return found

    def parents(self, head: str) -> dict[str, list[str]]:
        """Of each commit that leads to `head`, children first."""
        listed = self._git("rev-list", "--parents", "--topo-order", f"-{COMMIT_LIMIT}", head)
        return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}

    @property
    def is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == "true"

    def message(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%B", commit).strip()

    def source_at(self, commit: str) -> dict[str, bytes | None]:
        """The files that differ from today's, as they were; None for one that was not there. Tests stay."""
        workspace, found = self._workspace, {}
        workspace.restore()
        entries = names(self._run(*_DIFF, "--raw", "-z", "--no-abbrev", commit, "--"))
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
        output = io.BytesIO(self._run("cat-file", "--batch", stdin="\n".join(blobs).encode()))
        found = {}
        for blob in blobs:
            size = output.readline().split()[-1]
            if size == b"missing":
                raise GitError(f"the clone lacks the object {blob}")
            found[blob] = output.read(int(size))
            output.readline()
        return found

    def _git(self, *arguments: str) -> str:
        return self._run(*arguments).decode(errors="replace")

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self._workspace.root, *arguments, stdin=stdin, variables=self._variables)
