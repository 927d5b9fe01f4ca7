"""The project's history as evidence: the user's latest change, and the source at old commits."""

import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from ..domain.file_names import holds_only_versions
from ..domain.lines import split_lines
from ..domain.text import headline
from ..errors import UsageError
from ..host.files import MEGABYTE
from ..host.git import GitError, commit_named, git, git_folder, names
from ..host.phrases import say
from .patches import PatchConflictError
from .repository import mirror_repository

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
RECENT_COMMITS = 20
EARLIER_VERSIONS = 4
MANIFEST_LIMIT = 32 * MEGABYTE
MANIFESTS_LIMIT = 128 * MEGABYTE
# A partial clone would fetch what it lacks.
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_REGULAR = ("100644", "100755", "000000")


def previous_change(
    project: Path, since: str, may_show: Callable[[str], bool], untracked: Iterable[tuple[str, str]]
) -> str:
    """The diff from `since`, else from HEAD, to the working tree, then the `untracked` (path, text) pairs.

    A file whose diff is binary or would pass a limit is left out whole. So is a list of versions, of which
    only those that bear on a failure are evidence.
    """
    if not (commit := commit_named(project, since or "HEAD")):
        if since:
            raise UsageError(f"--since: {headline(since)!r} is not a commit in {project}")
        return ""
    parts = diff_between(project, lambda path: may_show(path) and not holds_only_versions(path), commit)
    for path, content in islice(untracked, FILE_LIMIT):
        if 0 < len(lines := split_lines(content)) <= LINE_LIMIT and not (
            "\0" in content or holds_only_versions(path)
        ):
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


def earlier_versions(project: Path, paths: Sequence[str], since: str) -> dict[str, list[bytes]]:
    """What these files held at `since`, or else in recent commits, oldest first.

    Of many versions, the oldest and the latest few. A file is left out if it is as it was, or if git
    cannot tell.
    """
    found: dict[str, list[bytes]] = {}
    paths = [path for path in paths if path.isprintable() and (project / path).is_file()]
    with suppress(GitError):
        recent = "rev-list", "--first-parent", "--reverse", f"-{RECENT_COMMITS + 1}", "HEAD", "--"
        commits = [commit_named(project, since)] if since else git(project, *recent).decode().split()
        if not (paths and all(commits)):
            return {}
        asked = "".join(f"{commit}:./{path}\n" for path in paths for commit in commits).encode()
        rows = iter(
            git(project, "cat-file", "--batch-check", stdin=asked, variables=_NO_FETCHING).splitlines()
        )
        present = git(project, "hash-object", "--no-filters", "--", *paths).decode().split()
        room = MANIFESTS_LIMIT
        for path, own in zip(paths, present, strict=True):
            entries = (
                row.decode().split() for row in islice(rows, len(commits)) if not row.endswith(b" missing")
            )
            sizes = {
                blob: int(size) for blob, *_, size in entries if blob != own and int(size) <= MANIFEST_LIMIT
            }
            blobs = [*sizes][:1] + [*sizes][1:][1 - EARLIER_VERSIONS :]
            if blobs and (size := sum(sizes[blob] for blob in blobs)) <= room:
                room -= size
                found[path] = list(_blobs(project, blobs, _NO_FETCHING).values())
    return found


def _blobs(folder: Path, blobs: list[str], variables: dict[str, str]) -> dict[str, bytes]:
    output = io.BytesIO(
        git(folder, "cat-file", "--batch", stdin="\n".join(blobs).encode(), variables=variables)
    )
    found = {}
    for blob in blobs:
        size = output.readline().split()[-1]
        if size == b"missing":
            raise GitError(f"the clone lacks the object {blob}")
        found[blob] = output.read(int(size))
        output.readline()
    return found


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
        contents = _blobs(workspace.root, list(filter(None, found.values())), self._variables)
        return {path: contents.get(blob) for path, blob in found.items()}

    def lines_from(self, commit: str, path: str) -> set[int]:
        """The lines of today's file that this commit wrote."""
        with suppress(GitError):
            rows = (row.split() for row in self._git("blame", "--porcelain", "--", path).split("\n"))
            return {int(row[2]) for row in rows if row[:1] == [commit] and len(row) in (3, 4)}
        return set()

    def _git(self, *arguments: str) -> str:
        return self._run(*arguments).decode(errors="replace")

    def _run(self, *arguments: str) -> bytes:
        return git(self._workspace.root, *arguments, variables=self._variables)
